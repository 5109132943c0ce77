"""From a searched equation to the one that is printed: refitted on all rows, tidied, rounded and proved."""

import math
from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.losses import IDENTITY, LOG, LOGIT
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import metered
from kanbench.fitting.selection.forms import (
    fold,
    polynomial_forms,
    scaled_forms,
    with_plain_magnitudes,
    without_idle_kinks,
    without_zeros,
)
from kanbench.fitting.selection.rounding import digits, exactly_rounded, rounded, significant
from kanbench.fitting.solver.exact import solve_exactly
from kanbench.fitting.solver.fit import minimise
from kanbench.fitting.solver.jumps import place_jumps
from kanbench.network.graph import Network
from kanbench.network.size import output_sizes
from kanbench.network.surgery import single, with_node

_NAMED_NODES = 30  # from this size on, hidden nodes are printed under names of their own
_MOST_REWRITTEN = 60  # nodes
_NODE_DIGITS = 0.7  # a node is as much trouble to read as this many digits
_POLYNOMIAL_BONUS = 2.5  # in digits: a polynomial reads best by its own coefficients
_TOLERANCE, _EXACT_TOLERANCE = 1e-4, 1e-2  # of the refit, and of its continuation towards an exact fit
_NEARLY_EXACT = 1e-6  # a fit is so if this share of its deviance would be exact
_MAGNITUDE_ROWS = 200
_TOTAL_TOLERANCE = 1e-3  # under a log link, of the predicted total


class Finish(NamedTuple):
    problem: Problem
    network: Network
    steps: int  # of the solver
    max_size: float  # which a plainer form must not exceed
    deadline: float


def _reading_effort(network: Network) -> float:
    return _NODE_DIGITS * output_sizes(network)[0] + sum(
        digits(c) for c in network.constants if abs(c) not in (0, 1)
    )


def _plainest(problem: Problem, network: Network, is_exact: bool, max_size: float) -> Network:
    """Rounded, in the form that is least trouble to read."""
    best = rounded(problem, network)
    if output_sizes(network)[0] > _MOST_REWRITTEN:
        return best
    effort = _reading_effort(best)
    constants = np.count_nonzero(~network.program.held)
    forms = [(form, _POLYNOMIAL_BONUS) for form in polynomial_forms(network)]
    forms += [(form, 0.0) for form in scaled_forms(network, problem.X)] if is_exact else []
    for form, bonus in forms:
        is_no_longer = (
            output_sizes(form)[0] <= max_size and np.count_nonzero(~form.program.held) <= constants + is_exact
        )
        if is_no_longer and problem.admits(form):
            plain = without_zeros(rounded(problem, form))
            if _reading_effort(plain) - bonus < effort:
                best, effort = plain, _reading_effort(plain) - bonus
    return best


def _balanced(problem: Problem, network: Network) -> Network:
    """Move the bias so that the predicted total is the actual one."""
    predicted = problem.weights @ np.exp(network.predict(problem.X)[:, 0])
    gap = math.log(problem.weights @ problem.y / predicted)
    top = network.nodes[-1]
    if abs(gap) < _TOTAL_TOLERANCE:
        return network
    return with_node(network, len(network.nodes) - 1, top._replace(bias=round(top.bias + gap, 4)))


def finish(task: Finish) -> Network:
    """The whole equation, with its link written in."""
    problem, network = task.problem.before_link, task.network
    with metered(task.deadline) as meter, np.errstate(all="ignore"):
        if not network.nodes[-1].terms and problem.loss.link != IDENTITY:
            return single(problem.n_inputs, significant(problem.mean, 4))
        problem = problem.variant(problem.n_rows, is_tight=not problem.admits(network))
        fit = minimise(problem, place_jumps(problem, network), 1 if meter.overdue else task.steps, _TOLERANCE)
        if is_exact := problem.is_exact(_NEARLY_EXACT * fit.deviance):
            fit = minimise(problem, fit.network, task.steps, _EXACT_TOLERANCE)
        elif problem.norm:
            fit = minimise(problem, solve_exactly(problem, fit.network), 0)
        straight = without_idle_kinks(fit.network, problem.X)
        plain = fold(
            straight if problem.settings.allows("power") and problem.admits(straight) else fit.network
        )
        if problem.is_exact(fit.deviance) and problem.admits(plain):
            plain = exactly_rounded(problem, plain)
        if output_sizes(plain)[0] > _NAMED_NODES:
            rescaled = with_plain_magnitudes(plain, problem.X[:_MAGNITUDE_ROWS])
            plain = rescaled if output_sizes(rescaled)[0] <= task.max_size else plain
        network = without_zeros(
            _plainest(problem, plain if problem.admits(plain) else fit.network, is_exact, task.max_size)
        )
        if problem.loss.link == LOGIT:
            return problem.loss.linked(network, is_floored=not problem.admits(problem.loss.linked(network)))
        return problem.loss.linked(_balanced(problem, network) if problem.loss.link == LOG else network)
