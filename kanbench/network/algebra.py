"""Rewrites that keep the function, or nearly, but open the way to other edits."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cache, reduce
from itertools import combinations, filterfalse, product

import numpy as np

from kanbench.network.constants import ONE, ZERO, Held
from kanbench.network.graph import Factor, Floats, Network, Node, Shape, Term
from kanbench.network.surgery import appended, with_node, with_term

_MAX_TERMS = 20  # of a sum that is multiplied out
_NEARLY = 0.1  # how far a cross term may be from that of a square, or a phase from a quarter turn


def _is_power(factor: Factor) -> bool:
    return isinstance(factor, Shape) and factor.function == "power"


def _summands(network: Network, factor: Shape) -> list[Term]:
    """The factor's argument as a sum, in which a term with no factors is the constant."""
    inner = Node(ZERO, (Term(ONE, (Shape(factor.source),)),))
    if factor.source >= network.n_inputs:
        inner = network.nodes[factor.source - network.n_inputs]
    parts = [*inner.terms, Term(inner.bias - factor.shift, ())]
    return [Term(factor.scale * part.weight, part.factors) for part in parts if part.weight]


def _times(a: Term, b: Term) -> Term:
    return Term(a.weight * b.weight, a.factors + b.factors)


def _sum(bias: float, terms: list[Term]) -> Node:
    constant = sum([term.weight for term in terms if not term.factors], ZERO)
    return Node(bias + constant, tuple(term for term in terms if term.factors))


def _with_sum(network: Network, index: int, bias: float, terms: list[Term]) -> Network:
    total = _sum(bias, terms)
    return with_node(network, index, network.nodes[index]._replace(bias=total.bias, terms=total.terms))


def _multiplied_out(network: Network, term: Term) -> list[Term]:
    sums = []
    for factor in term.factors:
        if isinstance(factor, Shape) and _is_power(factor) and factor.exponent in (1, 2, 3):
            sums += [_summands(network, factor)] * int(factor.exponent)
        else:
            sums.append([Term(ONE, (factor,))])
    if math.prod(map(len, sums)) > _MAX_TERMS:
        return [term]
    return [reduce(_times, parts, Term(term.weight, ())) for parts in product(*sums)]


def expansions(network: Network, index: int) -> Iterator[Network]:
    """The network with that node's small products and powers multiplied out."""
    node = network.nodes[index]
    terms = [part for term in node.terms for part in _multiplied_out(network, term)]
    if len(node.terms) < len(terms) <= _MAX_TERMS:
        yield _with_sum(network, index, node.bias, terms)


def _divided(term: Term, factor: Factor) -> Term:
    if isinstance(factor, Shape) and _is_power(factor):  # `simplify` joins the powers
        return Term(term.weight, (*term.factors, factor._replace(exponent=-factor.exponent)))
    position = term.factors.index(factor)
    return Term(term.weight, term.factors[:position] + term.factors[position + 1 :])


def _base(factor: Factor) -> object:
    """What two factors must share for one to be taken out of the other."""
    return (
        (factor.source, factor.shift, factor.exponent > 0)
        if isinstance(factor, Shape) and _is_power(factor)
        else factor
    )


def factorisations(network: Network, index: int) -> Iterator[Network]:
    """The network with the factors that most of that node's terms share taken outside them."""
    node = network.nodes[index]
    bases = [{_base(factor): factor for factor in term.factors} for term in node.terms]
    counts = Counter([base for found in bases for base in found])
    groups = {
        tuple(i for i, found in enumerate(bases) if base in found)
        for base, n in counts.most_common(3)
        if n > 1
    }
    for group in sorted(groups, key=lambda group: (-len(group), group)):
        shared = [base for base in bases[group[0]] if all(base in bases[i] for i in group)]
        common = [
            min((bases[i][base] for i in group), key=lambda f: abs(getattr(f, "exponent", 1)))
            for base in shared
        ]
        inside = [reduce(_divided, common, node.terms[i]) for i in group]
        extended, bracket = appended(network, _sum(ZERO, inside))
        others = [term for i, term in enumerate(node.terms) if i not in group]
        yield _with_sum(extended, index, node.bias, [*others, Term(ONE, (*common, Shape(bracket)))])


def _exponents(term: Term) -> dict[int, float] | None:
    """Of a monomial, by source."""
    powers = [
        f for f in term.factors if isinstance(f, Shape) and _is_power(f) and f.shift == 0 and f.scale > 0
    ]
    return {f.source: f.exponent for f in powers} if len(powers) == len(term.factors) else None


def _coefficient(term: Term) -> float:
    return math.prod([f.scale**f.exponent for f in term.factors if isinstance(f, Shape)], start=term.weight)


