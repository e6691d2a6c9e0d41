"""Ridge regression and support vector regression: the linear comparators and baselines."""

import numpy as np

from neurosieve.methods.learning.core.base import (
    ClassWeight,
    Cost,
    Learner,
    WeightedLearner,
    number_grid,
    require_share,
)

_PENALTIES = np.logspace(-3, 3, 13)


def _total_variance(X: np.ndarray) -> float:
    return float(X.var(axis=0).sum()) or 1.0


def fit_ridge(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, float]:
    """The slopes and the intercept at the penalty with the least leave-one-out error.

    This is scikit-learn's `RidgeCV`, whose overhead is most of a fit to a fold's few columns.
    """
    shares, root = weights / weights.sum(), np.sqrt(weights)
    centre, level = shares @ X, shares @ y
    X, y = (X - centre) * root[:, None], (y - level) * root
    wide = X.shape[1] >= len(X)
    roots, axes = np.linalg.eigh(X @ X.T if wide else X.T @ X)
    roots = np.maximum(roots, 0)
    scores = axes * np.sqrt(roots) if wide else X @ axes
    shrinkage = 1 / (roots[:, None] + penalties)
    solutions = (y @ scores)[:, None] * shrinkage
    leverage = shares[:, None] + scores**2 @ shrinkage
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = (y[:, None] - scores @ solutions) / (1 - leverage)
    best = np.argmin(np.sum(errors**2, axis=0))
    slopes = axes @ ((y @ axes) * shrinkage[:, best]) @ X if wide else axes @ solutions[:, best]
    return slopes, float(level - centre @ slopes)


class _Linear(Learner):
    def _keep_line(self, coef: np.ndarray, intercept: float) -> None:
        self.coef_, self.intercept_ = coef, float(intercept)
        self._keep(np.arange(len(coef)), np.abs(coef))

    def _fit_ridge(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        """The penalties are relative to the features' total variance."""
        self._keep_line(*fit_ridge(X, y, weights, _PENALTIES * _total_variance(X)))

    def _evaluate(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_ + self.intercept_


class Ridge(_Linear, WeightedLearner):
    """Ridge regression on classes coded -1 and 1."""

    def __init__(self, class_weight: ClassWeight = "balanced") -> None:
        self.class_weight = class_weight

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        self._fit_ridge(X, y, self._class_weights(y)[(y > 0).astype(int)])
        # Folds choose different penalties, and their scores are pooled, so they need one scale.
        spread = self._evaluate(X).std() or 1.0
        self._keep_line(self.coef_ / spread, self.intercept_ / spread)


class RidgeRegressor(_Linear):
    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        self._fit_ridge(X, y, np.ones(len(y)))


class LinearSVR(_Linear):
    """Support vector regression. The target and the features' total variance are scaled to 1."""

    def __init__(self, C: Cost = 1.0, epsilon: float = 0.1) -> None:
        self.C = C
        self.epsilon = epsilon

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        # Imported here: no other learner needs scikit-learn, which is slow to load.
        from sklearn import config_context
        from sklearn.model_selection import GridSearchCV, KFold
        from sklearn.svm import SVR

        require_share("epsilon", self.epsilon)
        costs = number_grid("C", self.C)
        centre, total = X.mean(axis=0), _total_variance(X)
        mean, spread = y.mean(), y.std() or 1.0
        X = X - centre
        gram, standard = X @ X.T / total, (y - mean) / spread
        machine = SVR(kernel="precomputed", C=costs[0], epsilon=self.epsilon)
        if len(costs) > 1:
            folds = KFold(min(5, len(y)), shuffle=True, random_state=0)
            search = GridSearchCV(machine, {"C": costs}, scoring="neg_mean_squared_error", cv=folds)
            machine = search.fit(gram, standard).best_estimator_
        else:
            with config_context(assume_finite=True, skip_parameter_validation=True):
                machine.fit(gram, standard)
        self.C_ = float(machine.C)
        coef = machine.dual_coef_[0] @ X[machine.support_] * spread / total
        self._keep_line(coef, machine.intercept_[0] * spread + mean - centre @ coef)
