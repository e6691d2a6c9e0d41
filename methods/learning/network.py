"""The networks, for scikit-learn."""

from neurosieve.methods.learning.base import Classifier
from neurosieve.methods.learning.core import network


class FeedForward(Classifier, network.FeedForward):
    """A sigmoid perceptron with one hidden layer, for standardised features.

    It is trained by Levenberg-Marquardt with Bayesian regularisation, on a squared error in which
    the classes count equally. A feature's importance is the output's mean absolute slope in it.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(120, 2))
    >>> y = X[:, 0] * X[:, 1] > 0
    >>> FeedForward().fit(X, y).predict([[1, 1], [1, -1], [-1, -1]]).tolist()
    [True, False, True]
    """


class GeneticMLP(Classifier, network.GeneticMLP):
    """`FeedForward` on the subset of features that a genetic search finds fittest.

    Fitness is `accuracy_weight` times the balanced accuracy over `cv` shuffled folds, plus
    `size_weight` over the number of features.

    Parameters
    ----------
    population, generations : the size and the length of the search.
    crossover_rate : the chance that a child mixes two parents.
    mutation_rate : the chance that a child gains or loses one feature.
    elite : how many of the fittest pass unchanged to the next generation.

    Attributes
    ----------
    fitness_ : the best that the search reached. It is high on noise too, and estimates nothing.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(80, 12))
    >>> GeneticMLP().fit(X, X[:, 1] > X[:, 4]).get_support(indices=True).tolist()
    [1, 4]
    """