def completed_squares(network: Network, index: int) -> Iterator[Network]:
    """m*(a + 2*sqrt(a*c)*r + c*r**2) becomes a*m*(1 + sqrt(c/a)*r)**2, for monomials m and r."""
    node = network.nodes[index]
    terms = [*node.terms, *([Term(node.bias, ())] if node.bias else [])]
    monomials = [(i, found) for i, term in enumerate(terms) if (found := _exponents(term)) is not None]
    for (i, first), (k, last) in combinations(monomials[:_MAX_TERMS], 2):
        ratio = {s: (last.get(s, 0) - first.get(s, 0)) / 2 for s in sorted(first.keys() | last.keys())}
        middle = {s: power for s in ratio if (power := first.get(s, 0) + ratio[s])}
        for j in (j for j, found in monomials if found == middle and j not in (i, k)):
            a, b, c = (_coefficient(terms[n]) for n in (i, j, k))
            if a * c > 0 and abs(b * b / (4 * a * c) - 1) < _NEARLY:
                below, above = (
                    tuple(
                        Shape(s, exponent=Held(way * power)) for s, power in ratio.items() if way * power > 0
                    )
                    for way in (-1, 1)
                )
                extended, root = appended(network, _sum(ZERO, [Term(ONE, below), Term(b / (2 * a), above)]))
                outside = tuple(
                    Shape(s, exponent=Held(first.get(s, 0) + 2 * min(ratio[s], 0))) for s in ratio
                )
                square = Term(a, (*outside, Shape(root, exponent=Held(2))))
                rest = [term for n, term in enumerate(terms) if n not in (i, j, k)]
                yield _with_sum(extended, index, ZERO, [*rest, square])
                return


def _with_factors(
    network: Network, index: int, position: int, weight: float, factors: list[Factor]
) -> Network:
    return with_term(network, index, position, Term(weight, tuple(factors)))


def common_powers(network: Network, index: int) -> Iterator[Network]:
    """u**p * v**p becomes (u*v)**p, and the other way round."""
    for position, (weight, factors) in enumerate(network.nodes[index].terms):
        powers = [f for f in factors if isinstance(f, Shape) and _is_power(f)]
        for exponent in {f.exponent for f in powers if f.exponent != 1}:
            alike = [f for f in powers if f.exponent == exponent]
            if len(alike) > 1 + (exponent % 1 == 0):
                base = Term(ONE, tuple(f._replace(exponent=ONE) for f in alike))
                extended, inner = appended(network, Node(ZERO, (base,)))
                rest = [f for f in factors if f not in alike]
                yield _with_factors(
                    extended, index, position, weight, [*rest, Shape(inner, exponent=exponent)]
                )
        for power in (f for f in powers if f.source >= network.n_inputs):
            (base, *more) = _summands(network, power)
            if (
                not more
                and all(map(_is_power, base.factors))
                and (base.weight > 0 or power.exponent % 1 == 0)
            ):
                spread = [f._replace(exponent=f.exponent * power.exponent) for f in base.factors]  # type: ignore
                rest = [f for f in factors if f is not power]
                yield _with_factors(
                    network, index, position, weight * base.weight**power.exponent, [*rest, *spread]
                )


def plain_waves(network: Network, index: int) -> Iterator[Network]:
    """A wave whose phase is nearly a multiple of a quarter turn becomes a sine or a cosine with none."""
    for position, (weight, factors) in enumerate(network.nodes[index].terms):
        for at, wave in enumerate(factors):
            if not (isinstance(wave, Shape) and wave.function in ("sin", "cos")):
                continue
            inner = wave.source - network.n_inputs
            phase = wave.scale * ((network.nodes[inner].bias if inner >= 0 else 0.0) - wave.shift)
            quarters = (wave.function == "cos") + phase / (math.pi / 2)
            if phase and abs(quarters - round(quarters)) < 2 * _NEARLY:
                plain = Shape(wave.source, ("sin", "cos")[round(quarters) % 2], wave.scale)
                signed = -weight if round(quarters) % 4 > 1 else weight
                moved = _with_factors(
                    network, index, position, signed, [*factors[:at], plain, *factors[at + 1 :]]
                )
                yield moved if inner < 0 else with_node(moved, inner, Node(ZERO, network.nodes[inner].terms))


REWRITES = (expansions, factorisations, completed_squares, common_powers, plain_waves)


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
    """exp(c*log(u) + h) becomes u**c * exp(h). `X` holds some rows, which set the scales."""
    nodes, n_inputs = list(network.nodes), network.n_inputs
    values = cache(lambda: network.values(X))

    def rewritten(factor: Factor) -> Term:
        if isinstance(factor, Shape) and factor.function == "exp" and factor.source >= n_inputs:
            argument = network.nodes[factor.source - n_inputs]
            if any(map(_is_log, argument.terms)):
                rest = tuple(filterfalse(_is_log, nodes[factor.source - n_inputs].terms))
                nodes.append(Node(ZERO, rest))
                return _split_exponential(factor, argument, n_inputs + len(nodes) - 1, values())
        return Term(ONE, (factor,))

    if any(_is_log(term) for node in nodes[:-1] for term in node.terms):
        for index, node in enumerate(network.nodes):
            products = (reduce(_times, map(rewritten, t.factors), Term(t.weight, ())) for t in node.terms)
            nodes[index] = node._replace(terms=tuple(products))
    return network if len(nodes) == len(network.nodes) else Network(n_inputs, tuple(nodes), network.outputs)
