"""An exact active-set solver for the linear SVM (after Scheinberg 2006), from any feasible start.

Every pivot lowers the objective, also where the Gram matrix is singular. An answer is accepted
only once the optimality conditions hold on residuals recomputed from the Gram matrix.
"""

import numpy as np

from neurosieve.methods.errors import InputError
from neurosieve.methods.learning.core.compiler import in_place_kernel
from neurosieve.methods.learning.core.svm_basis import (
    Dual,
    add_rows,
    aim,
    aim_at,
    enter,
    leave,
    rebuild,
    restart,
    trace_slope,
)

TOLERANCE = 1e-8
"""On the margins. Where C is so large that rounding exceeds it, it widens to at most `LOOSEST`."""
LOOSEST = 1e-3
NOISE = TOLERANCE / 10
ROUNDING = 1e-15
AT_BOUND = 1e-12
"""Relative to the sum of the multipliers' sizes."""
FAST_ATTEMPTS = 5
UNSOLVED = (
    "The SVM cannot be solved to working precision: C is too large for the features' scale, or "
    "their scales differ by many orders of magnitude. Standardise the features or lower C."
)


@in_place_kernel
def verify(gram: np.ndarray, dual: Dual, known: Dual | None = None) -> tuple[bool, float]:
    """Recompute the residuals. Returns whether the multipliers are optimal, and the tolerance.

    Given a `known` solution for the same Gram matrix, only the multipliers that differ are read.
    Where a range of intercepts is optimal, the residuals take its middle, as LIBSVM's do.
    """
    coef, residual = dual.coef, dual.residual
    n, count = len(coef), 0
    total = mass = largest = 0.0
    for i in range(n):
        residual[i] = -dual.signs[i] if known is None else known.residual[i]
        change = coef[i] if known is None else coef[i] - known.coef[i]
        dual.listed[count], dual.slope[count] = i, change
        count += change != 0.0
        total += coef[i]
        mass += abs(coef[i])
        largest = max(largest, gram[i, i] if coef[i] != 0.0 else 0.0)
    add_rows(gram, dual.listed[:count], dual.slope[:count], residual)
    slack = AT_BOUND * mass
    floor, ceiling = -np.inf, np.inf
    for i in range(n):
        floor = max(floor, -residual[i] if coef[i] < dual.high[i] - slack else -np.inf)
        ceiling = min(ceiling, -residual[i] if coef[i] > dual.low[i] + slack else np.inf)
    # With one class alone, the range is open at one end.
    intercept = floor if ceiling == np.inf else ceiling
    if floor > -np.inf:
        intercept = (intercept + floor) / 2
    for j in range(n):
        residual[j] += intercept
    tolerance = TOLERANCE + ROUNDING * mass * largest
    optimal = floor - ceiling <= tolerance <= LOOSEST and abs(total) <= slack
    return optimal, tolerance


@in_place_kernel
def first_blocked(dual: Dual, step: float) -> tuple[float, int]:
    """Cut a signed step along `direction` where a member meets its bound; its row, or 0."""
    basis, coef = dual.basis, dual.coef
    row = 0
    for k in range(1, basis[0] + 1):
        i = basis[k]
        reached = coef[i] + step * dual.direction[k]
        allowed = min(max(reached, dual.low[i]), dual.high[i])
        if allowed != reached:
            step, row = (allowed - coef[i]) / dual.direction[k], k
    return step, row


@in_place_kernel
def advance(dual: Dual, step: float, blocked: int) -> None:
    """Move the members and the residuals; the member in row `blocked` lands on its bound."""
    basis, coef, residual, slope = dual.basis, dual.coef, dual.residual, dual.slope
    for k in range(1, basis[0] + 1):
        i = basis[k]
        coef[i] = min(max(coef[i] + step * dual.direction[k], dual.low[i]), dual.high[i])
    if blocked:
        i = basis[blocked]
        coef[i] = dual.low[i] if coef[i] - dual.low[i] < dual.high[i] - coef[i] else dual.high[i]
    for j in range(len(residual)):
        residual[j] += step * slope[j]


