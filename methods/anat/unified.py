"""Tissue intensities, bias field and the priors' warp, fitted as one model.

The model is that of Ashburner and Friston (2005), with the defaults of SPM12's Segment. It is
fitted to one voxel in every 3 mm cube of template space, so the scan's axes and the length of its
neck make no difference.
"""

from dataclasses import dataclass

import numpy as np

from neurosieve.methods.anat.cosines import CosineBasis
from neurosieve.methods.anat.head import find_head
from neurosieve.methods.anat.mixture import Mixture, mix, to_bins
from neurosieve.methods.anat.sampling import sample_head, tissue_priors
from neurosieve.methods.images import Array, Image, new_image, voxels
from neurosieve.methods.registration.grids import MNI_GRID, Grid, image_of, multiply
from neurosieve.methods.registration.interpolation import interpolate_at, mix_with_slope
from neurosieve.methods.registration.similarity import correlation
from neurosieve.methods.registration.smoothing import shrink
from neurosieve.methods.registration.transform import Transform

_GRID = MNI_GRID.with_spacing(3.0)
# Grey matter, white matter, CSF, bone, soft tissue and air.
_GAUSSIANS = (1, 1, 2, 3, 4, 2)
# The warp's stiffness in each round, as a multiple of its last.
_STIFFNESS = (32, 16, 8, 4, 2, *[1] * 35)
# The gain in log posterior per voxel at which the rounds stop.
_TOLERANCE = 1e-3
_FEWEST_ROUNDS = 12
# Steps taken with the classes held fixed fall short; any multiple below 2 still climbs.
_OVERRELAXATION = 1.7
_SHORTEST_WARP_MM = 24.0
_WARP_WEIGHT = 60.0
_BIAS_WEIGHT = 0.001


@dataclass(frozen=True)
class HeadModel:
    mixture: Mixture
    bins_per_unit: float
    log_gain: Image
    """The log of what the scan is multiplied by to remove its bias, in the scan's world."""
    native_to_mni: Transform
    score: float
    """Within the skull, the correlation of the scan with what the warped priors predict."""


def fit_head(t1: Image, bias_fwhm: float) -> HeadModel:
    """Fit the model to a whole-head scan."""
    affine = find_head(t1)
    fit = _Fit(t1, affine.matrix, bias_fwhm)
    fit.refit_intensities(5)
    # A strong bias draws the affine towards the bright side, so it is fitted again without it.
    affine = find_head(without_bias(shrink(t1, 2.0), fit.log_gain), affine)
    fit = _Fit(t1, affine.matrix, bias_fwhm, fit.bias)
    fit.refit_intensities(3)
    fit.mixture = fit.mixture.split(_GAUSSIANS)
    reached = -np.inf
    for rounds, stiffness in enumerate(_STIFFNESS, start=1):
        fit.refit_intensities(2)
        before, reached = reached, fit.refit_warp(stiffness)
        if rounds >= _FEWEST_ROUNDS and reached - before < _TOLERANCE:
            break
    return fit.result()


def without_bias(t1: Image, log_gain: Image) -> Image:
    gain = voxels(Transform().resample(log_gain, t1, extend=True))
    return new_image(np.multiply(np.exp(gain, out=gain), voxels(t1), out=gain), t1.affine)


def _warp_precision(frequencies: Array) -> Array:
    """Membrane, bending and linear-elastic energies, without the terms that couple the axes."""
    along, total = frequencies**2, np.sum(frequencies**2, axis=0)
    return _WARP_WEIGHT * (0.001 * total + 0.5 * total**2 + 0.05 * (total + along) + 0.2 * along)


def _bias_precision(frequencies: Array, fwhm: float) -> Array:
    exponent = 2 * np.sum((frequencies * fwhm / np.pi) ** 2, axis=0, keepdims=True)
    precision = _BIAS_WEIGHT * _GRID.spacing.prod() * np.exp(np.minimum(exponent, 20))
    # The overall scale belongs to the mixture.
    precision[0, 0, 0, 0] = precision.max()
    return precision


