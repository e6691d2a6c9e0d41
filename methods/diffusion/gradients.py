"""Diffusion gradients: reading FSL's files, and keeping directions in world axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import voxel_sizes
from scipy import linalg

from neurosieve.methods.errors import InputError
from neurosieve.methods.images import Array, open_scan

B0_LIMIT = 50.0
"""Volumes at or below this b-value (s/mm^2) count as unweighted."""
_SHELL_GAP = 100.0
_LARGEST_B = 100_000.0
_LARGEST_TABLE_BYTES = 1_000_000


@dataclass(frozen=True)
class Gradients:
    """The weighting of each volume."""

    bvals: Array
    directions: Array
    """Volumes x 3 unit vectors in world (RAS) axes; zero where a volume has no direction."""

    @classmethod
    def join(cls, parts: Sequence["Gradients"]) -> "Gradients":
        return cls(
            np.concatenate([part.bvals for part in parts]),
            np.concatenate([part.directions for part in parts]),
        )

    @property
    def unweighted(self) -> Array:
        return self.bvals <= B0_LIMIT

    @property
    def directional(self) -> Array:
        """False for b=0 volumes, and for the trace image that some scanners append."""
        return ~self.unweighted & self.directions.any(axis=1)

    def take(self, volumes: Array) -> "Gradients":
        return Gradients(self.bvals[volumes], self.directions[volumes])

    def shells(self) -> list[Array]:
        """The indices of the directional volumes, grouped by b-value, lowest first."""
        volumes = np.flatnonzero(self.directional)
        volumes = volumes[np.argsort(self.bvals[volumes], kind="stable")]
        starts = np.flatnonzero(np.diff(self.bvals[volumes]) > _SHELL_GAP) + 1
        return [np.sort(shell) for shell in np.split(volumes, starts) if shell.size]

    def determine_tensor(self) -> bool:
        """Whether there is a b=0 volume, and six directions that do not share a plane or cone."""
        g = self.directions[self.directional]
        if not self.unweighted.any() or len(g) < 6:
            return False
        products = (g[:, :, None] * g[:, None, :]).reshape(-1, 9)
        spread = np.linalg.svd(products, compute_uv=False)
        return bool(spread[5] > 0.02 * spread[0])

    def tensor_volumes(self, max_b: float) -> Array:
        """Which volumes to fit: b=0, the shells up to `max_b`, and higher ones only if needed."""
        keep = self.unweighted
        for shell in self.shells():
            too_high = self.bvals[shell].min() > max_b + B0_LIMIT
            if too_high and self.take(keep).determine_tensor():
                break
            keep[shell] = True
        return keep

    def bvecs(self, affine: Array) -> Array:
        """The 3 x volumes table of a .bvec file, for an image with this affine."""
        return _bvec_axes(affine).T @ self.directions.T


def _bvec_axes(affine: Array) -> Array:
    """The world direction of each .bvec component.

    FSL and BIDS use the voxel axes, with the first reversed if the axes are right-handed.
    """
    axes = linalg.polar(affine[:3, :3] / voxel_sizes(affine))[0]
    return axes * [-1, 1, 1] if np.linalg.det(axes) > 0 else axes


def read_gradients(dwi: Path, bval: Path, bvec: Path) -> Gradients:
    """Read and check a run's gradient files against its header; no voxel is read."""
    image, affine = open_scan(dwi, ndim=4)
    count = image.shape[3]
    bvals = _read_numbers(bval)
    if bvals.shape not in ((1, count), (count, 1)):
        raise InputError(
            f"{bval.name} holds {_size(bvals)} values, but {dwi.name} has {count} volumes."
        )
    bvals = bvals.ravel()
    if not np.all((bvals >= 0) & (bvals <= _LARGEST_B)):
        raise InputError(f"{bval.name} holds b-values outside 0 to {_LARGEST_B:,.0f} s/mm^2.")

    vectors = _read_numbers(bvec)
    if vectors.shape not in ((3, count), (count, 3)):
        raise InputError(
            f"{bvec.name} holds {_size(vectors)} values, but {dwi.name} needs 3 x {count}."
        )
    vectors = vectors.T if len(vectors) == 3 else vectors
    vectors[bvals <= B0_LIMIT] = 0
    lengths = np.linalg.norm(vectors, axis=1)
    if (odd := np.flatnonzero((lengths != 0) & ~(np.abs(lengths - 1) < 0.05))).size:
        raise InputError(
            f"{bvec.name} should hold unit vectors, but that of volume {odd[0] + 1} has length"
            f" {lengths[odd[0]]:.2f}. If lengths encode the weighting, move it into the b-values."
        )
    vectors /= np.where(lengths > 0, lengths, 1)[:, None]
    return Gradients(bvals, vectors @ _bvec_axes(affine).T)


def _read_numbers(path: Path) -> Array:
    try:
        if path.stat().st_size > _LARGEST_TABLE_BYTES:
            raise ValueError("it is over 1 MB")
        lines = path.read_text(encoding="utf-8-sig").strip().splitlines()
        if not lines:
            raise ValueError("it is empty")
        return np.loadtxt(lines, ndmin=2)
    except (OSError, ValueError) as error:
        raise InputError(f"{path.name} is not a table of numbers ({error}).") from error


def _size(table: Array) -> str:
    return str(table.size) if 1 in table.shape else " x ".join(map(str, table.shape))
