"""Nodes that segment one scan's subregions, and judge any engine's volumes."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nipype.interfaces.base import File, SimpleInterface, TraitedSpec, traits

from neurosieve.interfaces.storage import write_session_features
from neurosieve.interfaces.subregions.atlas import load_atlas
from neurosieve.interfaces.subregions.overlay import save_subregion_overlay
from neurosieve.interfaces.tables import write_table
from neurosieve.methods.images import load, new_image, voxels
from neurosieve.methods.registration.grids import stack
from neurosieve.methods.registration.transform import Transform
from neurosieve.methods.subregions.quality import asymmetries, exclusion, whole_volumes
from neurosieve.methods.subregions.segmentation import segment_subregions
from neurosieve.methods.subregions.settings import SubfieldSettings


class _SegmentInputs(TraitedSpec):
    corrected = File(exists=True, mandatory=True)
    gm = File(exists=True, mandatory=True)
    wm = File(exists=True, mandatory=True)
    csf = File(exists=True, mandatory=True)
    mni_to_native = File(exists=True, mandatory=True)
    atlas = File(exists=True, mandatory=True)
    remove_cortex = traits.Bool(True, usedefault=True)


class _SegmentOutputs(TraitedSpec):
    volumes_mm3 = traits.Dict()
    quality = traits.Dict()
    labels = File(exists=True)
    label_names = File(exists=True)
    figure = File(exists=True)


class SegmentSubregions(SimpleInterface):
    """The embedded engine, on the outputs of the T1 route."""

    input_spec = _SegmentInputs
    output_spec = _SegmentOutputs

    def _run_interface(self, runtime: Any) -> Any:
        inputs, folder = self.inputs, Path(runtime.cwd)
        stored = load(inputs.corrected)
        scan = new_image(voxels(stored), stored.affine)
        result = segment_subregions(
            scan,
            stack([load(path) for path in (inputs.gm, inputs.wm, inputs.csf)]),
            Transform.load(inputs.mni_to_native),
            load_atlas(Path(inputs.atlas)),
            inputs.remove_cortex,
        )
        result.labels.to_filename(folder / "labels.nii.gz")
        names = pd.DataFrame(result.label_names.items(), columns=["index", "name"])
        sideless = {label: name.partition("_")[2] for label, name in result.label_names.items()}
        figure = save_subregion_overlay(folder / "overlay.png", scan, [result.labels], sideless)
        self._results.update(
            volumes_mm3=result.volumes,
            quality={"registration_score": result.score, "subregion_coverage": result.coverage},
            labels=str(folder / "labels.nii.gz"),
            label_names=str(write_table(folder / "labels.tsv", names)),
            figure=str(figure),
        )
        return runtime


class _JudgeInputs(TraitedSpec):
    volumes_mm3 = traits.Dict(mandatory=True, desc="by feature; NaN where one is missing")
    quality = traits.Dict(usedefault=True, desc="what the engine measured")
    settings = traits.Instance(SubfieldSettings, mandatory=True)


class _JudgeOutputs(TraitedSpec):
    features = File(exists=True)
    volumes = traits.Dict()
    quality = traits.Dict()
    excluded = traits.Str()


class JudgeVolumes(SimpleInterface):
    """The feature table, the whole structures' volumes, and the reason to exclude the scan."""

    input_spec = _JudgeInputs
    output_spec = _JudgeOutputs

    def _run_interface(self, runtime: Any) -> Any:
        volumes = self.inputs.volumes_mm3
        wholes = whole_volumes({name: mm3 for name, mm3 in volumes.items() if np.isfinite(mm3)})
        quality = self.inputs.quality | asymmetries(wholes)
        path = Path(runtime.cwd, "volumes.tsv")
        write_session_features(path, list(volumes), np.array(list(volumes.values())))
        self._results.update(
            features=str(path),
            volumes={f"{structure}_ml": sum(sides) for structure, sides in wholes.items()},
            quality=quality,
            excluded=exclusion(quality, self.inputs.settings),
        )
        return runtime
