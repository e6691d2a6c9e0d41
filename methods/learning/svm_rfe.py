"""SVM-RFE, for scikit-learn."""

from neurosieve.methods.learning.base import Classifier
from neurosieve.methods.learning.core import svm_rfe


class SVMRFE(Classifier, svm_rfe.SVMRFE):
    """Recursive elimination of the features with the least squared weight (Guyon et al. 2002).

    Parameters
    ----------
    step : features dropped at each step: a count, or a fraction of all the features.
    n_features_to_select : a count, a fraction, or None to choose it by `cv` inner folds.
    C, class_weight : as for `LinearSVM`. One of several costs is chosen before the elimination.

    Attributes
    ----------
    ranking_ : 1 for the `n_features_` that stay, and higher the earlier a feature went.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(80, 30))
    >>> SVMRFE().fit(X, X[:, 1] > X[:, 4]).get_support(indices=True).tolist()
    [1, 4]
    """
