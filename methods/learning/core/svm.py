"""The linear SVM, and what the models that select features for it share."""

import numpy as np

from neurosieve.methods.errors import InputError
from neurosieve.methods.learning.core.base import ClassWeight, Cost, WeightedLearner, number_grid
from neurosieve.methods.learning.core.svm_basis import Dual
from neurosieve.methods.learning.core.svm_leave_one_out import LeaveOneOut
from neurosieve.methods.learning.core.svm_solver import solve

MOST_ROWS = 10_000
"""Their Gram matrix takes 800 MB."""


class LinearSVM(WeightedLearner):
    def __init__(self, C: Cost = 1.0, class_weight: ClassWeight = "balanced") -> None:
        self.C = C
        self.class_weight = class_weight

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        if len(y) > MOST_ROWS:
            raise InputError(f"The SVM takes at most {MOST_ROWS:,} rows, not {len(y):,}.")
        # The intercept absorbs the centre, and without it the Gram matrix keeps more digits.
        centre = X.mean(axis=0)
        centred = X - centre
        columns = self._choose_columns(centred, y)
        kept = centred if len(columns) == X.shape[1] else centred.take(columns, axis=1)
        gram, dual = kept @ kept.T, self._start(y, len(columns))
        solve(gram, dual)
        weights, intercept = dual.hyperplane(kept)
        self._keep(columns, np.abs(weights))
        self.coef_ = np.zeros(X.shape[1])
        self.coef_[columns] = weights
        self.intercept_ = float(intercept - centre @ self.coef_)
        if self.class_weight == "balanced" and len(columns) >= len(y):
            self.intercept_ -= self._tilt(gram, dual, len(columns))

    def _tilt(self, gram: np.ndarray, dual: Dual, n_features: int) -> float:
        """How far off the boundary lies the middle of the classes' left-out scores."""
        y = dual.signs
        if min(np.sum(y < 0), np.sum(y > 0)) < 2:
            return 0.0
        scores = self._leave_one_out(y, self.C_, n_features).scores(gram, dual)
        return float(scores[y < 0].mean() + scores[y > 0].mean()) / 2

    def _evaluate(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_[self.support_] + self.intercept_

    def _choose_columns(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Set `C_`, and return the columns to use. Subclasses narrow them."""
        grid = number_grid("C", self.C)
        self.C_ = float(grid[0])
        if len(grid) > 1:
            gram = X @ X.T
            errors = [self._leave_one_out(y, cost, X.shape[1]).errors(gram) for cost in grid]
            self.C_ = float(grid[np.argmin(errors)])
        return np.arange(X.shape[1])

    def _costs(self, y: np.ndarray, trained_on: np.ndarray, cost: float) -> np.ndarray:
        return cost * self._class_weights(trained_on)[(y > 0).astype(int)]

    def _start(self, y: np.ndarray, n_features: int) -> Dual:
        return Dual.start(y, self._costs(y, y, self.C_), n_features)

    def _held_out_scores(self, X: np.ndarray, y: np.ndarray, train: np.ndarray) -> np.ndarray:
        known, dual = X[train], self._start(y[train], X.shape[1])
        solve(known @ known.T, dual)
        weights, intercept = dual.hyperplane(known)
        return X[~train] @ weights + intercept

    def _leave_one_out(self, y: np.ndarray, cost: float, n_features: int) -> LeaveOneOut:
        """Balanced weights are each fold's own, and are judged by the balanced error."""
        negative, positive = (
            Dual.start(y, self._costs(y, np.delete(y, np.argmax(y == sign)), cost), n_features)
            for sign in (-1, 1)
        )
        # Whole numbers, so that equal errors tie exactly.
        other_class = np.where(y > 0, np.sum(y < 0), np.sum(y > 0))
        prices = other_class if self.class_weight == "balanced" else np.ones(len(y))
        return LeaveOneOut(negative, positive, prices.astype(float))
