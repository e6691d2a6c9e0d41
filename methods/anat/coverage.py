"""Brain that a scan did not measure: beyond its grid, or hidden by zeros."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from neurosieve.methods.anat.sampling import tissue_priors
from neurosieve.methods.images import Array, Image, new_image, voxels
from neurosieve.methods.morphology import largest_piece
from neurosieve.methods.registration.grids import MNI_GRID
from neurosieve.methods.registration.transform import Transform

_LEAST_SHARE = 0.001
_SCALP = 4
# Where the priors give this much grey and white matter, some people have brain.
_TRACE = 0.1
# Skull stripping stays within this distance of the brain's surface.
_STRIPPED_MM = 7.5
# Masks of grey and white matter alone go deeper in 100 mm3; 10 mm off the vertex, in 1,300.
_LEAST_CUT_MM3 = 500


@dataclass(frozen=True)
class Coverage:
    unseen: Image
    """On `MNI_GRID`, the brain that was not measured."""
    share: float
    """The share of the brain that was."""

    @property
    def is_whole(self) -> bool:
        """Whether too little is missing to mislead a registration."""
        return self.share > 1 - _LEAST_SHARE


def brain_coverage(t1: Image, mni_to_native: Transform) -> Coverage:
    """Resampling a cut-off scan leaves zeros, which would otherwise read as atrophy."""
    at = np.rint(mni_to_native.indices(MNI_GRID, t1)).astype(np.int32)
    nearest = [np.clip(at[..., axis], 0, size - 1) for axis, size in enumerate(t1.shape)]
    outside: Array = np.logical_or.reduce([nearest[axis] != at[..., axis] for axis in range(3)])
    zero = (voxels(t1)[*nearest] == 0) & ~outside
    brain = tissue_priors()[:2].sum(axis=0)

    def share_of(mask: Array) -> float:
        return float(brain[mask].sum() / brain.sum())

    padded = _padded(zero, outside) if share_of(zero) >= _LEAST_SHARE else zero
    lost = unseen = outside
    if share_of(padded) >= _LEAST_SHARE:
        # Reslicing darkens the voxels next to the padding.
        lost, unseen = outside | padded, outside | ndimage.binary_dilation(padded)
    return Coverage(new_image(unseen & (brain > _TRACE), MNI_GRID.affine), 1 - share_of(lost))


def _padded(zero: Array, outside: Array) -> Array:
    """The zeros that come from padding or defacing, and not from dark tissue or skull stripping."""
    # Opening drops the single dark voxels of bone and fluid.
    blank = ndimage.binary_opening(zero | outside, iterations=2, border_value=1) & zero
    priors = tissue_priors()
    scalp = zero[~outside & (priors[_SCALP] > 0.7)]
    if scalp.sum() <= 0.9 * scalp.size:
        return blank
    # Skull-stripped. A cut leaves a wide gap, open to the outside; a sulcus is narrow, and so is
    # the way into a ventricle.
    steps = round(_STRIPPED_MM / MNI_GRID.spacing[0])
    wide = largest_piece(ndimage.binary_erosion(blank | outside, iterations=steps, border_value=1))
    wide = ndimage.binary_dilation(wide, iterations=steps)
    brain = ndimage.binary_fill_holes(priors[:2].sum(axis=0) > 0.5)
    deep = blank & wide & ndimage.binary_erosion(brain, iterations=steps)
    if deep.sum() * MNI_GRID.spacing.prod() < _LEAST_CUT_MM3:
        return np.zeros_like(deep)
    return ndimage.binary_dilation(deep, np.ones((3, 3, 3)), 2 * steps, mask=blank)
