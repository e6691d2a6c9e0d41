"""Nodes that segment a T1 scan and measure its tissues."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, SimpleInterface, TraitedSpec, traits

from neurosieve.interfaces.anat.packing import save_packed
from neurosieve.interfaces.storage import write_session_features
from neurosieve.methods.anat.segmentation import Segmentation, segment
from neurosieve.methods.anat.settings import SegmentationSettings
from neurosieve.methods.anat.volumes import regional_volumes, tissue_volumes
from neurosieve.methods.images import load, read_scan, voxels
from neurosieve.methods.registration.grids import stack, unstack
from neurosieve.methods.resources import atlas_or_aal

_WHOLE_BRAIN = 0.99
# Steps from black to white matter in the stored scan: each is far below any scanner's noise.
_WHITE_LEVELS = 500


class _SegmentInputs(TraitedSpec):
    t1w = File(exists=True, mandatory=True)
    settings = traits.Instance(SegmentationSettings, mandatory=True)


class SegmentOutputs(TraitedSpec):
    gm = File(exists=True)
    wm = File(exists=True)
    csf = File(exists=True)
    corrected = File(exists=True)
    mni_to_native = File(exists=True)
    coverage = traits.Float()
    quality = traits.Dict()
    notes = traits.List(traits.Str)


class Segment(SimpleInterface):
    """Tissue probabilities and the bias-free scan on the scan's own grid, and the priors' warp."""

    input_spec = _SegmentInputs
    output_spec = SegmentOutputs

    def _run_interface(self, runtime: Any) -> Any:
        result = segment(read_scan(Path(self.inputs.t1w)), self.inputs.settings)
        self._results.update(save_segmentation(result, Path(runtime.cwd)))
        return runtime


def save_segmentation(result: Segmentation, folder: Path) -> dict[str, Any]:
    """Write any engine's segmentation, and return the values of `SegmentOutputs`."""
    tissues = zip(("gm", "wm", "csf"), unstack(result.tissues), strict=True)
    result.mni_to_native.save(folder / "warp.nii.gz")
    cut_off = f"The scan covers {result.coverage:.0%} of the brain, so its totals are too low."
    white = np.average(
        voxels(result.corrected)[::2, ::2, ::2], weights=voxels(result.tissues)[::2, ::2, ::2, 1]
    )
    return {
        **{
            name: save_packed(image, folder / f"{name}.nii.gz", np.uint8) for name, image in tissues
        },
        "corrected": save_packed(
            result.corrected, folder / "corrected.nii.gz", np.int16, white / _WHITE_LEVELS
        ),
        "mni_to_native": str(folder / "warp.nii.gz"),
        "coverage": result.coverage,
        "quality": {"segmentation_score": result.score, "brain_coverage": result.coverage},
        "notes": [cut_off] if result.coverage < _WHOLE_BRAIN else [],
    }


class _TissueVolumesInputs(TraitedSpec):
    gm = File(exists=True, mandatory=True)
    wm = File(exists=True, mandatory=True)
    csf = File(exists=True, mandatory=True)
    coverage = traits.Float(desc="the share of the brain that the scan holds, if not all")


class _TissueVolumesOutputs(TraitedSpec):
    volumes = traits.Dict()
    covariates = traits.Dict()


class TissueVolumes(SimpleInterface):
    """Each tissue's volume, and from them the intracranial and total brain volumes."""

    input_spec = _TissueVolumesInputs
    output_spec = _TissueVolumesOutputs

    def _run_interface(self, runtime: Any) -> Any:
        volumes = tissue_volumes(load(self.inputs.gm), load(self.inputs.wm), load(self.inputs.csf))
        brain = volumes["gm_ml"] + volumes["wm_ml"]
        # As measures of head size, these must not shrink with the field of view.
        seen = self.inputs.coverage or 1.0
        covariates = {"tiv_ml": (brain + volumes["csf_ml"]) / seen, "tbv_ml": brain / seen}
        self._results.update(volumes=volumes, covariates=covariates)
        return runtime


class _RegionalVolumesInputs(TraitedSpec):
    gm = File(exists=True, mandatory=True, desc="modulated, in MNI space")
    wm = File(exists=True, mandatory=True, desc="modulated, in MNI space")
    atlas = traits.Either(None, File(exists=True), usedefault=True, desc="AAL if there is none")


class _RegionalVolumesOutputs(TraitedSpec):
    features = File(exists=True)


class RegionalVolumes(SimpleInterface):
    """`GM_<region>` and `WM_<region>`, in ml."""

    input_spec = _RegionalVolumesInputs
    output_spec = _RegionalVolumesOutputs

    def _run_interface(self, runtime: Any) -> Any:
        atlas = atlas_or_aal(Path(self.inputs.atlas) if self.inputs.atlas else None)
        volumes = regional_volumes(stack([load(self.inputs.gm), load(self.inputs.wm)]), atlas)
        names = [f"{tissue}_{name}" for tissue in ("GM", "WM") for name in atlas.regions.values()]
        path = write_session_features(Path(runtime.cwd, "regions.tsv"), names, volumes.ravel())
        self._results["features"] = str(path)
        return runtime
