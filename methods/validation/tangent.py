"""Tangent-space connectivity (Varoquaux et al. 2010)."""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from neurosieve.methods.errors import InputError
from neurosieve.methods.images import Array
from neurosieve.methods.validation.regression import centred, column_means

# Each matrix moves this far towards the reference, so that a short run's has a logarithm.
SHRINKAGE = 0.1


@dataclass(frozen=True)
class Tangent:
    reference: Array
    """The training rows' mean matrix, flattened. It also stands in for missing entries."""
    whitener: Array

    def apply(self, matrices: Array) -> Array:
        """Each row's upper triangle in the tangent space, with the norm of the whole matrix."""
        regions = len(self.whitener)
        upper = np.triu_indices(regions)
        weights = np.where(upper[0] == upper[1], 1.0, np.sqrt(2))
        embedded = np.empty((len(matrices), len(weights)))
        for index, matrix in enumerate(matrices):
            deviation = centred(matrix, self.reference).reshape(regions, regions)
            roots, axes = np.linalg.eigh(self.whitener @ deviation @ self.whitener)
            logarithms = np.log1p((1 - SHRINKAGE) * np.maximum(roots, -1))
            embedded[index] = ((axes * logarithms) @ axes.T)[upper] * weights
        return embedded


def fit_tangent(matrices: Array) -> Tangent:
    regions = isqrt(matrices.shape[1])
    reference = column_means(matrices)
    roots, axes = np.linalg.eigh(reference.reshape(regions, regions))
    if roots[-1] <= 0:
        raise InputError("Tangent space needs covariance or correlation matrices.")
    # Directions in which no training row varies, such as a region that nobody has, are dropped.
    kept = roots > 1e-8 * roots[-1]
    return Tangent(reference, (axes[:, kept] / np.sqrt(roots[kept])) @ axes[:, kept].T)
