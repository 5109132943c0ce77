"""The spline stage: build a KAN for one output, train it, prune its idle edges and refit it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.solver.constants import free_constants
from kanbench.fitting.solver.marquardt import Fit, Prior, as_it_stands, influences, minimise
from kanbench.network import binning, kernels
from kanbench.network.graph import Factor, Floats, Network, Node, Shape, Spline, Table, Term
from kanbench.network.surgery import select, single

_MAX_HIDDEN_INPUTS = 24  # hidden nodes read only the inputs with the largest effects
_RUINED = 3  # times the deviance: new knots that do this to a fit are not taken
_TINY = 1e-12  # a constant of exactly zero would be held there


def line(source: int, u: Floats, grid: int, degree: int, slope: float = 0.0) -> Spline:
    """The spline `slope * (u - mean)`, with knots between the quantiles of u and an even grid."""
    distinct = np.unique(u[:: max(1, len(u) // 20000)])
    low, high = float(u.min()), float(u.max())
    high = max(high, low + 1e-9 * abs(low) + 1e-100)
    grid = min(grid, max(len(distinct) - degree, 1))
    degree = min(degree, max(len(distinct) - 1, 1))
    inner = (
        0.8 * np.quantile(distinct, np.linspace(0, 1, grid + 1)) + 0.2 * np.linspace(low, high, grid + 1)
    )[1:-1]
    knots = np.concatenate([[low] * (degree + 1), inner, [high] * (degree + 1)])
    spline = Spline(source, tuple(knots.tolist()), (), degree)
    return spline._replace(coefficients=tuple((slope * (sites(spline) - u.mean())).tolist()))


def sites(spline: Spline) -> Floats:
    """Greville's abscissae: the coefficients of the spline that equals u."""
    return np.convolve(spline.knots[1:-1], np.full(spline.degree, 1 / spline.degree), mode="valid")


def _curvature(spline: Spline) -> Floats:
    """Second differences of the coefficients, weighted so that a straight line costs nothing."""
    gaps = np.maximum(np.diff(sites(spline)), 1e-300)
    slopes = np.diff(np.eye(len(gaps) + 1), axis=0) / gaps[:, None]
    bends = np.diff(slopes, axis=0) * np.sqrt(gaps[1:] * gaps[:-1])[:, None]
    return bends.T @ bends


def _passes(problem: Problem, network: Network) -> tuple[Floats, Floats]:
    """Each factor's values, and the output's weighted derivative by it, on a sample of the rows."""
    values, _, by_factor = influences(problem, network, problem.chunks[0])
    return values, by_factor


def _directions(problem: Problem, network: Network) -> list[int]:
    """For each factor: 1 if it must rise, -1 if it must fall. All that a constrained input reaches rises."""
    ways = problem.monotone.tolist()
    for node in network.nodes:
        ways.append(int(any(ways[factor.source] for term in node.terms for factor in term.factors)))
    return [ways[factor.source] for factor in network.factors()]


def _prior(problem: Problem, fit: Fit, sparsity: float) -> Prior:
    """Smoothness, and a ridge on each edge that tightens as the edge fades; both scale with the noise."""
    network, noise = fit.network, problem.noise(fit.deviance)
    free, influence = free_constants(network), (_passes(problem, network)[1] ** 2).mean(axis=1)
    matrix, ordered = np.zeros((len(free.positions),) * 2), []
    unexplained = (fit.deviance + problem.floor) / (problem.null_deviance + problem.floor)
    if problem.loss.log_link:  # there the curves are of order one, however faint the signal
        root = problem.loss.working(
            problem.y, np.full(problem.n_rows, problem.loss.link(problem.mean)), problem.whole.root_weights
        )[0]
        unexplained = 3 * noise / float(np.mean(root**2))
    for factor, row, weight, way in zip(
        network.factors(), network.program.factors, influence, _directions(problem, network), strict=True
    ):
        if isinstance(factor, Shape):
            continue
        own = slice(row[kernels.FIRST], row[kernels.FIRST] + row[kernels.COUNT])
        values, columns = network.program.theta[own], free.columns[own]
        centring = np.eye(len(values)) - 1 / len(values)
        block = (
            sparsity * 0.5 * noise / (values.var() + noise / (weight * problem.n_rows + 1e-300)) * centring
        )
        block += 1e-9 * weight * centring
        if isinstance(factor, Spline):
            block += problem.settings.smoothness * 10 * unexplained * weight * _curvature(factor)
            ordered += [columns[::way]] if way else []
        matrix[np.ix_(columns[columns >= 0], columns[columns >= 0])] = block[columns >= 0][:, columns >= 0]
    return Prior(matrix, tuple(ordered))


