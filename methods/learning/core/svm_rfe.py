"""SVM-RFE: downdate the Gram matrix for each feature dropped, and solve from the last answer."""

from collections.abc import Iterator

import numpy as np

from neurosieve.methods.learning.core.base import ClassWeight, Cost, Seed, generator
from neurosieve.methods.learning.core.compiler import in_place_kernel, kernel
from neurosieve.methods.learning.core.elimination import Elimination
from neurosieve.methods.learning.core.svm import LinearSVM
from neurosieve.methods.learning.core.svm_basis import Dual, add_outer, change_feature, rebuild
from neurosieve.methods.learning.core.svm_solver import solve


class SVMRFE(Elimination, LinearSVM):
    def __init__(
        self,
        step: float = 1,
        n_features_to_select: float | None = None,
        C: Cost = 1.0,
        class_weight: ClassWeight = "balanced",
        cv: int = 5,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(C, class_weight)
        self.step = step
        self.n_features_to_select = n_features_to_select
        self.cv = cv
        self.random_state = random_state

    def _choose_columns(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        super()._choose_columns(X, y)
        return self._select(X, y, generator(self.random_state))

    def _eliminate(
        self,
        X: np.ndarray,
        y: np.ndarray,
        train: np.ndarray,
        stops: list[int],
        rng: np.random.Generator,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        features = np.ascontiguousarray(X[train].T)
        size, held_out = len(features), X[~train]
        order = np.arange(size)
        dual = self._start(y[train], size)

        def refresh() -> np.ndarray:
            active = features[order[:size]]
            gram = active.T @ active
            rebuild(gram, dual)
            solve(gram, dual)
            return gram

        gram = refresh()
        for stop in stops:
            while size > stop:
                step = self._stride(size)
                target = max(stop, size - step) if self.step is None else stop
                size = _drop_features(features, gram, dual, order[:size], target, step)
                gram = refresh()
            weights, intercept = dual.hyperplane(features[order[:size]].T)
            yield order, held_out[:, order[:size]] @ weights + intercept


@in_place_kernel
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def _drop_features(
    features: np.ndarray, gram: np.ndarray, dual: Dual, active: np.ndarray, target: int, step: int
) -> int:
    """Move the lightest feature to the end of `active`, again and again; returns how many stay.

    A weight changes by no more than its feature's norm times the multipliers' travel, so few
    weights need computing at each step. Stops early once the downdates have cost two digits.
    """
    count = len(active)
    norms, floors = np.empty(count), np.zeros(count)
    trace = 0.0
    for k in range(count):
        norms[k] = np.sqrt(_dot(features[active[k]], features[active[k]]))
        trace += norms[k] ** 2
    stale = trace / 100
    before, travel = np.empty(len(gram)), 0.0
    while count > target:
        lightest, place = np.inf, 0
        for k in range(count):
            if floors[k] - norms[k] * travel <= lightest:
                weight = abs(_dot(features[active[k]], dual.coef))
                floors[k] = weight + norms[k] * travel
                if weight < lightest or (weight == lightest and active[k] < active[place]):
                    lightest, place = weight, k
        count -= 1
        dropped = active[place]
        trace -= norms[place] ** 2
        active[place], active[count] = active[count], dropped
        norms[place], floors[place] = norms[count], floors[count]
        add_outer(gram, features[dropped], -1.0, len(gram))
        change_feature(dual, features[dropped], -1.0)
        if (len(active) - count) % step == 0:
            if trace < stale:
                break
            for i in range(len(gram)):
                before[i] = dual.coef[i]
            solve(gram, dual)
            for i in range(len(gram)):
                before[i] -= dual.coef[i]
            travel += np.sqrt(_dot(before, before))
    return count
