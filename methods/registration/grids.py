"""Voxel grids, and images as the arrays that the kernels take."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from nibabel.affines import from_matvec, voxel_sizes

from neurosieve.methods.errors import InputError
from neurosieve.methods.images import Array, Image, new_image


@dataclass(frozen=True, eq=False)
class Grid:
    """Where an image's voxels lie, without their values."""

    shape: tuple[int, ...]
    affine: Array

    @classmethod
    def of(cls, like: "Grid | Image") -> "Grid":
        return cls(tuple(int(n) for n in like.shape[:3]), np.asarray(like.affine, dtype=float))

    @property
    def spacing(self) -> Array:
        return voxel_sizes(self.affine)

    def with_spacing(self, mm: float | Array) -> "Grid":
        """The same field of view, about the same centre, in voxels of another size."""
        step = mm / self.spacing
        extent = np.array(self.shape) - 1
        intervals = np.maximum(np.ceil(extent / step - 1e-3), 1)
        corner = (extent - intervals * step) / 2
        shape = tuple(int(n) + 1 for n in intervals)
        return Grid(shape, self.affine @ from_matvec(np.diag(step), corner))

    def around(self, mask: Array, margin_mm: float = 0.0) -> "Grid":
        """The box of these voxels that holds a mask. Its margin may reach past this grid."""
        if not mask.any():
            raise InputError("The mask is empty.")
        margin = np.ceil(margin_mm / self.spacing - 1e-3)
        filled = [np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        first, last = (np.array([indices[end] for indices in filled]) for end in (0, -1))
        shape = tuple(int(n) for n in last - first + 1 + 2 * margin)
        return Grid(shape, self.affine @ from_matvec(np.eye(3), first - margin))

    def voxels_to(self, other: "Grid | Image") -> Array:
        """The matrix from this grid's voxel indices to another's."""
        return np.linalg.inv(other.affine) @ self.affine

    def positions(self) -> Array:
        """Each voxel's place in mm, 3 x X x Y x Z."""
        return multiply(self.affine, np.indices(self.shape, dtype=np.float32))


MNI_GRID = Grid((121, 145, 121), from_matvec(np.diag([-1.5, 1.5, 1.5]), [90.0, -126.0, -72.0]))
"""SPM's 1.5 mm grid, on which its tissue priors lie."""


def multiply(matrix: Array, vectors: Array) -> Array:
    """A 3 x 3 matrix, or a 4 x 4 affine, applied to vectors whose first axis is x, y, z."""
    matrix = matrix.astype(np.float32)
    product = matrix[:3, :3] @ vectors.reshape(3, -1)
    if len(matrix) == 4:
        product += matrix[:3, 3:]
    return product.reshape(vectors.shape)


def channels_of(image: Image) -> Array:
    """An image's values as float32, channels x X x Y x Z. It may be the image's own memory."""
    values = np.asarray(image.dataobj).reshape(*image.shape[:3], -1)
    return np.require(np.moveaxis(values, 3, 0), np.float32, ["C", "W"])


def image_of(channels: Array, grid: Grid | Image, ndim: int = 4) -> Image:
    """The reverse of `channels_of`."""
    return new_image(np.moveaxis(channels, 0, 3) if ndim == 4 else channels[0], grid.affine)


def stack(images: Sequence[Image]) -> Image:
    """Images on one grid as the channels of one."""
    return image_of(np.concatenate([channels_of(image) for image in images]), images[0])


def unstack(image: Image) -> list[Image]:
    return [new_image(channel, image.affine) for channel in channels_of(image)]


def field_of_view(image: Grid | Image) -> Image:
    """Ones on an image's grid: resampled, they show what it covers."""
    return new_image(np.ones(image.shape[:3], dtype=np.float32), image.affine)
