"""A linear SVM on the features that pass a test of their own."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

from neurosieve.methods.learning.core.base import (
    ClassWeight,
    Cost,
    Seed,
    generator,
    number_grid,
    require,
    require_count,
)
from neurosieve.methods.learning.core.forest import Forest
from neurosieve.methods.learning.core.inner_folds import best_candidate, inner_folds
from neurosieve.methods.learning.core.svm import LinearSVM
from neurosieve.methods.stats.glm import fdr

THRESHOLDS = {
    "ttest": (0.001, 0.01, 0.05, 0.1, 0.3, 1.0),
    "fdr": (0.01, 0.05, 0.1, 0.2, 0.5),
    "fscore": (0.0, 0.003, 0.009, 0.03, 0.1, 0.3),
    "gini": (0.0, 0.5, 1.0, 2.0, 4.0),
}
"""What each criterion searches unless it is given thresholds."""


def _contrast(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The squared difference of the class means; each class's sum of squares, and its size."""
    # Subtracting a row makes a constant column exactly zero.
    groups = [X[y == sign] - X[0] for sign in (-1, 1)]
    gap = (groups[1].mean(axis=0) - groups[0].mean(axis=0)) ** 2
    squares = np.array([group.var(axis=0) * len(group) for group in groups])
    return gap, squares, np.array([len(group) for group in groups])


def _ratio(between: np.ndarray, within: np.ndarray) -> np.ndarray:
    return np.divide(between, within, out=np.where(between > 0, np.inf, 0.0), where=within > 0)


def t_test(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Two-sided p-values of Student's test between y = -1 and y = 1; 1 for a constant column."""
    gap, squares, sizes = _contrast(X, y)
    freedom = max(len(y) - 2, 1)
    t = np.sqrt(_ratio(gap, squares.sum(axis=0) / freedom * np.sum(1 / sizes)))
    return 2 * stdtr(freedom, -t)


def f_score(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The class means' squared distances from the overall mean, over the classes' variances."""
    gap, squares, sizes = _contrast(X, y)
    return _ratio(gap * np.sum((sizes / len(y)) ** 2), 1 / np.maximum(sizes - 1, 1) @ squares)


class FilterSVM(LinearSVM):
    def __init__(
        self,
        criterion: str = "ttest",
        threshold: float | Sequence[float] | None = None,
        fallback: int = 10,
        C: Cost = 1.0,
        class_weight: ClassWeight = "balanced",
        cv: int = 5,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(C, class_weight)
        self.criterion = criterion
        self.threshold = threshold
        self.fallback = fallback
        self.cv = cv
        self.random_state = random_state

    def _choose_columns(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        criteria = list(THRESHOLDS)
        require(self.criterion in criteria, "criterion", self.criterion, f"one of {criteria}")
        require_count("fallback", self.fallback)
        given = THRESHOLDS[self.criterion] if self.threshold is None else self.threshold
        grid = number_grid("threshold", given, zero=True)
        super()._choose_columns(X, y)
        rng = generator(self.random_state)

        def scores_of(train: np.ndarray) -> np.ndarray:
            subsets = self._filter(X[train], y[train], grid, rng)
            return np.array([self._held_out_scores(X[:, kept], y, train) for kept, _ in subsets])

        folds = inner_folds(y, self.cv, rng) if len(grid) > 1 else []
        best = best_candidate(scores_of, y, folds, classes=True)
        self.threshold_ = float(grid[best])
        columns, self.fell_back_ = self._filter(X, y, grid, rng)[best]
        return columns

    def _filter(
        self, X: np.ndarray, y: np.ndarray, grid: np.ndarray, rng: np.random.Generator
    ) -> list[tuple[np.ndarray, bool]]:
        """For each threshold, the columns, and whether they are the fallback."""
        if self.criterion in ("ttest", "fdr"):
            p = t_test(X, y)
            merit = -p
            passes = (fdr(p) if self.criterion == "fdr" else p) <= grid[:, None]
        else:
            if self.criterion == "fscore":
                merit = f_score(X, y)
            else:
                forest = Forest(random_state=int(rng.integers(2**31))).fit_clean(X, y)
                merit = forest.feature_importances_ * X.shape[1]
            passes = merit > grid[:, None]
        best = np.sort(np.argsort(-merit, kind="stable")[: self.fallback])
        return [(np.flatnonzero(row), False) if row.any() else (best, True) for row in passes]
