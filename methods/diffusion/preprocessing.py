"""From a diffusion series to tensor maps."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine

from neurosieve.methods.diffusion.gradients import Gradients
from neurosieve.methods.diffusion.mask import brain_mask, weighted_mean
from neurosieve.methods.diffusion.motion import estimate_motion
from neurosieve.methods.diffusion.tensor import TensorMaps, fit_tensor
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import Array, Image


@dataclass(frozen=True)
class Preprocessed:
    maps: TensorMaps
    gradients: Gradients
    """As fitted: turned with the head."""
    displacement: Array
    """The brain's movement since the volume before, in mm; NaN where that is not known."""


def preprocess(
    dwi: Image, gradients: Gradients, phase_axis: int | None = None, correct_motion: bool = True
) -> Preprocessed:
    """Correct motion and eddy currents, find the brain, and fit the tensor."""
    if not correct_motion:
        maps = fit_tensor(dwi, gradients, brain_mask(weighted_mean(dwi, gradients)))
        return Preprocessed(maps, gradients, np.full(dwi.shape[3], np.nan))
    motion = estimate_motion(dwi, gradients, phase_axis)
    mask = motion.in_view(brain_mask(motion.mean(dwi, gradients.shells()[0])), dwi.affine)
    if not mask.any():
        raise InputError("No brain was found that stays in view: the volumes do not align.")
    turned = motion.rotate(gradients)
    return Preprocessed(
        fit_tensor(motion.undo(dwi, mask), turned, mask),
        turned,
        motion.displacement(apply_affine(dwi.affine, np.argwhere(mask)[::10])),
    )
