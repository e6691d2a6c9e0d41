"""Leaving subjects out of an SVM that has hundreds of support vectors on its margin.

Few others change sides when one subject goes. In the tableau of the full solution, those few make
a small linear system, where each step along the path would update the whole basis.
"""

import numpy as np

from neurosieve.methods.learning.core.svm_basis import Dual
from neurosieve.methods.learning.core.svm_solver import NOISE, verify

_ROUNDS = 12


class Tableau:
    """Row j of `effects` answers a unit rise of what the solution holds fixed for subject j.

    That is the residual of a member of the basis, and the multiplier of anyone else. The answer is
    in the opposite quantities: the members' multipliers, and the others' residuals.
    """

    def __init__(self, gram: np.ndarray, solution: Dual) -> None:
        self.gram, self.solution = gram, solution
        rows = solution.basis[0] + 1
        members, inverse = solution.basis[1:rows], solution.inverse[:rows, :rows]
        self.member = np.isin(np.arange(len(gram)), members)
        others = np.flatnonzero(~self.member)
        border = np.vstack([np.ones(len(others)), gram[np.ix_(members, others)]])
        moves = inverse @ border
        self.effects = np.empty(gram.shape)
        self.effects[np.ix_(members, members)] = inverse[1:, 1:]
        self.effects[np.ix_(members, others)] = moves[1:]
        self.effects[np.ix_(others, members)] = -moves[1:].T
        self.effects[np.ix_(others, others)] = gram[np.ix_(others, others)] - border.T @ moves

    def leave_out(self, subject: int, dual: Dual) -> bool:
        """Make `dual` the verified solution without the subject, if block pivots can find it."""
        low, high, coef = dual.low, dual.high, dual.coef
        low[:], high[:], coef[:] = self.solution.low, self.solution.high, self.solution.coef
        low[subject] = high[subject] = coef[subject] = 0.0
        free = self.member.copy()
        free[subject] = False
        for _ in range(_ROUNDS):
            try:
                reached, residual = self._with_margin(free, coef)
            except np.linalg.LinAlgError:
                return False
            coef[free] = np.clip(reached, low, high)[free]
            pulled = (residual < -NOISE) & (coef < high) | (residual > NOISE) & (coef > low)
            changing = np.where(free, coef != reached, pulled)
            if not changing.any():
                return verify(self.gram, dual, self.solution)[0]
            free ^= changing
        return False

    def _with_margin(self, free: np.ndarray, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The multipliers and residuals with the `free` on the margin, and the rest at `coef`."""
        member, before = self.member, self.solution
        cause = np.where(member | free, 0.0, coef - before.coef)
        moved, flipped = np.flatnonzero(cause), np.flatnonzero(free != member)
        effect = cause[moved] @ self.effects[moved]
        wanted = np.where(member, coef - before.coef, -before.residual) - effect
        rows = self.effects[flipped]
        cause[flipped] = np.linalg.solve(rows[:, flipped].T, wanted[flipped])
        effect += cause[flipped] @ rows
        return (
            before.coef + np.where(member, effect, cause),
            before.residual + np.where(member, cause, effect),
        )
