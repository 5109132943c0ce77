"""Levenberg-Marquardt on a one-output network's constants, with Fisher scoring for the deviance losses."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from kanbench.fitting.problem.problem import Chunk, Problem
from kanbench.fitting.solver.constants import Free, free_constants
from kanbench.network import kernels
from kanbench.network.graph import Floats, Network
from kanbench.network.intervals import PROVED
from kanbench.network.kernels import Ints
from kanbench.network.program import Program, with_constants

Trace = tuple[Floats, Floats, Floats]

_FIRST_DAMPING = 1e-4
_ATTEMPTS = 8


class Fit(NamedTuple):
    network: Network
    deviance: float


@dataclass(frozen=True)
class Prior:
    """For a spline network: the penalty theta' matrix theta, and coefficients that must be ordered."""

    matrix: Floats  # over the free constants
    ordered: tuple[Ints, ...] = ()  # runs of free constants, each never decreasing


def evaluate(problem: Problem, program: Program, theta: Floats) -> tuple[float, Trace | None]:
    """The deviance, and the forward pass where the rows are few enough to keep it."""

    def on_chunk(chunk: Chunk) -> tuple[float, Trace | None]:
        trace = kernels.forward(*program.structure, theta, chunk.inputs)
        with np.errstate(all="ignore"):
            deviance = chunk.weights @ problem.loss.deviance(chunk.y, problem.loss.mean(trace[0][-1]))
        return float(deviance), trace if len(problem.chunks) == 1 else None

    problem.meter.charge(_forward_cost(problem, program))
    if len(problem.chunks) == 1:
        deviance, trace = on_chunk(problem.whole)
    else:
        deviance, trace = sum(part for part, _ in problem.map(on_chunk, problem.chunks)), None
    return (max(deviance, 0.0) if math.isfinite(deviance) else math.inf), trace


def as_it_stands(problem: Problem, network: Network) -> Fit:
    return Fit(network, evaluate(problem, network.program, network.program.theta)[0])


def influences(problem: Problem, network: Network, chunk: Chunk) -> tuple[Floats, Floats, Floats]:
    """Each factor's values, and the output's weighted derivative by each node and by each factor."""
    program = network.program
    trace = kernels.forward(*program.structure, program.theta, chunk.inputs)
    root = problem.loss.working(chunk.y, trace[0][-1], chunk.root_weights)[0]
    held = np.full(len(program.theta), -1)
    _, by_node, by_factor = kernels.backward(
        *program.structure, program.theta, chunk.inputs, trace, root, held
    )
    return trace[1], by_node, by_factor


def _forward_cost(problem: Problem, program: Program) -> float:
    return 25 + problem.n_rows * (0.005 * len(program.factors) + 0.002 * len(program.knots) + 0.004)


def normal_equations(
    problem: Problem, program: Program, theta: Floats, free: Free, trace: Trace | None = None
) -> tuple[Floats, Floats]:
    """J'WJ and J'Wr, summed over the chunks in a fixed order."""

    def on_chunk(chunk: Chunk) -> tuple[Floats, Floats]:
        passed = trace or kernels.forward(*program.structure, theta, chunk.inputs)
        root, residual = problem.loss.working(chunk.y, passed[0][-1], chunk.root_weights)
        jacobian = kernels.backward(*program.structure, theta, chunk.inputs, passed, root, free.columns)[0]
        return jacobian @ jacobian.T, jacobian @ residual

    count = len(free.positions)
    problem.meter.charge(60 + problem.n_rows * count * (0.0015 + 3.5e-5 * count) + 1.5e-5 * count**3)
    if trace is not None:
        return on_chunk(problem.whole)
    problem.meter.charge(_forward_cost(problem, program))
    hessian, gradient = np.zeros((count, count)), np.zeros(count)
    for part, pull in problem.map(on_chunk, problem.chunks):
        hessian += part
        gradient += pull
    return hessian, gradient


def curvature_scales(hessian: Floats, network: Network, free: Free) -> Floats:
    """Marquardt's scales, less the part of each column that the output's bias can absorb.

    Without that, an input that varies little around a large mean would be damped to a standstill.
    """
    diagonal = hessian.diagonal()
    bias = free.columns[len(network.nodes) - 1]
    centred = diagonal if bias < 0 else np.maximum(diagonal - hessian[bias] ** 2 / diagonal[bias], 0)
    return np.where(diagonal > 0, centred + 1e-8 * diagonal, 1.0)


def _solve(hessian: Floats, added: Floats, gradient: Floats) -> Floats | None:
    damped = hessian.copy()
    damped.flat[:: len(added) + 1] += added
    _, step, failed = dposv(damped.T, gradient, overwrite_a=True)
    return None if failed else step


def _ordered_step(
    hessian: Floats, added: Floats, gradient: Floats, now: Floats, prior: Prior
) -> Floats | None:
    """The damped step under the order constraints: tie each pair that crosses, and solve again."""
    lower, upper = (np.concatenate([run[part] for run in prior.ordered]) for part in (np.s_[:-1], np.s_[1:]))
    tied, pulled, active = hessian.copy(), gradient.copy(), np.zeros(len(lower), dtype=bool)
    for _ in range(_ATTEMPTS):
        step = _solve(tied, added, pulled)
        if step is None:
            return None
        moved = now + step
        crossing = (moved[upper] < moved[lower]) & ~active
        if not crossing.any():
            break
        active |= crossing
        for i, j in zip(lower[crossing], upper[crossing], strict=True):
            spring = 1e4 * (hessian[i, i] + hessian[j, j] + added[i])
            tied[np.ix_((i, j), (i, j))] += spring * np.array([[1, -1], [-1, 1]])
            pulled[[i, j]] += spring * (now[j] - now[i]) * np.array([1, -1])
    for run in prior.ordered:
        moved[run] = np.maximum.accumulate(moved[run])
    return moved - now


