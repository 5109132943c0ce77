"""Rewrites that leave a symbolic network's function unchanged: fewer nodes, terms and redundant constants."""

from kanbench.network.constants import ONE, ZERO, Held
from kanbench.network.graph import Factor, Network, Node, Shape, Table, Term
from kanbench.network.library import FUNCTIONS
from kanbench.network.surgery import ordered

_CANCELLED = 1e-12  # two weights whose sum is this share of one have cancelled
_PLAIN_SCALES = 1e-3, 1e3  # within these, a whole power is well conditioned without its scale


def lone_linear(term: Term) -> Shape | None:
    """The term's only factor, if that is linear."""
    factor = term.factors[0]
    return factor if len(term.factors) == 1 and isinstance(factor, Shape) and factor.is_linear else None


def scaled(node: Node, by: float) -> Node:
    return Node(node.bias * by, tuple([Term(term.weight * by, term.factors) for term in node.terms]))


def _without_repeats(factor: Shape, child: Node) -> tuple[Shape, Node]:
    """A node's scale and bias repeat those of its only reader. Keep one of each."""
    function, scale = FUNCTIONS[factor.function], factor.scale
    if function.fits_shift and function.kind != "jump":
        child = Node(child.bias - factor.shift, child.terms)
        shift = ZERO
    else:
        child, shift = Node(ZERO, child.terms), factor.shift - child.bias
    if function.fits_scale:
        if scale != 1 or type(scale) is not Held:
            child = scaled(child, scale)
            shift = shift * scale
            scale = ONE
    elif not (type(child.bias) is Held and child.bias) and Held not in [type(t.weight) for t in child.terms]:
        pivot = child.terms[0]
        child = scaled(child, 1 / pivot.weight)
        scale = scale * pivot.weight
        shift = shift / pivot.weight
        child = Node(child.bias, (Term(ONE, pivot.factors), *child.terms[1:]))
    return Shape(factor.source, factor.function, scale, shift, factor.exponent), child


def _merge_factors(weight: float, factors: list[Factor]) -> Term:
    """Join powers of one base, exponentials of one source, and tables of one input."""
    merged: dict[object, Factor] = {}
    for position, factor in enumerate(factors):
        key: object = position
        if isinstance(factor, Table):
            key = ("table", factor.source)
            if isinstance(earlier := merged.get(key), Table):
                factor = Table(
                    factor.source, tuple([a * b for a, b in zip(earlier.values, factor.values, strict=True)])
                )
            weight = weight if any(factor.values) else ZERO
        elif isinstance(factor, Shape) and factor.function == "power":
            if factor.scale < 0 and factor.exponent % 1 == 0:
                weight = -weight if factor.exponent % 2 else weight
                factor = factor._replace(scale=-factor.scale)
            key = (factor.source, factor.shift, factor.scale > 0)
            if isinstance(earlier := merged.get(key), Shape):
                weight *= (factor.scale / earlier.scale) ** factor.exponent
                factor = earlier._replace(exponent=earlier.exponent + factor.exponent)
        elif isinstance(factor, Shape) and factor.function == "exp":
            key = ("exp", factor.source)
            if isinstance(earlier := merged.get(key), Shape):
                weight *= float(factor(earlier.shift)) if factor.shift != earlier.shift else ONE  # type: ignore[arg-type]
                factor = earlier._replace(scale=earlier.scale + factor.scale)
        merged[key] = factor
    kept = []
    for factor in merged.values():
        if isinstance(factor, Shape):
            if factor.exponent == 0:
                continue
            if factor.scale != 1 and factor.function == "power" and _needs_no_scale(factor):
                weight = weight * factor.scale**factor.exponent
                factor = factor._replace(scale=ONE)
        kept.append(factor)
    if len(kept) > 1:
        kept.sort(key=lambda factor: factor.source)
    return Term(weight, tuple(kept))


def _needs_no_scale(power: Shape) -> bool:
    """A scale only keeps a shifted, fitted or extreme power well conditioned."""
    is_plain = (
        power.shift == 0 and power.exponent % 1 == 0 and _PLAIN_SCALES[0] < power.scale < _PLAIN_SCALES[1]
    )
    return is_plain or power.exponent == 1


