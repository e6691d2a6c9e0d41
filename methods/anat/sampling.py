"""The voxels to which the tissue model is fitted."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from neurosieve.methods.anat.mixture import BINS
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import Array, Image, voxels
from neurosieve.methods.registration.grids import MNI_GRID, Grid, channels_of, multiply
from neurosieve.methods.registration.interpolation import interpolate_at
from neurosieve.methods.resources import spm_image

_LEAST_COVERAGE = 0.75
_FEWEST_LEVELS = 16


@cache
def tissue_priors() -> Array:
    """Six tissues on `MNI_GRID`; none is quite impossible anywhere."""
    return channels_of(spm_image("tissues")) + np.float32(1e-4)


@dataclass(frozen=True)
class Sample:
    cells: Array
    """Flat indices into the sampling grid."""
    origins: Array
    """3 x N: where the voxels lie on `MNI_GRID`, before any warp."""
    values: Array
    """Intensities, in the mixture's bins."""
    bins_per_unit: float
    rounding: float
    """The step between the scan's values, in bins."""


def require_coverage(coverage: float) -> None:
    if coverage < _LEAST_COVERAGE:
        raise InputError(f"The scan covers only {coverage:.0%} of a brain.")


def sample_head(t1: Image, grid: Grid, mni_to_native: Array) -> Sample:
    """The scan's nearest voxel to each cell of a grid in MNI space.

    Interpolation would blur the classes into each other.
    """
    to_voxels = np.linalg.inv(t1.affine) @ mni_to_native
    at = np.rint(Grid(grid.shape, to_voxels @ grid.affine).positions().reshape(3, -1))
    seen = ((at >= 0) & (at < np.array(t1.shape)[:, None])).all(axis=0)
    origins = multiply(np.linalg.inv(to_voxels @ MNI_GRID.affine), at)
    brain = interpolate_at(tissue_priors()[:2], origins).sum(axis=0)
    require_coverage(float(brain[seen].sum() / brain.sum()))
    values = np.zeros(at.shape[1], dtype=np.float32)
    values[seen] = voxels(t1)[tuple(at[:, seen].astype(np.intp))]
    typical = float(np.average(np.abs(values[seen]), weights=brain[seen]))
    # Interpolation leaves a few voxels just below zero; more than that is an offset.
    if np.mean(values[seen] < -0.05 * typical) > 0.05:
        raise InputError("Much of the scan is negative. Give it as acquired, not standardised.")
    # Zeros are padding or defacing, not measurements.
    cells = np.flatnonzero(values > 0)
    levels = np.unique(values[cells])
    if len(levels) < _FEWEST_LEVELS:
        raise InputError(f"The scan has only {len(levels)} positive values: it is no T1 image.")
    scale = BINS / 4 / typical
    rounding = max(1.0, float(np.median(np.diff(levels))) * scale)
    return Sample(cells, origins.take(cells, axis=1), values[cells] * scale, scale, rounding)