def _move(
    hessian: Floats, added: Floats, gradient: Floats, theta: Floats, positions: Ints, prior: Prior | None
) -> tuple[Floats, Floats] | None:
    """The damped step, and all the constants after it."""
    if prior is not None and prior.ordered:
        step = _ordered_step(hessian, added, gradient, theta[positions], prior)
    else:
        step = _solve(hessian, added, gradient)
    if step is None:
        return None
    trial = theta.copy()
    trial[positions] += step
    for run in prior.ordered if prior else ():  # adding the step back may round them apart
        trial[positions[run]] = np.maximum.accumulate(trial[positions[run]])
    return step, trial


def _owners(program: Program, free: Free) -> tuple[Ints, Ints, Ints]:
    """Each factor's term and node, and each free constant's factor (-1 for weights and biases)."""
    terms = np.repeat(np.arange(len(program.term_ends) - 1), np.diff(program.term_ends))
    nodes = np.searchsorted(program.node_ends, terms, side="right") - 1
    return terms, nodes, np.searchsorted(program.factors[:, kernels.FIRST], free.positions, side="right") - 1


def _culprits(problem: Problem, program: Program, theta: Floats, free: Free) -> Floats | None:
    """1 for each free constant that has a part in breaking the certificate; None where it holds."""
    undefined = problem.first_undefined(program, theta)
    bent = problem.first_not_monotone(program, theta) if undefined == PROVED else PROVED
    if undefined == bent == PROVED:
        return None
    problem.meter.charge(100)
    terms, nodes, owner = _owners(program, free)
    sources, n_nodes = program.factors[:, kernels.SOURCE], len(program.node_ends) - 1
    marked, heads = np.zeros(len(sources), dtype=bool), np.zeros(len(theta), dtype=bool)
    if undefined != PROVED:  # that factor and all that it reads
        marked[undefined] = True
        for node in range(n_nodes - 1, -1, -1):
            if (sources[marked] == program.n_inputs + node).any():
                marked |= nodes == node
                heads[node] = heads[n_nodes + terms[nodes == node]] = True
    else:  # every term that the input reaches
        reached = [bent]
        for node in range(n_nodes):
            touched = terms[(nodes == node) & np.isin(sources, reached)]
            marked |= np.isin(terms, touched)
            heads[n_nodes + touched] = True
            reached += [program.n_inputs + node] * (len(touched) > 0)
    return np.where(owner >= 0, marked[owner], heads[free.positions]).astype(np.float64)


def minimise(
    problem: Problem,
    network: Network,
    iterations: int,
    tolerance: float = 1e-3,
    goal: float = math.inf,
    prior: Prior | None = None,
    free: Free | None = None,
) -> Fit:
    """Refit the constants. A symbolic network must hold its certificate, and keeps it at every step.

    It stops when a step gains less than `tolerance` of the loss (and less than a constant is worth), or when
    the deviance is plainly not going to reach `goal`.
    """
    program, free = network.program, free or free_constants(network)
    theta, positions = program.theta, free.positions

    def penalty(at: Floats) -> float:
        return 0.0 if prior is None else float(at[positions] @ prior.matrix @ at[positions])

    deviance, trace = evaluate(problem, program, theta)
    loss, damping = deviance + penalty(theta), _FIRST_DAMPING
    brakes = np.zeros(len(positions))  # extra damping for constants that press against the certificate
    for iteration in range(iterations if len(positions) else 0):
        if not problem.floor < loss < math.inf or (iteration > 0 and problem.meter.overdue):
            break
        hessian, gradient = normal_equations(problem, program, theta, free, trace)
        if prior is not None:
            hessian, gradient = hessian + prior.matrix, gradient - prior.matrix @ theta[positions]
        scales = curvature_scales(hessian, network, free)
        trust = problem.noise(deviance) * free.stiffness
        before = loss
        for _ in range(_ATTEMPTS):
            added = (damping + brakes) * scales + trust * (1 + damping / _FIRST_DAMPING)
            if moved := _move(hessian, added, gradient, theta, positions, prior):
                step, trial = moved
                culprits = None if prior else _culprits(problem, program, trial, free)
                if culprits is not None and culprits.any():
                    brakes = np.maximum(brakes * (1 + 30 * culprits), 1e-2 * culprits)
                    continue
                if culprits is None:
                    trial_deviance, trial_trace = evaluate(problem, program, trial)
                    if trial_deviance + penalty(trial) < loss:
                        theta, deviance, trace = trial, trial_deviance, trial_trace
                        loss = deviance + penalty(theta)
                        break
            damping = max(damping * 10, 1e-7)
        else:
            break
        gained, predicted = before - loss, step @ (gradient + added * step)
        damping = max(
            damping * (0.1 if gained > 0.6 * predicted else 0.5 if gained > 0.25 * predicted else 2), 1e-13
        )
        brakes *= 0.3
        settled = gained < min(tolerance * loss, tolerance * 1000 * problem.noise(deviance))
        if settled or (iteration > 0 and deviance - goal > 4 * gained):
            break
    problem.meter.charge(60 + 5 * len(program.factors))
    return Fit(with_constants(network, theta), deviance)
