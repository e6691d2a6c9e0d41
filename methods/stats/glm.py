"""The mass-univariate linear model: one design, fitted to every column."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import special

from neurosieve.methods.images import Array
from neurosieve.methods.stats.design import (
    Covariates,
    Design,
    encode_covariates,
    encode_target,
    make_design,
)

ROUNDING = 1e-11
"""A share of a column's sum of squares that is too small to tell from zero."""

_CHUNK_CELLS = 2**17
_MIN_CHUNK_COLUMNS = 1024
_PATTERNS_KEPT = 1024


@dataclass(frozen=True)
class Fit:
    statistic: Array
    """Per column, t if `effect_dof` is 1 and otherwise F."""
    dof: Array | int
    """Residual degrees of freedom: per column, if some columns have missing values."""
    effect_dof: int = 1

    @cached_property
    def p(self) -> Array:
        """Two-sided and uncorrected."""
        return special.fdtrc(self.effect_dof, self.dof, self.height**2)

    @property
    def height(self) -> Array:
        """t, or the root of F: the scale on which clusters are formed."""
        return self.statistic if self.effect_dof == 1 else np.sqrt(self.statistic)

    def height_at(self, dof: int) -> Array:
        """The heights that would give the same p-values at these degrees of freedom."""
        height = self.height
        if len(others := np.flatnonzero(np.broadcast_to(self.dof != dof, height.shape))):
            own = np.broadcast_to(self.dof, height.shape)[others]
            p = Fit(self.statistic[others], own, self.effect_dof).p.clip(1e-100, 1 - 1e-12)
            height = height.copy()
            height[others] = np.sign(height[others]) * critical_height(p, self.effect_dof, dof)
        return height

    @cached_property
    def strength(self) -> Array:
        """Orders the columns as their p-values do, the most significant highest."""
        return np.abs(self.height if isinstance(self.dof, int) else self.height_at(self.dof.max()))

    @property
    def partial_r(self) -> Array:
        """The correlation of each column with the target, beyond the covariates."""
        return self.height / np.sqrt(self.height**2 + self.dof / self.effect_dof)

    def passes(self, p: float) -> Array:
        """`self.p < p`, without the cost of a p-value for each column."""
        by_dof = critical_height(p, self.effect_dof, np.arange(np.max(self.dof) + 1))
        return np.abs(self.height) > by_dof[self.dof]


def critical_height(p: Array | float, effect_dof: int, dof: Array | int) -> Any:
    """The |t|, or root of F, whose two-sided p-value is `p`."""
    # The lower tail of 1 / F, since 1 - p would lose a very small p.
    return special.fdtri(dof, effect_dof, p) ** -0.5


