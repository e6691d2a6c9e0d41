"""The linear SVM, for scikit-learn."""

from neurosieve.methods.learning.base import Classifier
from neurosieve.methods.learning.core import svm


class LinearSVM(Classifier, svm.LinearSVM):
    """LIBSVM's linear C-SVM (hinge loss, free intercept), solved exactly.

    With as many features as subjects, any labels can be separated. Class weights then do nothing,
    and new subjects fall to the larger class. So in that case "balanced" also moves the intercept,
    to midway between the classes' mean leave-one-out scores.

    Parameters
    ----------
    C : the cost of a margin error, or several to choose from by leave-one-out error.
    class_weight : "balanced", None, or a factor on C for each class label.

    Attributes
    ----------
    coef_ : the weight of each input column.
    intercept_, C_ : the intercept, and the cost in use.

    Examples
    --------
    >>> model = LinearSVM(C=10).fit([[0, 1], [1, 1], [3, 1], [4, 1]], ["hc", "hc", "sz", "sz"])
    >>> model.decision_function([[1, 1], [4, 1]]).round(6).tolist()
    [-1.0, 2.0]
    """
