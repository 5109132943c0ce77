"""Rewrites that leave a symbolic network's function unchanged: fewer nodes, terms and redundant constants."""

from collections import Counter

import numpy as np

from kanbench.network.graph import Factor, Network, Node, Shape, Table, Term
from kanbench.network.library import FUNCTIONS
from kanbench.network.surgery import select

UNITS = (1.0, -1.0)


def lone_linear(term: Term) -> Shape | None:
    factor = term.factors[0]
    return factor if len(term.factors) == 1 and isinstance(factor, Shape) and factor.is_linear else None


def _scaled(node: Node, by: float, bias: float) -> Node:
    return Node(bias * by, tuple([Term(term.weight * by, term.factors) for term in node.terms]))


def _regauge(factor: Shape, child: Node) -> tuple[Shape, Node]:
    """A node's scale and bias repeat those of its only reader. Keep one of each."""
    function = FUNCTIONS[factor.function]
    bias, shift = (
        (child.bias - factor.shift, 0.0) if function.fits_shift else (0.0, factor.shift - child.bias)
    )
    if function.fits_scale:
        return factor._replace(scale=1.0, shift=shift * factor.scale), _scaled(child, factor.scale, bias)
    if bias in UNITS or any(term.weight in UNITS for term in child.terms):
        return factor._replace(shift=shift), Node(bias, child.terms)
    pivot, rest = child.terms[0], _scaled(child, 1 / child.terms[0].weight, bias)
    child = Node(rest.bias, (Term(1.0, pivot.factors), *rest.terms[1:]))
    return factor._replace(scale=factor.scale * pivot.weight, shift=0.0), child


def _merge_factors(weight: float, factors: list[Factor]) -> tuple[float, tuple[Factor, ...]]:
    """Join powers of one base, and tables of one input."""
    merged: dict[object, Factor] = {}
    for position, factor in enumerate(factors):
        key: object = position
        if isinstance(factor, Table):
            key = ("table", factor.source)
            if isinstance(earlier := merged.get(key), Table):
                factor = Table(factor.source, tuple(np.multiply(earlier.values, factor.values).tolist()))
            weight *= any(factor.values)
        elif isinstance(factor, Shape) and factor.function == "power":
            if factor.scale < 0 and factor.exponent % 1 == 0:
                weight, factor = weight * (-1) ** int(factor.exponent), factor._replace(scale=-factor.scale)
            key = (factor.source, factor.shift, factor.scale > 0)
            if isinstance(earlier := merged.get(key), Shape):
                weight *= (factor.scale / earlier.scale) ** factor.exponent
                factor = earlier._replace(exponent=earlier.exponent + factor.exponent)
        merged[key] = factor
    kept = []
    for factor in merged.values():
        # A scale keeps a shifted or fitted power well conditioned. A plain x**n needs none.
        if isinstance(factor, Shape) and factor.function == "power" and factor.scale != 1:
            plain = factor.shift == 0 and factor.exponent % 1 == 0 and 1e-3 < factor.scale < 1e3
            if factor.is_linear or plain:
                weight, factor = weight * factor.scale**factor.exponent, factor._replace(scale=1.0)
        if not (isinstance(factor, Shape) and factor.exponent == 0):
            kept.append(factor)
    return weight, tuple(sorted(kept, key=lambda factor: factor.source))


def _merge_terms(bias: float, terms: list[Term]) -> Node:
    merged: dict[object, Term] = {}
    for term in terms:
        key: object = term.factors
        if not term.factors:
            bias += term.weight
            continue
        if len(term.factors) == 1 and isinstance(table := term.factors[0], Table):
            key = table.source
            if key in merged and isinstance(earlier := merged[key].factors[0], Table):
                values = term.weight * np.array(table.values) + merged.pop(key).weight * np.array(
                    earlier.values
                )
                term = Term(1.0, (Table(table.source, tuple(values.tolist())),))
        elif linear := lone_linear(term):
            key = linear.source
            if key in merged and (first := lone_linear(merged[key])):
                bias += term.weight * (first.shift - linear.shift)
        if key in merged:
            weight = merged[key].weight + term.weight
            term = Term(weight * (abs(weight) > 1e-12 * abs(term.weight)), merged[key].factors)
        merged[key] = term
    return Node(bias, tuple([term for term in merged.values() if term.weight != 0]))


def _absorb(term: Term, nodes: list[Node], n_inputs: int, readers: Counter[int], final: bool) -> Term:
    """The term with the nodes that it reads written in, where they are constant, linear or one product."""
    weight, factors = term.weight, []
    for factor in term.factors:
        if factor.source < n_inputs or not isinstance(factor, Shape):
            factors.append(factor)
            continue
        child = nodes[factor.source - n_inputs]
        only = child.terms[0] if len(child.terms) == 1 else None
        # (1 + c*u) fits far better than c*(u + 1/c) while c is small, so it stays until the end.
        gentle = factor.is_linear and child.bias in UNITS and not final
        if not child.terms:
            weight *= float(factor(np.array([child.bias]))[0])
        elif only and factor.is_linear and child.bias == factor.shift:
            weight *= factor.scale * only.weight
            factors += only.factors
        elif only and (inner := lone_linear(only)) and not gentle:
            shift = inner.shift + (factor.shift - child.bias) / only.weight
            factors.append(
                Shape(inner.source, factor.function, factor.scale * only.weight, shift, factor.exponent)
            )
        else:
            if readers[factor.source] == 1 and not lone_linear(term):
                factor, nodes[factor.source - n_inputs] = _regauge(factor, child)
            factors.append(factor)
    return Term(*_merge_factors(weight, factors))


def simplify(network: Network, final: bool = False) -> Network:
    """The network may list its nodes in any order. `final` also makes rewrites that would hamper a refit."""
    network = select(network, 0)
    n_inputs, nodes = network.n_inputs, list(network.nodes)
    readers = Counter([factor.source for factor in network.factors()])
    for index, node in enumerate(nodes):
        bias, terms = node.bias, list[Term]()
        for term in node.terms:
            first = term.factors[0] if len(term.factors) == 1 else None
            if not (isinstance(first, Shape) and first.source < n_inputs and first.function != "power"):
                term = _absorb(term, nodes, n_inputs, readers, final)
            if term.factors and (linear := lone_linear(term)) and linear.source >= n_inputs:
                child = nodes[linear.source - n_inputs]
                bias += term.weight * (child.bias - linear.shift)
                terms += _scaled(child, term.weight, 0.0).terms
                if readers[linear.source] > 1:
                    readers.update([factor.source for copied in child.terms for factor in copied.factors])
            else:
                terms.append(term)
        nodes[index] = _merge_terms(bias, terms)
    return select(Network(n_inputs, tuple(nodes), network.outputs), 0)
