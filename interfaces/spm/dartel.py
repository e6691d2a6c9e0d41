"""The nodes before and after DARTEL's jobs."""

import gzip
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, SimpleInterface, TraitedSpec, traits
from scipy.io import loadmat, savemat

from neurosieve.interfaces.anat.morphometry import MapOutputs
from neurosieve.interfaces.anat.packing import save_density
from neurosieve.interfaces.spm.template import DartelTemplate
from neurosieve.methods.anat.coverage import brain_coverage
from neurosieve.methods.anat.morphometry import (
    MIN_SCORE,
    smooth_seen,
    tissue_template,
    without_unseen,
)
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import Image, load, new_image, read_scan, voxel_ml, voxels
from neurosieve.methods.registration.grids import stack, unstack
from neurosieve.methods.registration.smoothing import smooth
from neurosieve.methods.registration.transform import Transform

# Pushing leaves a ripple on unsmoothed maps, which must not count against the fit.
_SCORE_FWHM_MM = 4.0


class _Files(TraitedSpec):
    files = traits.List(File(exists=True), mandatory=True)


class Decompress(SimpleInterface):
    """Byte for byte: DARTEL keeps each subject's pose in a qform that differs from the sform."""

    input_spec = _Files
    output_spec = _Files

    def _run_interface(self, runtime: Any) -> Any:
        copies = [Path(runtime.cwd, Path(file).stem) for file in self.inputs.files]
        for file, copy in zip(self.inputs.files, copies, strict=True):
            with gzip.open(file) as source, copy.open("wb") as target:
                shutil.copyfileobj(source, target)
        self._results["files"] = list(map(str, copies))
        return runtime


class _StoreInputs(TraitedSpec):
    rounds = traits.List(File(exists=True), mandatory=True)
    affine = File(exists=True, mandatory=True, desc="*_2mni.mat")
    flow_fields = traits.List(File(exists=True), mandatory=True)
    labels = traits.List(traits.Str, mandatory=True, desc="whose each flow field is")
    out_file = traits.Str(mandatory=True)


class _StoreOutputs(TraitedSpec):
    template = File(exists=True)
    flow_fields = traits.Dict(traits.Str, File(exists=True))


class StoreTemplate(SimpleInterface):
    """The template as one file, and beside it a folder with the flow fields that built it."""

    input_spec = _StoreInputs
    output_spec = _StoreOutputs

    def _run_interface(self, runtime: Any) -> Any:
        to_mni = loadmat(self.inputs.affine, simplify_cells=True)["mni"]["affine"]
        path = Path(self.inputs.out_file)
        DartelTemplate.of([load(file) for file in self.inputs.rounds], to_mni).save(path)
        folder = path.with_name(path.name.removesuffix(".nii.gz") + "_flows")
        folder.mkdir()
        stored = {label: str(folder / f"{label}.nii.gz") for label in self.inputs.labels}
        for file, copy in zip(self.inputs.flow_fields, stored.values(), strict=True):
            Path(copy).write_bytes(gzip.compress(Path(file).read_bytes(), 1, mtime=0))
        self._results = {"template": str(path), "flow_fields": stored}
        return runtime


class _UnpackInputs(TraitedSpec):
    template = File(exists=True, mandatory=True)


class _UnpackOutputs(TraitedSpec):
    rounds = traits.List(File(exists=True))
    final = File(exists=True)
    affine = File(exists=True)


class UnpackTemplate(SimpleInterface):
    """A stored template as the files that DARTEL wrote."""

    input_spec = _UnpackInputs
    output_spec = _UnpackOutputs

    def _run_interface(self, runtime: Any) -> Any:
        template = DartelTemplate.load(Path(self.inputs.template))
        rounds = []
        for number, image in enumerate(template.rounds, start=1):
            rounds.append(str(Path(runtime.cwd, f"Template_{number}.nii")))
            image.to_filename(rounds[-1])
        affine = rounds[-1].removesuffix(".nii") + "_2mni.mat"
        savemat(affine, {"mni": {"affine": template.to_mni, "code": "MNI152"}})
        self._results = {"rounds": rounds, "final": rounds[-1], "affine": affine}
        return runtime


class _CheckInputs(TraitedSpec):
    t1w = File(exists=True, mandatory=True)
    native = traits.List(File(exists=True), mandatory=True, desc="grey and white matter")
    modulated = traits.List(File(exists=True), mandatory=True)
    smoothed = traits.List(File(exists=True), mandatory=True)
    mni_to_native = File(exists=True, mandatory=True)
    fwhm = traits.Float(mandatory=True)


class CheckMaps(SimpleInterface):
    """SPM's maps in the embedded engine's form, if they keep the volume and lie on the priors."""

    input_spec = _CheckInputs
    output_spec = MapOutputs

    def _run_interface(self, runtime: Any) -> Any:
        native, modulated, smoothed = (
            stack([load(file) for file in files])
            for files in (self.inputs.native, self.inputs.modulated, self.inputs.smoothed)
        )
        kept = _volume_kept(native, modulated, "DARTELNorm2MNI", tolerance=0.03)
        # A wide kernel spreads some of the brain past the edge of the grid.
        _volume_kept(native, smoothed, "Smooth", tolerance=0.15)
        t1, warp = read_scan(Path(self.inputs.t1w)), Transform.load(self.inputs.mni_to_native)
        as_if_whole = voxels(smooth(modulated, self.inputs.fwhm))
        modulated = without_unseen(modulated, brain_coverage(t1, warp).unseen)
        score = _score(modulated)
        if not score >= MIN_SCORE:
            raise InputError(f"DARTEL's warp failed: its score is {score:.2f}, below {MIN_SCORE}.")
        for_unseen = voxels(smooth_seen(modulated, self.inputs.fwhm)) - as_if_whole
        smoothed = new_image(voxels(smoothed) + for_unseen, smoothed.affine)
        self._results["quality"] = {"template_score": score, "volume_kept": kept}
        for kind, maps in {"modulated": modulated, "map": smoothed}.items():
            for tissue, image in zip(("gm", "wm"), unstack(maps), strict=True):
                field = f"{tissue}_{kind}"
                self._results[field] = save_density(image, Path(runtime.cwd, f"{field}.nii.gz"))
        return runtime


def _volume_kept(native: Image, warped: Image, step: str, tolerance: float) -> float:
    before, after = (voxels(image).sum(dtype=float) * voxel_ml(image) for image in (native, warped))
    if not abs(after / before - 1) <= tolerance:
        raise InputError(f"SPM's {step} turned {before:.0f} ml of brain into {after:.0f} ml.")
    return float(after / before)


def _score(modulated: Image) -> float:
    priors = Transform().resample(tissue_template(None).image, modulated)
    ours, theirs = (voxels(smooth_seen(image, _SCORE_FWHM_MM)) for image in (modulated, priors))
    seen = np.isfinite(ours)
    return float(np.corrcoef(ours[seen], theirs[seen])[0, 1])
