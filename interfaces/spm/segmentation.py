"""The nodes before and after SPM's segmentation of a T1 scan."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, SimpleInterface, TraitedSpec, traits
from scipy.io import loadmat

from neurosieve.interfaces.anat.tissues import SegmentOutputs, save_segmentation
from neurosieve.methods.anat.coverage import brain_coverage
from neurosieve.methods.anat.sampling import require_coverage
from neurosieve.methods.anat.segmentation import Segmentation, require_t1_brain
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import Image, load, new_image, open_scan, read_scan, voxels
from neurosieve.methods.registration.grids import MNI_GRID, Grid, channels_of, image_of, stack
from neurosieve.methods.registration.transform import Transform
from neurosieve.methods.resources import spm_image

# Segment's warp is smooth: it has a parameter every 3 mm.
_WARP_GRID = MNI_GRID.with_spacing(3.0)


class _T1(TraitedSpec):
    t1w = File(exists=True, mandatory=True)


class PrepareT1(SimpleInterface):
    """A checked, uncompressed copy for SPM, which writes beside its input."""

    input_spec = _T1
    output_spec = _T1

    def _run_interface(self, runtime: Any) -> Any:
        path = Path(self.inputs.t1w)
        copy, (source, _) = read_scan(path), open_scan(path, ndim=3)
        if source.get_data_dtype().kind in "iu":
            # SPM dithers integers by their step. As floats, coarse steps spoil its mixture.
            stored: Any = source.dataobj
            steps = np.asarray(stored.get_unscaled(), np.int32).reshape(copy.shape)
            copy = new_image(steps, copy.affine)
            copy.header.set_slope_inter(stored.slope, stored.inter)
        self._results["t1w"] = str(Path(runtime.cwd, "t1w.nii"))
        copy.to_filename(self._results["t1w"])
        return runtime


class _CheckInputs(TraitedSpec):
    native = traits.List(traits.List(File(exists=True)), mandatory=True, desc="by class")
    imported = traits.List(traits.List(File(exists=True)), mandatory=True, desc="by class")
    corrected = File(exists=True, mandatory=True)
    deformation = File(exists=True, mandatory=True, desc="y_*.nii")
    parameters = File(exists=True, mandatory=True, desc="*_seg8.mat")


class _CheckOutputs(SegmentOutputs):
    gm_imported = File(exists=True)
    wm_imported = File(exists=True)


class CheckSegmentation(SimpleInterface):
    """SPM's segmentation in the embedded engine's form, if it passes the same gate."""

    input_spec = _CheckInputs
    output_spec = _CheckOutputs

    def _run_interface(self, runtime: Any) -> Any:
        if not np.isfinite(loadmat(self.inputs.parameters, variable_names="Twarp")["Twarp"]).all():
            raise InputError(
                "SPM's Segment ended with a warp that is not numbers, so its tissue maps are wrong."
                " SPM12 r7771 can do this; revision 7965 and later releases fixed it."
            )
        corrected = load(self.inputs.corrected)
        corrected = new_image(np.nan_to_num(voxels(corrected)), corrected.affine)
        # Where the scan is zero, SPM writes its priors as if it had found them.
        tissues = channels_of(stack([load(file) for (file,) in self.inputs.native[:3]]))
        measured = image_of(tissues * (voxels(corrected) != 0), corrected)
        result = _judged(measured, corrected, _transform(load(self.inputs.deformation)))
        self._results = save_segmentation(result, Path(runtime.cwd))
        (self._results["gm_imported"],), (self._results["wm_imported"],) = self.inputs.imported[:2]
        return runtime


def _transform(deformation: Image) -> Transform:
    """From SPM's field of native positions: an affine fitted to it, and what is left."""
    grid = Grid.of(deformation)
    native = channels_of(deformation).reshape(3, -1)
    if not np.isfinite(native).all():
        raise InputError("SPM's Segment wrote a deformation field that is not numbers.")
    mni = np.vstack([grid.positions().reshape(3, -1), np.ones(native.shape[1])])
    matrix = np.eye(4)
    matrix[:3] = np.linalg.solve(mni @ mni.T, mni @ native.T).T
    rest = np.linalg.solve(matrix[:3, :3], native - matrix[:3] @ mni).astype(np.float32)
    field = image_of(rest.reshape(3, *grid.shape), grid)
    return Transform(matrix, Transform().resample(field, _WARP_GRID, extend=True))


def _judged(tissues: Image, corrected: Image, mni_to_native: Transform) -> Segmentation:
    """Scored on intensities: on a scan that is no brain, tissue maps just echo the priors."""
    priors = channels_of(Transform().resample(spm_image("tissues").slicer[..., :3], _WARP_GRID))
    scan = voxels(mni_to_native.resample(corrected, _WARP_GRID, order=0))
    inside = (scan != 0) & (priors.sum(axis=0) > 0.9)
    classes = channels_of(tissues).reshape(3, -1)
    if not (inside.any() and classes.any(axis=1).all()):
        raise InputError("SPM's Segment found no brain. Check the scan and its orientation.")
    means = classes @ voxels(corrected).ravel() / classes.sum(axis=1)
    score = float(np.corrcoef(means @ priors[:, inside], scan[inside])[0, 1])
    require_t1_brain(score, means)
    coverage = brain_coverage(corrected, mni_to_native).share
    require_coverage(coverage)
    return Segmentation(tissues, corrected, mni_to_native, score, coverage)
