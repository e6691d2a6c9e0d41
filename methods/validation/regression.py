"""Means and least squares of columns that have missing cells."""

import numpy as np

from neurosieve.methods.images import Array
from neurosieve.methods.stats.glm import distinct_columns


def column_means(values: Array) -> Array:
    """Over the known values; 0 where there are none."""
    means = values.mean(axis=0, dtype=float)
    if (gaps := np.isnan(means)).any():
        known = ~np.isnan(values[:, gaps])
        means[gaps] = np.nansum(values[:, gaps], axis=0) / np.maximum(known.sum(axis=0), 1)
    return means


def centred(values: Array, means: Array) -> Array:
    """Deviations from the means, which is 0 for a missing value."""
    deviations = np.subtract(values, means, order="C")
    deviations[np.isnan(deviations)] = 0.0
    return deviations


def fit_slopes(values: Array, covariates: Array, groups: Array, rcond: float) -> Array:
    """Each column's slopes over its known rows, beside an intercept for each column of `groups`.

    The covariates must be centred within the groups. Filling the gaps first would flatten the
    slopes, and leave that much of the covariates in the known cells.
    """
    slopes = np.linalg.pinv(covariates, rcond=rcond) @ values
    if len(gaps := np.flatnonzero(np.isnan(slopes).any(axis=0))):
        lengths = np.linalg.norm(covariates, axis=0)
        lengths[lengths <= rcond * lengths.max()] = np.inf
        design = np.hstack([covariates / lengths, groups / np.linalg.norm(groups, axis=0)])
        patterns, pattern_of = distinct_columns(~np.isnan(values[:, gaps]))
        products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
        grams = (patterns @ products).reshape(len(patterns), design.shape[1], -1)
        inverses = np.linalg.pinv(grams, rcond=1e-10, hermitian=True)[:, : len(lengths)]
        cross = design.T @ np.nan_to_num(values[:, gaps])
        slopes[:, gaps] = np.einsum("cij,jc->ic", inverses[pattern_of], cross) / lengths[:, None]
    return slopes
