"""Finding the parts of two equations that are the same function, and making one read the other's."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kanbench.fitting.selection.forms import fold_node
from kanbench.network.constants import ONE, ZERO
from kanbench.network.graph import Factor, Floats, Network, Node, Shape, Term
from kanbench.network.size import factor_size, program_size
from kanbench.network.surgery import appended, with_node, with_term

_LEAST_SIZE = 6  # nodes. A shorter part is less trouble to read twice than under a name.
_NO_SHIFT = 0.05  # of a shared node's spread. Parts that are offset by less are taken to be proportional.
_MOST_FACTORS = 5  # in a term whose factors are tried in all their subsets


class Part(NamedTuple):
    """A hidden node or, if it has factors, the product of some factors of one of a node's terms."""

    node: int  # its value number
    position: int
    factors: tuple[Factor, ...]
    size: int
    inputs: frozenset[int]
    values: Floats  # on the probe rows


def parts_of(own: Network, X: Floats) -> Iterator[Part]:
    """Those of one output's network that are long enough to be worth a name."""
    values, behind, program = own.values(X), own.inputs_behind, own.program
    hidden = [program_size(program, np.array([index]), False) for index in range(len(own.nodes))]
    sizes, first = [1] * own.n_inputs + hidden, 0
    for number, node in enumerate(own.nodes, own.n_inputs):
        if number not in own.outputs and sizes[number] >= _LEAST_SIZE:
            yield Part(number, 0, (), sizes[number], behind[number], values[number])
        for position, term in enumerate(node.terms):
            count = len(term.factors)
            each = {
                f: factor_size(program, first + slot, False, False) + sizes[f.source] - 1
                for slot, f in enumerate(term.factors)
            }
            first += count
            for chosen in range(1 if count <= _MOST_FACTORS else count, count + 1):
                for factors in combinations(term.factors, chosen):
                    size = sum(map(each.__getitem__, factors)) + (chosen > 1)
                    is_node = chosen == 1 and isinstance(factors[0], Shape) and factors[0].is_linear
                    if size >= _LEAST_SIZE and not is_node:
                        inputs = frozenset().union(*(behind[f.source] for f in factors))
                        yield Part(number, position, factors, size, inputs, Term(1.0, factors)(values))


def renumbered(part: Part, numbers: Mapping[int, int]) -> Part:
    factors = tuple(f._replace(source=numbers.get(f.source, f.source)) for f in part.factors)
    return part._replace(node=numbers[part.node], factors=factors)


class Catalogue:
    """The parts that later outputs may read, by their inputs."""

    def __init__(self) -> None:
        self._parts = defaultdict[frozenset[int], list[Part]](list)
        self._directions = defaultdict[frozenset[int], list[Floats]](list)

    def add(self, part: Part) -> None:
        self._parts[part.inputs].append(part)
        self._directions[part.inputs].append(_direction(part))

    def like(self, part: Part, tolerance: float) -> list[Part]:
        """Those that a straight line turns into this one, but for that share of its variance."""
        if part.inputs not in self._parts:
            return []
        missed = 1 - (np.array(self._directions[part.inputs]) @ _direction(part)) ** 2
        found = [self._parts[part.inputs][i] for i in np.argsort(missed) if missed[i] < tolerance]
        return sorted(found, key=lambda other: bool(other.factors))


def _direction(part: Part) -> Floats:
    centred = part.values - part.values.mean()
    return centred / np.linalg.norm(centred)


def _term(network: Network, part: Part) -> Term:
    return network.nodes[part.node - network.n_inputs].terms[part.position]


def is_present(network: Network, part: Part) -> bool:
    """An earlier change may have taken its factors away."""
    terms = network.nodes[part.node - network.n_inputs].terms
    return not part.factors or (
        part.position < len(terms) and Counter(part.factors) <= Counter(_term(network, part).factors)
    )


def _with_factor(network: Network, part: Part, factor: Shape) -> Network:
    weight, factors = _term(network, part)
    others = list(factors)
    for old in part.factors:
        others.remove(old)
    return with_term(network, part.node - network.n_inputs, part.position, Term(weight, (*others, factor)))


def as_node(network: Network, part: Part) -> tuple[Network, Part]:
    """With the part as a node of its own, which comes last."""
    if not part.factors:
        return network, part
    network, number = appended(network, Node(ZERO, (Term(ONE, part.factors),)))
    return _with_factor(network, part, Shape(number)), part._replace(node=number, position=0, factors=())


def substituted(network: Network, part: Part, shared: Part, readers: list[int]) -> Network:
    """The nodes `readers` read `slope * (shared - shift)` in place of the part."""
    centre = shared.values.mean()
    slope, offset = np.polyfit(shared.values - centre, part.values, 1).tolist()
    shift = float(centre - offset / slope)
    if abs(shift) < _NO_SHIFT * shared.values.std():
        shift = ZERO
    if part.factors:
        network = _with_factor(network, part, Shape(shared.node, scale=slope, shift=shift))

    def read(f: Factor) -> Factor:
        if part.factors or f.source != part.node or not isinstance(f, Shape):
            return f
        return f._replace(
            source=shared.node, scale=f.scale * slope, shift=shift + (f.shift and f.shift / slope)
        )

    for index in (number - network.n_inputs for number in readers):
        node = network.nodes[index]
        terms = tuple(Term(term.weight, tuple(map(read, term.factors))) for term in node.terms)
        if terms != node.terms or (part.factors and index + network.n_inputs == part.node):
            network = with_node(network, index, fold_node(node._replace(terms=terms), network.n_inputs))
    return network
