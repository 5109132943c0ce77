"""Turn each edge of a spline network into the library function that matches it best."""

from collections.abc import Iterator

import numpy as np

from kanbench.errors import InputError
from kanbench.fitting.dictionary.matching import best_matches
from kanbench.fitting.dictionary.sources import Source, numeric_source
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.search.workshop import Workshop
from kanbench.fitting.solver.marquardt import Fit, influences
from kanbench.network import binning
from kanbench.network.certificate import value_bounds
from kanbench.network.graph import Floats, Network, Node, Table, Term


def _match(shop: Workshop, deviance: float, source: Source, site: Floats, curve: Floats, way: int) -> Node:
    """The edge as a constant and, where a shape runs the required way, one term."""
    problem, target = shop.problem, site * (curve - curve.mean())

    def demerit(changes: Floats, costs: Floats) -> Floats:
        # The refit recovers much of a small misfit, so it counts against a noise that includes it.
        noise = problem.noise(deviance + max(target @ target + changes.min(initial=0), 0))
        return changes / noise + 2 * shop.judge.price * costs

    problem.meter.charge(800)
    no_basis, span = np.empty((problem.n_rows, 0)), np.linspace(*source.bounds, 64)
    gram, _, pull = binning.hat_moments(no_basis, target, site, source.bins, source.along, len(source.knots))
    for match in best_matches(source, gram, pull, np.zeros(len(pull)), True, demerit):
        if not way or (way * match.weight * np.diff(match.shape(span))).min() >= 0:
            shape = match.shape._replace(shift=source.centre) if match.shape.is_linear else match.shape
            offset = match.offset + match.weight * (shape.shift - match.shape.shift)
            return Node(offset, (Term(match.weight, (shape,)),))
    return Node(0.0)


def _edges(problem: Problem, node: Node, factor_values: Iterator[Floats]) -> tuple[Node, dict[int, Floats]]:
    """The node with its tables alone, each zero at its commonest level; and each other source's curve."""
    bias, terms, curves = node.bias, [], dict[int, Floats]()
    for term, values in zip(node.terms, factor_values, strict=False):
        if isinstance(factor := term.factors[0], Table):
            base = factor.values[np.bincount(problem.X[:, factor.source].astype(int)).argmax()]
            bias += term.weight * base
            levels = tuple(term.weight * (value - base) for value in factor.values)
            terms.append(Term(1.0, (Table(factor.source, levels),)))
        else:
            curves[factor.source] = curves.get(factor.source, 0) + term.weight * values
    return Node(bias, tuple(terms)), curves


def symbolize(shop: Workshop, fit: Fit) -> Network:
    """Nodes are converted in order, each to mimic its old values from its sources' new ones. A row counts by
    how much the output depends on the node there."""
    problem, network, n_inputs = shop.problem, fit.network, fit.network.n_inputs
    if (np.diff(network.program.term_ends) > 1).any():
        raise InputError("A starting network must have one function on each edge, and no product nodes")
    on_rows, by_node, _ = influences(problem, network, problem.whole)
    factor_values, sources, ways = iter(on_rows), dict(shop.inputs), problem.monotone.tolist()
    nodes: list[Node] = []
    for node, site in zip(network.nodes, by_node, strict=True):
        (bias, terms), curves = _edges(problem, node, factor_values)
        for index, curve in curves.items():
            bias += float(curve.mean())
            if source := sources.get(index):
                edge = _match(shop, fit.deviance, source, site, curve, ways[index])
                bias, terms = bias + edge.bias, terms + edge.terms
        nodes.append(Node(bias, terms))
        ways.append(int(any(ways[term.factors[0].source] for term in terms)))
        so_far = Network(n_inputs, tuple(nodes), (n_inputs + len(nodes) - 1,))
        if len(nodes) < len(network.nodes) and (bounds := value_bounds(so_far, problem.box)) is not None:
            u, library = so_far.predict(problem.X)[:, 0], problem.settings.library
            if source := numeric_source(so_far.outputs[0], u, tuple(bounds[-1].tolist()), library):
                sources[source.index] = source
    return so_far
