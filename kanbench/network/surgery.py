"""Cutting networks apart and joining them."""

from collections.abc import Iterable, Sequence
from functools import reduce

from kanbench.network.constants import ONE, ZERO, Held
from kanbench.network.graph import Ints, Network, Node, Shape, Term
from kanbench.network.program import with_constants


def renumbered(node: Node, numbers: Sequence[int] | dict[int, int], lowest: int = 0) -> Node:
    """The node, reading the value `numbers[source]` in place of each source from `lowest` up."""
    terms = []
    for term in node.terms:
        for factor in term.factors:
            if factor.source >= lowest and numbers[factor.source] != factor.source:
                moved = [
                    f if f.source < lowest else f._replace(source=numbers[f.source]) for f in term.factors
                ]
                term = Term(term.weight, tuple(moved))
                break
        terms.append(term)
    return Node(node.bias, tuple(terms), *node[2:])


def new_numbers(network: Network, outputs: tuple[int, ...]) -> dict[int, int]:
    """For each node that the outputs read, its number in an order that puts it after its sources."""
    n_inputs = network.n_inputs
    numbers: dict[int, int] = {}

    def visit(value: int) -> None:
        for term in network.nodes[value - n_inputs].terms:
            for factor in term.factors:
                if factor.source >= n_inputs and factor.source not in numbers:
                    visit(factor.source)
        numbers[value] = n_inputs + len(numbers)

    for output in outputs:
        if output not in numbers:
            visit(output)
    return numbers


def ordered(network: Network, outputs: tuple[int, ...] | None = None) -> Network:
    """Only the nodes that the outputs read, each after its sources. They may come in any order."""
    n_inputs, outputs = network.n_inputs, outputs or network.outputs
    numbers = new_numbers(network, outputs)
    if list(numbers) == list(numbers.values()):
        return Network(n_inputs, network.nodes[: len(numbers)], outputs)
    nodes = [renumbered(network.nodes[value - n_inputs], numbers, n_inputs) for value in numbers]
    return Network(n_inputs, tuple(nodes), tuple([numbers[output] for output in outputs]))


def select(network: Network, position: int) -> Network:
    """One output with only the nodes that it reads."""
    return ordered(network, (network.outputs[position],))


def beside(first: Network, second: Network) -> Network:
    """With the second's nodes and outputs after the first's, whose numbers stay as they are."""
    n_inputs, offset = first.n_inputs, len(first.nodes)
    numbers = range(offset, offset + n_inputs + len(second.nodes))
    nodes = tuple([renumbered(node, numbers, n_inputs) for node in second.nodes])
    return Network(n_inputs, first.nodes + nodes, (*first.outputs, *[numbers[y] for y in second.outputs]))


def join(networks: Sequence[Network]) -> Network:
    """One network with the outputs of all."""
    return ordered(reduce(beside, networks))


def without_copies(network: Network, only_named: bool = False) -> Network:
    """Hidden nodes that are the same become one."""
    numbers, first, nodes = dict[int, int](), dict[Node, int](), []
    for number, node in enumerate(network.nodes, network.n_inputs):
        nodes.append(renumbered(node, numbers, network.n_inputs))
        stays = number in network.outputs or (only_named and not node.name)
        numbers[number] = number if stays else first.setdefault(nodes[-1], number)
    return ordered(Network(network.n_inputs, tuple(nodes), network.outputs))


def with_outputs(network: Network, positions: Sequence[int], others: Network) -> Network:
    """The outputs of `others` take the places of those at these positions."""
    both = join([network, others])
    outputs = dict(enumerate(both.outputs[: len(network.outputs)]))
    outputs.update(zip(positions, both.outputs[len(network.outputs) :], strict=True))
    return ordered(both, tuple(outputs.values()))


def with_held_nodes(network: Network, numbers: Iterable[int]) -> Network:
    """With every constant of those nodes held."""
    held, chosen = with_constants(network, list(map(Held, network.constants))), set(numbers)
    nodes = (
        (held if network.n_inputs + i in chosen else network).nodes[i] for i in range(len(network.nodes))
    )
    return Network(network.n_inputs, tuple(nodes), network.outputs)


def reading(network: Network, columns: Ints, n_inputs: int) -> Network:
    """The same equation on a wider table, in which its inputs are those columns."""
    numbers = [*columns.tolist(), *range(n_inputs, n_inputs + len(network.nodes))]
    nodes = tuple([renumbered(node, numbers) for node in network.nodes])
    return Network(n_inputs, nodes, tuple([numbers[output] for output in network.outputs]))


def composed(outer: Network, inner: Network) -> Network:
    """The outputs of `inner` become the inputs of `outer`."""
    first = inner.n_inputs + len(inner.nodes)
    numbers = [*inner.outputs, *range(first, first + len(outer.nodes))]
    nodes = inner.nodes + tuple([renumbered(node, numbers) for node in outer.nodes])
    return Network(inner.n_inputs, nodes, tuple([numbers[output] for output in outer.outputs]))


def with_node(network: Network, index: int, node: Node) -> Network:
    """Replace the node at that index, or append one at the index past the end."""
    return Network(
        network.n_inputs, (*network.nodes[:index], node, *network.nodes[index + 1 :]), network.outputs
    )


def appended(network: Network, node: Node) -> tuple[Network, int]:
    """The network with one more node, which nothing reads yet, and the number of its value."""
    return with_node(network, len(network.nodes), node), network.n_inputs + len(network.nodes)


def with_term(network: Network, index: int, position: int, term: Term, offset: float = ZERO) -> Network:
    """Replace or append one term of a node, and add `offset` to its bias."""
    node = network.nodes[index]
    terms = (*node.terms[:position], term, *node.terms[position + 1 :])
    return with_node(network, index, Node(node.bias + offset, terms, *node[2:]))


def single(n_inputs: int, bias: float, terms: Sequence[Term] = ()) -> Network:
    """A network with no hidden node."""
    return Network(n_inputs, (Node(bias, tuple(terms)),), (n_inputs,))


def topped(network: Network, node: Node) -> Network:
    """The network with one more node, which becomes its only output."""
    return Network(network.n_inputs, (*network.nodes, node), (network.n_inputs + len(network.nodes),))


def through(network: Network, function: str, weight: float = ONE, **constants: float) -> Network:
    """Each output y becomes `weight * function(y)`, with the shape's `constants`."""
    tops = tuple(Node(ZERO, (Term(weight, (Shape(y, function, **constants),)),)) for y in network.outputs)
    first = network.n_inputs + len(network.nodes)
    return Network(network.n_inputs, network.nodes + tops, tuple(range(first, first + len(tops))))
