"""Cluster sizes under smooth Gaussian noise: by random field theory, and by simulation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from neurosieve.methods.errors import InputError
from neurosieve.methods.images import Array
from neurosieve.methods.registration.smoothing import FWHM_PER_SIGMA


@dataclass(frozen=True)
class Smoothness:
    sigma: Array
    """Per axis, in voxels: the Gaussian kernel that would make white noise this smooth."""
    dof: int

    @property
    def fwhm(self) -> Array:
        """In voxels."""
        return FWHM_PER_SIGMA * self.sigma

    @property
    def dlh(self) -> float:
        """Roughness, as FSL's smoothest reports it."""
        # A t map turned into z is rougher than its residuals. This ratio is within 3% of Worsley's
        # (1992) integral from 6 degrees of freedom up; FSL and DPABI apply its root.
        roughening = 1 + 1 / max(self.dof - 3, 3)
        return float(np.sqrt(roughening / 8) / self.sigma.prod())


def is_thin(mask: Array) -> bool:
    """Whether it is made of sheets and lines, as a skeleton is: few voxels lie inside it."""
    return bool(ndimage.binary_erosion(mask).sum() <= 0.05 * mask.sum())


def estimate_smoothness(residuals: Iterable[Array], mask: Array, dof: int) -> Smoothness:
    """From each row's standardised residuals in the mask, by the correlation of neighbours."""
    if is_thin(mask):
        raise InputError(
            "The mask is too thin for an estimate of smoothness, as a skeleton is. Set"
            " stats.correction to permutation or tfce."
        )
    index = np.full(mask.shape, -1)
    index[mask] = np.arange(np.count_nonzero(mask))
    corners = np.stack(
        [index[1:, 1:, 1:], index[:-1, 1:, 1:], index[1:, :-1, 1:], index[1:, 1:, :-1]]
    )
    corners = corners[:, (corners >= 0).all(axis=0)]
    products, squares = np.zeros(3), np.zeros(3)
    for row in residuals:
        values = np.asarray(row, dtype=float)[corners]
        power = np.einsum("ij,ij->i", values, values)
        products += values[1:] @ values[0]
        squares += (power[1:] + power[0]) / 2
    correlation = np.clip(np.abs(products / squares), 1e-8, 1 - 1e-8)
    return Smoothness(np.sqrt(-1 / (4 * np.log(correlation))), dof)


def grf_p(size: Array, z: float, n_voxels: int, dlh: float) -> Array:
    """The chance of a cluster this large above `z`, in one tail (Friston et al. 1994)."""
    clusters = n_voxels * (2 * np.pi) ** -2 * dlh * (z**2 - 1) * np.exp(-(z**2) / 2)
    voxels = n_voxels * special.ndtr(-z)
    beta = (special.gamma(2.5) * clusters / voxels) ** (2 / 3)
    return -np.expm1(-clusters * np.exp(-beta * size ** (2 / 3)))


def smooth_noise(
    mask: Array, smoothness: Smoothness, draws: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Fields of unit variance and this smoothness, at the mask's voxels."""
    box = mask[ndimage.find_objects(mask.astype(np.uint8))[0]]
    x, y, z = map(_smoothing_matrix, box.shape, smoothness.sigma)
    inside = np.flatnonzero(box)
    for _ in range(draws):
        noise = rng.standard_normal((x.shape[1], y.shape[1], z.shape[1]), dtype=np.float32)
        yield np.tensordot(x, y @ noise @ z.T, axes=1).take(inside)


def _smoothing_matrix(length: int, sigma: float) -> Array:
    """From white noise beyond both ends to `length` smooth values.

    Sources one sigma apart give the same field as a source at every voxel, from far fewer numbers.
    """
    margin = np.ceil(4 * sigma)
    sources = np.arange(-margin, length + margin, max(sigma, 1.0))
    distance = (np.arange(length)[:, None] - sources) / sigma
    kernel = np.where(np.abs(distance) < 6, np.exp(-(distance**2) / 2), 0.0)
    return (kernel / np.linalg.norm(kernel, axis=1, keepdims=True)).astype(np.float32)
