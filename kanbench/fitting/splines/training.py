"""Training a spline network by penalised Levenberg-Marquardt, and pruning its idle edges."""

import numpy as np
from scipy.optimize import isotonic_regression

from kanbench.fitting.problem.losses import IDENTITY
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.solver.fit import Fit, minimise
from kanbench.fitting.solver.free import free_constants
from kanbench.fitting.splines.curves import curvature
from kanbench.network import kernels
from kanbench.network.graph import Floats, Ints, Network, Node, Shape, Spline, Term
from kanbench.network.program import COUNT, FIRST, with_values
from kanbench.network.surgery import ordered

_SAMPLE = 2000  # rows on which an edge's influence is measured
_SMOOTHING = 10.0  # times the unexplained share, on an edge's curvature
_FADING = 0.5  # an edge's ridge is this times the noise, over the variance of its coefficients
_IDLE = 6.0  # an edge that gains less than this many constants would by chance is pruned
_TIE = 1e4  # times a coefficient's curvature: the penalty on a pair that is out of order
_ORDERING_ROUNDS = 4


def influences(problem: Problem, network: Network, rows: int = _SAMPLE) -> tuple[Floats, Floats, Floats]:
    """On the first rows: each factor's values, and the output's weighted derivative by each node and
    factor."""
    program = network.program
    inputs = problem.rows.inputs
    rows = min(rows, problem.n_rows)
    passed = kernels.forward(program, program.theta, inputs, 0, rows)
    output = program.outputs[0]
    root = problem.loss.working(problem.y[:rows], passed.nodes[output], problem.root_weights[:rows])[0]
    none = np.full(len(program.theta), -1)
    return passed.values, *kernels.backward(program, program.theta, inputs, 0, passed, output, root, none)[1:]


def directions(problem: Problem, network: Network) -> list[int]:
    """For each value: 1 if its readers must rise, -1 if they must fall. All that a constrained input reaches
    rises."""
    ways = problem.monotone.tolist()
    for node in network.nodes:
        ways.append(int(any(ways[factor.source] for term in node.terms for factor in term.factors)))
    return ways


def _penalty(problem: Problem, fit: Fit, sparsity: float) -> Floats:
    """Smoothness, and a ridge on each edge that tightens as the edge fades; both scale with the noise."""
    network, noise = fit.network, problem.noise(fit.deviance)
    free = free_constants(network.program)
    influence = (influences(problem, network)[2] ** 2).mean(axis=1)
    matrix = np.zeros((len(free.positions),) * 2)
    unexplained = problem.unexplained(fit.deviance)
    if problem.loss.link != IDENTITY:  # there the curves are of order one, however faint the signal
        unexplained = 3 * noise / float(np.mean(problem.at_mean[0] ** 2))
    for factor, row, weight in zip(network.factors(), network.program.factors, influence, strict=True):
        if isinstance(factor, Shape):
            continue
        values = network.program.theta[row[FIRST] : row[FIRST] + row[COUNT]]
        first = free.columns[row[FIRST]]
        ridge = sparsity * _FADING * noise / (values.var() + noise / (weight * problem.n_rows + 1e-300))
        block = (ridge + 1e-9 * weight) * (np.eye(len(values)) - 1 / len(values))
        if isinstance(factor, Spline):
            block += problem.settings.smoothness * _SMOOTHING * unexplained * weight * curvature(factor)
        matrix[first : first + len(values), first : first + len(values)] = block
    return matrix


def _ordered_runs(problem: Problem, network: Network) -> list[Ints]:
    """The positions of each constrained spline's coefficients, in the order in which they must not fall."""
    ways = directions(problem, network)
    rows = network.program.factors
    return [
        np.arange(row[FIRST], row[FIRST] + row[COUNT])[:: ways[factor.source]]
        for factor, row in zip(network.factors(), rows, strict=True)
        if isinstance(factor, Spline) and ways[factor.source]
    ]


def _in_order(
    problem: Problem, fit: Fit, penalty: Floats, runs: list[Ints], steps: int, tolerance: float
) -> Fit:
    """Tie the neighbours that cross and refit (Eilers 2005). Isotonic regression removes what crossing is
    left."""
    columns = free_constants(fit.network.program).columns
    lower, upper = (np.concatenate([run[part] for run in runs]) for part in (np.s_[:-1], np.s_[1:]))
    is_tied = np.zeros(len(lower), dtype=bool)
    pull = influences(problem, fit.network)[2]
    spring = _TIE * problem.n_rows * float((pull**2).mean(axis=1).max())
    for _ in range(_ORDERING_ROUNDS):
        if not (crossing := (fit.theta[upper] < fit.theta[lower]) & ~is_tied).any():
            break
        is_tied |= crossing
        for pair in zip(columns[lower[crossing]], columns[upper[crossing]], strict=True):
            penalty[np.ix_(pair, pair)] += spring * np.array([[1, -1], [-1, 1]])
        fit = minimise(problem, fit.network, steps, tolerance, penalty=penalty)
    theta = fit.theta.copy()
    for run in runs:
        theta[run] = isotonic_regression(theta[run]).x
    return minimise(problem, with_values(fit.network, theta), 0)


def train(
    problem: Problem, network: Network, steps: int, sparsity: float = 0.0, tolerance: float = 5e-3
) -> Fit:
    penalty = _penalty(problem, minimise(problem, network, 0), sparsity)
    fit = minimise(problem, network, steps, tolerance, penalty=penalty)
    runs = _ordered_runs(problem, network) if problem.is_constrained else []
    return _in_order(problem, fit, penalty, runs, steps, tolerance) if runs else fit


def prune(problem: Problem, fit: Fit) -> Network:
    """Replace each edge whose variation the output hardly feels by its mean. An edge is all the terms of a
    node that read one source."""
    network = fit.network
    (values, _, influence) = influences(problem, fit.network)
    threshold = _IDLE * problem.settings.sparsity * problem.noise(fit.deviance) / problem.n_rows
    nodes, f, alive = [], 0, set(range(network.n_inputs))
    for index, node in enumerate(network.nodes):
        edges: dict[int, list[tuple[Term, int]]] = {}
        for term in node.terms:
            edges.setdefault(term.factors[0].source, []).append((term, f))
            f += len(term.factors)
        bias, kept = node.bias, []
        for source, parts in edges.items():
            curve = np.sum([term.weight * values[row] for term, row in parts], axis=0)
            strongest, row = max(parts, key=lambda part: abs(part[0].weight))
            felt = influence[row] / (strongest.weight or 1) * (curve - curve.mean())
            if source in alive and felt @ felt > threshold * len(felt):
                kept += [term for term, _ in parts]
            else:
                bias += float(curve.mean())
        nodes.append(Node(bias, tuple(kept)))
        alive |= {network.n_inputs + index} if kept else set()
    return ordered(Network(network.n_inputs, tuple(nodes), network.outputs))
