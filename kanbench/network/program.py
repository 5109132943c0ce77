"""A network as flat arrays, for the compiled kernels and the proof, and the way back."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kanbench.network.constants import Held
from kanbench.network.graph import Factor, Floats, Ints, Mask, Network, Node, Shape, Spline, Table, Term
from kanbench.network.library import CODES, SPLINE, TABLE

# The columns of `Program.factors`. FIRST and COUNT give a factor's own constants in theta.
CODE, SOURCE, TERM, NODE, FIRST, COUNT, DEGREE, KNOT = range(8)
MAX_DEGREE = 15


class Program(NamedTuple):
    node_ends: Ints  # node k owns the terms node_ends[k] to node_ends[k + 1]
    term_ends: Ints  # likewise for a term's factors
    factors: Ints
    knots: Floats
    theta: Floats  # all constants: the biases, the weights, then each factor's own
    held: Mask  # for each constant
    outputs: Ints  # indices among the nodes
    n_inputs: int


def compile_network(network: Network) -> Program:
    constants = network.constants
    at = len(network.nodes) + sum([len(node.terms) for node in network.nodes])
    node_ends, term_ends = [0], [0]
    rows: list[int] = []
    knots: list[float] = []
    for index, node in enumerate(network.nodes):
        for term in node.terms:
            number = len(term_ends) - 1
            for factor in term.factors:
                if isinstance(factor, Shape):
                    rows += (CODES[factor.function], factor.source, number, index, at, 3, 0, 0)
                    at += 3
                elif isinstance(factor, Table):
                    rows += (TABLE, factor.source, number, index, at, len(factor.values), 0, 0)
                    at += len(factor.values)
                else:
                    if factor.degree > MAX_DEGREE:
                        raise ValueError(f"A spline's degree can be at most {MAX_DEGREE}")
                    count = len(factor.coefficients)
                    rows += (SPLINE, factor.source, number, index, at, count, factor.degree, len(knots))
                    at += count
                    knots += factor.knots
            term_ends.append(term_ends[-1] + len(term.factors))
        node_ends.append(len(term_ends) - 1)
    return Program(
        np.array(node_ends, np.int64),
        np.array(term_ends, np.int64),
        np.array(rows, np.int64).reshape(-1, 8),
        np.array(knots, np.float64),
        np.array(constants, np.float64),
        np.array([type(constant) is Held for constant in constants]),
        np.array([output - network.n_inputs for output in network.outputs], np.int64),
        network.n_inputs,
    )


def with_constants(network: Network, constants: Sequence[float]) -> Network:
    """The same structure with other constants, given in the order of `Network.constants`."""
    weight_at = len(network.nodes)
    at = weight_at + sum([len(node.terms) for node in network.nodes])
    nodes = []
    for bias, node in zip(constants, network.nodes, strict=False):
        terms = []
        for term in node.terms:
            factors: list[Factor] = []
            for factor in term.factors:
                first = at
                if isinstance(factor, Shape):
                    at += 3
                    factors.append(Shape(factor.source, factor.function, *constants[first:at]))
                elif isinstance(factor, Table):
                    at += len(factor.values)
                    factors.append(Table(factor.source, tuple(constants[first:at])))
                else:
                    at += len(factor.coefficients)
                    factors.append(
                        Spline(factor.source, factor.knots, tuple(constants[first:at]), factor.degree)
                    )
            terms.append(Term(constants[weight_at], tuple(factors)))
            weight_at += 1
        nodes.append(Node(bias, tuple(terms), *node[2:]))
    return Network(network.n_inputs, tuple(nodes), network.outputs)


def with_values(network: Network, theta: Floats, hold: Mapping[int, float] | None = None) -> Network:
    """The free constants take their values from theta. Those in `hold`, by position, are held from now on."""
    pairs = zip(network.constants, theta.tolist(), strict=True)
    constants = [old if type(old) is Held else new for old, new in pairs]
    for position, value in (hold or {}).items():
        constants[position] = Held(value)
    result = with_constants(network, constants)
    result.__dict__["constants"] = constants
    if not hold:  # saves compiling it again
        result.__dict__["program"] = network.program._replace(theta=np.array(constants))
    return result
