"""Nodes that take a raw BOLD run to standard space."""

from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import voxel_sizes
from nipype.interfaces.base import File, SimpleInterface, TraitedSpec, isdefined, traits

from neurosieve.methods.gaps import filled_volumes
from neurosieve.methods.images import load, open_scan, read_volumes
from neurosieve.methods.registration.smoothing import FWHM_PER_SIGMA, blur
from neurosieve.methods.registration.transform import Transform
from neurosieve.methods.rest.motion import about_head, to_matrices
from neurosieve.methods.rest.normalisation import through_t1, to_epi_template
from neurosieve.methods.rest.realignment import correct_slice_timing, estimate_motion
from neurosieve.methods.rest.resampling import realigned_mean, to_standard_space
from neurosieve.methods.rest.space import standard_grid
from neurosieve.methods.rest.streaming import write_series


class _SeriesInputs(TraitedSpec):
    bold = File(exists=True, mandatory=True)
    tr = traits.Float(mandatory=True)


class _SeriesOutputs(TraitedSpec):
    bold = File(exists=True)


class _PrepareInputs(_SeriesInputs):
    drop_volumes = traits.Int(mandatory=True)
    slice_axis = traits.Int(2, usedefault=True)


class PrepareRun(SimpleInterface):
    """A plain float32 copy: without the first volumes, and with slices along the third axis."""

    input_spec = _PrepareInputs
    output_spec = _SeriesOutputs

    def _run_interface(self, runtime: Any) -> Any:
        source, slice_axis = Path(self.inputs.bold), self.inputs.slice_axis
        axes = [*(axis for axis in range(3) if axis != slice_axis), slice_axis]
        affine = open_scan(source, ndim=4)[1][:, [*axes, 3]]
        volumes = (one.transpose(axes) for one in filled_volumes(source, self.inputs.drop_volumes))
        prepared = write_series(Path(runtime.cwd, "bold.nii"), volumes, affine, self.inputs.tr)
        self._results["bold"] = str(prepared)
        return runtime


class _RealignInputs(TraitedSpec):
    bold = File(exists=True, mandatory=True)
    slice_times = traits.List(traits.Float, usedefault=True, desc="empty: no slice timing")


class _RealignOutputs(_SeriesOutputs):
    motion = File(exists=True, desc="SPM's six parameters")
    reference = File(exists=True, desc="the realigned mean")


class Realign(SimpleInterface):
    """Correct slice timing, then estimate motion; the series is not yet resampled."""

    input_spec = _RealignInputs
    output_spec = _RealignOutputs

    def _run_interface(self, runtime: Any) -> Any:
        folder, bold = Path(runtime.cwd), Path(self.inputs.bold)
        if self.inputs.slice_times:
            bold = correct_slice_timing(bold, self.inputs.slice_times, folder / "shifted.nii")
        motion = estimate_motion(bold, folder)
        np.savetxt(folder / "motion.txt", motion)
        realigned_mean(bold, to_matrices(motion)).to_filename(folder / "reference.nii")
        self._results.update(
            bold=str(bold),
            motion=str(folder / "motion.txt"),
            reference=str(folder / "reference.nii"),
        )
        return runtime


class _NormaliseInputs(_SeriesInputs):
    motion = File(exists=True, mandatory=True)
    reference = File(exists=True, mandatory=True)
    voxel_mm = traits.Float(mandatory=True)
    t1 = File(exists=True, requires=["mni_to_t1"], desc="bias-corrected; else the EPI template")
    mni_to_t1 = File(exists=True)


class Normalise(SimpleInterface):
    """Find the warp to standard space, and apply it with the motion in one interpolation."""

    input_spec = _NormaliseInputs
    output_spec = _SeriesOutputs

    def _run_interface(self, runtime: Any) -> Any:
        inputs, reference = self.inputs, load(self.inputs.reference)
        if isdefined(inputs.t1):
            transform = through_t1(reference, load(inputs.t1), Transform.load(inputs.mni_to_t1))
        else:
            transform = to_epi_template(reference)
        motion = to_matrices(np.loadtxt(inputs.motion))
        volumes = to_standard_space(
            read_volumes(Path(inputs.bold)), reference, motion, transform, inputs.voxel_mm
        )
        affine = standard_grid(inputs.voxel_mm).affine
        normalised = write_series(Path(runtime.cwd, "normalised.nii"), volumes, affine, inputs.tr)
        self._results["bold"] = str(normalised)
        return runtime


class _SmoothInputs(_SeriesInputs):
    fwhm_mm = traits.Float(mandatory=True)


class SmoothSeries(SimpleInterface):
    input_spec = _SmoothInputs
    output_spec = _SeriesOutputs

    def _run_interface(self, runtime: Any) -> Any:
        bold = Path(self.inputs.bold)
        affine = load(bold).affine
        sigma = self.inputs.fwhm_mm / FWHM_PER_SIGMA / voxel_sizes(affine)[::-1]
        # Transposed, a volume is already laid out as the kernel wants it.
        volumes = (blur(volume.T[None], sigma, reach=4.0)[0].T for volume in read_volumes(bold))
        smoothed = write_series(Path(runtime.cwd, "smoothed.nii"), volumes, affine, self.inputs.tr)
        self._results["bold"] = str(smoothed)
        return runtime


class _MotionOutputs(TraitedSpec):
    motion = File(exists=True, mandatory=True)


class _CentreInputs(_MotionOutputs):
    reference = File(exists=True, mandatory=True)


class CentreMotion(SimpleInterface):
    """Restate motion about the head's centre, so that limits and FD ignore the scanner's origin."""

    input_spec = _CentreInputs
    output_spec = _MotionOutputs

    def _run_interface(self, runtime: Any) -> Any:
        centred = Path(runtime.cwd, "motion.txt")
        np.savetxt(centred, about_head(np.loadtxt(self.inputs.motion), load(self.inputs.reference)))
        self._results["motion"] = str(centred)
        return runtime
