"""Cutting networks apart and joining them."""

from collections.abc import Sequence

from kanbench.network.graph import Network, Node, Shape, Term


def _copy_into(nodes: list[Node], network: Network, value: int, copied: dict[int, int]) -> int:
    """Append a value's node, after all that it reads, and return its new number."""
    if value < network.n_inputs:
        return value
    if value not in copied:
        node = network.nodes[value - network.n_inputs]
        terms = []
        for term in node.terms:
            if any(factor.source >= network.n_inputs for factor in term.factors):
                moved = [
                    f._replace(source=_copy_into(nodes, network, f.source, copied)) for f in term.factors
                ]
                term = Term(term.weight, tuple(moved))
            terms.append(term)
        copied[value] = network.n_inputs + len(nodes)
        nodes.append(Node(node.bias, tuple(terms)))
    return copied[value]


def select(network: Network, position: int) -> Network:
    """One output with only the nodes that it reads, in order and itself last. They may come in any order."""
    nodes: list[Node] = []
    output = _copy_into(nodes, network, network.outputs[position], {})
    return Network(network.n_inputs, tuple(nodes), (output,))


def join(networks: Sequence[Network]) -> Network:
    """One network with the outputs of all."""
    nodes: list[Node] = []
    outputs = []
    for network in networks:
        copied: dict[int, int] = {}
        outputs += [_copy_into(nodes, network, output, copied) for output in network.outputs]
    return Network(networks[0].n_inputs, tuple(nodes), tuple(outputs))


def with_node(network: Network, index: int, node: Node) -> Network:
    """Replace the node at that index, or append one at the index past the end."""
    return Network(
        network.n_inputs, (*network.nodes[:index], node, *network.nodes[index + 1 :]), network.outputs
    )


def with_term(network: Network, index: int, position: int, term: Term, offset: float = 0.0) -> Network:
    """Replace or append one term of a node, and add `offset` to its bias."""
    bias, terms = network.nodes[index]
    return with_node(network, index, Node(bias + offset, (*terms[:position], term, *terms[position + 1 :])))


def single(n_inputs: int, bias: float, terms: Sequence[Term] = ()) -> Network:
    """A network with no hidden node."""
    return Network(n_inputs, (Node(bias, tuple(terms)),), (n_inputs,))


def topped(network: Network, node: Node) -> Network:
    """The network with one more node, which becomes its only output."""
    return Network(network.n_inputs, (*network.nodes, node), (network.n_inputs + len(network.nodes),))


def exponentiated(network: Network) -> Network:
    """The log link: each output becomes its own exponential."""
    links = tuple(Node(0.0, (Term(1.0, (Shape(output, "exp"),)),)) for output in network.outputs)
    first = network.n_inputs + len(network.nodes)
    return Network(network.n_inputs, network.nodes + links, tuple(range(first, first + len(links))))
