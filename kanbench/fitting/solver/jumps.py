"""Placing jumps, which no gradient moves."""

import numpy as np

from kanbench.fitting.problem.norms import smoothed
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import charge
from kanbench.fitting.solver.fit import pass_cost
from kanbench.fitting.solver.smooth import rows_at
from kanbench.network.graph import Floats, Network
from kanbench.network.kernels import forward
from kanbench.network.library import STEP
from kanbench.network.program import CODE, FIRST, SOURCE, with_values


def place_jumps(problem: Problem, network: Network) -> Network:
    """Move each step to its best place, midway between two rows, by one sorted pass."""
    program, inputs = network.program, problem.rows.inputs
    jumps = program.factors[program.factors[:, CODE] == STEP]
    theta = program.theta.copy()
    form = (rows_at(problem, program) if len(jumps) else problem.rows).smoothing

    def deviances(position: int, shift: float) -> tuple[Floats, Floats]:
        theta[position] = shift
        nodes = forward(program, theta, inputs, 0, problem.n_rows).nodes
        if problem.norm:
            return smoothed(form, problem.y - nodes[-1], problem.root_weights)[0], nodes
        return problem.weights * problem.loss.deviance(problem.y, problem.loss.mean(nodes[-1])), nodes

    for source, position in zip(jumps[:, SOURCE].tolist(), (jumps[:, FIRST] + 1).tolist(), strict=True):
        if program.held[position]:
            continue
        charge(60 + 0.03 * problem.n_rows + pass_cost(problem.n_rows, program, 0))
        present = theta[position]
        (below, nodes) = deviances(position, np.inf)
        (above, _) = deviances(position, -np.inf)
        u = inputs[source] if source < network.n_inputs else nodes[source - network.n_inputs]
        order = np.argsort(u)
        totals = np.where(np.diff(u[order]) > 0, np.cumsum((below - above)[order])[:-1], np.inf)
        low, high = u[order[totals.argmin() :][:2]] if len(totals) else (present, present)
        theta[position] = present if low <= present <= high else (low + high) / 2
    if (theta == program.theta).all():
        return network
    placed = with_values(network, theta)
    return placed if problem.admits(placed) else network
