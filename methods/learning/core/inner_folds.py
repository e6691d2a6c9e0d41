"""Choices made inside `fit`, on rows that the competing models have not seen."""

from collections.abc import Callable

import numpy as np

from neurosieve.methods.learning.core.base import require_count


def inner_folds(y: np.ndarray, cv: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Shuffled, stratified masks of training rows. A class of one is never held out."""
    require_count("cv", cv, least=2)
    order = np.lexsort((rng.permutation(len(y)), y))
    values, counts = np.unique(y, return_counts=True)
    if len(values) == 2:
        order = order[np.isin(y[order], values[counts > 1])]
    fold = np.full(len(y), -1)
    fold[order] = np.arange(len(order)) % cv
    return [fold != k for k in range(fold.max() + 1)]


def best_candidate(
    scores_of: Callable[[np.ndarray], np.ndarray],
    y: np.ndarray,
    folds: list[np.ndarray],
    *,
    classes: bool,
) -> int:
    """The candidate that does best on held-out rows; the first of equals.

    `scores_of(train)` learns from those rows alone, and scores the others (candidates by rows).
    Classifiers compete on the correlation of their scores with the class. Unlike accuracy, it
    is smooth, so less of the choice is luck, and it gives a constant model no credit.
    """
    if not folds:
        return 0
    scores = np.hstack([scores_of(train) for train in folds])
    truth = np.concatenate([y[~train] for train in folds])
    if not classes:
        return int(np.argmin(np.mean((scores - truth) ** 2, axis=1)))
    scores = scores - scores.mean(axis=1, keepdims=True)
    spread = np.linalg.norm(scores, axis=1)
    merit = np.divide(scores @ truth, spread, out=np.full(len(scores), -np.inf), where=spread > 0)
    return int(np.argmax(merit.round(9)))