def train(
    problem: Problem, network: Network, iterations: int, sparsity: float = 0.0, tolerance: float = 5e-3
) -> Fit:
    fit = as_it_stands(problem, network)
    return minimise(problem, network, iterations, tolerance, prior=_prior(problem, fit, sparsity))


def _edge(problem: Problem, j: int, slope: float = 0.0) -> Term:
    factor: Factor = Table(j, (_TINY,) * problem.levels[j])
    if not problem.levels[j]:
        slope = abs(slope) * problem.monotone[j] if problem.monotone[j] else slope
        factor = line(j, problem.X[:, j], problem.settings.grid, problem.settings.k, slope)
    return Term(1.0, (factor,))


def _screened(problem: Problem, count: int) -> list[int]:
    """The inputs that explain most of the target or of its spread, bin by bin."""
    if len(problem.varying) <= count:
        return problem.varying
    rows, gains = problem.whole, []
    centred = rows.root_weights * (rows.y - problem.mean)
    spread = np.abs(centred) - np.abs(centred).mean()
    for j in problem.varying:
        knots = np.unique(np.quantile(rows.inputs[j], np.linspace(0, 1, 17)))
        bins = binning.locate(knots, rows.inputs[j])[0]
        gains.append(
            sum(
                binning.binned_gain(rows.root_weights[:, None].copy(), np.zeros(1), r, bins, 16)[0]
                for r in (centred, spread)
            )
        )
    return sorted(problem.varying[i] for i in np.argsort(gains)[-count:])


def _deepen(problem: Problem, additive: Network, widths: Sequence[int], rng: np.random.Generator) -> Network:
    """Each layer's first node carries the additive fit. The others start along the directions in which its
    residual curves most, with outer edges that are still flat."""
    settings, n_inputs, chunk = problem.settings, problem.n_inputs, problem.chunks[0]
    numeric = [j for j in _screened(problem, _MAX_HIDDEN_INPUTS) if not problem.levels[j]]
    spreads = problem.X[:, numeric].std(axis=0)
    z = (chunk.inputs[numeric].T - problem.X[:, numeric].mean(axis=0)) / spreads
    residual = problem.loss.working(chunk.y, additive.predict(chunk.inputs.T)[:, 0], chunk.root_weights)[1]
    strengths, directions = np.linalg.eigh((z * residual[:, None]).T @ z)
    directions = np.column_stack(
        [directions[:, np.argsort(-np.abs(strengths))], rng.normal(size=(len(numeric), widths[0]))]
    )
    nodes = [Node(0.0, additive.nodes[0].terms)]
    for direction in directions.T[: (widths[0] - 1) * bool(numeric)]:
        nodes.append(
            Node(
                0.0,
                tuple(_edge(problem, j, a / s) for j, a, s in zip(numeric, direction, spreads, strict=True)),
            )
        )
    sample, first, bias = problem.X, 0, additive.nodes[0].bias
    for depth, width in enumerate([*widths[1:], 1], start=1):
        layer = range(n_inputs + first, n_inputs + len(nodes))
        values, first = Network(n_inputs, tuple(nodes), tuple(layer)).predict(sample).T, len(nodes)
        bias += values[0].mean()
        for position in range(width):
            slopes = (
                np.abs(rng.normal(size=len(layer))) / (values.std(axis=1) + 1e-300)
                if position
                else np.eye(len(layer))[0]
            )
            edges = [
                line(source, u, settings.grid, settings.k, slope)
                for source, u, slope in zip(layer, values, slopes, strict=True)
            ]
            nodes.append(Node(bias * (depth == len(widths)), tuple(Term(1.0, (edge,)) for edge in edges)))
    return Network(n_inputs, tuple(nodes), (n_inputs + len(nodes) - 1,))


