"""Random forests for two classes and for a continuous target, alone and inside RFE."""

from collections.abc import Iterator
from numbers import Real

import numpy as np

from neurosieve.methods.errors import InputError
from neurosieve.methods.learning.core.base import (
    BinaryLearner,
    Learner,
    Seed,
    generator,
    require,
    require_count,
)
from neurosieve.methods.learning.core.elimination import Elimination
from neurosieve.methods.learning.core.forest_trees import LEAF, Grower, Trees, vote


class _Forest(Learner):
    n_estimators: int
    max_features: str | float
    random_state: Seed

    def _pools(self, y: np.ndarray, train: np.ndarray) -> list[np.ndarray]:
        return [np.flatnonzero(train)]

    def _grower(self, X: np.ndarray, y: np.ndarray, train: np.ndarray) -> Grower:
        require_count("n_estimators", self.n_estimators)
        return Grower(X, y, self._pools(y, train), self.n_estimators)

    def _grow(self, grower: Grower, columns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        share = len(columns) ** -0.5 if self.max_features == "sqrt" else self.max_features
        holds = isinstance(share, Real) and 0 < float(share) <= 1
        require(holds, "max_features", share, '"sqrt" or a fraction up to 1')
        n_tried = max(1, int(float(share) * len(columns) + 1e-9))
        return grower.grow(columns, n_tried, rng)

    def _choose_columns(self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.arange(X.shape[1])

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        rng = generator(self.random_state)
        columns = self._choose_columns(X, y, rng)
        grower = self._grower(X.take(columns, axis=1), y, np.ones(len(y), bool))
        importances = self._grow(grower, np.arange(len(columns)), rng)
        self.node_feature_, self.node_value_, self.node_left_ = grower.trimmed()
        self._keep(columns, importances)

    def _evaluate(self, X: np.ndarray) -> np.ndarray:
        trees = Trees(self.node_feature_, self.node_value_, self.node_left_)
        # Compiled code checks no bounds, and these arrays may come from a damaged model file.
        nodes = trees.feature.shape[1]
        whole = trees.feature.shape == trees.value.shape == trees.left.shape and np.all(
            (trees.feature == LEAF)
            | (trees.feature >= 0) & (trees.feature < X.shape[1])
            & (trees.left > np.arange(nodes)) & (trees.left < nodes - 1)
        )  # fmt: skip
        if not (nodes and whole):
            raise InputError("The forest's trees are damaged.")
        return vote(trees, X)


class Forest(_Forest, BinaryLearner):
    def __init__(
        self,
        n_estimators: int = 100,
        max_features: str | float = "sqrt",
        balanced: bool = True,
        random_state: Seed = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.balanced = balanced
        self.random_state = random_state

    def _pools(self, y: np.ndarray, train: np.ndarray) -> list[np.ndarray]:
        if self.balanced:
            return [np.flatnonzero(train & (y == sign)) for sign in (-1, 1)]
        return super()._pools(y, train)


class ForestRegressor(_Forest):
    def __init__(
        self, n_estimators: int = 100, max_features: str | float = 1 / 3, random_state: Seed = 0
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.random_state = random_state


class _ForestElimination(Elimination, _Forest):
    def _choose_columns(self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._select(X, y, rng)

    def _eliminate(
        self,
        X: np.ndarray,
        y: np.ndarray,
        train: np.ndarray,
        stops: list[int],
        rng: np.random.Generator,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        grower = self._grower(X, y, train)
        size = X.shape[1]
        # Many columns are in no tree. Earlier forests break those ties, and then chance does.
        order, earlier = rng.permutation(size), np.zeros(size)
        importances = self._grow(grower, order, rng)
        for stop in stops:
            while size > stop:
                active = order[:size]
                order[:size] = active[np.lexsort((-earlier[active], -importances[active]))]
                earlier += importances
                size = max(stop, size - self._stride(size))
                importances = self._grow(grower, order[:size], rng)
            yield order, vote(grower.trees, X[~train])


class ForestRFE(_ForestElimination, Forest):
    def __init__(
        self,
        step: float | None = None,
        n_features_to_select: float | None = None,
        n_estimators: int = 100,
        max_features: str | float = "sqrt",
        balanced: bool = True,
        cv: int = 5,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(n_estimators, max_features, balanced, random_state)
        self.step = step
        self.n_features_to_select = n_features_to_select
        self.cv = cv


class ForestRFERegressor(_ForestElimination, ForestRegressor):
    def __init__(
        self,
        step: float | None = None,
        n_features_to_select: float | None = None,
        n_estimators: int = 100,
        max_features: str | float = 1 / 3,
        cv: int = 5,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(n_estimators, max_features, random_state)
        self.step = step
        self.n_features_to_select = n_features_to_select
        self.cv = cv
