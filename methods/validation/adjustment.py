"""Harmonisation, covariate regression, imputation and scaling, learnt from training rows."""

from dataclasses import dataclass, replace

import numpy as np

from neurosieve.methods.images import Array
from neurosieve.methods.validation.combat import ComBat, fit_combat
from neurosieve.methods.validation.models import is_forest
from neurosieve.methods.validation.regression import centred, column_means, fit_slopes
from neurosieve.methods.validation.sample import Sample
from neurosieve.methods.validation.settings import LearningSettings


@dataclass(frozen=True)
class Adjustment:
    means: Array
    covariate_means: Array
    combat: ComBat | None = None
    slopes: Array | None = None
    origin: Array | float = 0.0
    gain: Array | float = 1.0
    resolution: Array | None = None
    """The steps in which each column is adjusted; 0 for none."""
    fill: Array | None = None
    """What a missing cell ends as. Models of format 1 adjust the mean in its place."""

    def apply(self, values: Array, sample: Sample, rows: Array) -> Array:
        """`values` belong to these rows of the sample. Each row is adjusted on its own."""
        given = adjusted = centred(values, self.means)
        if self.combat is not None or self.slopes is not None:
            covariates = centred(sample.covariates[rows], self.covariate_means)
        if self.combat is not None:
            adjusted = self.combat.apply(adjusted, covariates, sample.sites[rows])
        if self.slopes is not None:
            adjusted = adjusted - covariates @ self.slopes
        adjusted = _in_steps(given, adjusted, self.resolution)
        if self.fill is not None:
            np.copyto(adjusted, self.fill, where=np.isnan(values))
        return (adjusted - self.origin) * self.gain


def fit_adjustment(
    values: Array, sample: Sample, rows: Array, settings: LearningSettings
) -> tuple[Adjustment, Array]:
    """The adjustment, and the training values after it."""
    step = Adjustment(column_means(values), column_means(sample.covariates[rows]))
    given = values = np.subtract(values, step.means, order="C")
    covariates = centred(sample.covariates[rows], step.covariate_means)
    if settings.harmonisation == "combat":
        combat = fit_combat(values, covariates, sample.sites[rows], sample.site_count)
        step = replace(step, combat=combat)
        values = combat.apply(values, covariates, sample.sites[rows])
    rounding = 1e-10 * (np.abs(step.means) + np.nan_to_num(np.abs(values[0])))
    if settings.regress_covariates and covariates.size:
        units = np.maximum(np.abs(covariates).max(axis=0), 1e-10 * np.abs(step.covariate_means))
        units[units == 0] = 1.0
        everyone = np.ones((len(rows), 1))
        slopes = fit_slopes(values, covariates / units, everyone, rcond=1e-5) / units[:, None]
        step = replace(step, slopes=slopes)
        values = values - covariates @ slopes
    if values is not given and is_forest(settings.model):
        step = replace(step, resolution=_resolution(given))
        values = _in_steps(given, values, step.resolution)
    # Last, because an adjusted mean would hold nothing but the person's covariates and site.
    fill = column_means(values)
    np.copyto(values, fill, where=np.isnan(values))

    if settings.scaling == "minmax":
        origin = values.min(axis=0)
        spread = values.max(axis=0) - origin
    else:
        origin, spread = fill, values.std(axis=0)
    # A feature that does not vary in training is silenced: only rounding error would be scaled.
    varies = spread > rounding
    gain = varies.astype(float)
    if settings.scaling != "none":
        gain[varies] /= spread[varies]
    values -= origin
    values *= gain
    return replace(step, origin=origin, gain=gain, fill=fill), values


def _resolution(deviations: Array) -> Array:
    """How wide each column's largest tie would lie if the column were normal; 0 without ties.

    A finer adjustment sorts the tied people by their covariates, and a tree reads that order.
    """
    ordered = np.sort(deviations, axis=0)
    place = np.arange(len(ordered))[:, None]
    starts = np.diff(ordered, axis=0, prepend=np.nan) != 0
    tied = (place - np.maximum.accumulate(place * starts)).max(axis=0)
    share = tied / np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0), 1)
    return share * np.sqrt(2 * np.pi * column_means(deviations**2))


def _in_steps(given: Array, adjusted: Array, resolution: Array | None) -> Array:
    if resolution is not None and (coarse := resolution > 0).any():
        steps = np.rint((adjusted - given)[:, coarse] / resolution[coarse])
        adjusted[:, coarse] = given[:, coarse] + steps * resolution[coarse]
    return adjusted
