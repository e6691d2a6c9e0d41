"""Storing images with fewer digits, which makes them several times smaller and quicker to write."""

from pathlib import Path

import numpy as np

from neurosieve.methods.images import Image, new_image, rounded, save, voxels

_DENSITY_STEP = 1 / 1024


def save_packed(image: Image, path: Path, dtype: type[np.integer], least_step: float = 0) -> str:
    """As integers, in the smallest step that holds the largest magnitude. 0 stays 0."""
    values = voxels(image)
    largest = max(values.max(), -values.min(), 1e-30)
    step = np.float32(max(largest / np.iinfo(dtype).max, least_step))
    steps = values / step
    packed = new_image(np.rint(steps, out=steps).astype(dtype, order="F"), image.affine)
    packed.header.set_slope_inter(step, 0)
    save(packed, path)
    return str(path)


def save_density(image: Image, path: Path) -> str:
    """A tissue's map in MNI space; as floats, which keep NaN."""
    density = new_image(rounded(voxels(image), _DENSITY_STEP), image.affine)
    density.set_qform(image.affine, "mni")
    density.set_sform(image.affine, "mni")
    save(density, path)
    return str(path)
