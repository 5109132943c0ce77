"""Multiplying out, factoring, and logarithms as powers. None changes the function, but each opens the way to other edits."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from kanbench.network.graph import Factor, Floats, Network, Node, Shape, Term
from kanbench.network.surgery import with_node


def _summands(network: Network, factor: Shape) -> list[Term]:
    """The factor's argument as a sum, in which a term with no factors is the constant."""
    if factor.source < network.n_inputs:
        bias, terms = 0.0, (Term(1.0, (Shape(factor.source),)),)
    else:
        bias, terms = network.nodes[factor.source - network.n_inputs]  # type: ignore[assignment]
    parts = [*terms, Term(bias - factor.shift, ())]
    return [Term(factor.scale * part.weight, part.factors) for part in parts if part.weight]


def _multiplied_out(network: Network, term: Term) -> list[Term]:
    products = [Term(term.weight, ())]
    for factor in term.factors:
        expands = isinstance(factor, Shape) and factor.function == "power" and factor.exponent in (1, 2)
        for _ in range(int(factor.exponent) if isinstance(factor, Shape) and expands else 1):
            parts = _summands(network, factor) if isinstance(factor, Shape) and expands else [Term(1.0, (factor,))]
            products = [Term(a.weight * b.weight, a.factors + b.factors) for a in products for b in parts]
    return products


def expansions(network: Network) -> Iterator[Network]:
    """For each node, the network with that node's small products and squares multiplied out."""
    for index, node in enumerate(network.nodes):
        terms = [part for term in node.terms for part in (_multiplied_out(network, term) if len(term.factors) < 7 else [term])]
        if len(node.terms) < len(terms) <= 20:
            bias = node.bias + sum(term.weight for term in terms if not term.factors)
            yield with_node(network, index, Node(bias, tuple(term for term in terms if term.factors)))


def as_powers(network: Network, X: Floats) -> Network:
    """exp(c*log(u) + h) becomes u**c * exp(h). Rows of X give each power a scale that keeps it near 1."""
    nodes, n_inputs, values = list(network.nodes), network.n_inputs, None
    for index, node in enumerate(network.nodes):
        terms = []
        for weight, factors in node.terms:
            rebuilt: list[Factor] = []
            for factor in factors:
                if isinstance(factor, Shape) and factor.function == "exp" and factor.source >= n_inputs:
                    bias, inner = nodes[factor.source - n_inputs]
                    logs = [t for t in inner if len(t.factors) == 1 and getattr(t.factors[0], "function", "") == "log"]
                    if logs:
                        values = values or network.values(X[:50])
                        rest = Node(0.0, tuple(t for t in inner if t not in logs))
                        typical = float(values[factor.source].mean())
                        weight *= float(factor(np.array([typical]))[0])
                        typical -= bias
                        for c, (log,) in logs:
                            assert isinstance(log, Shape)
                            mean = float(log(values[log.source]).mean())
                            rebuilt.append(Shape(log.source, "power", log.scale * math.exp(-mean), log.shift, c * factor.scale))
                            typical -= c * mean
                        factor = factor._replace(source=n_inputs + len(nodes), shift=typical)
                        nodes.append(rest)
                rebuilt.append(factor)
            terms.append(Term(weight, tuple(rebuilt)))
        nodes[index] = Node(node.bias, tuple(terms))
    return network if values is None else Network(n_inputs, tuple(nodes), network.outputs)


def factorisations(network: Network) -> Iterator[Network]:
    """For each node, the network with the factor that most of its terms share taken outside them."""
    for index, node in enumerate(network.nodes):
        counts: Counter[Factor] = Counter([factor for term in node.terms for factor in dict.fromkeys(term.factors)])
        for common, count in counts.most_common(1):
            if count > 1:
                sharing = [term for term in node.terms if common in term.factors]
                inner = [Term(weight, factors[: factors.index(common)] + factors[factors.index(common) + 1 :]) for weight, factors in sharing]
                bracket = Node(sum(term.weight for term in inner if not term.factors), tuple(term for term in inner if term.factors))
                product = Term(1.0, (common, Shape(network.n_inputs + len(network.nodes))))
                outer = Node(node.bias, (*[term for term in node.terms if common not in term.factors], product))
                yield with_node(with_node(network, len(network.nodes), bracket), index, outer)