def _merge_terms(bias: float, terms: list[Term]) -> Node:
    """Join like terms, linear terms of one source, and tables of one input."""
    merged: dict[object, Term] = {}
    for term in terms:
        key: object = term.factors
        if not term.factors:
            bias += term.weight
            continue
        if len(term.factors) == 1:
            factor = term.factors[0]
            earlier = merged.get(factor.source)
            if isinstance(factor, Table):
                key = factor.source
                if earlier and isinstance(table := merged.pop(key).factors[0], Table):
                    pairs = zip(factor.values, table.values, strict=True)
                    values = tuple([term.weight * a + earlier.weight * b for a, b in pairs])
                    term = Term(ONE, (Table(factor.source, values),))
            elif isinstance(factor, Shape) and factor.is_linear:
                key = factor.source
                if earlier and isinstance(line := earlier.factors[0], Shape):
                    bias += term.weight * (line.shift - factor.shift)
                elif factor.shift and type(bias) is Held:  # the shift would be a bias that is not counted
                    bias = bias - term.weight * factor.shift
                    term = Term(term.weight, (Shape(factor.source),))
        if earlier := merged.get(key):
            weight = earlier.weight + term.weight
            term = Term(weight if abs(weight) > _CANCELLED * abs(term.weight) else ZERO, earlier.factors)
        merged[key] = term
    return Node(bias, tuple([term for term in merged.values() if term.weight != 0]))


def _absorb(term: Term, nodes: list[Node], n_inputs: int, readers: list[int], final: bool) -> Term:
    """The term with the nodes that it reads written in, where they are constant, linear or one product."""
    weight, factors = term.weight, list[Factor]()
    for factor in term.factors:
        if factor.source < n_inputs or not isinstance(factor, Shape):
            factors.append(factor)
            continue
        child = nodes[factor.source - n_inputs]
        only = child.terms[0] if len(child.terms) == 1 else None
        # (1 + c*u) fits far better than c*(u + 1/c) while c is small, so it stays until the end.
        is_correction = factor.is_linear and type(child.bias) is Held and child.bias != 0 and not final
        if not child.terms:
            value = float(factor(child.bias))  # type: ignore[arg-type]
            weight *= Held(value) if factor.is_linear and type(child.bias) is Held else value
        elif only and factor.is_linear and child.bias == factor.shift:
            weight *= factor.scale * only.weight
            factors += only.factors
        elif only and (inner := lone_linear(only)) and not is_correction:
            shift = inner.shift + (factor.shift - child.bias) / only.weight
            factors.append(
                Shape(inner.source, factor.function, factor.scale * only.weight, shift, factor.exponent)
            )
        else:
            if readers[factor.source] == 1 and not lone_linear(term):
                factor, nodes[factor.source - n_inputs] = _without_repeats(factor, child)
            factors.append(factor)
    return _merge_factors(weight, factors)


def _is_simple(term: Term, n_inputs: int) -> bool:
    """Most terms are one function of an input, and no rewrite applies to those."""
    factor = term.factors[0]
    if len(term.factors) > 1 or factor.source >= n_inputs or not isinstance(factor, Shape):
        return False
    return factor.function != "power" or (factor.scale == 1 and factor.exponent != 0)


def simplify(network: Network, final: bool = False) -> Network:
    """The network may list its nodes in any order. `final` also makes rewrites that would hamper a refit."""
    network = ordered(network)
    n_inputs, nodes = network.n_inputs, list(network.nodes)
    readers = [0] * (n_inputs + len(nodes))
    for source in [*network.outputs, *[f.source for node in nodes for t in node.terms for f in t.factors]]:
        readers[source] += 1
    for index, node in enumerate(nodes):
        bias, terms = node.bias, list[Term]()
        for term in node.terms:
            if term.factors and not _is_simple(term, n_inputs):
                term = _absorb(term, nodes, n_inputs, readers, final)
                linear = lone_linear(term) if term.factors else None
                if linear and linear.source >= n_inputs and readers[linear.source] <= 1:
                    child = nodes[linear.source - n_inputs]
                    bias += term.weight * (child.bias - linear.shift)
                    terms += scaled(child, term.weight).terms
                    continue
            terms.append(term)
        nodes[index] = _merge_terms(bias, terms)
    return ordered(Network(n_inputs, tuple(nodes), network.outputs))
