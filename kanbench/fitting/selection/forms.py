"""The forms in which one equation can be printed."""

import math
from collections.abc import Iterator

import numpy as np

from kanbench.fitting.selection.rounding import significant
from kanbench.network.algebra import expansions
from kanbench.network.constants import ONE, ZERO, Held, is_held
from kanbench.network.graph import Factor, Floats, Network, Node, Shape, Term
from kanbench.network.library import FUNCTIONS
from kanbench.network.simplify import lone_linear, scaled, simplify
from kanbench.network.size import LARGEST_FOLDED_EXPONENT
from kanbench.network.surgery import appended, ordered, single, with_node, with_term

_LARGEST_MULTIPLIER = 1e40
_UNIT_CONSTANTS = 0.03, 30  # times a node's values, between which its constant can serve as their unit
_PLAIN_MAGNITUDES = 1e-3, 1e4  # of a hidden node's values


def _can_rescale(factor: Shape, unit: float) -> bool:
    """A steep power would take the weight out of range."""
    return abs(factor.exponent * math.log(unit)) <= math.log(_LARGEST_MULTIPLIER)


def _fold_factor(factor: Shape, alone: bool) -> tuple[Shape, float, float]:
    """The same function as multiplier * (a plainer shape) + offset."""
    function = FUNCTIONS[factor.function]
    scale = factor.scale
    sign = Held(math.copysign(1, factor.scale))
    if function.kind == "growth" and factor.shift:
        if abs(scale * factor.shift) < LARGEST_FOLDED_EXPONENT:
            return factor._replace(shift=ZERO), math.exp(-scale * factor.shift), ZERO
        shift = Held(round(factor.shift, -math.floor(math.log10(1 / abs(scale)))))
        return factor._replace(shift=shift), math.exp(scale * (shift - factor.shift)), ZERO
    if function.kind == "power":
        kept = ONE if factor.exponent % 1 == 0 and is_held(factor.exponent) else sign
        if not _can_rescale(factor, abs(scale)):
            kept = Held(significant(scale, 1))
        return factor._replace(scale=kept), ONE if scale == kept else (scale / kept) ** factor.exponent, ZERO
    if function.kind == "pole":
        return (
            (factor._replace(scale=sign), ONE, math.log(abs(scale)) or ZERO) if alone else (factor, ONE, ZERO)
        )
    if function.kind in ("kink", "jump"):
        return (
            factor._replace(scale=ONE if function.parity > 0 else sign),
            abs(scale) if function.kind == "kink" else ONE,
            ZERO,
        )
    return (
        (factor._replace(scale=abs(scale)), sign if function.parity < 0 else ONE, ZERO)
        if function.parity
        else (factor, ONE, ZERO)
    )


def fold_node(node: Node, n_inputs: int) -> Node:
    bias, terms = node.bias, []
    for term in node.terms:
        weight, factors = term.weight, list[Factor]()
        for factor in term.factors:
            if isinstance(factor, Shape):
                factor, multiplier, offset = _fold_factor(factor, len(term.factors) == 1)
                bias = bias + weight * offset
                weight = weight * multiplier
            factors.append(factor)
        if linear := lone_linear(term):
            bias = bias - weight * linear.shift
            factors = [Shape(linear.source)]
        # Sums come last.
        factors.sort(
            key=lambda f: isinstance(f, Shape) and f.is_linear and (f.shift != 0 or f.source >= n_inputs)
        )
        terms.append(Term(weight, tuple(factors)))
    return node._replace(bias=bias, terms=tuple(terms))


def fold(network: Network) -> Network:
    """Merge every scale and shift that can be merged into a weight or a bias.

    That can free a hidden node's first weight, which then moves out to its reader, one level in each round.
    """
    for _ in range(min(len(network.nodes), 4) + 1):
        simple = simplify(network, final=True)
        before = network
        network = Network(
            simple.n_inputs, tuple(fold_node(node, simple.n_inputs) for node in simple.nodes), simple.outputs
        )
        if network == before:
            break
    return network


def without_zeros(network: Network) -> Network:
    """Rounding may have made a weight or an exponent zero, or a node a plain copy."""
    has_zeros = any(not term.weight for node in network.nodes for term in node.terms)
    nodes = [node._replace(terms=tuple(term for term in node.terms if term.weight)) for node in network.nodes]
    return ordered(Network(network.n_inputs, tuple(nodes), network.outputs)) if has_zeros else network


def without_idle_kinks(network: Network, X: Floats) -> Network:
    """A kink that has all the rows on one sloping side is a straight line."""
    values = network.values(X)

    def straightened(f: Factor) -> Factor:
        if not isinstance(f, Shape) or FUNCTIONS[f.function].kind != "kink":
            return f
        z = f.scale * (values[f.source] - f.shift)
        side = ONE if z.min() >= 0 else -ONE if z.max() <= 0 and FUNCTIONS[f.function].parity else None
        return Shape(f.source, scale=side * f.scale, shift=f.shift) if side else f

    nodes = (
        node._replace(terms=tuple(Term(t.weight, tuple(map(straightened, t.factors))) for t in node.terms))
        for node in network.nodes
    )
    return Network(network.n_inputs, tuple(nodes), network.outputs)