def resampled(curve: Factor, grid: Spline) -> Spline:
    """The spline on the knots of `grid` that is closest to the curve."""
    count = len(grid.coefficients)
    points = np.interp(np.linspace(0, 1, 6 * count), np.linspace(0, 1, count), sites(grid))
    design = np.transpose([grid._replace(coefficients=tuple(unit))(points) for unit in np.eye(count)])
    return grid._replace(coefficients=tuple(np.linalg.lstsq(design, curve(points))[0].tolist()))


def regrid(problem: Problem, network: Network) -> Network:
    """Move the knots of each hidden node's edges to where its values now lie."""
    values, settings = network.values(problem.X), problem.settings

    def moved(factor: Factor) -> Factor:
        if not isinstance(factor, Spline) or factor.source < network.n_inputs:
            return factor
        fresh = line(factor.source, values[factor.source], settings.grid, settings.k)
        if problem.is_constrained:  # Schoenberg's approximation keeps the direction
            coefficients = factor(sites(fresh))
            ordered = (
                np.maximum.accumulate(coefficients)
                if min(np.diff(factor.coefficients)) >= 0
                else coefficients
            )
            return fresh._replace(coefficients=tuple(ordered.tolist()))
        return resampled(factor, fresh)

    nodes = [
        Node(n.bias, tuple(Term(t.weight, tuple(map(moved, t.factors))) for t in n.terms))
        for n in network.nodes
    ]
    return Network(network.n_inputs, tuple(nodes), network.outputs)


def prune(problem: Problem, fit: Fit) -> Network:
    """Replace each edge whose variation the output hardly feels by its mean. An edge is all the terms of a
    node that read one source."""
    network, (values, influence) = fit.network, _passes(problem, fit.network)
    threshold = 6 * problem.settings.sparsity * problem.noise(fit.deviance) / problem.n_rows
    nodes, f, alive = [], 0, set(range(network.n_inputs))
    for index, node in enumerate(network.nodes):
        edges: dict[int, list[tuple[Term, int]]] = {}
        for term in node.terms:
            edges.setdefault(term.factors[0].source, []).append((term, f))
            f += 1
        bias, kept = node.bias, []
        for source, parts in edges.items():
            curve = sum(term.weight * values[row] for term, row in parts)
            strongest, row = max(parts, key=lambda part: abs(part[0].weight))
            felt = influence[row] / (strongest.weight or 1) * (curve - np.mean(curve))
            if source in alive and (felt**2).mean() > threshold:
                kept += [term for term, _ in parts]
            else:
                bias += float(np.mean(curve))
        nodes.append(Node(bias, tuple(kept)))
        alive |= {network.n_inputs + index} if kept else set()
    return select(Network(network.n_inputs, tuple(nodes), network.outputs), 0)


def fit_splines(problem: Problem, rng: np.random.Generator, rounds: int) -> Fit:
    settings = problem.settings
    edges = [_edge(problem, j) for j in _screened(problem, 100)]
    fit = train(problem, single(problem.n_inputs, problem.loss.link(problem.mean) or _TINY, edges), 6)
    fit = train(problem, fit.network, 3)  # now with the noise that is really left
    if settings.hidden_layers and edges:
        fit = train(problem, _deepen(problem, fit.network, settings.hidden_layers, rng), 4)
    for _ in range(rounds):
        if not problem.meter.overdue:
            again = train(problem, regrid(problem, prune(problem, fit)), 5, settings.sparsity)
            if again.deviance > _RUINED * fit.deviance + 0.1 * problem.null_deviance:
                break
            fit = again
    return fit


def refit_on(problem: Problem, spline: Network, rng: np.random.Generator) -> Network:
    """Refit on more rows. If those throw the hidden nodes far off their grids, an additive KAN stands in."""
    settings = problem.settings
    iterations, tolerance = (2, 5e-3) if settings.symbolic else (25, 1e-8)
    fit = train(problem, spline, iterations, settings.sparsity, tolerance)
    if fit.deviance > problem.null_deviance:
        fit = fit_splines(replace(problem, settings=replace(settings, hidden_layers=())), rng, 1)
    return fit.network