@in_place_kernel
def steer(gram: np.ndarray, dual: Dual, subject: int) -> None:
    """Set `direction` and `slope` for a unit rise of one multiplier, the basis staying put."""
    basis, slope = dual.basis, dual.slope
    aim_at(gram, dual, subject)
    for j in range(len(slope)):
        slope[j] = gram[subject, j]
    trace_slope(gram, dual)
    for k in range(1, basis[0] + 1):
        slope[basis[k]] = dual.residual[basis[k]] = 0.0


@in_place_kernel
def _settle_basis(gram: np.ndarray, dual: Dual) -> None:
    """Newton steps that put the members on the margin, dropping those that meet a bound."""
    basis = dual.basis
    while basis[0] > 0:
        dual.border[0] = 0.0
        for j in range(len(gram)):
            dual.border[0] += dual.coef[j]
            dual.slope[j] = 0.0
        for k in range(1, basis[0] + 1):
            dual.border[k] = dual.residual[basis[k]]
        aim(dual)
        trace_slope(gram, dual)
        step, blocked = first_blocked(dual, 1.0)
        if basis[0] == 1:
            step, blocked = 1.0, 0
        advance(dual, step, blocked)
        if not blocked:
            for k in range(1, basis[0] + 1):
                dual.residual[basis[k]] = 0.0
            return
        leave(dual, blocked)


@in_place_kernel
def _worst_violator(dual: Dual, tolerance: float) -> int:
    worst, subject = tolerance, -1
    for i in range(len(dual.coef)):
        rise = -dual.residual[i] if dual.coef[i] < dual.high[i] else 0.0
        fall = dual.residual[i] if dual.coef[i] > dual.low[i] else 0.0
        if max(rise, fall) > worst:
            worst, subject = max(rise, fall), i
    return subject


@in_place_kernel
def _drive(gram: np.ndarray, dual: Dual, subject: int) -> None:
    """Move a violator's multiplier until it is on the margin or at a bound."""
    coef, residual = dual.coef, dual.residual
    bound = dual.high[subject] if residual[subject] < 0 else dual.low[subject]
    while dual.basis[0] > 0:
        steer(gram, dual, subject)
        step = bound - coef[subject]
        on_margin = abs(step) * dual.slope[subject] > abs(residual[subject])
        if on_margin:
            step = -residual[subject] / dual.slope[subject]
        step, blocked = first_blocked(dual, step)
        advance(dual, step, blocked)
        if not (blocked or on_margin):
            coef[subject] = bound
            return
        coef[subject] = min(max(coef[subject] + step, dual.low[subject]), dual.high[subject])
        if not blocked:
            enter(gram, dual, subject)
            return
        if dual.basis[0] == 1:
            break
        leave(dual, blocked)
    restart(gram, dual, subject)
    shift = residual[subject]
    for j in range(len(residual)):
        residual[j] -= shift


@in_place_kernel
def solve(gram: np.ndarray, dual: Dual) -> None:
    """Bring `dual` to its optimum in bounded time, or raise."""
    for attempt in range(FAST_ATTEMPTS + 20 * len(gram)):
        optimal, tolerance = verify(gram, dual)
        if optimal:
            return
        # The first attempt does the work and the second refines it. After that the inverse is
        # suspect, and in the end the safe path rebuilds it for every pivot.
        if attempt >= 2:
            rebuild(gram, dual)
        _settle_basis(gram, dual)
        for _ in range(10 * len(gram) if attempt < FAST_ATTEMPTS else 1):
            subject = _worst_violator(dual, tolerance / 4)
            if subject < 0:
                if tolerance > LOOSEST and attempt >= 2:
                    raise InputError(UNSOLVED)
                break
            _drive(gram, dual, subject)
    raise InputError(UNSOLVED)
