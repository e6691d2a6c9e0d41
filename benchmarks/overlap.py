"""How well maps agree."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from neurosieve.methods.images import Array


def dice(a: Array, b: Array) -> float:
    """Of the voxels above 0.5."""
    a, b = a > 0.5, b > 0.5
    return float(2 * np.sum(a & b) / (a.sum() + b.sum()))


def mean_dice(maps: Sequence[Array]) -> float:
    return float(np.mean([dice(*pair) for pair in combinations(maps, 2)]))
