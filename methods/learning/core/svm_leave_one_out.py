"""Exact leave-one-out errors of a linear SVM, without a refit for each subject.

A subject that is no support vector stays right, and one that is misclassified stays wrong. The
others are unlearned (Cauwenberghs and Poggio 2000): the multiplier falls to zero along the path
of optimal solutions, on which the subject's margin only shrinks, so a change of sign ends it.
"""

from functools import cached_property

import numpy as np

from neurosieve.methods.learning.core.compiler import in_place_kernel, kernel
from neurosieve.methods.learning.core.svm_basis import (
    Dual,
    change_feature,
    enter,
    leave,
    rebuild,
)
from neurosieve.methods.learning.core.svm_solver import (
    AT_BOUND,
    NOISE,
    TOLERANCE,
    advance,
    first_blocked,
    solve,
    steer,
    verify,
)
from neurosieve.methods.learning.core.svm_tableau import Tableau

WORTH_A_TABLEAU = 250
"""The size of basis from which a step along the path costs more than the tableau's NumPy calls."""
WRONG = TOLERANCE
"""The margin up to which a subject counts as wrong: the boundary is included."""


class LeaveOneOut:
    """Sums the `prices` of the subjects that are wrong when left out.

    `negative` and `positive` hold everyone, at the costs of a fold that lacks one of that class.
    """

    def __init__(self, negative: Dual, positive: Dual, prices: np.ndarray) -> None:
        alike = np.array_equal(negative.high, positive.high)
        self.parents = [negative] if alike else [negative, positive]
        self.trials = [parent.copy() for parent in self.parents]
        self.work = negative.copy()
        self.prices = prices

    def solve(self, gram: np.ndarray) -> None:
        """Make this Gram matrix the one that `try_feature` starts from."""
        for parent in self.parents:
            rebuild(gram, parent)
            solve(gram, parent)

    def errors(self, gram: np.ndarray) -> float:
        self.solve(gram)
        return self._count(gram, self.parents, np.inf)

    def scores(self, gram: np.ndarray, fitted: Dual) -> np.ndarray:
        """Each subject's decision value when left out. `fitted` is a solution at similar costs."""
        margins = np.full(len(gram), np.nan)
        for sign, parent in ((-1, self.parents[0]), (1, self.parents[-1])):
            _start_from(parent, fitted)
            solve(gram, parent)
            tableau = Tableau(gram, parent) if parent.basis[0] >= WORTH_A_TABLEAU else None
            for subject in np.flatnonzero(parent.signs == sign).tolist():
                if tableau and tableau.leave_out(subject, self.work):
                    margins[subject] = _margin(self.work, subject)
                else:
                    margins[subject] = _leave_out(gram, parent, self.work, subject, -np.inf)
        return margins * fitted.signs

    def try_feature(
        self, gram: np.ndarray, feature: np.ndarray, adding: bool, limit: float
    ) -> float:
        """The errors with one feature more or less, counted no further than `limit`."""
        sign = 1.0 if adding else -1.0
        changed = self._changed
        _with_feature(gram, feature, sign, changed)
        for trial, parent in zip(self.trials, self.parents, strict=True):
            _assign(trial, parent)
            change_feature(trial, feature, sign)
            solve(changed, trial)
        return self._count(changed, self.trials, limit)

    @cached_property
    def _changed(self) -> np.ndarray:
        return np.empty((len(self.prices),) * 2)

    def _count(self, gram: np.ndarray, duals: list[Dual], limit: float) -> float:
        return _count_errors(gram, duals[0], duals[-1], self.work, self.prices, limit)


def _start_from(dual: Dual, fitted: Dual) -> None:
    """Take another solution's basis, and its multipliers scaled to lie within the bounds."""
    dual.basis[:], dual.inverse[:] = fitted.basis, fitted.inverse
    excess = np.max(np.abs(fitted.coef) / (dual.high - dual.low), initial=1.0)
    dual.coef[:] = np.clip(fitted.coef / excess, dual.low, dual.high)


@in_place_kernel
def _with_feature(gram: np.ndarray, feature: np.ndarray, sign: float, changed: np.ndarray) -> None:
    for i in range(len(gram)):
        factor = sign * feature[i]
        for j in range(len(gram)):
            changed[i, j] = gram[i, j] + factor * feature[j]


@in_place_kernel
def _margin(dual: Dual, subject: int) -> float:
    return 1.0 + dual.signs[subject] * dual.residual[subject]


@in_place_kernel
def _assign(target: Dual, source: Dual) -> None:
    for j in range(len(source.coef)):
        target.low[j], target.high[j] = source.low[j], source.high[j]
        target.coef[j], target.residual[j] = source.coef[j], source.residual[j]
    rows = source.basis[0] + 1
    into, inverse = target.inverse, source.inverse
    for i in range(rows):
        target.basis[i] = source.basis[i]
        for j in range(rows):
            into[i, j] = inverse[i, j]