def _scale_free_readers(network: Network) -> Iterator[tuple[int, int, int, Shape]]:
    """Each (node, term, slot, factor) whose argument can be rescaled at the cost of its weight alone."""
    sources = [factor.source for factor in network.factors()]
    for index, node in enumerate(network.nodes):
        for position, term in enumerate(node.terms):
            for slot, factor in enumerate(term.factors):
                is_only_reader = factor.source < network.n_inputs or sources.count(factor.source) == 1
                if (
                    isinstance(factor, Shape)
                    and FUNCTIONS[factor.function].kind in ("power", "kink")
                    and is_only_reader
                ):
                    yield index, position, slot, factor


def _rescaled(
    network: Network, index: int, position: int, slot: int, unit: float, as_one: bool = False
) -> Network:
    """That factor's argument divided by the positive `unit`. `as_one` says that this makes its constant 1."""
    weight, factors = network.nodes[index].terms[position]
    factor = factors[slot]
    assert isinstance(factor, Shape)
    inner = Node(ZERO, (Term(ONE, (Shape(factor.source),)),))
    if factor.source >= network.n_inputs:
        inner = network.nodes[factor.source - network.n_inputs]
    inner = scaled(Node(inner.bias - factor.shift, inner.terms), factor.scale / unit)
    network, value = appended(network, inner._replace(bias=Held(round(inner.bias))) if as_one else inner)
    factors = (*factors[:slot], factor._replace(source=value, scale=ONE, shift=ZERO), *factors[slot + 1 :])
    return ordered(with_term(network, index, position, Term(weight * unit**factor.exponent, factors)))


def _constant_part(network: Network, factor: Shape) -> float:
    bias = network.nodes[factor.source - network.n_inputs].bias if factor.source >= network.n_inputs else 0.0
    return abs(factor.scale * (bias - factor.shift))


def with_plain_magnitudes(network: Network, X: Floats) -> Network:
    """Hidden nodes whose values are far from one are rescaled: to a constant of 1, or by a power of ten."""
    for _ in network.nodes[1:]:
        values = network.values(X)
        for index, position, slot, factor in _scale_free_readers(network):
            size = float(np.abs(values[factor.source]).mean())
            constant = _constant_part(network, factor)
            if (
                factor.source >= network.n_inputs
                and 0 < size < math.inf
                and not _PLAIN_MAGNITUDES[0] < size < _PLAIN_MAGNITUDES[1]
                and _can_rescale(factor, size)
            ):
                as_one = _UNIT_CONSTANTS[0] < constant / size < _UNIT_CONSTANTS[1]
                network = _rescaled(
                    network,
                    index,
                    position,
                    slot,
                    constant if as_one else 10.0 ** round(math.log10(size)),
                    as_one,
                )
                break
        else:
            break
    return network


def _is_polynomial(term: Term, n_inputs: int) -> bool:
    source = term.factors[0].source
    return source < n_inputs and all(
        isinstance(f, Shape) and f.function == "power" and f.source == source for f in term.factors
    )


def polynomial_forms(network: Network) -> Iterator[Network]:
    """With the terms that are a polynomial in one input multiplied out, if there are any."""
    result = network
    for index, node in enumerate(network.nodes):
        powers = tuple(term for term in node.terms if _is_polynomial(term, network.n_inputs))
        for expanded in expansions(single(network.n_inputs, node.bias, powers), 0):
            others = tuple(term for term in node.terms if term not in powers)
            whole = expanded.nodes[0]
            result = with_node(result, index, node._replace(bias=whole.bias, terms=whole.terms + others))
    if result is not network:
        yield fold(result)


def scaled_forms(network: Network, X: Floats) -> Iterator[Network]:
    """As laws are written: c*(u + s) as k*(1 + u/s), and c*u**p as k*(u/100)**p."""
    for index, position, slot, factor in _scale_free_readers(network):
        if (constant := _constant_part(network, factor)) not in (0, 1):
            if _can_rescale(factor, constant):
                yield _rescaled(network, index, position, slot, constant, as_one=True)
        elif factor.source < network.n_inputs and factor.exponent % 1 and not constant:
            weight, factors = network.nodes[index].terms[position]
            unit = 10.0 ** round(math.log10(np.abs(X[:, factor.source]).max()))
            factors = (
                *factors[:slot],
                factor._replace(scale=Held(factor.scale / unit)),
                *factors[slot + 1 :],
            )
            if _can_rescale(factor, unit):
                yield with_term(network, index, position, Term(weight * unit**factor.exponent, factors))
