"""The feed-forward network, alone and inside a genetic search for its features."""

import numpy as np

from neurosieve.methods.errors import InputError
from neurosieve.methods.learning.core.base import (
    BinaryLearner,
    Seed,
    balanced_weights,
    generator,
    require_count,
    require_share,
)
from neurosieve.methods.learning.core.filters import t_test
from neurosieve.methods.learning.core.genetic_search import GeneticSearch
from neurosieve.methods.learning.core.inner_folds import inner_folds
from neurosieve.methods.learning.core.network_training import (
    forward,
    initial_weights,
    jacobian,
    train,
)

LARGEST_JACOBIAN = 50_000_000
"""Subjects times weights: 400 MB."""


class FeedForward(BinaryLearner):
    def __init__(self, hidden_units: int = 15, epochs: int = 50, random_state: Seed = 0) -> None:
        self.hidden_units = hidden_units
        self.epochs = epochs
        self.random_state = random_state

    def _choose_columns(self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.arange(X.shape[1])

    def _train(self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if X.size * self.hidden_units > LARGEST_JACOBIAN:
            raise InputError(
                f"{X.shape[1]:,} features are too many for a network of {self.hidden_units} hidden "
                f"units on {len(y):,} subjects. Screen the features first."
            )
        scales = np.sqrt(balanced_weights(y))[(y > 0).astype(int)]
        return train(X, y, scales, initial_weights(X.shape[1], self.hidden_units, rng), self.epochs)

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        require_count("hidden_units", self.hidden_units)
        require_count("epochs", self.epochs)
        rng = generator(self.random_state)
        columns = self._choose_columns(X, y, rng)
        kept = X.take(columns, axis=1)
        self.weights_ = self._train(kept, y, rng)
        slopes = jacobian(kept, np.ones(len(y)), self.weights_, *forward(kept, self.weights_))
        # The slope in a hidden unit's bias is the slope in that unit's summed input.
        incoming = self.weights_[: -self.hidden_units - 1].reshape(self.hidden_units, -1)
        by_unit = slopes[:, len(columns) : incoming.size : len(columns) + 1]
        self._keep(columns, np.abs(by_unit @ incoming[:, :-1]).mean(axis=0))

    def _evaluate(self, X: np.ndarray) -> np.ndarray:
        if self.weights_.shape != (self.hidden_units * (X.shape[1] + 2) + 1,):
            raise InputError("The network's weights do not fit its features and hidden units.")
        return forward(X, self.weights_)[1]


class GeneticMLP(FeedForward):
    def __init__(
        self,
        hidden_units: int = 3,
        epochs: int = 20,
        population: int = 30,
        generations: int = 20,
        crossover_rate: float = 0.8,
        mutation_rate: float = 0.5,
        elite: int = 2,
        accuracy_weight: float = 0.9,
        size_weight: float = 0.1,
        cv: int = 4,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(hidden_units, epochs, random_state)
        self.population = population
        self.generations = generations
        self.crossover_rate = crossover_rate
        self.mutation_rate = mutation_rate
        self.elite = elite
        self.accuracy_weight = accuracy_weight
        self.size_weight = size_weight
        self.cv = cv

    def _choose_columns(self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        require_share("accuracy_weight", self.accuracy_weight)
        require_share("size_weight", self.size_weight)
        search = GeneticSearch(
            self.population, self.generations, self.crossover_rate, self.mutation_rate, self.elite
        )
        folds = inner_folds(y, self.cv, rng)
        credit = balanced_weights(y)[(y > 0).astype(int)] / len(y)

        def fitness(columns: np.ndarray) -> float:
            kept, scores = X.take(columns, axis=1), np.zeros(len(y))
            for rows in folds:
                scores[~rows] = self._score_fold(kept[rows], y[rows], kept[~rows], rng)
            accuracy = credit @ (scores * y > 0)
            return round(self.accuracy_weight * accuracy + self.size_weight / len(columns), 12)

        # A few hundred subsets cannot cover a wide table blindly, so half of the new genes are
        # drawn by their t-test. The other half gives features that only act together a chance.
        promise = 1 / np.maximum(t_test(X, y), 1 / (10 * X.shape[1]))
        chances = (promise / promise.sum() + 1 / X.shape[1]) / 2
        columns, self.fitness_ = search.run(fitness, chances, rng)
        return columns

    def _score_fold(
        self, X: np.ndarray, y: np.ndarray, held_out: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return forward(held_out, self._train(X, y, rng))[1]
