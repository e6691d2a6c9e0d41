"""Maps from one image's world to another's."""

import dataclasses
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from neurosieve.methods.errors import InputError
from neurosieve.methods.images import Array, Image, load, new_image, note_of, rounded, save, voxels
from neurosieve.methods.registration.grids import Grid, channels_of, image_of, multiply
from neurosieve.methods.registration.interpolation import expansion, interpolate, interpolate_at

FORMAT_VERSION = 1
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0])


@dataclasses.dataclass(frozen=True, eq=False)
class Transform:
    """x -> matrix @ (x + field(x)), from the fixed world to the moving world, in mm.

    That is the direction that resampling needs: it pulls a moving image onto a fixed grid.
    """

    matrix: Array = dataclasses.field(default_factory=lambda: np.eye(4))
    field: Image | None = None
    """Displacements, X x Y x Z x 3. Beyond its grid, the nearest one holds."""

    @classmethod
    def from_shift(cls, shift: Array, grid: Grid) -> "Transform":
        """From displacements in voxels of a grid, 3 x X x Y x Z."""
        return cls(field=image_of(multiply(grid.affine[:3, :3], shift), grid))

    def points(self, xyz: Array) -> Array:
        """Where N x 3 points go."""
        xyz = np.asarray(xyz, dtype=float)
        if self.field is not None:
            indices = apply_affine(np.linalg.inv(self.field.affine), xyz)
            xyz = xyz + interpolate_at(channels_of(self.field), indices.T, extend=True).T
        return apply_affine(self.matrix, xyz)

    def coordinates(self, grid: Grid | Image) -> Array:
        """Where each voxel of a grid goes, X x Y x Z x 3."""
        grid = Grid.of(grid)
        moved = multiply(self.matrix, grid.positions() + self._displacement(grid))
        return np.moveaxis(moved, 0, 3)

    def indices(self, grid: Grid | Image, moving: Image) -> Array:
        """The same, in the moving image's voxels."""
        return self.then(Transform(np.linalg.inv(moving.affine))).coordinates(grid)

    def reach(self, mask: Image, moving: Image) -> tuple[slice, ...]:
        """The box of the moving image that a mask goes to; at least two voxels along each axis."""
        indices = self.indices(mask, moving)[voxels(mask) > 0]
        first = np.clip(np.floor(indices.min(axis=0)), 0, np.array(moving.shape[:3]) - 2)
        last = np.maximum(np.ceil(indices.max(axis=0)), first + 1)
        return tuple(map(slice, first.astype(int), last.astype(int) + 1))

    def resample(
        self, moving: Image, grid: Grid | Image, order: Literal[0, 1, 3] = 1, extend: bool = False
    ) -> Image:
        """The moving image on a grid: nearest (0), linear (1) or cubic (3).

        Outside the moving image the result is 0 or, with `extend`, the nearest value.
        """
        grid = Grid.of(grid)
        to_voxels = np.linalg.inv(moving.affine) @ self.matrix
        volumes = channels_of(moving)
        if order == 1:
            shift = () if self.field is None else (self._displacement(grid, to_voxels),)
            result = interpolate(
                volumes, to_voxels @ grid.affine, grid.shape, *shift, extend=extend
            )
        else:
            at = Grid(grid.shape, to_voxels @ grid.affine).positions()
            at += self._displacement(grid, to_voxels)
            result = np.stack(
                [ndimage.map_coordinates(v, at, order=order, mode="nearest") for v in volumes]
            )
            for axis, size in enumerate(() if extend else moving.shape[:3]):
                result *= np.abs(at[axis] - (size - 1) / 2) <= size / 2
        return image_of(result, grid, moving.ndim)

    def jacobian(self, grid: Grid | Image) -> Image:
        """The volume of moving space in each unit of fixed space; not positive at a fold."""
        grid = Grid.of(grid)
        local = expansion(self._displacement(grid, np.linalg.inv(grid.affine)))
        return new_image(local * np.float32(np.linalg.det(self.matrix)), grid.affine)

    def modulate(self, moving: Image, grid: Grid | Image) -> Image:
        """Resample densities so that the amount in every region is kept."""
        amounts = channels_of(self.resample(moving, grid)) * voxels(self.jacobian(grid))
        return image_of(amounts, grid, moving.ndim)

    def then(self, other: "Transform") -> "Transform":
        """x -> other(self(x)). Where both have a field, the result's lies on this one's grid."""
        matrix = other.matrix @ self.matrix
        if other.field is None:
            return Transform(matrix, self.field)
        back = np.linalg.inv(self.matrix)
        if self.field is None:
            grid = Grid(other.field.shape[:3], back @ other.field.affine)
            return Transform(
                matrix, image_of(multiply(back[:3, :3], channels_of(other.field)), grid)
            )
        onward = channels_of(self.resample(other.field, self.field, extend=True))
        total = channels_of(self.field) + multiply(back[:3, :3], onward)
        return Transform(matrix, image_of(total, self.field))

    def inverse(self, grid: Grid | Image | None = None) -> "Transform":
        """The way back, solved over a grid in the moving world, or else over the field's own."""
        back = Transform(np.linalg.inv(self.matrix))
        if self.field is None:
            return back
        own = Grid.of(self.field)
        if grid is not None:
            own = Grid(grid.shape[:3], back.matrix @ grid.affine).with_spacing(own.spacing.min())
        forward = self._displacement(own, np.linalg.inv(own.affine))
        return back.then(Transform.from_shift(invert_shift(forward), own))

    def save(self, path: Path, grid: Grid | Image | None = None, step_mm: float = 1 / 64) -> None:
        """Write the whole map as one displacement field, as ITK, ANTs and greedy read it.

        It is rounded to `step_mm`, but stored as floats: ITK cannot read scaled vectors.
        """
        like = self.field if grid is None else grid
        if like is None:
            raise ValueError("A transform without a field needs a grid to be saved on.")
        total = np.moveaxis(self.coordinates(like), 3, 0) - Grid.of(like).positions()
        vectors = rounded(multiply(_RAS_TO_LPS, total), step_mm)
        image = new_image(np.moveaxis(vectors, 0, 3)[:, :, :, None], like.affine)
        image.header.set_intent("vector")
        # The matrix carries the map on beyond the grid.
        save(image, path, {"format_version": FORMAT_VERSION, "matrix": self.matrix.tolist()})

    @classmethod
    def load(cls, path: Path | str) -> "Transform":
        image = load(path)
        note = note_of(image)
        if note.get("format_version") != FORMAT_VERSION:
            raise InputError(f"{Path(path).name} is not a transform that this version can read.")
        matrix, positions = np.array(note["matrix"]), Grid.of(image).positions()
        moved = positions + multiply(_RAS_TO_LPS, channels_of(image))
        return cls(matrix, image_of(multiply(np.linalg.inv(matrix), moved) - positions, image))

    def _displacement(self, grid: Grid, units: Array | None = None) -> Array:
        """The field on a grid, 3 x X x Y x Z: in mm, or through the linear part of `units`."""
        if self.field is None:
            return np.zeros((3, *grid.shape), dtype=np.float32)
        vectors = channels_of(self.field)
        if units is not None:
            vectors = multiply(units[:3, :3], vectors)
        return interpolate(vectors, grid.voxels_to(self.field), grid.shape, extend=True)


class Fit(NamedTuple):
    """A registration's result."""

    transform: Transform
    score: float
    """How alike the images are once aligned, on the scale of a correlation."""


def displace(volumes: Array, shift: Array) -> Array:
    """Channels at index + shift[:, index], on their own grid."""
    return interpolate(volumes, np.eye(4), shift.shape[1:], shift, extend=True)


def compose_shifts(first: Array, second: Array) -> Array:
    """The voxel displacements of moving by `first`, and from there by `second`."""
    total = displace(second, first)
    total += first
    return total


def invert_shift(shift: Array, tolerance: float = 0.01, max_iterations: int = 25) -> Array:
    """The voxel displacements that undo these."""
    inverse = np.zeros_like(shift)
    for _ in range(max_iterations):
        error = compose_shifts(inverse, shift)
        if max(error.max(), -error.min()) < tolerance:
            break
        # Composing the correction, rather than adding it, scales it by the local stretch.
        inverse = compose_shifts(np.float32(-0.5) * error, inverse)
    return inverse
