"""The filtered SVM, for scikit-learn."""

from neurosieve.methods.learning.base import Classifier
from neurosieve.methods.learning.core import filters


class FilterSVM(Classifier, filters.FilterSVM):
    """Keeps the features that pass a threshold, and fits `LinearSVM` to them.

    Parameters
    ----------
    criterion : "ttest" keeps p <= threshold, and "fdr" a Benjamini-Hochberg q <= threshold.
        "fscore" keeps F > threshold, and "gini" a forest's importance > threshold times the mean.
    threshold : one, or several for `cv` inner folds to choose from; None for the usual grid.
    fallback : how many of the best features to keep if none passes.
    C, class_weight : as for `LinearSVM`. One of several costs is chosen before the filter.

    Attributes
    ----------
    threshold_ : the threshold in use.
    fell_back_ : whether nothing passed it.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(80, 30))
    >>> FilterSVM("fdr", 0.01).fit(X, X[:, 1] > X[:, 4]).get_support(indices=True).tolist()
    [1, 4]
    """
