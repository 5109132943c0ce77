"""A network as flat arrays for the compiled kernels, and the way back."""

from typing import NamedTuple

import numpy as np

from kanbench.network import kernels
from kanbench.network.graph import Factor, Floats, Network, Node, Shape, Spline, Table, Term
from kanbench.network.kernels import CODES, SPLINE, TABLE, Ints


class Program(NamedTuple):
    node_ends: Ints  # node k owns the terms node_ends[k] to node_ends[k + 1]
    term_ends: Ints  # likewise for a term's factors
    factors: Ints  # a row each: see the column names in `kernels`
    knots: Floats
    theta: Floats  # all constants: the biases, the weights, then each factor's own
    outputs: Ints
    n_inputs: int

    @property
    def structure(self) -> tuple[Ints, Ints, Ints, Floats]:
        return self[:4]

    def predict(self, X: Floats) -> Floats:
        rows = np.ascontiguousarray(X, dtype=np.float64)
        if rows.shape[1] != self.n_inputs:
            raise ValueError(f"The network has {self.n_inputs} inputs, not {rows.shape[1]}")
        return kernels.predict(*self[:6], rows)


def compile_network(network: Network) -> Program:
    terms = [term for node in network.nodes for term in node.terms]
    theta = [node.bias for node in network.nodes] + [term.weight for term in terms]
    node_ends, term_ends = [0], [0]
    rows: list[int] = []
    knots: list[float] = []
    for node in network.nodes:
        node_ends.append(node_ends[-1] + len(node.terms))
    for term in terms:
        term_ends.append(term_ends[-1] + len(term.factors))
        for factor in term.factors:
            if isinstance(factor, Shape):
                rows += (CODES[factor.function], factor.source, len(theta), 3, 0, 0)
                theta += factor[2:]
            elif isinstance(factor, Table):
                rows += (TABLE, factor.source, len(theta), len(factor.values), 0, 0)
                theta += factor.values
            else:
                if factor.degree > kernels.MAX_DEGREE:
                    raise ValueError(f"A spline's degree can be at most {kernels.MAX_DEGREE}")
                rows += (
                    SPLINE,
                    factor.source,
                    len(theta),
                    len(factor.coefficients),
                    factor.degree,
                    len(knots),
                )
                theta += factor.coefficients
                knots += factor.knots
    return Program(
        np.array(node_ends, dtype=np.int64),
        np.array(term_ends, dtype=np.int64),
        np.array(rows, dtype=np.int64).reshape(-1, 6),
        np.array(knots, dtype=np.float64),
        np.array(theta, dtype=np.float64),
        np.array(network.outputs, dtype=np.int64),
        network.n_inputs,
    )


def with_constants(network: Network, theta: Floats) -> Network:
    """The same structure with other constants, given in the order of `Program.theta`."""
    constants = theta.tolist()
    weights = iter(constants[len(network.nodes) :])
    at = len(network.nodes) + len(network.program.term_ends) - 1

    def refill(factor: Factor) -> Factor:
        nonlocal at
        first = at
        if isinstance(factor, Shape):
            at += 3
            return Shape(factor.source, factor.function, *constants[first:at])
        if isinstance(factor, Table):
            at += len(factor.values)
            return Table(factor.source, tuple(constants[first:at]))
        at += len(factor.coefficients)
        return Spline(factor.source, factor.knots, tuple(constants[first:at]), factor.degree)

    nodes = [
        Node(bias, tuple([Term(next(weights), tuple(map(refill, term.factors))) for term in node.terms]))
        for bias, node in zip(constants, network.nodes, strict=False)
    ]
    result = Network(network.n_inputs, tuple(nodes), network.outputs)
    result.__dict__["program"] = network.program._replace(theta=theta)  # saves compiling it again
    return result
