"""The state of the SVM solver, and the linear algebra of its basis.

The basis is a set of affinely independent subjects that are held on the margin. The inverse of
their bordered Gram matrix, [[0, 1'], [1, K]], follows each change by a rank-one update.
"""

from typing import NamedTuple

import numpy as np

from neurosieve.methods.learning.core.compiler import in_place_kernel

# A subject nearer than this to the basis's affine hull, in relative squared distance, lies in it.
DEPENDENT = 1e-13


class Dual(NamedTuple):
    """Minimise a'Ka / 2 - y'a, with sum(a) = 0 and low <= a <= high: LIBSVM's problem."""

    signs: np.ndarray
    """y: -1 or 1 for each subject."""
    low: np.ndarray
    high: np.ndarray
    coef: np.ndarray
    """a: the multipliers, signed. The weights are X'a."""
    residual: np.ndarray
    """The decision values less y."""
    basis: np.ndarray
    """Entry 0 counts the members; entry k names the subject of row k of `inverse`."""
    inverse: np.ndarray
    direction: np.ndarray
    """Scratch: a change of the intercept (entry 0) and of the members' multipliers."""
    slope: np.ndarray
    """Scratch: what `direction` does to the residuals."""
    border: np.ndarray
    """Scratch: a vector for `inverse` to multiply."""
    listed: np.ndarray
    """Scratch: some of the subjects."""

    @classmethod
    def start(cls, signs: np.ndarray, costs: np.ndarray, n_features: int) -> "Dual":
        """All multipliers at zero."""
        rows = min(len(signs), n_features + 1) + 1
        return cls(
            signs=signs,
            low=np.minimum(signs * costs, 0.0),
            high=np.maximum(signs * costs, 0.0),
            coef=np.zeros(len(signs)),
            residual=-signs,
            basis=np.zeros(rows, np.int64),
            inverse=np.zeros((rows, rows)),
            direction=np.zeros(rows),
            slope=np.zeros(len(signs)),
            border=np.zeros(rows),
            listed=np.zeros(len(signs), np.int64),
        )

    def hyperplane(self, X: np.ndarray) -> tuple[np.ndarray, float]:
        """The weights and the intercept, given the rows that the Gram matrix was made of."""
        weights = self.coef @ X
        return weights, float(np.mean(self.residual + self.signs - X @ weights))

    def copy(self) -> "Dual":
        return Dual(*(field.copy() for field in self))


@in_place_kernel
def add_outer(matrix: np.ndarray, vector: np.ndarray, scale: float, rows: int) -> None:
    for i in range(rows):
        factor = scale * vector[i]
        for j in range(rows):
            matrix[i, j] += factor * vector[j]


@in_place_kernel
def add_rows(matrix: np.ndarray, rows: np.ndarray, weights: np.ndarray, total: np.ndarray) -> None:
    """Add `weights @ matrix[rows]` to `total`."""
    for k in range(0, len(rows) - 3, 4):
        p, q, r, s = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        a, b, c, d = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for j in range(len(total)):
            total[j] += a * matrix[p, j] + b * matrix[q, j] + c * matrix[r, j] + d * matrix[s, j]
    for k in range(len(rows) - len(rows) % 4, len(rows)):
        p, a = rows[k], weights[k]
        for j in range(len(total)):
            total[j] += a * matrix[p, j]


@in_place_kernel
def aim(dual: Dual) -> float:
    """Set `direction` to minus `inverse` times `border`, and return its product with `border`."""
    inverse, border, direction = dual.inverse, dual.border, dual.direction
    rows = dual.basis[0] + 1
    # Four rows at a time share the loads of `border`. The last row may be done more than once.
    for p in range(0, rows, 4):
        q, r, s = min(p + 1, rows - 1), min(p + 2, rows - 1), min(p + 3, rows - 1)
        a = b = c = d = 0.0
        for j in range(rows):
            a -= inverse[p, j] * border[j]
            b -= inverse[q, j] * border[j]
            c -= inverse[r, j] * border[j]
            d -= inverse[s, j] * border[j]
        direction[p], direction[q], direction[r], direction[s] = a, b, c, d
    product = 0.0
    for i in range(rows):
        product += direction[i] * border[i]
    return product


