"""Turn each edge of a spline network into the library function that matches it best."""

from functools import partial

import numpy as np

from kanbench.errors import InputError
from kanbench.fitting.dictionary import numeric_source
from kanbench.fitting.matching import best_matches
from kanbench.fitting.solver import Fit, influences
from kanbench.fitting.workshop import Workshop
from kanbench.network import binning
from kanbench.network.certificate import value_bounds
from kanbench.network.graph import Floats, Network, Node, Table, Term


def symbolize(shop: Workshop, fit: Fit) -> Network:
    """Nodes are converted in order, each to mimic its old values from its sources' new ones. A row counts by
    how much the output depends on the node there."""
    problem, network, rows = shop.problem, fit.network, shop.problem.whole
    program, n_inputs = network.program, network.n_inputs
    if (np.diff(program.term_ends) > 1).any():
        raise InputError("A starting network must have one function on each edge, and no product nodes")
    on_rows, by_node, _ = influences(problem, network, rows)
    factor_values, no_basis = iter(on_rows), np.empty((problem.n_rows, 0))
    sources, ways = dict(shop.inputs), problem.monotone.tolist()
    nodes: list[Node] = []

    def demerit(whole: float, changes: Floats, costs: Floats) -> Floats:
        # The refit recovers much of a small misfit, so it counts against a noise that includes it.
        noise = problem.noise(fit.deviance + max(whole + changes.min(initial=0), 0))
        return changes / noise + 2 * shop.judge.price * costs

    for node, site in zip(network.nodes, by_node, strict=True):
        curves: dict[int, Floats] = {}
        bias, terms = node.bias, []
        for term, values in zip(node.terms, factor_values, strict=False):
            if isinstance(table := term.factors[0], Table):
                base = table.values[np.bincount(rows.inputs[table.source].astype(int)).argmax()]
                bias += term.weight * base
                terms.append(
                    Term(1.0, (Table(table.source, tuple(term.weight * (v - base) for v in table.values)),))
                )
            else:
                curves[table.source] = curves.get(table.source, 0) + term.weight * values
        for index, curve in curves.items():
            bias += float(curve.mean())
            if not (source := sources.get(index)):
                continue
            problem.meter.charge(800)
            target = site * (curve - curve.mean())
            gram, _, pull = binning.hat_moments(
                no_basis, target, site, source.bins, source.along, len(source.knots)
            )
            matches = best_matches(
                source, gram, pull, np.zeros(len(pull)), True, partial(demerit, target @ target)
            )
            span, way = np.linspace(*source.bounds, 64), ways[index]
            best = next(
                (m for m in matches if not way or (way * m.weight * np.diff(m.shape(span))).min() >= 0), None
            )
            if best:
                shape = best.shape._replace(shift=source.centre) if best.shape.is_linear else best.shape
                bias += best.offset + best.weight * (shape.shift - best.shape.shift)
                terms.append(Term(best.weight, (shape,)))
        nodes.append(Node(bias, tuple(terms)))
        ways.append(int(any(ways[term.factors[0].source] for term in terms)))
        so_far = Network(n_inputs, tuple(nodes), (n_inputs + len(nodes) - 1,))
        if len(nodes) < len(network.nodes) and (bounds := value_bounds(so_far, problem.box)) is not None:
            u, library = so_far.predict(problem.X)[:, 0], problem.settings.library
            if source := numeric_source(so_far.outputs[0], u, tuple(bounds[-1].tolist()), library):
                sources[source.index] = source
    return so_far
