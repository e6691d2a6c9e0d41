"""Everything that learns from data, fitted to a set of training rows and to nothing else."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from neurosieve.methods.images import Array
from neurosieve.methods.learning.core.base import Learner
from neurosieve.methods.stats.fold_glm import FoldGLM
from neurosieve.methods.validation.adjustment import Adjustment, fit_adjustment
from neurosieve.methods.validation.models import build_estimator
from neurosieve.methods.validation.sample import Sample
from neurosieve.methods.validation.screening import Screen, Selection
from neurosieve.methods.validation.settings import LearningSettings
from neurosieve.methods.validation.splits import stratified_folds
from neurosieve.methods.validation.tangent import Tangent, fit_tangent

BASELINE = LearningSettings(model="linear")
STACKING_FOLDS = 5

Value = TypeVar("Value")


@dataclass(frozen=True)
class Preparation:
    """From one feature set's columns to a model's inputs."""

    tangent: Tangent | None
    selection: Selection
    adjustment: Adjustment

    def apply(self, sample: Sample, index: int, rows: Array) -> Array:
        values, places = sample.features[index].values, rows
        if self.tangent is not None:
            values, places = self.tangent.apply(values[rows]), np.arange(len(rows))
        return self.adjustment.apply(self.selection.read(values, places), sample, rows)


@dataclass(frozen=True)
class Branch:
    preparation: Preparation
    estimator: Learner

    def score(self, sample: Sample, index: int, rows: Array) -> Array:
        return self.estimator.score_clean(self.preparation.apply(sample, index, rows))


@dataclass(frozen=True)
class Procedure:
    """A fitted model: a branch for each feature set, and the weighted sum of their scores."""

    branches: tuple[Branch, ...]
    weights: Array
    intercept: float = 0.0
    offset: "Procedure | None" = None

    def score(self, sample: Sample, rows: Array) -> Array:
        """Decision values, positive for the positive class, or predicted numbers."""
        scores = [branch.score(sample, index, rows) for index, branch in enumerate(self.branches)]
        total = self.weights @ scores + self.intercept
        if self.offset is not None and sample.offset is not None:
            total += self.offset.score(sample.of_columns(sample.offset), rows)
        return total


class Trainer:
    """Fits the procedure to one sample again and again, keeping what successive fits share."""

    def __init__(self, sample: Sample, settings: LearningSettings) -> None:
        self.sample, self.settings = sample, settings
        self.screens = [Screen(features, settings) for features in sample.features]
        self._nuisance = sample.covariates
        if settings.harmonisation != "none":
            sites = sample.sites[:, None] == np.arange(sample.site_count)
            self._nuisance = np.hstack([sample.covariates, sites])
        self._latest: dict[Hashable, tuple[bytes, Any]] = {}

    def fit(self, target: Array, train: Array, seed: int) -> Procedure:
        """`target` has a value for every row of the sample; only those of `train` matter."""
        offset = None
        if self.sample.offset is not None:
            columns = self.sample.of_columns(self.sample.offset)
            offset = Trainer(columns, BASELINE).fit(target, train, seed)
            target = target - offset.score(columns, np.arange(len(target)))
        sets = range(len(self.screens))
        branches = tuple(self._fit_branch(index, target, train, seed) for index in sets)
        if len(branches) == 1:
            return Procedure(branches, np.ones(1), 0.0, offset)
        return Procedure(branches, *self._stack(target, train, seed), offset)

    def prepare(
        self, index: int, target: Array, train: Array, inner: int = -1
    ) -> tuple[Preparation, Array]:
        """The preparation of one feature set, and its training rows after it."""
        features, screen = self.sample.features[index], self.screens[index]
        values, tangent, source = features.values, None, b""
        if features.kind == "covariance":
            source = train.tobytes()
            tangent, values = self._reuse(
                ("tangent", index, inner), source, lambda: _embed(features.values, train)
            )
        if screen.method == "none":
            selection = Selection(np.arange(screen.width))
        else:
            glm = self._reuse(
                ("glm", index),
                source + target.tobytes(),
                lambda: FoldGLM(values, target, self._nuisance),
            )
            selection = screen.select(glm.fit(train))
        inputs = selection.read(values, train)
        adjustment, inputs = fit_adjustment(inputs, self.sample, train, self.settings)
        return Preparation(tangent, selection, adjustment), inputs

    def _fit_branch(
        self, index: int, target: Array, train: Array, seed: int, inner: int = -1
    ) -> Branch:
        preparation, inputs = self.prepare(index, target, train, inner)
        estimator = build_estimator(self.settings, self.sample.continuous, seed)
        return Branch(preparation, estimator.fit_clean(inputs, target[train]))

    def _stack(self, target: Array, train: Array, seed: int) -> tuple[Array, float]:
        """Non-negative least squares on the branches' scores in inner folds (Breiman 1996)."""
        from scipy.optimize import nnls  # Slow to load, and only fused sets need it.

        sets = len(self.screens)
        equal = np.full(sets, 1 / sets), 0.0
        rng = np.random.default_rng(seed)
        folds = stratified_folds(self.sample, target, train, STACKING_FOLDS, rng)
        scores = np.empty((len(train), sets))
        for fold in range(folds.max() + 1):
            inner, held_out = train[folds != fold], folds == fold
            if len(np.unique(target[inner])) < 2:
                return equal
            for index in range(sets):
                branch = self._fit_branch(index, target, inner, seed, fold)
                scores[held_out, index] = branch.score(self.sample, index, train[held_out])
        truth, share = target[train].astype(float), np.ones(len(train))
        if not self.sample.continuous:
            truth, share = 2 * truth - 1, 1 / np.bincount(target[train])[target[train]]
        centre, level = np.average(scores, 0, share), np.average(truth, 0, share)
        root = np.sqrt(share)
        weights = nnls((scores - centre) * root[:, None], (truth - level) * root)[0]
        return (weights, float(level - centre @ weights)) if weights.any() else equal

    def _reuse(self, slot: Hashable, key: bytes, make: Callable[[], Value]) -> Value:
        if slot not in self._latest or self._latest[slot][0] != key:
            self._latest[slot] = key, make()
        return self._latest[slot][1]


def _embed(matrices: Array, train: Array) -> tuple[Tangent, Array]:
    tangent = fit_tangent(matrices[train])
    return tangent, tangent.apply(matrices)
