"""Rewrites that keep the function but open the way to other edits: expanding, factoring, logs as powers."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cache, reduce
from itertools import filterfalse, product

import numpy as np

from kanbench.network.graph import Factor, Floats, Network, Node, Shape, Term
from kanbench.network.surgery import with_node

_MAX_TERMS = 20


def _summands(network: Network, factor: Shape) -> list[Term]:
    """The factor's argument as a sum, in which a term with no factors is the constant."""
    if factor.source < network.n_inputs:
        bias, terms = 0.0, (Term(1.0, (Shape(factor.source),)),)
    else:
        bias, terms = network.nodes[factor.source - network.n_inputs]  # type: ignore[assignment]
    parts = [*terms, Term(bias - factor.shift, ())]
    return [Term(factor.scale * part.weight, part.factors) for part in parts if part.weight]


def _times(a: Term, b: Term) -> Term:
    return Term(a.weight * b.weight, a.factors + b.factors)


def _sum(bias: float, terms: list[Term]) -> Node:
    constant = sum(term.weight for term in terms if not term.factors)
    return Node(bias + constant, tuple(term for term in terms if term.factors))


def _multiplied_out(network: Network, term: Term) -> list[Term]:
    sums = []
    for factor in term.factors:
        if isinstance(factor, Shape) and factor.function == "power" and factor.exponent in (1, 2):
            sums += [_summands(network, factor)] * int(factor.exponent)
        else:
            sums.append([Term(1.0, (factor,))])
    if math.prod(map(len, sums)) > _MAX_TERMS:
        return [term]
    return [reduce(_times, parts, Term(term.weight, ())) for parts in product(*sums)]


def expansions(network: Network) -> Iterator[Network]:
    """For each node, the network with that node's small products and squares multiplied out."""
    for index, node in enumerate(network.nodes):
        terms = [part for term in node.terms for part in _multiplied_out(network, term)]
        if len(node.terms) < len(terms) <= _MAX_TERMS:
            yield with_node(network, index, _sum(node.bias, terms))


def _is_log(term: Term) -> bool:
    return len(term.factors) == 1 and isinstance(term.factors[0], Shape) and term.factors[0].function == "log"


def _split_exponential(factor: Shape, argument: Node, rest: int, values: list[Floats]) -> Term:
    """The powers, and the exponential of the node `rest`. Each is scaled so that it is near 1 on the rows."""
    typical = float(values[factor.source].mean())
    weight, powers = float(factor(np.array([typical]))[0]), []
    for exponent, (log,) in filter(_is_log, argument.terms):
        assert isinstance(log, Shape)
        mean = float(log(values[log.source]).mean())
        powers.append(
            Shape(log.source, "power", log.scale * math.exp(-mean), log.shift, exponent * factor.scale)
        )
        typical -= exponent * mean
    return Term(weight, (*powers, factor._replace(source=rest, shift=typical - argument.bias)))


def as_powers(network: Network, X: Floats) -> Network:
    """exp(c*log(u) + h) becomes u**c * exp(h)."""
    nodes, n_inputs = list(network.nodes), network.n_inputs
    values = cache(lambda: network.values(X[:50]))

    def rewritten(factor: Factor) -> Term:
        if isinstance(factor, Shape) and factor.function == "exp" and factor.source >= n_inputs:
            argument = nodes[factor.source - n_inputs]
            if any(map(_is_log, argument.terms)):
                nodes.append(Node(0.0, tuple(filterfalse(_is_log, argument.terms))))
                return _split_exponential(factor, argument, n_inputs + len(nodes) - 1, values())
        return Term(1.0, (factor,))

    if any(_is_log(term) for node in nodes[:-1] for term in node.terms):
        for index, (bias, terms) in enumerate(network.nodes):
            products = (reduce(_times, map(rewritten, term.factors), Term(term.weight, ())) for term in terms)
            nodes[index] = Node(bias, tuple(products))
    return network if len(nodes) == len(network.nodes) else Network(n_inputs, tuple(nodes), network.outputs)


def _without(term: Term, factor: Factor) -> Term:
    position = term.factors.index(factor)
    return Term(term.weight, term.factors[:position] + term.factors[position + 1 :])


def factorisations(network: Network) -> Iterator[Network]:
    """For each node, the network with the factor that most of its terms share taken outside them."""
    for index, node in enumerate(network.nodes):
        counts: Counter[Factor] = Counter(
            [factor for term in node.terms for factor in dict.fromkeys(term.factors)]
        )
        for common, count in counts.most_common(1):
            if count > 1:
                bracket = _sum(0.0, [_without(term, common) for term in node.terms if common in term.factors])
                others = [term for term in node.terms if common not in term.factors]
                outer = Node(
                    node.bias, (*others, Term(1.0, (common, Shape(network.n_inputs + len(network.nodes)))))
                )
                yield with_node(with_node(network, len(network.nodes), bracket), index, outer)
