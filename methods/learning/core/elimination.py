"""Recursive feature elimination, whatever the model: its schedule, and how far it goes."""

from abc import abstractmethod
from collections.abc import Iterator
from numbers import Integral, Real

import numpy as np

from neurosieve.methods.learning.core.base import BinaryLearner, Learner, require
from neurosieve.methods.learning.core.inner_folds import best_candidate, inner_folds

SIZE_RATIO = 1.5
"""Between the subset sizes that compete. Nearer sizes differ by little but noise."""


def _as_count(name: str, value: float, n_features: int) -> int:
    whole = isinstance(value, Integral) and value >= 1
    fraction = isinstance(value, Real) and 0 < value < 1
    require(whole or fraction, name, value, "a whole number of features or a fraction below 1")
    return int(value) if whole else max(1, int(value * n_features))


class Elimination(Learner):
    step: float | None
    n_features_to_select: float | None
    cv: int

    @abstractmethod
    def _eliminate(
        self,
        X: np.ndarray,
        y: np.ndarray,
        train: np.ndarray,
        stops: list[int],
        rng: np.random.Generator,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Learn from the `train` rows, down to each size in `stops` in turn.

        Yields all the columns, those dropped first at the end, and the other rows' scores.
        """

    def _stride(self, size: int) -> int:
        """How many features go in the step from `size`."""
        if self.step is None:
            return max(1, size // 5)
        return _as_count("step", self.step, self.n_features_in_)

    def _select(self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Set `ranking_` and `n_features_`, and return the columns that stay."""
        n_features = X.shape[1]
        sizes = [n_features]
        while sizes[-1] > 1:
            sizes.append(max(1, sizes[-1] - self._stride(sizes[-1])))
        if self.n_features_to_select is None:
            size = self._best_size(X, y, sizes, rng)
        else:
            wanted = _as_count("n_features_to_select", self.n_features_to_select, n_features)
            size = min(wanted, n_features)
        order, _ = next(self._eliminate(X, y, np.ones(len(y), bool), [size], rng))
        visited = [size, *(larger for larger in reversed(sizes) if larger > size)]
        self.ranking_ = np.empty(n_features, int)
        self.ranking_[order] = 1 + np.searchsorted(visited, np.arange(n_features), side="right")
        self.n_features_ = size
        return np.sort(order[:size])

    def _best_size(
        self, X: np.ndarray, y: np.ndarray, sizes: list[int], rng: np.random.Generator
    ) -> int:
        """Each inner fold ranks the features anew: a ranking flatters the rows that it has seen."""
        stops = sizes[:1]
        for size in sizes[1:]:
            if size * SIZE_RATIO <= stops[-1]:
                stops.append(size)

        def scores_of(train: np.ndarray) -> np.ndarray:
            return np.array([scores for _, scores in self._eliminate(X, y, train, stops, rng)])

        folds = inner_folds(y, self.cv, rng)
        return stops[best_candidate(scores_of, y, folds, classes=isinstance(self, BinaryLearner))]
