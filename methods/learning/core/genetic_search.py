"""A genetic search over subsets of features, for any measure of fitness."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from neurosieve.methods.learning.core.base import require, require_count, require_share

FIRST_SIZE = 8
"""The most features that a member of the first generation has."""


@dataclass(frozen=True)
class GeneticSearch:
    """Tournaments of two, uniform crossover, mutation and elitism."""

    population: int
    generations: int
    crossover_rate: float
    mutation_rate: float
    """The chance that a child gains or loses a feature. A rate per gene would bloat wide tables."""
    elite: int

    def __post_init__(self) -> None:
        require_count("population", self.population, least=2)
        require_count("generations", self.generations)
        require_count("elite", self.elite, least=0)
        require(self.elite < self.population, "elite", self.elite, "less than the population")
        require_share("crossover_rate", self.crossover_rate)
        require_share("mutation_rate", self.mutation_rate)

    def run(
        self, fitness: Callable[[np.ndarray], float], chances: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """The fittest columns seen, and their fitness. New features are drawn by `chances`."""
        measure = cache(lambda member: fitness(np.array(sorted(member))))
        sizes = rng.integers(1, min(FIRST_SIZE, len(chances)) + 1, self.population)
        members = [
            frozenset(rng.choice(len(chances), size, replace=False, p=chances).tolist())
            for size in sizes
        ]
        members.sort(key=measure, reverse=True)
        best = members[0]
        for _ in range(self.generations - 1):
            born = [self._child(members, chances, rng) for _ in members[self.elite :]]
            members = sorted(members[: self.elite] + born, key=measure, reverse=True)
            best = max(best, members[0], key=measure)
        return np.array(sorted(best)), measure(best)

    def _child(
        self, ranked: list[frozenset[int]], chances: np.ndarray, rng: np.random.Generator
    ) -> frozenset[int]:
        mother, father = (ranked[i] for i in rng.integers(len(ranked), size=(2, 2)).min(axis=1))
        child = mother
        if rng.random() < self.crossover_rate:
            child = mother ^ {gene for gene in sorted(mother ^ father) if rng.random() < 0.5}
        if rng.random() < self.mutation_rate:
            if len(child) > 1 and rng.random() < 0.5:
                child -= {sorted(child)[rng.integers(len(child))]}
            else:
                child |= {int(rng.choice(len(chances), p=chances))}
        return child or mother
