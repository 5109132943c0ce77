"""What the search for a learned part is given to fit.

With d the formula's derivative by the part g, that is the target g + (y - formula) / d under the weights
d**2. It is the formula's own loss wherever the part is added or multiplied, and its linearisation elsewhere.
"""

from typing import NamedTuple

import numpy as np

from kanbench.fitting.given.refining import before_link
from kanbench.fitting.given.slopes import Slopes
from kanbench.fitting.problem.losses import IDENTITY, LOG
from kanbench.fitting.problem.problem import Problem
from kanbench.formulas.lowering import Draft, working_network
from kanbench.formulas.tree import Learned
from kanbench.loss_names import RELATIVE, WORST
from kanbench.network import surgery
from kanbench.network.constants import ONE, ZERO
from kanbench.network.graph import Floats, Shape, Term

_ROWS_PER_BLOCK = 16_384
_NEWTON_STEPS = 12


class Target(NamedTuple):
    values: Floats
    weights: Floats
    loss: str
    direction: int  # of the formula as the part grows, or 0 if that varies
    is_exponent: bool = False  # the search's equation is exp(part)
    quantile: float = 0.5


class _Response:
    """The formula before its link, as a function of the part's value on each row."""

    def __init__(self, problem: Problem, draft: Draft, learned: Learned) -> None:
        self.X, count = problem.X, problem.n_inputs
        parts = {
            other: surgery.reading(draft.part(other), np.arange(count), count + 1) for other in draft.parts
        }
        parts[learned] = surgery.single(count + 1, ZERO, [Term(ONE, (Shape(count),))])
        wider = before_link(problem, draft)._replace(parts=parts, n_inputs=count + 1)
        self.network, numbers = working_network(wider)
        self.node = numbers[learned] - wider.n_inputs

    def values(self, part: Floats) -> Floats:
        return self.network.predict(np.column_stack([self.X, part]))[:, 0]

    def slopes(self, part: Floats) -> Floats:
        blocks = []
        for rows in np.array_split(np.column_stack([self.X, part]), 1 + len(part) // _ROWS_PER_BLOCK):
            slopes = Slopes(self.network, [], rows)
            blocks.append(slopes.backward(*slopes.forward(), np.ones(len(rows)))[1][self.node])
        return np.nan_to_num(np.concatenate(blocks))

    def inverted(self, part: Floats, y: Floats) -> Floats:
        """For each row, the part's value at which the formula comes closest to its target."""
        errors, shares = y - self.values(part), np.ones(len(y))
        for _ in range(_NEWTON_STEPS):
            trial = part + shares * errors / self.slopes(part)
            left = y - self.values(trial)
            is_better = np.abs(left) < np.abs(errors)
            part, errors = np.where(is_better, trial, part), np.where(is_better, left, errors)
            shares = np.where(is_better, 1.0, shares / 3)
        return part


def target_for(problem: Problem, draft: Draft, learned: Learned) -> Target:
    """A part that is still a constant is too far off to linearise at, as in 1/(x + g). The formula is then
    linearised where it meets each row, as a GLM starts from its targets."""
    response, present = _Response(problem, draft, learned), draft.part(learned)
    part = present.predict(problem.X)[:, 0]
    if problem.loss.link == IDENTITY and not present.used_inputs:
        part = response.inverted(part, problem.y)
    eta, slope = response.values(part), response.slopes(part)
    direction = int((slope >= 0).all()) - int((slope <= 0).all())
    elsewhere = response.slopes(2 * part + 1)
    is_exponent = np.allclose([slope, elsewhere], 1)
    is_factor = np.allclose([slope * part, elsewhere * (2 * part + 1)], 1) and direction > 0
    if problem.loss.link == LOG and (is_exponent or is_factor):
        # The rest is a factor on the mean, as an exposure is, so the search can have the deviance itself.
        rest = np.exp(eta - part) if is_exponent else np.exp(eta) / part
        weights = problem.weights * rest ** (2 - problem.loss.family)
        return Target(problem.y / rest, weights, problem.settings.loss, 1, is_exponent)
    roots, residuals = problem.loss.working(problem.y, eta, problem.root_weights)
    values, name = part + residuals / (roots * slope), problem.settings.loss
    if problem.norm and (level := problem.norm.level) and (direction or level == 0.5):
        level = level if direction > 0 else 1 - level
        return Target(values, problem.weights * np.abs(slope), "quantile", direction, quantile=level)
    # A worst error takes no weights, so it carries over only where all rows would have the same.
    if name in WORST and np.allclose(
        sizes := np.abs(roots * slope * (values if name in RELATIVE else 1)), sizes[0], atol=0
    ):
        return Target(values, np.ones(len(values)), name, direction)
    return Target(values, (roots * slope) ** 2, "squared_error", direction)
