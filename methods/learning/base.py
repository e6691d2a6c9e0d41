"""What makes a learner of `core` a scikit-learn estimator: checked input, and the usual methods."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from neurosieve.methods.learning.core.base import BinaryLearner, Learner


class Estimator(BaseEstimator, Learner):
    def get_support(self, indices: bool = False) -> np.ndarray:
        """The columns that the model uses, as a mask or as indices."""
        check_is_fitted(self)
        return np.flatnonzero(self.support_) if indices else self.support_.copy()

    def _output(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.score_clean(validate_data(self, X, dtype=np.float64, reset=False))


class Classifier(ClassifierMixin, Estimator, BinaryLearner):
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        return self.fit_clean(table, labels)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        return self._output(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        positive = self._output(X) > 0
        return self.classes_[positive.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class Regressor(RegressorMixin, Estimator):
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, target = validate_data(
            self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2
        )
        return self.fit_clean(table, target)

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._output(X)
