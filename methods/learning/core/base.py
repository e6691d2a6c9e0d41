"""What every learner shares: checked parameters, and one form of learned state."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from neurosieve.methods.errors import InputError

Cost = float | Sequence[float]
ClassWeight = str | Mapping[Any, float] | None
Seed = int | np.random.RandomState | None


def generator(random_state: Seed) -> np.random.Generator:
    """Accepts what scikit-learn accepts as a seed."""
    if random_state is None:
        return np.random.default_rng(np.random.randint(2**31))  # noqa: NPY002
    if not isinstance(random_state, np.random.RandomState):
        require_count("random_state", random_state, least=0)
        random_state = np.random.RandomState(random_state)
    return np.random.default_rng(random_state.randint(2**31))


def require(holds: object, name: str, value: object, wanted: str) -> None:
    if not holds:
        raise InputError(f"{name} must be {wanted}, not {value!r}.")


def require_count(name: str, value: Any, least: int = 1) -> None:
    holds = isinstance(value, Integral) and int(value) >= least
    require(holds, name, value, f"a whole number of at least {least}")


def require_share(name: str, value: Any) -> None:
    require(isinstance(value, Real) and 0 <= float(value) <= 1, name, value, "between 0 and 1")


def number_grid(name: str, value: Any, *, zero: bool = False) -> np.ndarray:
    """One positive number or several, in rising order."""
    grid = np.unique(value)
    finite = grid.dtype.kind in "iuf" and grid.size and np.isfinite(grid).all()
    holds = finite and (grid[0] >= 0 if zero else grid[0] > 0)
    require(holds, name, value, f"{'zero, ' if zero else ''}a positive number or a list of them")
    return grid.astype(float)


def balanced_weights(y: np.ndarray) -> np.ndarray:
    """Of a subject with y = -1 and of one with y = 1, such that the classes weigh the same."""
    positive = np.count_nonzero(y > 0)
    return len(y) / (2 * np.maximum([len(y) - positive, positive], 1))


class Learner(ABC):
    """Everything learned is an array or a number in an attribute that ends in an underscore."""

    support_: np.ndarray
    """Whether the model uses each input column."""
    feature_importances_: np.ndarray
    """For each input column; zero where it is not used."""

    @abstractmethod
    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        """Fit checked float64 arrays. A classifier's `y` is -1 or 1."""

    @abstractmethod
    def _evaluate(self, X: np.ndarray) -> np.ndarray:
        """Decision values or predictions, from the supported columns alone."""

    def fit_clean(self, X: np.ndarray, y: np.ndarray) -> Self:
        """`fit` for a finite float64 table, without checks that can cost more than the fit."""
        if len(X) != len(y):
            raise InputError(f"There are {len(X)} rows of features, but {len(y)} targets.")
        self.n_features_in_ = X.shape[1]
        self._learn(np.ascontiguousarray(X), self._encode(y))
        return self

    def score_clean(self, X: np.ndarray) -> np.ndarray:
        """Decision values or predictions for a finite float64 table, without checks."""
        return self._evaluate(X.take(np.flatnonzero(self.support_), axis=1))

    def _encode(self, y: np.ndarray) -> np.ndarray:
        return y.astype(np.float64)

    def _keep(self, columns: np.ndarray, importances: ArrayLike) -> None:
        """Record the columns in use, given in rising order."""
        self.support_ = np.zeros(self.n_features_in_, bool)
        self.support_[columns] = True
        self.feature_importances_ = np.zeros(self.n_features_in_)
        self.feature_importances_[columns] = importances


class BinaryLearner(Learner):
    """Tells two classes apart. Positive decision values stand for `classes_[1]`."""

    def _encode(self, y: np.ndarray) -> np.ndarray:
        self.classes_, index = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(
                "Only binary classification is supported. "
                f"The target has {len(self.classes_)} class(es)."
            )
        return 2.0 * index - 1.0


class WeightedLearner(BinaryLearner):
    class_weight: ClassWeight

    def _class_weights(self, y: np.ndarray) -> np.ndarray:
        """Of the negative and the positive class, for training on `y`."""
        if self.class_weight == "balanced":
            return balanced_weights(y)
        given = {} if self.class_weight is None else self.class_weight
        labels = self.classes_.tolist()
        wanted = f'"balanced", None or positive weights for the classes {labels}'
        known = isinstance(given, Mapping) and all(
            label in labels and isinstance(weight, int | float | np.number) and 0 < weight < np.inf
            for label, weight in given.items()
        )
        require(known, "class_weight", given, wanted)
        assert isinstance(given, Mapping)
        return np.array([given.get(label, 1) for label in labels], float)
