"""Sequential feature selection on a linear SVM's leave-one-out error."""

from typing import ClassVar

import numpy as np

from neurosieve.methods.errors import InputError
from neurosieve.methods.learning.core.base import ClassWeight, Cost, require
from neurosieve.methods.learning.core.svm import LinearSVM
from neurosieve.methods.learning.core.svm_leave_one_out import LeaveOneOut


class SequentialSVM(LinearSVM):
    max_features: ClassVar[int] = 500
    """A backward search tries up to half the square of this many subsets."""

    def __init__(
        self,
        direction: str = "backward",
        C: Cost = 1.0,
        class_weight: ClassWeight = "balanced",
        floating: bool = False,
        stop_on_tie: bool = False,
    ) -> None:
        super().__init__(C, class_weight)
        self.direction = direction
        self.floating = floating
        self.stop_on_tie = stop_on_tie

    def _choose_columns(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        known = self.direction in ("backward", "forward")
        require(known, "direction", self.direction, '"backward" or "forward"')
        if X.shape[1] > self.max_features:
            raise InputError(
                f"A sequential search takes at most {self.max_features} features, and this table "
                f"has {X.shape[1]:,}. Screen the features first, or use SVM-RFE."
            )
        super()._choose_columns(X, y)
        adding = self.direction == "forward"
        judge = self._leave_one_out(y, self.C_, X.shape[1])
        search = _Search(X, judge, np.full(X.shape[1], not adding))
        while search.step(adding, accept_tie=not self.stop_on_tie):
            while self.floating and search.step(not adding, accept_tie=False):
                pass
        self.criterion_ = float(1 - search.errors / judge.prices.sum())
        return np.flatnonzero(search.chosen)


class _Search:
    def __init__(self, X: np.ndarray, judge: LeaveOneOut, chosen: np.ndarray) -> None:
        self.features = np.ascontiguousarray(X.T)
        self.judge = judge
        self.chosen = chosen
        self.errors = judge.errors(self._gram(chosen)) if chosen.any() else np.inf

    def _gram(self, chosen: np.ndarray) -> np.ndarray:
        features = self.features[chosen]
        return features.T @ features

    def step(self, adding: bool, accept_tie: bool) -> bool:
        """Make the best move, if it is good enough."""
        if not adding and self.chosen.sum() == 1:
            return False
        gram = self._gram(self.chosen)
        self.judge.solve(gram)
        limit, best = self.errors + (0.5 if accept_tie else 0.0), None
        for column in np.flatnonzero(self.chosen != adding):
            errors = self.judge.try_feature(gram, self.features[column], adding, limit)
            if errors < limit:
                limit, best = errors, column
        if best is None:
            return False
        self.chosen[best], self.errors = adding, limit
        return True