class _Fit:
    """The sampled voxels, and the parameters so far."""

    def __init__(
        self, t1: Image, mni_to_native: Array, bias_fwhm: float, bias: Array | None = None
    ) -> None:
        self.grid = Grid(_GRID.shape, mni_to_native @ _GRID.affine)
        self.to_mni = np.linalg.inv(mni_to_native)
        self.sample = sample_head(t1, _GRID, mni_to_native)

        self.bias_basis = CosineBasis(_GRID, bias_fwhm, lambda f: _bias_precision(f, bias_fwhm))
        self.warp_basis = CosineBasis(_GRID, _SHORTEST_WARP_MM, _warp_precision)
        self._set_bias(np.zeros_like(self.bias_basis.precision) if bias is None else bias)
        self.warp: Array = np.zeros_like(self.warp_basis.precision)
        self.points, self.priors = self._warped_priors(self.warp)
        self.mixture = Mixture.from_priors(self.priors, self.bins, self.sample.rounding**2 / 12)

    @property
    def log_gain(self) -> Image:
        return image_of(self.bias_basis.field(self.bias), self.grid, ndim=3)

    def refit_intensities(self, rounds: int) -> None:
        """The bias and the mixture, in turn."""
        for _ in range(rounds):
            slope, precision = self.mixture.pull(self.priors, self.bins)
            level = self.bins.astype(np.float32)
            # The ones come from the change of variable: scaling a voxel scales its density.
            step = self.bias_basis.step(
                self.bias,
                self._on_grid(1 + level * slope),
                self._on_grid(np.sqrt(1 + level**2 * precision)),
            )
            self._set_bias(self.bias + _OVERRELAXATION * step)
            self.mixture = self.mixture.refit(self.priors, self.bins, 3)

    def refit_warp(self, stiffness: float) -> float:
        """Take one step, and return the log posterior per voxel."""
        table, weight = self.mixture.likelihoods(), self.mixture.weight.astype(np.float32)

        def log_posterior(warp: Array, priors: Array) -> float:
            evidence = np.log(mix(priors, self.bins, table) / (weight @ priors))
            return evidence.sum(dtype=float) - self.warp_basis.penalty(warp, stiffness)

        by_prior = table.take(self.bins, axis=1) / mix(self.priors, self.bins, table)
        by_prior -= weight[:, None] / (weight @ self.priors)
        by_voxel = mix_with_slope(tissue_priors(), by_prior, self.points)[1:]
        slope = self._on_grid(multiply(np.linalg.inv(MNI_GRID.affine[:3, :3]).T, by_voxel))
        step = self.warp_basis.step(self.warp, slope, slope, stiffness)
        best = log_posterior(self.warp, self.priors)
        for length in (_OVERRELAXATION, 0.7, 0.25):
            warp = self.warp + length * step
            points, priors = self._warped_priors(warp)
            if (reached := log_posterior(warp, priors)) > best:
                best, self.warp, self.points, self.priors = reached, warp, points, priors
                break
        of_bias = self.total_log_gain - self.bias_basis.penalty(self.bias)
        return (best + of_bias) / len(self.bins)

    def result(self) -> HeadModel:
        inside = self.priors[:3].sum(axis=0) > 0.9
        predicted = self.mixture.tissue_means @ self.priors[:, inside]
        warp = Transform(field=image_of(self.warp_basis.field(self.warp), _GRID))
        return HeadModel(
            self.mixture,
            self.sample.bins_per_unit,
            self.log_gain,
            Transform(self.to_mni).then(warp),
            correlation(predicted, self.bins[inside].astype(float))[0],
        )

    def _set_bias(self, bias: Array) -> None:
        log_gain = self._sampled(self.bias_basis.field(bias))[0]
        self.bias, self.total_log_gain = bias, float(log_gain.sum())
        self.bins = to_bins(self.sample.values * np.exp(log_gain))

    def _warped_priors(self, warp: Array) -> tuple[Array, Array]:
        shift = self._sampled(self.warp_basis.field(warp))
        points = self.sample.origins + multiply(np.linalg.inv(MNI_GRID.affine[:3, :3]), shift)
        return points, interpolate_at(tissue_priors(), points, extend=True)

    def _sampled(self, field: Array) -> Array:
        return field.reshape(len(field), -1).take(self.sample.cells, axis=1)

    def _on_grid(self, sampled: Array) -> Array:
        rows = np.atleast_2d(sampled)
        field = np.zeros((len(rows), np.prod(_GRID.shape)), dtype=np.float32)
        for target, row in zip(field, rows, strict=True):
            target[self.sample.cells] = row
        return field
