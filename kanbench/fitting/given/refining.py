"""A formula's constants under the loss itself and on all rows, by the engine's solver."""

import math
from dataclasses import replace

import numpy as np

from kanbench.fitting.problem.losses import IDENTITY, LOG
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.solver.exact import solve_exactly
from kanbench.fitting.solver.fit import minimise
from kanbench.formulas.lowering import Draft, labelled_positions, printed_network, working_network
from kanbench.formulas.tree import Call, Expression, Negative, Number, Sum
from kanbench.network.graph import Floats, Mask, Network

_STEPS, _TOLERANCE = 300, 1e-14


def before_link(problem: Problem, draft: Draft) -> Draft:
    """A formula gives the mean, and the solver takes what the link makes of it."""
    mean = draft.expression
    if problem.loss.link == IDENTITY:
        return draft
    eta: Expression = (
        mean.argument if isinstance(mean, Call) and mean.function == "exp" else Call("log", mean)
    )
    if problem.loss.link != LOG:
        eta = Sum((eta, Negative(Call("log", Sum((Number(1), Negative(mean)))))))
    return draft._replace(expression=eta)


def without_proof(problem: Problem) -> Problem:
    """Its box is one row and it has no constraints, so that the solver's steps need no proof."""
    if without_proof not in problem.cache:
        box = np.zeros_like(problem.tight_box)
        box[:, :2] = problem.X[0, :, None]
        problem.cache[without_proof] = replace(
            problem, wide_box=box, tight_box=box, monotone=0 * problem.monotone
        )
    return problem.cache[without_proof]


def with_proof_if_plain(problem: Problem, network: Network) -> Problem:
    """The solver keeps a proof only if that needs no subdivision."""
    for is_tight in (False, True):
        if Problem.admits(variant := problem.variant(problem.n_rows, is_tight), network):
            return variant
    return without_proof(problem)


def with_fitted(draft: Draft, network: Network, theta: Floats) -> Draft:
    """`theta` holds new values for the constants of the draft's working network."""
    return draft.with_values({name: float(theta[at]) for name, at in labelled_positions(network).items()})


def deviance(problem: Problem, draft: Draft) -> float:
    """Of the equation as it is printed. It is infinite if that is undefined on a row."""
    total = problem.deviance(printed_network(before_link(problem, draft)))
    return total if total < 1e280 else math.inf


def allowed_rows(problem: Problem, draft: Draft) -> Mask:
    """Those on which the formula gives a mean that the link can reach."""
    return np.isfinite(printed_network(before_link(problem, draft)).predict(problem.X)[:, 0])


def refined(
    problem: Problem,
    draft: Draft,
    keeps_proof: bool = False,
    steps: int = _STEPS,
    tolerance: float = _TOLERANCE,
) -> Draft:
    network = working_network(before_link(problem, draft))[0]
    own = with_proof_if_plain(problem, network) if keeps_proof else without_proof(problem)
    moved = with_fitted(draft, network, minimise(own, network, steps, tolerance).theta)
    return moved if deviance(problem, moved) <= deviance(problem, draft) else draft


def under_norm(problem: Problem, draft: Draft) -> Draft:
    """With the constants that minimise a worst error or a pinball loss itself, if those are proved."""
    network = working_network(draft)[0]
    exact = solve_exactly(with_proof_if_plain(problem, network), network)
    moved = with_fitted(draft, network, exact.program.theta)
    return moved if problem.admits(printed_network(moved), problem.tight_box) else draft
