"""The nearest-neighbour comparators."""

import numpy as np
from scipy.spatial.distance import cdist

from neurosieve.methods.learning.core.base import BinaryLearner, Learner, require_count


class KNN(BinaryLearner):
    def __init__(self, n_neighbors: int = 5) -> None:
        self.n_neighbors = n_neighbors

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        require_count("n_neighbors", self.n_neighbors)
        self.points_, self.positive_ = X.copy(), y > 0
        self._keep(np.arange(X.shape[1]), 1 / X.shape[1])

    def _evaluate(self, X: np.ndarray) -> np.ndarray:
        distances = cdist(X, self.points_)
        return self._reach(distances, ~self.positive_) - self._reach(distances, self.positive_)

    def _reach(self, distances: np.ndarray, members: np.ndarray) -> np.ndarray:
        """The distance within which a class has its share of the neighbours."""
        share = min((self.n_neighbors + 1) / len(members), 1)
        return np.quantile(distances[:, members], share, axis=1, method="interpolated_inverted_cdf")


class KNNRegressor(Learner):
    def __init__(self, n_neighbors: int = 5) -> None:
        self.n_neighbors = n_neighbors

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        require_count("n_neighbors", self.n_neighbors)
        self.points_, self.targets_ = X.copy(), y
        self._keep(np.arange(X.shape[1]), 0.0)

    def _evaluate(self, X: np.ndarray) -> np.ndarray:
        order = np.argsort(cdist(X, self.points_), axis=1, kind="stable")
        return self.targets_[order[:, : self.n_neighbors]].mean(axis=1)
