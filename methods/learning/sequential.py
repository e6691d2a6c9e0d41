"""Sequential feature selection, for scikit-learn."""

from neurosieve.methods.learning.base import Classifier
from neurosieve.methods.learning.core import sequential


class SequentialSVM(Classifier, sequential.SequentialSVM):
    """SBE and SFS, and their floating forms SBFS and SFFS (Pudil et al. 1994).

    Each step drops or adds the feature that leaves the lowest leave-one-out error, the first of
    equals, until every move would raise it. The error is balanced if the class weights are.

    Parameters
    ----------
    direction : "backward" from all the features, or "forward" from none.
    C, class_weight : as for `LinearSVM`. One of several costs is chosen before the search.
    floating : after each step, step the other way for as long as that lowers the error.
    stop_on_tie : stop also where the best move leaves the error as it is.

    Attributes
    ----------
    criterion_ : the leave-one-out accuracy that the search reached. The search has chosen the
        features to raise it, so it is high on noise too, and estimates nothing.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(40, 6))
    >>> SequentialSVM(C=10).fit(X, X[:, 1] > X[:, 4]).get_support(indices=True).tolist()
    [1, 4]
    """