@in_place_kernel
def _unlearn(gram: np.ndarray, dual: Dual, subject: int, least_margin: float) -> None:
    """Follow the path until the subject is gone or down to `least_margin`, or it degenerates."""
    basis, coef, residual, slope = dual.basis, dual.coef, dual.residual, dual.slope
    low, high = dual.low, dual.high
    for k in range(1, basis[0] + 1):
        if basis[k] == subject:
            if basis[0] == 1:
                basis[0] = 0
            else:
                leave(dual, k)
            break
    for _ in range(4 * len(coef)):
        if basis[0] == 0 or coef[subject] == 0.0 or _margin(dual, subject) <= least_margin:
            return
        steer(gram, dual, subject)
        step, blocked = first_blocked(dual, -coef[subject])
        arriving = -1
        for j in range(len(coef)):
            reached = residual[j] + step * slope[j]
            below = (reached < -NOISE) & (coef[j] < high[j])
            above = (reached > NOISE) & (coef[j] > low[j])
            if (below | above) and j != subject:
                step = -residual[j] / slope[j] if residual[j] * reached < 0 else 0.0
                arriving, blocked = j, 0
        advance(dual, step, blocked)
        coef[subject] += step
        if arriving >= 0:
            if not enter(gram, dual, arriving):
                return
        elif blocked:
            if basis[0] == 1:
                return
            leave(dual, blocked)


@in_place_kernel
def _withdraw(dual: Dual, subject: int) -> None:
    """Zero a multiplier, and as much of the other class's, so that they still sum to zero."""
    coef = dual.coef
    owed = coef[subject]
    coef[subject] = dual.low[subject] = dual.high[subject] = 0.0
    for j in range(len(coef)):
        if coef[j] * owed < 0:
            paid = owed if abs(owed) < abs(coef[j]) else -coef[j]
            coef[j] += paid
            owed -= paid


@in_place_kernel
def _leave_out(
    gram: np.ndarray, parent: Dual, dual: Dual, subject: int, least_margin: float
) -> float:
    """The subject's margin once unlearned, or as soon as it is down to `least_margin`."""
    _assign(dual, parent)
    _unlearn(gram, dual, subject, least_margin)
    dual.low[subject] = dual.high[subject] = dual.coef[subject]
    on_path = verify(gram, dual, parent)[0]
    if not (on_path and (dual.coef[subject] == 0.0 or _margin(dual, subject) <= least_margin)):
        _withdraw(dual, subject)
        solve(gram, dual)
    return _margin(dual, subject)


@kernel
def _risks(dual: Dual) -> np.ndarray:
    """A guess at how wrong each subject will be: infinite if surely wrong, -1 if surely right."""
    coef, low, high = dual.coef, dual.low, dual.high
    slack = 0.0
    for i in range(len(coef)):
        slack += AT_BOUND * abs(coef[i])
    # Unless a multiplier between its bounds pins the intercept, any subject's absence may move it.
    pinned = False
    for i in range(len(coef)):
        pinned |= low[i] + slack < coef[i] < high[i] - slack
    risks = np.empty(len(coef))
    for i in range(len(coef)):
        risks[i] = -1.0 if pinned and coef[i] == 0.0 else 1.0 + abs(dual.residual[i])
    for k in range(1, dual.basis[0] + 1):
        if risks[dual.basis[k]] > 0 and dual.inverse[k, k] > 0:
            span = abs(coef[dual.basis[k]]) / dual.inverse[k, k]
            risks[dual.basis[k]] = 2 * span / (1 + span)
    for i in range(len(coef)):
        if _margin(dual, i) <= WRONG:
            risks[i] = np.inf
    return risks


@kernel
def _count_errors(
    gram: np.ndarray, negative: Dual, positive: Dual, work: Dual, prices: np.ndarray, limit: float
) -> float:
    """Likely errors are tried first, and the count is abandoned once it reaches `limit`."""
    risks, of_positive = _risks(negative), _risks(positive)
    errors = 0.0
    for i in range(len(risks)):
        if work.signs[i] > 0:
            risks[i] = of_positive[i]
        if risks[i] == np.inf:
            errors += prices[i]
            risks[i] = -1.0
    while errors < limit:
        subject = 0
        for i in range(len(risks)):
            if risks[i] > risks[subject]:
                subject = i
        if risks[subject] < 0:
            break
        risks[subject] = -1.0
        parent = positive if work.signs[subject] > 0 else negative
        if _leave_out(gram, parent, work, subject, WRONG) <= WRONG:
            errors += prices[subject]
    return errors
