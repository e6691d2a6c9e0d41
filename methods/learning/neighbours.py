"""Nearest neighbours, for scikit-learn."""

from neurosieve.methods.learning.base import Classifier
from neurosieve.methods.learning.core import neighbours


class KNN(Classifier, neighbours.KNN):
    """The majority of the nearest subjects by Euclidean distance; the classes count equally.

    A class has the majority of five if its third nearest member is nearer than the other's, so the
    score is the difference of those distances. With unequal classes the ranks follow their sizes.
    Weighted votes would not do: under leave-one-out the weights reveal the missing subject's class,
    and break every tie in its favour.

    All columns have the same importance. The fitted model holds the training subjects' features.

    Examples
    --------
    >>> KNN(3).fit([[0], [1], [2], [7], [8], [9]], list("aaabbb")).predict([[3], [6]]).tolist()
    ['a', 'b']
    """
