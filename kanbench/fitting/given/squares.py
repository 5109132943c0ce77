"""Weighted least squares over a formula's constants, from one start.

The steps are MINPACK's Levenberg-Marquardt, and need only be defined on the rows: the way from a far start
may pass a pole between them. Variable projection (Golub and Pereyra) solves for the constants that enter
linearly at every step, with Kaufman's Jacobian for the others.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import leastsq

from kanbench.fitting.given.slopes import Slopes
from kanbench.formulas.lowering import Draft, labelled_positions, working_network
from kanbench.formulas.tree import constant_names, degree
from kanbench.network.graph import Floats

_UNDEFINED = 1e140  # stands for each residual of a step that leaves the formula's domain
_TIGHT = 1e-15
_MOST_EVALUATIONS = 2000
_POLISHING_STEPS = 30
_RANK_TOLERANCE = 1e-12

Linearised = tuple[Floats, Callable[[], Floats]]  # the residuals, and what gives their Jacobian


class Solution(NamedTuple):
    squares: float  # the weighted sum; infinite where the formula is undefined on a row
    values: Floats


def linear_constants(draft: Draft) -> list[str]:
    """A largest set in which the formula is linear."""
    linear = list[str]()
    for name in constant_names(draft.expression):
        if degree(draft.expression, {*linear, name}) <= 1:
            linear.append(name)
    return linear


def solve_linear(columns: Floats, targets: Floats) -> Floats:
    """The least-squares weights of the columns, which are given by rows and may repeat each other."""
    lengths = np.abs(columns).max(axis=1, initial=1e-300)
    weights = np.linalg.lstsq((columns / lengths[:, None]).T, targets, _RANK_TOLERANCE)[0]
    return (weights.T / lengths).T


def _marquardt(
    linearise: Callable[[Floats], Linearised | None], start: Floats, evaluations: int, tolerance: float
) -> Floats:
    if (first := linearise(start)) is None or not len(start):
        return start
    last: list = [start.tobytes(), first]

    def at(values: Floats) -> Linearised | None:
        if last[0] != values.tobytes():
            last[:] = values.tobytes(), linearise(values.copy())
        return last[1]

    def residuals(values: Floats) -> Floats:
        return found[0].copy() if (found := at(values)) else np.full(len(first[0]), _UNDEFINED)

    def jacobian(values: Floats) -> Floats:
        return found[1]() if (found := at(values)) else np.zeros((len(start), len(first[0])))

    limits = {"ftol": tolerance, "xtol": tolerance, "maxfev": evaluations}
    return leastsq(residuals, start.copy(), Dfun=jacobian, col_deriv=True, full_output=True, **limits)[0]


class Squares:
    """Values are arrays in the order of `names`."""

    def __init__(self, draft: Draft, X: Floats, y: Floats, root_weights: Floats) -> None:
        self.draft, self.X, self.y, self.root_weights = draft, X, y, root_weights
        self.network = working_network(draft)[0]
        positions = labelled_positions(self.network)
        self.names = list(positions)
        self.slopes = Slopes(self.network, list(positions.values()), X)
        self.start = np.array([draft.values[name] for name in self.names], dtype=np.float64)
        self.is_linear = np.isin(self.names, linear_constants(draft))

    def drafted(self, values: Floats) -> Draft:
        return self.draft.with_values(dict(zip(self.names, values.tolist(), strict=True)))

    def linearise(self, values: Floats) -> Linearised | None:
        theta, passed = self.slopes.forward(values)
        residuals = self.root_weights * (passed.nodes[self.slopes.output] - self.y)
        if not (self.slopes.is_defined(theta, passed) and np.abs(residuals).max() < _UNDEFINED):
            return None
        return residuals, lambda: self.slopes.backward(theta, passed, self.root_weights)[0]

    def at(self, values: Floats) -> Solution:
        found = self.linearise(values)
        return Solution(float(found[0] @ found[0]) if found else math.inf, values)

    def projected(self, values: Floats) -> Floats:
        """With the best values for the linear constants."""
        values = np.where(self.is_linear, 0.0, values)
        if self.is_linear.any() and (found := self.linearise(values)):
            values[self.is_linear] = solve_linear(found[1]()[self.is_linear], -found[0])
        return values

    def descend(self, start: Floats, evaluations: int = _MOST_EVALUATIONS) -> Solution:
        return self.at(_marquardt(self.linearise, start, evaluations, _TIGHT))

    def descend_projected(
        self, start: Floats, evaluations: int = _MOST_EVALUATIONS, tolerance: float = _TIGHT
    ) -> Solution:
        is_linear = self.is_linear

        def completed(others: Floats) -> Floats:
            values = start.copy()
            values[~is_linear] = others
            return self.projected(values)

        def linearise(others: Floats) -> Linearised | None:
            if (found := self.linearise(completed(others))) is None or not is_linear.any():
                return found

            def jacobian() -> Floats:
                full = found[1]()
                return (
                    full[~is_linear] - solve_linear(full[is_linear], full[~is_linear].T).T @ full[is_linear]
                )

            return found[0], jacobian

        return self.at(completed(_marquardt(linearise, start[~is_linear], evaluations, tolerance)))

    def polish(self, solution: Solution) -> Solution:
        """Gauss-Newton steps for as long as they shrink. They find the digits that no longer show in the
        sum."""
        values, best, shortest = solution.values, solution, math.inf
        for _ in range(_POLISHING_STEPS if self.names else 0):
            if (found := self.linearise(values)) is None:
                break
            step = solve_linear(jacobian := found[1](), -found[0])
            length, squares = float(np.linalg.norm(step @ jacobian)), float(found[0] @ found[0])
            if not (length < shortest and squares <= solution.squares * (1 + 1e-10)):
                break
            best, shortest, values = Solution(squares, values), length, values + step
        return best
