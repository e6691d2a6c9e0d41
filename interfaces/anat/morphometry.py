"""Nodes that build a tissue template and warp subjects to it."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, SimpleInterface, TraitedSpec, traits

from neurosieve.interfaces.anat.packing import save_density
from neurosieve.methods.anat.morphometry import (
    build_tissue_template,
    normalise,
    smooth_seen,
    tissue_template,
)
from neurosieve.methods.images import load, read_scan
from neurosieve.methods.registration.grids import stack, unstack
from neurosieve.methods.registration.transform import Transform

# This warp is a subject's largest file, and no later stage reads it.
_WARP_STEP_MM = 1 / 16


class _BuildInputs(TraitedSpec):
    t1w = traits.List(File(exists=True), mandatory=True)
    gm = traits.List(File(exists=True), mandatory=True)
    wm = traits.List(File(exists=True), mandatory=True)
    mni_to_native = traits.List(File(exists=True), mandatory=True)
    out_file = traits.Str(mandatory=True)
    nprocs = traits.Int(1, usedefault=True, nohash=True)


class _BuildOutputs(TraitedSpec):
    template = File(exists=True)


class BuildTissueTemplate(SimpleInterface):
    """The cohort's own template of grey and white matter, in MNI space."""

    input_spec = _BuildInputs
    output_spec = _BuildOutputs

    def _run_interface(self, runtime: Any) -> Any:
        template = build_tissue_template(
            list(zip(self.inputs.gm, self.inputs.wm, strict=True)),
            self.inputs.mni_to_native,
            [Path(file) for file in self.inputs.t1w],
            Path(runtime.cwd),
            nprocs=self.inputs.nprocs,
        )
        template.save(Path(self.inputs.out_file))
        self._results["template"] = self.inputs.out_file
        return runtime


class _NormaliseInputs(TraitedSpec):
    t1w = File(exists=True, mandatory=True)
    gm = File(exists=True, mandatory=True)
    wm = File(exists=True, mandatory=True)
    mni_to_native = File(exists=True, mandatory=True)
    template = File(exists=True, desc="a study template; without one, the tissue priors")
    fwhm = traits.Float(mandatory=True)


class MapOutputs(TraitedSpec):
    """What every engine's warp gives."""

    gm_modulated = File(exists=True)
    wm_modulated = File(exists=True)
    gm_map = File(exists=True)
    wm_map = File(exists=True)
    quality = traits.Dict()


class _NormaliseOutputs(MapOutputs):
    template_to_native = File(exists=True)


class NormaliseTissues(SimpleInterface):
    """Modulated grey and white matter in the template's space, as they are and smoothed."""

    input_spec = _NormaliseInputs
    output_spec = _NormaliseOutputs

    def _run_interface(self, runtime: Any) -> Any:
        folder = Path(runtime.cwd)
        result = normalise(
            stack([load(self.inputs.gm), load(self.inputs.wm)]),
            Transform.load(self.inputs.mni_to_native),
            tissue_template(Path(self.inputs.template) if self.inputs.template else None),
            read_scan(Path(self.inputs.t1w)),
        )
        smoothed = smooth_seen(result.modulated, self.inputs.fwhm)
        fields = ("gm_modulated", "wm_modulated", "gm_map", "wm_map")
        for field, image in zip(fields, unstack(stack([result.modulated, smoothed])), strict=True):
            self._results[field] = save_density(image, folder / f"{field}.nii.gz")
        result.template_to_native.save(folder / "warp.nii.gz", step_mm=_WARP_STEP_MM)
        self._results["template_to_native"] = str(folder / "warp.nii.gz")
        self._results["quality"] = {
            "template_score": result.score,
            "min_jacobian": result.min_jacobian,
            "volume_kept": result.volume_kept,
        }
        return runtime