def fdr(p: Array) -> Array:
    """Benjamini and Hochberg's adjusted p-values. NaN marks a test that was not made."""
    p = np.asarray(p, dtype=float)
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    scaled = p[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted


def fit_glm(values: Array, design: Design, *, untestable: float = 0.0) -> Fit:
    """Test the design's target in each column, on the rows where that column has a value.

    A column that is constant, or has too few values, gets the statistic `untestable`.
    """
    statistic = np.full(values.shape[1], untestable)
    if not design.estimable:
        return Fit(statistic, 1)
    dof = np.full(values.shape[1], design.dof)
    for columns, _, centred, model in complete_blocks(values, design):
        if model.estimable and model.effect_dof == design.effect_dof:
            total = _sum_of_squares(centred)
            statistic[columns] = _statistic(
                model.basis.T @ centred, total, total, model, untestable
            )
            dof[columns] = model.dof
    return Fit(statistic, design.dof if (dof == design.dof).all() else dof, design.effect_dof)


def complete_blocks(values: Array, design: Design) -> Iterator[tuple[Array, Array, Array, Design]]:
    """Columns that have values in the same rows: columns, rows, centred values and their design.

    Only one chunk of a memory-mapped array is in memory at a time.
    """
    every_row = np.arange(len(values))
    model_of = lru_cache(_PATTERNS_KEPT)(lambda key: design.on_rows(np.frombuffer(key, bool)))
    for chunk in column_chunks(values):
        block = np.array(values[:, chunk], dtype=float)
        columns = np.arange(chunk.start, chunk.stop)
        means = block.mean(axis=0)
        if np.isfinite(means).all():
            block -= means
            yield columns, every_row, block, design
            continue
        finite = np.isfinite(block)
        packed = np.ascontiguousarray(np.packbits(finite, axis=0).T)
        patterns = packed.view(f"V{packed.shape[1]}").ravel()
        _, examples, pattern_of = np.unique(patterns, return_index=True, return_inverse=True)
        for index, present in enumerate(finite.T[examples]):
            if present.any():
                alike = pattern_of == index
                part = block[:, alike][present]
                part -= part.mean(axis=0)
                yield columns[alike], every_row[present], part, model_of(present.tobytes())


def column_chunks(values: Array) -> list[slice]:
    """Ranges of columns that fit in the processor's cache."""
    n_rows, n_columns = values.shape
    width = max(_MIN_CHUNK_COLUMNS, _CHUNK_CELLS // max(n_rows, 1))
    return [slice(start, min(start + width, n_columns)) for start in range(0, n_columns, width)]


class FoldGLM:
    """`fit_glm` for many training sets, at the cost of reading only the rows left out.

    The cross-products of all rows are taken once, and a fold subtracts those of its left-out rows.
    Its design is built from the training rows alone, so nothing of the others remains in the fit.
    """

    def __init__(self, values: Array, target: Any, covariates: Covariates = None) -> None:
        self._values = values
        self._target = encode_target(target)
        self._covariates = encode_covariates(covariates, len(values))
        missing = np.isnan(self._covariates)
        # With the indicators, this spans a fold's design whatever mean fills its gaps.
        spanning = np.hstack([np.nan_to_num(self._covariates), missing])
        self._span = make_design(self._target, spanning, strict=False).basis
        self._means = np.empty(values.shape[1])
        self._total = np.empty(values.shape[1])
        self._cross = np.empty((self._span.shape[1], values.shape[1]))
        for chunk in column_chunks(values):
            block = np.array(self._values[:, chunk], dtype=float)
            self._means[chunk] = block.mean(axis=0)
            block -= self._means[chunk]
            self._total[chunk] = _sum_of_squares(block)
            self._cross[:, chunk] = self._span.T @ block
        self._incomplete = np.flatnonzero(~np.isfinite(self._means))

    def fit(self, train: Array) -> Fit:
        """The fit to these rows, none of them repeated."""
        design = make_design(self._target[train], self._covariates[train], strict=False)
        statistic = np.zeros(len(self._total))
        if not design.estimable:
            return Fit(statistic, 1)
        left_out = np.delete(np.arange(len(self._values)), train)
        to_basis = np.linalg.lstsq(self._span[train], design.basis, rcond=1e-9)[0].T
        removed = to_basis @ self._span[left_out].T
        for chunk in column_chunks(self._cross):
            block = self._values[left_out, chunk] - self._means[chunk]
            # `dot`, because `@` has no quick path for a single left-out row.
            coefficients = to_basis @ self._cross[:, chunk] - np.dot(removed, block)
            total = self._total[chunk]
            statistic[chunk] = _statistic(
                coefficients, total - _sum_of_squares(block), total, design
            )
        if not len(self._incomplete):
            return Fit(statistic, design.dof, design.effect_dof)
        dof = np.full(len(statistic), design.dof)
        width = column_chunks(self._values)[0].stop
        for columns in np.split(self._incomplete, range(width, len(self._incomplete), width)):
            direct = fit_glm(self._values[np.ix_(train, columns)], design)
            statistic[columns], dof[columns] = direct.statistic, direct.dof
        return Fit(statistic, dof, design.effect_dof)


def _sum_of_squares(block: Array) -> Array:
    return np.einsum("ij,ij->j", block, block)


def _statistic(
    coefficients: Array, total: Array, magnitude: Array, design: Design, untestable: float = 0.0
) -> Array:
    """t or F from the coefficients on the design's basis and the total sum of squares."""
    effect = coefficients[-design.effect_dof :]
    reduced = total - _sum_of_squares(coefficients[: -design.effect_dof])
    explained = _sum_of_squares(effect)
    rounding = ROUNDING * magnitude
    variance = np.maximum(reduced - explained, rounding) / design.dof
    flat = reduced <= rounding
    variance[flat] = 1.0
    if design.effect_dof == 1:
        statistic = effect[0] / np.sqrt(variance)
    else:
        statistic = explained / design.effect_dof / variance
    statistic[flat] = untestable
    return statistic
