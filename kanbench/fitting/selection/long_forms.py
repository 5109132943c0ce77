"""The long equations that a high effort offers above the searched ones, where they validate better."""

from collections.abc import Sequence
from functools import partial

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.search.workshop import Workshop
from kanbench.fitting.selection.choice import choose, unexplained
from kanbench.fitting.selection.finishing import Step, Steps, as_step, refitted, rounded
from kanbench.fitting.selection.surfaces import choose_monomials, fit_surface
from kanbench.network.graph import Network, Node, Shape, Term
from kanbench.network.surgery import join, topped

# To be the default, a long form may leave at most this share of the error. The searched equation's own
# validation error is flattered by the choice among many, so the true gain is larger.
_CLEAR_GAIN = 0.95


def mean_of(networks: Sequence[Network]) -> Network:
    """Each equation stays whole, as a node of its own."""
    joined, share = join(networks), 1 / len(networks)
    return topped(joined, Node(0.0, tuple(Term(share, (Shape(output),)) for output in joined.outputs)))


def _mean(
    problem: Problem, validation: Problem, consensus: Problem | None, shops: list[Workshop], bar: float
) -> Step | None:
    """Where there is no short law, each search ends with errors of its own, and these partly cancel."""
    if len(shops) < 2:
        return None
    choices = [choose([shop], validation, consensus) for shop in shops]
    ranked = sorted(choices, key=lambda choice: choice.errors[choice.default])
    members = [choice.networks[choice.default] for choice in ranked]
    # The worst is left out: it may be a search that went astray.
    members = members[: max(len(members) - 1, 2)]
    if (error := unexplained(validation, mean_of(members))) >= bar:
        return None
    return as_step(problem, mean_of([refitted(problem, member) for member in members]), error)


def _surface(
    problem: Problem, validation: Problem, shop: Workshop, inputs: Sequence[int], bar: float
) -> Step | None:
    fitted = shop.problem
    if not (monomials := choose_monomials(fitted, inputs)):
        return None
    draft = fit_surface(fitted, monomials)
    error = unexplained(validation, draft)
    if not error * (1 + 3 * shop.judge.spikes(draft)) < bar or not fitted.admits(draft):
        return None
    return as_step(problem, rounded(problem, fit_surface(problem, monomials)), error)


def add_long_forms(
    problem: Problem, validation: Problem, consensus: Problem | None, shops: list[Workshop], searched: Steps
) -> Steps:
    steps, default = searched
    inputs, bar = steps[default].network.used_inputs, min(step.validation_error for step in steps)
    for make in (
        partial(_mean, problem, validation, consensus, shops),
        partial(_surface, problem, validation, shops[0], inputs),
    ):
        if not problem.meter.overdue and (step := make(bar)):
            if step.validation_error < _CLEAR_GAIN * steps[default].validation_error:
                default = len(steps)
            steps, bar = [*steps, step], step.validation_error
    return Steps(steps, default)
