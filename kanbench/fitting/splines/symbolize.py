"""Turn each edge of a spline network into the library function that matches it best."""

from collections.abc import Iterator

import numpy as np

from kanbench.errors import InputError
from kanbench.fitting.dictionary.inputs import input_sources
from kanbench.fitting.dictionary.matching import CHANGE, ENTRY, OFFSET, SCALE, WEIGHT, best_matches, moments
from kanbench.fitting.dictionary.placements import placements
from kanbench.fitting.dictionary.sources import Source, numeric_source
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import charge
from kanbench.fitting.solver.fit import minimise
from kanbench.fitting.splines.training import influences
from kanbench.network.constants import ONE, ZERO
from kanbench.network.graph import Floats, Network, Node, Shape, Table, Term


def _match(
    problem: Problem, deviance: float, price: float, source: Source, site: Floats, curve: Floats, way: int
) -> Node:
    """The edge as a constant and, where a shape runs the required way, one term."""
    table = placements(problem.settings.library)
    target = site * (curve - curve.mean())
    charge(500 + 0.01 * problem.n_rows)
    gram, pull = moments(np.empty((problem.n_rows, 0)), target, site, source, 0.0, np.empty((0, 0)))
    matches = best_matches(source, table, gram, pull, np.zeros(len(pull)), True)
    # The refit recovers much of a small misfit, so it counts against a noise that includes it.
    noise = problem.noise(deviance + max(target @ target + matches[:, CHANGE].min(initial=0), 0))
    demerits = (
        matches[:, CHANGE] / noise + price * table.lengths[source.entries[matches[:, ENTRY].astype(int)]]
    )
    span = np.linspace(source.bounds[0], source.bounds[1], 64)
    for match in matches[np.argsort(demerits, kind="stable")]:
        shape = source.shape(table, int(match[ENTRY]), match[SCALE:OFFSET])
        weight = float(match[WEIGHT])
        if not way or (way * weight * np.diff(shape(span))).min() >= 0:
            offset = float(match[OFFSET])
            if shape.is_linear:
                weight *= shape.scale
                offset = offset + weight * (source.centre - shape.shift)
                shape = Shape(source.number, shift=source.centre)
            return Node(offset, (Term(weight, (shape,)),))
    return Node(0.0)


def _edges(problem: Problem, node: Node, factor_values: Iterator[Floats]) -> tuple[Node, dict[int, Floats]]:
    """The node with its tables alone, each zero at its commonest level; and each other source's curve."""
    bias = float(node.bias)
    terms = []
    curves = dict[int, Floats]()
    for term, values in zip(node.terms, factor_values, strict=False):
        if isinstance(factor := term.factors[0], Table):
            base = factor.values[np.bincount(problem.X[:, factor.source].astype(int)).argmax()]
            bias += term.weight * base
            levels = tuple(term.weight * (value - base) or ZERO for value in factor.values)
            terms.append(Term(ONE, (Table(factor.source, levels),)))
        else:
            curves[factor.source] = curves.get(factor.source, 0) + term.weight * values
    return Node(bias, tuple(terms)), curves


def symbolize(problem: Problem, network: Network, price: float) -> Network:
    """Nodes are converted in order, each to mimic its old values from its sources' new ones. A row counts by
    how much the output depends on the node there. `price` is that of a unit of length, in units of the
    noise."""
    n_inputs = network.n_inputs
    deviance = minimise(problem, network, 0).deviance
    if (np.diff(network.program.term_ends) > 1).any():
        raise InputError("A starting network must have one function on each edge, and no product nodes")
    on_rows, by_node, _ = influences(problem, network, problem.n_rows)
    factor_values = iter(on_rows)
    sources = dict(input_sources(problem))
    ways = problem.monotone.tolist()
    nodes: list[Node] = []
    for node, site in zip(network.nodes, by_node, strict=True):
        tables, curves = _edges(problem, node, factor_values)
        bias, terms = tables.bias, tables.terms
        for index, curve in curves.items():
            bias += float(curve.mean())
            if source := sources.get(index):
                edge = _match(problem, deviance, price, source, site, curve, ways[index])
                bias = bias + edge.bias
                terms = terms + edge.terms
        nodes.append(Node(bias, terms))
        ways.append(int(any(ways[term.factors[0].source] for term in terms)))
        so_far = Network(n_inputs, tuple(nodes), (n_inputs + len(nodes) - 1,))
        if len(nodes) < len(network.nodes) and (bounds := problem.bounds(so_far)) is not None:
            u = so_far.predict(problem.X)[:, 0]
            table = placements(problem.settings.library)
            if source := numeric_source(so_far.outputs[0], u, bounds[-1, :4], table):
                sources[source.number] = source
    return so_far
