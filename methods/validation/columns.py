"""Finding the columns of a table that must not be features."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from neurosieve.methods.images import Array

_AS_GOOD_AS_INFINITE = 1e100
_MOST_CODES = 8
_FEWEST_TO_TELL = 10
_FEWEST_TO_SUSPECT = 20
_SUSPECT_CORRELATION = 0.8
_CHI_SQUARE_BEYOND_CHANCE = 20
_CONFOUNDS = (
    r"(interview_)?age",
    "sex",
    r"(e?tiv|e?icv|(estimated)?[\W_]*(total)?[\W_]*intra[\W_]*cranial[\W_]*vol(ume)?)"
    r"[\W_]*(ml|cc|[cm]m3)?\)?",
    "mean_fd",
)
_OTHER_NUISANCES = ("education", "site", "scanner", "handedness")


def confounds_among(names: Collection[str]) -> tuple[str, ...]:
    """Age, sex, head size and motion, in that order."""
    return _matching(_CONFOUNDS, names)


def nuisances_among(names: Collection[str]) -> tuple[str, ...]:
    """Age is not a brain feature, and a model that is handed the site learns the site."""
    return _matching((*_CONFOUNDS, *_OTHER_NUISANCES), names)


def _matching(patterns: Collection[str], names: Collection[str]) -> tuple[str, ...]:
    compiled = (re.compile(pattern, re.IGNORECASE) for pattern in patterns)
    return tuple(name for pattern in compiled for name in filter(pattern.fullmatch, names))


def suspect_columns(values: Array, target: Array) -> Array:
    enough = np.isfinite(values).sum(axis=0) >= _FEWEST_TO_SUSPECT
    return np.flatnonzero(enough & (_correlation(values, target) > _SUSPECT_CORRELATION))


def unusable_columns(
    table: Array, rows: Array, target: Array, continuous: bool, trusted: Array
) -> dict[int, str]:
    """Each unusable column's position, with the reason. `rows` are those of the analysis."""
    values = table[rows]
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    gives_away = _copies if continuous else _reveals_class
    faults = {
        "has no values": np.isnan(lowest),
        "holds an infinite value": np.maximum(-lowest, highest) > _AS_GOOD_AS_INFINITE,
        "is constant": lowest == highest,
        "numbers the rows": (_numbers_the_rows(table) | _numbers_the_rows(values)) & ~trusted,
        "gives the target away": gives_away(values, target) & ~trusted,
    }
    reasons: dict[int, str] = {}
    for reason, faulty in faults.items():
        for column in np.flatnonzero(faulty):
            reasons.setdefault(int(column), reason)
    return dict(sorted(reasons.items()))


def _numbers_the_rows(values: Array) -> Array:
    """A running number predicts any target that the table is sorted by."""
    ordered = np.sort(values, axis=0)
    with np.errstate(invalid="ignore"):
        return (np.diff(ordered, axis=0) == 1).all(axis=0) & (len(values) >= _FEWEST_TO_TELL)


def _reveals_class(values: Array, target: Array) -> Array:
    """Recodings of the class, and columns such as a dose, which one whole class lacks."""
    coded = np.where(np.isnan(values), np.inf, values)
    sides = coded[target == 1], coded[target == 0]
    revealing = np.zeros(values.shape[1], dtype=bool)
    for own_class, (own, other) in ((1, sides), (0, sides[::-1])):
        revealing |= (own == own[0]).all(axis=0) & (other != own[0]).all(axis=0)
        # Symptom scores that some patients lack as well.
        revealing |= np.isinf(own).all(axis=0)
        revealing |= _nearly_lacks(own, other)
        if len(values) >= _FEWEST_TO_SUSPECT:
            # Scores and serial numbers are whole; a measure that parts the classes may be real.
            apart = np.fmax.reduce(values[target == own_class]) < other.min(axis=0)
            revealing |= apart & (coded == np.rint(coded)).all(axis=0)
    ordered = np.sort(coded, axis=0)
    codes = 1 + ((ordered[1:] != ordered[:-1]) & np.isfinite(ordered[1:])).sum(axis=0)
    for column in np.flatnonzero(codes <= min(_MOST_CODES, len(values) // 4)):
        ours, theirs = (side[np.isfinite(side[:, column]), column] for side in sides)
        enough = len(ours) + len(theirs) >= min(len(values), _FEWEST_TO_TELL)
        revealing[column] |= enough and not np.isin(ours, theirs).any()
    return revealing


def _nearly_lacks(own: Array, other: Array) -> Array:
    """A dose stays a dose when some patients take none, or one control takes some."""
    usual = np.partition(own, len(own) // 2, axis=0)[len(own) // 2]
    ours, theirs = ((side == usual).mean(axis=0) for side in (own, other))
    pooled = (ours * len(own) + theirs * len(other)) / (len(own) + len(other))
    variance = pooled * (1 - pooled) * (1 / len(own) + 1 / len(other))
    beyond_chance = (ours - theirs) ** 2 >= _CHI_SQUARE_BEYOND_CHANCE * variance
    return (ours >= 0.95) & (theirs <= 0.5) & beyond_chance


def _copies(values: Array, target: Array) -> Array:
    """The target in other units, perhaps rounded, or any monotone function of it."""
    ranks = pd.DataFrame(values).rank().to_numpy()
    copies = _correlation(values, target) > 0.9999
    if len(values) >= _FEWEST_TO_TELL:
        copies |= _correlation(ranks, pd.Series(target).rank().to_numpy()) > 1 - 1e-12
    return copies & (np.isfinite(values).sum(axis=0) >= min(len(values), _FEWEST_TO_TELL))


def _correlation(values: Array, target: Array) -> Array:
    """Absolute Pearson correlation over each column's finite rows; NaN where there is none."""
    known = np.isfinite(values)
    with np.errstate(invalid="ignore", divide="ignore"):
        x, y = (
            np.where(known, side - np.sum(side, axis=0, where=known) / known.sum(axis=0), 0)
            for side in (values, np.broadcast_to(target[:, None], values.shape))
        )
        return np.abs((x * y).sum(axis=0)) / np.sqrt((x * x).sum(axis=0) * (y * y).sum(axis=0))
