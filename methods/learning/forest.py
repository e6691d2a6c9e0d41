"""The forests, for scikit-learn."""

from neurosieve.methods.learning.base import Classifier, Regressor
from neurosieve.methods.learning.core import forest


class Forest(Classifier, forest.Forest):
    """A random forest. Its decision value is the mean vote, from -1 to 1.

    Parameters
    ----------
    max_features : columns tried at each split: "sqrt" of their number, or a fraction.
    balanced : each tree sees as many subjects of the larger class as of the smaller.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(80, 10))
    >>> int(Forest().fit(X, X[:, 3] > 0).feature_importances_.argmax())
    3
    """


class ForestRegressor(Regressor, forest.ForestRegressor):
    """A random forest for a continuous target; its parameters are those of `Forest`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(80, 10))
    >>> int(ForestRegressor().fit(X, X[:, 3] ** 3).feature_importances_.argmax())
    3
    """


class ForestRFE(Classifier, forest.ForestRFE):
    """Recursive elimination of the features with the least Gini importance in a new forest.

    Parameters
    ----------
    step : features dropped at each step: a count, a fraction of all the features, or None for a
        fifth of those that remain.
    n_features_to_select : a count, a fraction, or None to choose it by `cv` inner folds.
    n_estimators, max_features, balanced : as for `Forest`.

    Attributes
    ----------
    ranking_ : 1 for the `n_features_` that stay, and higher the earlier a feature went.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(80, 30))
    >>> ForestRFE(n_features_to_select=2).fit(X, X[:, 1] > X[:, 4]).get_support(True).tolist()
    [1, 4]
    """


class ForestRFERegressor(Regressor, forest.ForestRFERegressor):
    """`ForestRFE` for a continuous target. The inner folds choose the least squared error.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(80, 30))
    >>> ForestRFERegressor().fit(X, X[:, 1] - X[:, 4]).get_support(indices=True).tolist()
    [1, 4]
    """
