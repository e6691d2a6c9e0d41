"""The mass-univariate linear model: one design, fitted to every column."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import special

from neurosieve.methods.images import Array
from neurosieve.methods.stats.design import Design

ROUNDING = 1e-11
"""A share of a column's sum of squares that is too small to tell from zero."""

_LEAST_P = 1e-100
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

    @classmethod
    def of(cls, statistic: Array, dof: Array, design: Design) -> "Fit":
        return cls(statistic, design.dof if (dof == design.dof).all() else dof, design.effect_dof)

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
            p = self._part(others).p.clip(_LEAST_P, 1 - 1e-12)
            height = height.copy()
            height[others] = np.sign(height[others]) * critical_height(p, self.effect_dof, dof)
        return height

    def strongest(self, count: int) -> Array:
        """The columns with the smallest p-values, in their own order."""
        highest = _highest(np.abs(self.height), count)
        if isinstance(self.dof, int):
            return highest
        # P-values are slow, so only the columns that could displace one of these get one.
        rivals = self.passes(max(self._part(highest).p.max(), _LEAST_P))
        rivals[highest] = True
        columns = np.flatnonzero(rivals)
        return columns[_highest(np.abs(self._part(columns).height_at(self.dof.max())), count)]

    def _part(self, columns: Array) -> "Fit":
        dof = np.broadcast_to(self.dof, self.statistic.shape)
        return Fit(self.statistic[columns], dof[columns], self.effect_dof)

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
            total = sum_of_squares(centred)
            statistic[columns] = statistic_of(
                model.basis.T @ centred, total, total, model.effect_dof, model.dof, untestable
            )
            dof[columns] = model.dof
    return Fit.of(statistic, dof, design)


def complete_blocks(values: Array, design: Design) -> Iterator[tuple[Array, Array, Array, Design]]:
    """Columns that have values in the same rows: columns, rows, centred values and their design.

    Only one chunk of a memory-mapped array is in memory at a time.
    """
    every_row = np.arange(len(values))
    model_of = lru_cache(_PATTERNS_KEPT)(lambda key: design.on_rows(np.frombuffer(key, bool)))
    for chunk in column_chunks(*values.shape):
        block = np.array(values[:, chunk], dtype=float)
        columns = np.arange(chunk.start, chunk.stop)
        means = block.mean(axis=0)
        if np.isfinite(means).all():
            block -= means
            yield columns, every_row, block, design
            continue
        patterns, pattern_of = distinct_columns(np.isfinite(block))
        for index, present in enumerate(patterns):
            if present.any():
                alike = pattern_of == index
                part = block[:, alike][present]
                part -= part.mean(axis=0)
                yield columns[alike], every_row[present], part, model_of(present.tobytes())


def distinct_columns(flags: Array) -> tuple[Array, Array]:
    """The distinct columns of a boolean matrix, as rows, and which of them each column is."""
    packed = np.ascontiguousarray(np.packbits(flags, axis=0).T)
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, examples, which = np.unique(keys, return_index=True, return_inverse=True)
    return flags.T[examples], which


def column_chunks(n_rows: int, n_columns: int) -> list[slice]:
    """Ranges of columns that fit in the processor's cache."""
    width = max(_MIN_CHUNK_COLUMNS, _CHUNK_CELLS // max(n_rows, 1))
    return [slice(start, min(start + width, n_columns)) for start in range(0, n_columns, width)]


def sum_of_squares(block: Array) -> Array:
    return np.einsum("ij,ij->j", block, block)


def statistic_of(
    coefficients: Array,
    total: Array,
    magnitude: Array,
    effect_dof: int,
    dof: Array | int,
    untestable: float = 0.0,
) -> Array:
    """t or F from the coefficients on a design's basis and the total sum of squares."""
    effect = coefficients[-effect_dof:]
    reduced = total - sum_of_squares(coefficients[:-effect_dof])
    explained = sum_of_squares(effect)
    rounding = ROUNDING * magnitude
    variance = np.maximum(reduced - explained, rounding) / dof
    flat = reduced <= rounding
    variance[flat] = 1.0
    if effect_dof == 1:
        statistic = effect[0] / np.sqrt(variance)
    else:
        statistic = explained / effect_dof / variance
    statistic[flat] = untestable
    return statistic


def _highest(values: Array, count: int) -> Array:
    # In single precision and with ties going to the first, so that rounding decides nothing.
    values = values.astype(np.float32)
    least = np.partition(values, -count)[-count]
    above, level = np.flatnonzero(values > least), np.flatnonzero(values == least)
    return np.sort(np.append(above, level[: count - len(above)]))
