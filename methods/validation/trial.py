"""The cross-validation loop, cut into pieces that can run anywhere and in any order."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Protocol

import numpy as np

from neurosieve.methods.images import Array
from neurosieve.methods.validation.procedure import Procedure, Trainer
from neurosieve.methods.validation.published import run_as_published
from neurosieve.methods.validation.sample import Sample
from neurosieve.methods.validation.settings import LearningSettings
from neurosieve.methods.validation.splits import (
    assign_folds,
    fitting_seed,
    permuted_target,
    train_and_test,
)

Arrays = dict[str, Array]

FOLD_FACTS = ("screened", "selected", "fell_back", "capped", "C")
_PIECES_OF_THE_TRUE_TARGET = 32
_FOLDS_IN_A_PIECE = 128
_DRAWS_SHARING_A_TANGENT = 100


class Store(Protocol):
    """Finished pieces by name. A dict will do."""

    def __contains__(self, name: str, /) -> bool: ...
    def __getitem__(self, name: str, /) -> Arrays: ...
    def __setitem__(self, name: str, arrays: Arrays, /) -> None: ...


@dataclass(frozen=True)
class Trial:
    """One cross-validation of the true target (draw 0), and of some permuted ones."""

    name: str
    sample: Sample
    settings: LearningSettings
    permutations: int = 0
    as_published: bool = False
    cheap: bool = False
    """Too quick to count in an estimate of the time, or to split up."""

    def draw(self, draw: int) -> tuple[Array, Array]:
        """The draw's target, and the fold that tests each row in each repeat."""
        target = permuted_target(self.sample, self.settings.seed, draw)
        return target, assign_folds(self.sample, target, self.settings, draw)

    @cached_property
    def fold_count(self) -> int:
        return int(self.draw(0)[1].max()) + 1

    @cached_property
    def trainer(self) -> Trainer:
        """One for all the pieces, so that a wide set's cross-products are taken once."""
        return Trainer(self.sample, self.settings)

    def pieces(self) -> list["Piece"]:
        """The cuts depend on nothing but the trial, so any run can use any other's pieces."""
        folds, draws = range(self.fold_count), range(1, self.permutations + 1)
        if self.as_published or self.cheap:
            return [Piece(self, range(draw, draw + 1), folds) for draw in range(draws.stop)]
        size = ceil(len(folds) / _PIECES_OF_THE_TRUE_TARGET)
        pieces = [Piece(self, range(1), part) for part in _cut(folds, size)]
        # Draws of one fold share its tangent space; folds of one draw share their GLM.
        tangent = any(features.kind == "covariance" for features in self.sample.features)
        shared = tangent and self.settings.cv != "kfold"
        draws_each, folds_each = (_DRAWS_SHARING_A_TANGENT, 1) if shared else (1, _FOLDS_IN_A_PIECE)
        return pieces + [
            Piece(self, some_draws, some_folds)
            for some_draws in _cut(draws, draws_each)
            for some_folds in _cut(folds, folds_each)
        ]

    def outcomes(self, done: Store) -> Iterator[tuple[Array, Array]]:
        """Each draw's target and its out-of-fold scores, repeats x rows."""
        by_draws: dict[range, list[Piece]] = {}
        for piece in self.pieces():
            by_draws.setdefault(piece.draws, []).append(piece)
        for draws, pieces in by_draws.items():
            stored = [done[piece.name] for piece in pieces]
            for draw in draws:
                target, assignment = self.draw(draw)
                scores = np.empty(assignment.shape)
                for piece, arrays in zip(pieces, stored, strict=True):
                    scores[piece.covers(assignment)] = arrays[f"scores{draw}"]
                yield target, scores


def _cut(whole: range, size: int) -> list[range]:
    return [whole[start : start + size] for start in range(0, len(whole), size)]


@dataclass(frozen=True)
class Piece:
    trial: Trial
    draws: range
    folds: range

    @property
    def name(self) -> str:
        draws, folds = self.draws, self.folds
        return f"{self.trial.name}_draws-{draws[0]}-{draws[-1]}_folds-{folds[0]}-{folds[-1]}"

    @property
    def fits(self) -> int:
        """About how many fits of the whole procedure this costs."""
        if self.trial.as_published and self.trial.settings.model not in ("svm-rfe", "rfe-rf"):
            return 2
        return 0 if self.trial.cheap else len(self.draws) * len(self.folds)

    @property
    def first_fit(self) -> "Piece":
        """The least part of this piece that can run alone."""
        folds = self.folds if self.trial.as_published else self.folds[:1]
        return Piece(self.trial, self.draws[:1], folds)

    def covers(self, assignment: Array) -> Array:
        return (assignment >= self.folds.start) & (assignment < self.folds.stop)

    def run(self) -> Arrays:
        """The held-out scores and, for the true target, what each fold's model chose."""
        sample, settings, trainer = self.trial.sample, self.trial.settings, self.trial.trainer
        arrays: Arrays = {}
        for draw in self.draws:
            target, assignment = self.trial.draw(draw)
            if self.trial.as_published:
                seed = fitting_seed(settings.seed, draw, 0)
                scores, selected = run_as_published(trainer, target, assignment, seed)
                arrays["selected"] = np.array(selected)
            else:
                scores, tally = np.empty(assignment.shape), _Tally(trainer)
                for fold in self.folds:
                    train, test = train_and_test(sample, assignment, fold)
                    fitted = trainer.fit(target, train, fitting_seed(settings.seed, draw, fold))
                    scores[assignment == fold] = fitted.score(sample, test)
                    if draw == 0:
                        tally.add(fitted)
                arrays |= tally.arrays()
            arrays[f"scores{draw}"] = scores[self.covers(assignment)]
        return arrays


class _Tally:
    """How often each column was selected, and its summed weight, with the sets side by side."""

    def __init__(self, trainer: Trainer) -> None:
        self._starts = np.cumsum([0, *(screen.width for screen in trainer.screens)])
        self._sums = np.zeros((2, self._starts[-1]))
        self._facts: list[list[tuple[float, ...]]] = []
        self._stacking: list[Array] = []

    def add(self, procedure: Procedure) -> None:
        self._facts.append([])
        self._stacking.append(procedure.weights)
        for start, branch in zip(self._starts, procedure.branches, strict=False):
            selection, estimator = branch.preparation.selection, branch.estimator
            support, cost = estimator.support_, getattr(estimator, "C_", np.nan)
            self._sums[0, start + selection.columns] += selection.spread(support)
            self._sums[1, start + selection.columns] += selection.spread(
                estimator.feature_importances_
            )
            facts = len(support), support.sum(), selection.fell_back, selection.capped, cost
            self._facts[-1].append(facts)

    def arrays(self) -> Arrays:
        if not self._facts:
            return {}
        columns = np.flatnonzero(self._sums[0])
        return {
            "columns": columns,
            "sums": self._sums[:, columns],
            "facts": np.array(self._facts, dtype=float),
            "stacking": np.array(self._stacking),
        }
