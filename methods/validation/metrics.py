"""Metrics of out-of-fold scores, and their 95% intervals.

Scores are repeats x rows, and a metric is the mean over the repeats. Intervals count people, not
rows or repeats.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from neurosieve.methods.images import Array

Interval = tuple[float, float]

_Z = 1.959964
_RESAMPLES = 2000
_STEPS = 2**40


def measure(target: Array, scores: Array, continuous: bool) -> dict[str, float]:
    if continuous:
        metrics = _regression(target, scores, np.ones((1, len(target))))
        return {name: float(values[0]) for name, values in metrics.items()}
    positive, right = target == 1, (scores > 0) == (target == 1)
    sensitivity, specificity = right[:, positive].mean(), right[:, ~positive].mean()
    return {
        "accuracy": float(right.mean()),
        "balanced_accuracy": float(sensitivity + specificity) / 2,
        "sensitivity": float(sensitivity),
        "specificity": float(specificity),
        "auc": float(np.mean([_auc(repeat[positive], repeat[~positive]) for repeat in scores])),
    }


def _auc(positives: Array, negatives: Array) -> float:
    ordered = np.sort(negatives)
    below = np.searchsorted(ordered, positives) + np.searchsorted(ordered, positives, "right")
    return float(below.mean()) / (2 * len(ordered))


def _regression(target: Array, scores: Array, counts: Array) -> dict[str, Array]:
    """The metrics for each row of `counts`, which says how often each person's rows are drawn."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    truth = (target - target.mean())[:, None]
    errors, guesses = scores.T - target[:, None], scores.T - scores.mean(axis=1)

    def covariance(left: Array, right: Array) -> Array:
        return shares @ (left * right) - (shares @ left) * (shares @ right)

    mse, variance = shares @ errors**2, covariance(truth, truth)
    with np.errstate(invalid="ignore", divide="ignore"):
        metrics = {
            "mse": mse,
            "mae": shares @ np.abs(errors),
            "r": covariance(truth, guesses) / np.sqrt(variance * covariance(guesses, guesses)),
            "r2": 1 - mse / variance,
        }
    return {name: values.mean(axis=1) for name, values in metrics.items()}


def intervals(
    target: Array, scores: Array, people: Array, continuous: bool, seed: int
) -> dict[str, Interval]:
    """Score intervals for a classifier, which stay honest near 100%; a bootstrap for regression."""
    if continuous:
        resampled = _regression(target, scores, _resample(people, seed))
        return {name: _percentiles(values) for name, values in resampled.items()}
    found = measure(target, scores, continuous)
    negatives, positives = (len(np.unique(people[target == side])) for side in (0, 1))
    sizes = {"accuracy": people.max() + 1, "sensitivity": positives, "specificity": negatives}
    limits = {
        name: _score_interval(found[name], lambda p, size=size: p * (1 - p) / size)  # type: ignore[misc]
        for name, size in sizes.items()
    }
    # Zou and Donner 2008: the two classes' distances to their limits add in quadrature.
    gaps = [np.subtract(limits[name], found[name]) for name in ("sensitivity", "specificity")]
    down, up = np.hypot(*gaps) / 2
    limits["balanced_accuracy"] = found["balanced_accuracy"] - down, found["balanced_accuracy"] + up

    def auc_variance(auc: float) -> float:
        """Hanley and McNeil's, in Newcombe's (2006) symmetric form."""
        spread = (1 - auc) / (2 - auc) + auc / (1 + auc)
        others = (positives + negatives) / 2 - 1
        return auc * (1 - auc) * (1 + others * spread) / (positives * negatives)

    limits["auc"] = _score_interval(found["auc"], auc_variance)
    return {name: limits[name] for name in found}


def _score_interval(estimate: float, variance: Callable[[float], float]) -> Interval:
    """The true values from which the estimate is 1.96 standard errors away (Wilson 1927)."""

    def limit(end: int) -> float:
        def value(step: int) -> float:
            return estimate + (end - estimate) * step / _STEPS

        def too_far(step: int) -> bool:
            return (value(step) - estimate) ** 2 > _Z**2 * variance(value(step))

        return value(bisect_left(range(_STEPS), True, key=too_far))

    return limit(0), limit(1)


def gain(
    target: Array, scores: Array, baseline: Array, people: Array, continuous: bool, seed: int
) -> dict[str, object]:
    """How much better the scores are than a baseline's, with a paired bootstrap interval."""
    counts = np.vstack([np.ones(len(target)), _resample(people, seed)])
    if continuous:
        ours, theirs = (_regression(target, each, counts)["r2"] for each in (scores, baseline))
    else:
        ours, theirs = (_balanced_accuracy(target, each, counts) for each in (scores, baseline))
        # Cross-validation pushes a matched confound below chance, which is no gain of ours.
        theirs = np.maximum(theirs, 0.5)
    with np.errstate(invalid="ignore"):
        differences = ours - theirs
    return {
        "metric": "r2" if continuous else "balanced_accuracy",
        "value": float(differences[0]),
        "interval": _percentiles(differences[1:]),
    }


def _balanced_accuracy(target: Array, scores: Array, counts: Array) -> Array:
    right = ((scores > 0) == (target == 1)).mean(axis=0)
    classes = np.column_stack([target == 0, target == 1])
    with np.errstate(invalid="ignore"):
        return np.mean((counts * right) @ classes / (counts @ classes), axis=1)


def _resample(people: Array, seed: int) -> Array:
    return _draws(int(people.max()) + 1, seed)[:, people]


@lru_cache(1)
def _draws(count: int, seed: int) -> Array:
    """Kept, because every interval of an analysis uses the same, and they are slow to make."""
    rng = np.random.default_rng(seed)
    return rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES).astype(float)


def _percentiles(values: Array) -> Interval:
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, [2.5, 97.5]) if len(finite) else (np.nan, np.nan)
    return float(low), float(high)


def permutation_p(observed: float, null: Array, lower_is_better: bool) -> float:
    """(1 + hits) / (1 + permutations), where a tie, or a metric that does not exist, is a hit."""
    sign = -1 if lower_is_better else 1
    misses = np.count_nonzero(sign * null < sign * observed - 1e-12 * abs(observed))
    return (1 + len(null) - misses) / (1 + len(null))