@in_place_kernel
def aim_at(gram: np.ndarray, dual: Dual, subject: int) -> float:
    """How the basis makes up for a unit rise of a subject's multiplier; returns the curvature."""
    basis, border = dual.basis, dual.border
    border[0] = 1.0
    for k in range(1, basis[0] + 1):
        border[k] = gram[subject, basis[k]]
    return gram[subject, subject] + aim(dual)


@in_place_kernel
def trace_slope(gram: np.ndarray, dual: Dual) -> None:
    """Add the effect of `direction` to `slope`."""
    basis, direction, slope = dual.basis, dual.direction, dual.slope
    size = basis[0]
    # Rounding in the inverse must not reach the constraint on the multipliers' sum.
    excess = dual.border[0]
    for k in range(1, size + 1):
        excess += direction[k]
    direction[size] -= excess
    shift = direction[0]
    for j in range(len(slope)):
        slope[j] += shift
    add_rows(gram, basis[1 : size + 1], direction[1 : size + 1], slope)


@in_place_kernel
def restart(gram: np.ndarray, dual: Dual, subject: int) -> None:
    """Make one subject the whole basis."""
    dual.basis[0], dual.basis[1] = 1, subject
    dual.inverse[0, 0], dual.inverse[1, 1] = -gram[subject, subject], 0.0
    dual.inverse[0, 1] = dual.inverse[1, 0] = 1.0


@in_place_kernel
def enter(gram: np.ndarray, dual: Dual, subject: int) -> bool:
    """Add a subject to the basis, unless it depends on the members."""
    basis, inverse = dual.basis, dual.inverse
    row = basis[0] + 1
    curvature = aim_at(gram, dual, subject)
    scale = gram[subject, subject] + gram[basis[1], basis[1]]
    if row == len(basis) or not curvature > DEPENDENT * scale:
        return False
    for k in range(row + 1):
        inverse[row, k] = inverse[k, row] = 0.0
    dual.direction[row] = 1.0
    add_outer(inverse, dual.direction, 1.0 / curvature, row + 1)
    basis[0], basis[row] = row, subject
    return True


@in_place_kernel
def leave(dual: Dual, row: int) -> None:
    """Drop one of two or more members; the last takes its row."""
    basis, inverse, column = dual.basis, dual.inverse, dual.border
    last = basis[0]
    pivot = inverse[row, row]
    for k in range(last + 1):
        column[k] = inverse[row, k]
    column[row] = column[last]
    for k in range(last):
        inverse[row, k] = inverse[k, row] = inverse[last, last if k == row else k]
    add_outer(inverse, column, -1.0 / pivot, last)
    basis[row] = basis[last]
    basis[0] = last - 1


@in_place_kernel
def rebuild(gram: np.ndarray, dual: Dual) -> None:
    """Form the basis afresh from the subjects between their bounds, shedding rounding errors."""
    dual.basis[0] = 0
    for i in range(len(gram)):
        if dual.low[i] < dual.coef[i] < dual.high[i]:
            if dual.basis[0] == 0:
                restart(gram, dual, i)
            else:
                enter(gram, dual, i)


@in_place_kernel
def change_feature(dual: Dual, feature: np.ndarray, sign: float) -> None:
    """Follow the Gram matrix as it gains (sign 1) or loses (sign -1) a feature."""
    basis, direction = dual.basis, dual.direction
    while basis[0] > 0:
        dual.border[0] = 0.0
        for k in range(1, basis[0] + 1):
            dual.border[k] = feature[basis[k]]
        determinant = 1.0 - sign * aim(dual)
        if determinant > 1e-3 or basis[0] == 1:
            add_outer(dual.inverse, direction, -sign / determinant, basis[0] + 1)
            return
        # Without the feature the members depend on each other: drop the most involved.
        row = 1
        for k in range(2, basis[0] + 1):
            if abs(direction[k]) > abs(direction[row]):
                row = k
        leave(dual, row)
