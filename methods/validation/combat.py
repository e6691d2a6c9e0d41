"""ComBat (Johnson et al. 2007), split into fitting and applying."""

from dataclasses import dataclass

import numpy as np

from neurosieve.methods.images import Array
from neurosieve.methods.validation.regression import column_means, fit_slopes

_TINY = 1e-12


@dataclass(frozen=True)
class ComBat:
    """Moves each site to the pooled mean and variance, and keeps the covariates' effects.

    A site with fewer than two training values of a feature is taken to be at the pooled ones.
    """

    mean: Array
    slopes: Array
    deviation: Array
    shifts: Array
    """Sites x features, with a last row for the site numbered -1."""
    spreads: Array

    def apply(self, values: Array, covariates: Array, sites: Array) -> Array:
        expected = self.mean + covariates @ self.slopes
        standard = (values - expected) / self.deviation
        return (standard - self.shifts[sites]) / self.spreads[sites] * self.deviation + expected


def fit_combat(values: Array, covariates: Array, sites: Array, site_count: int) -> ComBat:
    """The target is not in the model, since nobody knows it when a new person is scored."""
    present = np.unique(sites)
    members = sites[:, None] == present

    def within_site(columns: Array) -> Array:
        return columns - members @ np.array([column_means(columns[own]) for own in members.T])

    slopes = fit_slopes(values, within_site(covariates), members, rcond=1e-10)
    adjusted = values - covariates @ slopes
    mean = column_means(adjusted)
    deviation = np.sqrt(column_means(within_site(adjusted) ** 2))
    varies = deviation > _TINY * np.abs(mean)
    deviation[~varies] = 1.0
    standard = (adjusted - mean) / deviation

    shifts = np.zeros((site_count + 1, values.shape[1]))
    spreads = np.ones_like(shifts)
    for site in present:
        own = standard[sites == site]
        count = np.count_nonzero(~np.isnan(own), axis=0)
        if (usable := varies & (count > 1)).any():
            shifts[site, usable], spreads[site, usable] = _site_effect(
                own[:, usable], count[usable]
            )
    return ComBat(mean, slopes, deviation, shifts, spreads)


def _site_effect(standard: Array, count: Array) -> tuple[Array, Array]:
    """One site's means and deviations, shrunk towards those of its other features."""
    means = column_means(standard)
    variances = column_means((standard - means) ** 2) * count / (count - 1)
    shift, variance = means, variances
    if len(means) > 1 and min(means.var(), variances.var()) > _TINY:
        prior_mean, prior_variance = means.mean(), means.var(ddof=1)
        shape = 2 + variances.mean() ** 2 / variances.var(ddof=1)
        scale = variances.mean() * (shape - 1)
        for _ in range(100):
            precision = count * prior_variance
            shift = (precision * means + variance * prior_mean) / (precision + variance)
            squares = (count - 1) * variances + count * (means - shift) ** 2
            before, variance = variance, (squares / 2 + scale) / (count / 2 + shape - 1)
            if np.abs(variance - before).max() < 1e-6:
                break
    return shift, np.sqrt(np.where(variance > _TINY, variance, 1.0))
