"""The linear model of many training sets, by downdating the cross-products of all rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosieve.methods.images import Array
from neurosieve.methods.stats.design import (
    Covariates,
    Design,
    encode_covariates,
    encode_target,
    make_design,
)
from neurosieve.methods.stats.glm import (
    Fit,
    column_chunks,
    distinct_columns,
    fit_glm,
    statistic_of,
    sum_of_squares,
)

_LEAST_SHARE_LEFT = 1e-3
"""A column is refitted if its gaps leave less than this of some direction of the design."""


@dataclass(frozen=True)
class _Gaps:
    """The missing cells of one chunk of columns."""

    columns: Array
    """Those with a gap, counted from the chunk's start."""
    pattern_of: Array
    rows: Array
    patterns: Array
    """Patterns x `rows`, true where the cell is missing."""

    @classmethod
    def find(cls, block: Array) -> "_Gaps":
        missing = ~np.isfinite(block)
        rows, columns = np.flatnonzero(missing.any(axis=1)), np.flatnonzero(missing.any(axis=0))
        patterns, pattern_of = distinct_columns(missing[rows][:, columns])
        return cls(columns, pattern_of, rows, patterns)

    def rebase(self, design: Design, train: Array) -> tuple[Array, Array]:
        """For each pattern, the change to a basis that is orthonormal on the rows present.

        Also its residual degrees of freedom, or 0 where the change would not be accurate.
        """
        _, lacking, places = np.intersect1d(self.rows, train, return_indices=True)
        basis, size = design.basis[places], design.basis.shape[1]
        patterns = self.patterns[:, lacking].astype(float)
        lost = patterns @ (basis[:, :, None] * basis[:, None, :]).reshape(-1, size**2)
        gram = np.eye(size) - lost.reshape(-1, size, size)
        sound = np.linalg.eigvalsh(gram)[:, 0] > _LEAST_SHARE_LEFT
        gram[~sound] = np.eye(size)
        # A triangular change keeps the target's columns last, and their sign.
        change = np.linalg.inv(np.linalg.cholesky(gram))
        return change, np.where(sound, design.dof - patterns.sum(axis=1), 0).astype(int)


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
        incomplete = np.zeros(values.shape[1], bool)
        for chunk in column_chunks(*values.shape):
            block = np.array(values[:, chunk], dtype=float)
            means = block.mean(axis=0)
            incomplete[chunk] = ~np.isfinite(means)
            if incomplete[chunk].any():
                present = np.isfinite(block)
                means = block.sum(axis=0, where=present) / np.maximum(present.sum(axis=0), 1)
                np.copyto(block, means, where=~present)
            block -= means
            self._means[chunk], self._total[chunk] = means, sum_of_squares(block)
            self._cross[:, chunk] = self._span.T @ block
        self._chunks = [
            (chunk, _Gaps.find(values[:, chunk]) if incomplete[chunk].any() else None)
            for chunk in column_chunks(*self._cross.shape)
        ]

    def fit(self, train: Array) -> Fit:
        """The fit to these rows, none of them repeated."""
        design = make_design(self._target[train], self._covariates[train], strict=False)
        statistic = np.zeros(len(self._total))
        if not design.estimable:
            return Fit(statistic, 1)
        dof = np.full(len(statistic), design.dof)
        left_out = np.delete(np.arange(len(self._values)), train)
        to_basis = np.linalg.lstsq(self._span[train], design.basis, rcond=1e-9)[0].T
        removed = to_basis @ self._span[left_out].T
        for chunk, gaps in self._chunks:
            block = self._values[left_out, chunk] - self._means[chunk]
            if gaps is not None:
                block[~np.isfinite(block)] = 0.0
            # `dot`, because `@` has no quick path for a single left-out row.
            coefficients = to_basis @ self._cross[:, chunk] - np.dot(removed, block)
            if gaps is not None:
                change, left = gaps.rebase(design, train)
                dof[chunk][gaps.columns] = left[gaps.pattern_of]
                coefficients[:, gaps.columns] = np.einsum(
                    "cij,jc->ic", change[gaps.pattern_of], coefficients[:, gaps.columns]
                )
            total = self._total[chunk]
            statistic[chunk] = statistic_of(
                coefficients,
                total - sum_of_squares(block),
                total,
                design.effect_dof,
                np.maximum(dof[chunk], 1),
            )
        unsound = np.flatnonzero(dof < 1)
        for part in column_chunks(len(train), len(unsound)):
            direct = fit_glm(self._values[np.ix_(train, unsound[part])], design)
            statistic[unsound[part]], dof[unsound[part]] = direct.statistic, direct.dof
        return Fit.of(statistic, dof, design)
