"""The spline stage: build a KAN for one output, train it, prune it and give it new knots."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kanbench.fitting.problem.inputs import most_relevant
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import meter
from kanbench.fitting.solver.fit import Fit
from kanbench.fitting.splines.curves import abscissae, line, resampled
from kanbench.fitting.splines.training import directions, prune, train
from kanbench.network.constants import ONE, ZERO
from kanbench.network.graph import Factor, Network, Node, Spline, Table, Term
from kanbench.network.surgery import single

_MAX_EDGES = 40  # of the additive fit, which reads the inputs with the largest effects
_ROWS_PER_EDGE = 4
_MAX_HIDDEN_INPUTS = 16  # likewise for each other hidden node
_RUINED = 3  # times the deviance: new knots that do this to a fit are not taken
_FEWEST_EDGES = 8
_CURVATURE_ROWS = 4000
_FIRST_STEPS, _REWEIGHTED_STEPS, _ROUND_STEPS = 4, 3, 5  # on new edges, under new weights, on a new grid
_RUINED_SHARE = 0.1  # of the null deviance, which a ruined round also loses


def _edge(problem: Problem, j: int, slope: float = 0.0) -> Term:
    factor: Factor = Table(j, (0.0,) * problem.levels[j])
    if not problem.levels[j]:
        slope = abs(slope) * problem.monotone[j] if problem.monotone[j] else slope
        factor = line(j, problem.X[:, j], problem.settings.grid, problem.settings.k, slope)
    return Term(ONE, (factor,))


def _deepen(problem: Problem, additive: Network, widths: Sequence[int], rng: np.random.Generator) -> Network:
    """Each layer's first node carries the additive fit. The others start along the directions in which its
    residual curves most, with outer edges that are still flat."""
    settings = problem.settings
    n_inputs = problem.n_inputs
    sample = problem.variant(_CURVATURE_ROWS, False)
    numeric = [j for j in most_relevant(problem, _MAX_HIDDEN_INPUTS) if not problem.levels[j]]
    spreads = problem.X[:, numeric].std(axis=0)
    z = (sample.X[:, numeric] - problem.X[:, numeric].mean(axis=0)) / spreads
    residual = problem.loss.working(sample.y, additive.predict(sample.X)[:, 0], sample.root_weights)[1]
    strengths, axes = np.linalg.eigh((z * residual[:, None]).T @ z)
    axes = np.column_stack(
        [axes[:, np.argsort(-np.abs(strengths))], rng.normal(size=(len(numeric), widths[0]))]
    )
    nodes = [Node(ZERO, additive.nodes[0].terms)]
    for axis in axes.T[: (widths[0] - 1) * bool(numeric)]:
        nodes.append(
            Node(ZERO, tuple(_edge(problem, j, a) for j, a in zip(numeric, axis / spreads, strict=True)))
        )
    first, bias = 0, additive.nodes[0].bias
    for depth, width in enumerate([*widths[1:], 1], start=1):
        layer = range(n_inputs + first, n_inputs + len(nodes))
        values = Network(n_inputs, tuple(nodes), tuple(layer)).predict_compiled(problem.X).T
        first = len(nodes)
        bias += float(values[0].mean())
        for position in range(width):
            slopes = np.eye(len(layer))[0]
            if position:
                slopes = np.abs(rng.normal(size=len(layer))) / (values.std(axis=1) + 1e-300)
            edges = [
                line(s, u, settings.grid, settings.k, a)
                for s, u, a in zip(layer, values, slopes, strict=True)
            ]
            nodes.append(
                Node(bias if depth == len(widths) else ZERO, tuple(Term(ONE, (edge,)) for edge in edges))
            )
    return Network(n_inputs, tuple(nodes), (n_inputs + len(nodes) - 1,))


def _regrid(problem: Problem, network: Network) -> Network:
    """Move the knots of each hidden node's edges to where its values now lie."""
    n_inputs = network.n_inputs
    settings = problem.settings
    ways = directions(problem, network)
    values = replace(network, outputs=tuple(range(n_inputs, n_inputs + len(network.nodes)))).predict_compiled(
        problem.X
    )

    def moved(factor: Factor) -> Factor:
        if not isinstance(factor, Spline) or factor.source < n_inputs:
            return factor
        fresh = line(factor.source, values[:, factor.source - n_inputs], settings.grid, settings.k)
        if ways[factor.source]:  # Schoenberg's approximation keeps the direction
            return fresh._replace(
                coefficients=tuple(np.maximum.accumulate(factor(abscissae(fresh))).tolist())
            )
        return resampled(factor, fresh)

    nodes = [
        Node(n.bias, tuple(Term(t.weight, tuple(map(moved, t.factors))) for t in n.terms))
        for n in network.nodes
    ]
    return Network(n_inputs, tuple(nodes), network.outputs)


def fit_splines(
    problem: Problem,
    rng: np.random.Generator,
    rounds: int,
    reweigh: Callable[[Network], Problem] | None = None,
) -> Fit:
    """`reweigh` gives the rows that the next step trains on, from the network so far."""
    settings = problem.settings
    inputs = most_relevant(problem, min(_MAX_EDGES, max(problem.n_rows // _ROWS_PER_EDGE, _FEWEST_EDGES)))
    additive = single(problem.n_inputs, problem.null_eta, [_edge(problem, j) for j in inputs])
    fit = train(problem, additive, _FIRST_STEPS)
    problem = reweigh(fit.network) if reweigh else problem
    fit = train(
        problem, fit.network, _REWEIGHTED_STEPS, settings.sparsity * (len(inputs) > _MAX_HIDDEN_INPUTS)
    )
    if settings.hidden_layers and inputs and rounds and not meter().overdue:
        fit = train(problem, _deepen(problem, fit.network, settings.hidden_layers, rng), _FIRST_STEPS)
    for _ in range(rounds):
        if meter().overdue:
            break
        problem = reweigh(fit.network) if reweigh else problem
        again = train(problem, _regrid(problem, prune(problem, fit)), _ROUND_STEPS, settings.sparsity)
        if again.deviance > _RUINED * fit.deviance + _RUINED_SHARE * problem.null_deviance:
            break
        fit = again
    return fit


def refit_on(problem: Problem, spline: Network, steps: int, tolerance: float = 5e-3) -> Network:
    """Refit on more rows. If those throw the hidden nodes far off their grids, an additive KAN stands in."""
    fit = train(problem, spline, steps, problem.settings.sparsity, tolerance)
    if fit.deviance > problem.null_deviance:
        fit = fit_splines(problem, np.random.default_rng(0), rounds=0)
    return fit.network
