"""Nodes that inspect, denoise and measure a normalised run, and combine a session's runs."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nipype.interfaces.base import File, SimpleInterface, TraitedSpec, traits

from neurosieve.interfaces.rest.figures import save_normalisation, save_run_quality
from neurosieve.interfaces.rest.store import Store
from neurosieve.interfaces.storage import read_session_features, write_session_features
from neurosieve.methods.images import load, new_image, voxels
from neurosieve.methods.resources import atlas_or_aal
from neurosieve.methods.rest.inspection import Inspection, exclusion, inspect_run
from neurosieve.methods.rest.measures import measure_run
from neurosieve.methods.rest.regions import correlations
from neurosieve.methods.rest.settings import RestSettings

MAPS = ("alff", "falff", "reho")


class RunOutputs(TraitedSpec):
    summary = traits.Dict(desc="`name`, `quality`, `figures`, `excluded`, and what was measured")


class _MeasureInputs(TraitedSpec):
    bold = File(exists=True, mandatory=True, desc="normalised, unsmoothed")
    smoothed = File(exists=True, mandatory=True)
    motion = File(exists=True, mandatory=True, desc="six parameters, about the head's centre")
    tr = traits.Float(mandatory=True)
    settings = traits.Instance(RestSettings, mandatory=True)
    store = traits.Instance(Store, mandatory=True)


class MeasureRun(SimpleInterface):
    """Store a run's confounds and quality figures and, unless it is excluded, its measures."""

    input_spec = _MeasureInputs
    output_spec = RunOutputs

    def _run_interface(self, runtime: Any) -> Any:
        inputs = self.inputs
        run = inspect_run(Path(inputs.bold), np.loadtxt(inputs.motion), inputs.tr, inputs.settings)
        excluded = exclusion(run.quality, inputs.settings)
        self._results["summary"] = {
            "name": Path(inputs.store.source_file).name,
            "quality": run.quality,
            "figures": self._store_quality(run, Path(runtime.cwd)),
            "excluded": excluded,
            **({} if excluded else self._store_measures(run)),
        }
        return runtime

    def _store_quality(self, run: Inspection, folder: Path) -> list[str]:
        store: Store = self.inputs.store
        store.image(run.mean, "boldref")
        store.image(run.tsnr, "boldmap", statistic="tsnr")
        store.table(
            run.traces.assign(**run.regressors),
            "timeseries",
            "confounds",
            Regressors=list(run.regressors),
            DegreesOfFreedom=run.denoiser.dof,
            DroppedVolumes=self.inputs.settings.drop_volumes,
            RepetitionTime=self.inputs.tr,
        )
        name = Path(store.source_file).name
        return [
            store.figure(
                save_run_quality(folder / "carpet.png", run, self.inputs.tr),
                "carpet",
                f"{name}: head motion, and a sample of voxels before and after denoising. Vertical"
                " bands that line up with motion should be gone from the lower carpet.",
            ),
            store.figure(
                save_normalisation(folder / "normalisation.png", run),
                "normalisation",
                f"{name}: the mean image in standard space, under the template's outlines, and the"
                " temporal SNR of the voxels that were measured.",
            ),
        ]

    def _store_measures(self, run: Inspection) -> dict[str, Any]:
        inputs, atlas = self.inputs, atlas_or_aal(self.inputs.settings.atlas)
        store: Store = inputs.store
        bold, smoothed = Path(inputs.bold), Path(inputs.smoothed)
        found = measure_run(
            bold, smoothed, run.mask, run.denoiser, atlas, inputs.tr, inputs.settings
        )
        for name, image in found.maps.items():
            store.image(image, "boldmap", statistic=name)
        coverage = found.coverage.rename_axis("Node").reset_index(name="coverage")
        store.table(coverage, "bold", segmentation=_label(atlas.name), statistic="coverage")
        return store_connectivity(store, found.timeseries, found.features, atlas.name) | {
            name: store.image(image, "boldmap", "z", statistic=name)
            for name, image in found.z_maps.items()
        }


def store_connectivity(
    store: Store, timeseries: pd.DataFrame, features: pd.Series, atlas: str
) -> dict[str, Any]:
    """Store region signals and their correlations; return the summary's `relmat` and `features`."""
    label = _label(atlas)
    store.table(timeseries, "timeseries", segmentation=label, statistic="mean")
    matrix = pd.DataFrame(correlations(timeseries.to_numpy()), columns=timeseries.columns)
    matrix.insert(0, "Node", timeseries.columns)
    return {
        "relmat": store.table(matrix, "relmat", segmentation=label, statistic="pearsoncorrelation"),
        # As a file, because Nipype compresses a copy of the summary at every node.
        "features": str(_write_features(features)),
    }


def _write_features(features: pd.Series) -> Path:
    path = Path("features.tsv").absolute()
    return write_session_features(path, features.index, features.to_numpy())


def _label(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9]", "", name) or "custom"


class _CombineInputs(TraitedSpec):
    summaries = traits.List(traits.Dict, mandatory=True)
    notes = traits.List(traits.Str, usedefault=True)
    store = traits.Instance(Store, mandatory=True)


class _CombineOutputs(TraitedSpec):
    features = File(exists=True)
    alff = File(exists=True)
    falff = File(exists=True)
    reho = File(exists=True)
    relmats = traits.List(File(exists=True))
    covariates = traits.Dict()
    quality = traits.Dict()
    figures = traits.List(File(exists=True))
    excluded = traits.Str()
    notes = traits.List(traits.Str)


class CombineRuns(SimpleInterface):
    """A session's features, z maps and quality: the mean over its usable runs."""

    input_spec = _CombineInputs
    output_spec = _CombineOutputs

    def _run_interface(self, runtime: Any) -> Any:
        runs = self.inputs.summaries
        usable = [run for run in runs if not run["excluded"]]
        faults = [f"{run['name']} {run['excluded']}." for run in runs if run["excluded"]]
        quality = pd.DataFrame([run["quality"] for run in usable or runs]).mean().to_dict()
        self._results.update(
            quality=quality,
            covariates={name: quality[name] for name in ["mean_fd"] if name in quality},
            figures=[figure for run in runs for figure in run["figures"]],
            excluded="" if usable else " ".join(faults),
            notes=[*self.inputs.notes, *(f"Left out: {fault}" for fault in faults if usable)],
        )
        if usable:
            self._average(usable, replace(self.inputs.store, whole_session=True))
        return runtime

    def _average(self, runs: list[dict[str, Any]], store: Store) -> None:
        each = [read_session_features(Path(run["features"])) for run in runs]
        table = _write_features(pd.concat(each, axis=1, sort=False).mean(axis=1))
        self._results["features"] = store.file(table, "features", "rest")
        self._results["relmats"] = [run["relmat"] for run in runs]
        for name in (name for name in MAPS if name in runs[0]):
            self._results[name] = runs[0][name]
            if len(runs) > 1:
                images = [load(run[name]) for run in runs]
                with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                    mean = np.nanmean([voxels(image) for image in images], axis=0)
                average = new_image(mean, images[0].affine)
                self._results[name] = store.image(average, "boldmap", "z", statistic=name)
        if len(runs) > 1:
            self._results["notes"].append(f"The features are the mean of {len(runs)} runs.")
