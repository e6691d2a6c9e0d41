"""Nodes over a resting cohort: its correlation matrices, and what motion does to them."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nipype.interfaces.base import File, SimpleInterface, TraitedSpec, traits

from neurosieve.interfaces.participants import first_sessions
from neurosieve.interfaces.reports.page import Notice, Picture, Section, Table
from neurosieve.interfaces.reports.stored import save_sections
from neurosieve.interfaces.rest.cohort_figures import save_motion_checks
from neurosieve.interfaces.stats.findings import SectionsOutputs
from neurosieve.interfaces.stats.groups import Comparison, load_groups
from neurosieve.interfaces.storage import load_features, save_features
from neurosieve.interfaces.tables import read_written_table, write_table
from neurosieve.methods.features import FeatureSet
from neurosieve.methods.resources import atlas_or_aal
from neurosieve.methods.rest.artefacts import motion_dependence
from neurosieve.methods.rest.regions import fisher_z
from neurosieve.methods.stats.tables import demographics

_FEWEST_FOR_CORRELATIONS = 5


class _MatricesInputs(TraitedSpec):
    relmats = traits.List(traits.List(File(exists=True)), mandatory=True, desc="by session")
    rows = traits.List(traits.Dict, mandatory=True)
    provenance = traits.Dict(usedefault=True)
    stem = traits.Str(mandatory=True)


class _MatricesOutputs(TraitedSpec):
    features = File(exists=True)


class StackMatrices(SimpleInterface):
    """Each session's correlation matrix, averaged over its runs, as a `covariance` feature set."""

    input_spec = _MatricesInputs
    output_spec = _MatricesOutputs

    def _run_interface(self, runtime: Any) -> Any:
        def read(path: str) -> pd.DataFrame:
            return read_written_table(path, text=["Node"]).set_index("Node").astype("f4")

        sessions = [list(map(read, paths)) for paths in self.inputs.relmats]
        names = tuple(dict.fromkeys(name for runs in sessions for run in runs for name in run))
        values = np.empty((len(sessions), len(names) ** 2), dtype=np.float32)
        for row, runs in zip(values, sessions, strict=True):
            z = [fisher_z(run.reindex(index=names, columns=names).to_numpy(float)) for run in runs]
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                row[:] = np.tanh(np.nanmean(z, axis=0)).ravel()
        rows, provenance = pd.DataFrame(self.inputs.rows), self.inputs.provenance
        features = FeatureSet(values, rows, names, "covariance", provenance=provenance)
        self._results["features"] = str(save_features(features, Path(self.inputs.stem)))
        return runtime


class _MotionInputs(TraitedSpec):
    matrices = File(exists=True, mandatory=True, desc="the `covariance` feature set")
    participants = traits.Instance(Path)
    comparison = traits.Instance(Comparison, desc="the groups, if there are any")
    atlas = traits.Instance(Path)
    output_dir = traits.Instance(Path, mandatory=True)


class MotionChecks(SimpleInterface):
    """Motion by group, and each connection's correlation with motion (QC-FC; Ciric et al. 2017)."""

    input_spec = _MotionInputs
    output_spec = SectionsOutputs

    def _run_interface(self, runtime: Any) -> Any:
        inputs, folder = self.inputs, self.inputs.output_dir
        if inputs.comparison:
            loaded = load_groups(inputs.matrices, inputs.participants, inputs.comparison, folder)
            matrices, groups = loaded.features, loaded.target
        else:
            matrices = first_sessions(load_features(inputs.matrices))
            groups = pd.Series("everyone", matrices.rows.index, dtype="category")
        fd = matrices.rows.reindex(columns=["mean_fd"])["mean_fd"].astype(float)
        blocks: list[Any] = ["Too few sessions have motion estimates for these checks."]
        if fd.nunique() >= _FEWEST_FOR_CORRELATIONS:
            blocks = self._blocks(matrices, fd, groups)
        section = Section("Head motion", blocks)
        self._results["sections"] = str(save_sections(folder / "sections.json", [section]))
        return runtime

    def _blocks(self, matrices: FeatureSet, fd: pd.Series, groups: pd.Series) -> list[Any]:
        folder, blocks = self.inputs.output_dir, list[Any]()
        if groups.nunique() > 1:
            by_group = demographics(fd.to_frame("mean FD (mm)"), groups, ["mean FD (mm)"])
            blocks.append(Table(by_group, "Mean (SD) framewise displacement of those analysed."))
            if by_group["p"].iloc[0] < 0.05:
                blocks.append(
                    Notice("The groups differ in head motion, which can pass for a brain effect.")
                )
        edges = motion_dependence(matrices, fd, atlas_or_aal(self.inputs.atlas or None).centres())
        write_table(folder / "qcfc.tsv", edges)
        tested = edges.dropna(subset="p")
        by_distance = tested["r"].corr(tested["distance_mm"], "spearman")
        summary = {
            "connections": f"{len(tested):,}",
            "median |r|": f"{tested['r'].abs().median():.2f}",
            "p < 0.05": f"{(tested['p'] < 0.05).mean():.1%}",
            "FDR < 0.05": f"{(tested['q'] < 0.05).mean():.1%}",
            "Spearman's r with distance": f"{by_distance:z.2f}".replace("nan", "n/a"),
        }
        caption = (
            "The correlation of each connection with mean FD, across people. Without a motion"
            " artefact about 5% have p < 0.05, and it does not depend on distance."
        )
        picture = save_motion_checks(folder / "motion.png", fd, groups, tested)
        return [
            *blocks,
            Table(pd.DataFrame([summary]), caption),
            Picture(picture, "Motion by group, and the correlation of connectivity with motion."),
        ]
