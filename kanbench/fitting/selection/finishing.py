"""From a searched equation to the one that is printed: refitted on all rows, tidied, rounded and proved."""

import math
from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.selection.tidy import fold, round_constants, significant
from kanbench.fitting.solver.jumps import place_jumps, sharpen
from kanbench.fitting.solver.marquardt import as_it_stands, minimise
from kanbench.network.certificate import certify
from kanbench.network.graph import Network, Node
from kanbench.network.size import output_sizes
from kanbench.network.surgery import exponentiated, with_node

FULL_REFIT = 20  # solver steps


class Step(NamedTuple):
    """One output's equation on one rung."""

    network: Network
    size: int
    validation_error: float


class Steps(NamedTuple):
    """One output's finished equations, shortest first."""

    steps: list[Step]
    default: int


def rounded(problem: Problem, network: Network) -> Network:
    folded = fold(network)
    return round_constants(
        problem, as_it_stands(problem, folded if problem.admits(folded) else network)
    ).network


def refitted(problem: Problem, network: Network, iterations: int = FULL_REFIT) -> Network:
    fit = minimise(problem, place_jumps(problem, network), iterations)
    return rounded(problem, sharpen(problem, fit).network)


def _balanced(problem: Problem, network: Network) -> Network:
    """Under a log link, move the bias so that the predicted total is the actual one to 0.1%."""
    predicted = problem.weights @ np.exp(network.predict(problem.X)[:, 0])
    gap, (bias, terms) = math.log(problem.weights @ problem.y / predicted), network.nodes[-1]
    if abs(gap) < 1e-3:
        return network
    return with_node(network, len(network.nodes) - 1, Node(round(bias + gap, 4), terms))


def as_step(problem: Problem, network: Network, error: float) -> Step | None:
    """Write in the link, so that the network is the whole equation. None if it is too long or unproved."""
    if problem.loss.log_link and network.nodes[-1].terms:
        network = exponentiated(_balanced(problem, network))
    elif problem.loss.log_link:
        network = with_node(network, 0, Node(significant(problem.mean, 4)))
    size = output_sizes(network)[0]
    if size > (problem.settings.max_size or math.inf) or not certify(network, problem.box, problem.monotone):
        return None
    return Step(network, size, error)


def shifted(problem: Problem, step: Step, shift: float) -> Step:
    """Add a constant, if the size limit allows, and count it as error on the ordinary rows."""
    network, (bias, terms) = step.network, step.network.nodes[-1]
    moved = with_node(network, len(network.nodes) - 1, Node(significant(bias + shift, 15), terms))
    # The mean-only model, against which the error is a share, has the same constant.
    added = float(shift**2 * problem.weights.sum() / (problem.null_deviance + problem.floor))
    return as_step(problem, moved, (step.validation_error + added) / (1 + added)) or step
