"""The immutable network that every stage reads and returns.

Values are numbered: the inputs first, in their original units, then the nodes in order. A node is
`bias + sum(weight * product(factors))`, and a factor is a function of one earlier value. A term with one
factor is an edge of a classical KAN; a term with several is a product node.

Each constant is free or held: see `constants`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kanbench.network.constants import ONE, ZERO
from kanbench.network.library import FUNCTIONS

if TYPE_CHECKING:
    from kanbench.network.program import Program

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Singles = NDArray[np.float32]
Mask = NDArray[np.bool_]

_ROWS_PER_BLOCK = 16384  # keeps NumPy's temporaries in cache


class Shape(NamedTuple):
    """The library function `function(scale * (u - shift))`. Only `power` reads the exponent."""

    source: int
    function: str = "power"
    scale: float = ONE
    shift: float = ZERO
    exponent: float = ONE

    @property
    def is_linear(self) -> bool:
        return self.exponent == 1 and self.function == "power"

    def __call__(self, u: Floats) -> Floats:
        z = u - self.shift if self.shift else u
        return FUNCTIONS[self.function].apply(np, z if self.scale == 1 else self.scale * z, self.exponent)


class Spline(NamedTuple):
    """SciPy's `BSpline(knots, coefficients, degree)` on its base interval, and its tangents outside."""

    source: int
    knots: tuple[float, ...]
    coefficients: tuple[float, ...]
    degree: int

    def __call__(self, u: Floats) -> Floats:
        alone = Network(1, (Node(0.0, (Term(1.0, (self._replace(source=0),)),)),), (1,))
        return alone.predict(u[:, None])[:, 0]


class Table(NamedTuple):
    """One value for each level of a categorical input, whose column holds the codes 0, 1, 2, ..."""

    source: int
    values: tuple[float, ...]

    def __call__(self, u: Floats) -> Floats:
        return np.asarray(self.values)[u.astype(np.intp)]


Factor = Shape | Spline | Table


class Term(NamedTuple):
    weight: float
    factors: tuple[Factor, ...]

    def __call__(self, values: list[Floats]) -> Floats:
        product = self.weight * self.factors[0](values[self.factors[0].source])
        for factor in self.factors[1:]:
            product *= factor(values[factor.source])
        return product


class Node(NamedTuple):
    bias: float
    terms: tuple[Term, ...] = ()
    name: str = ""  # under which it is printed, if it means something to a reader


@dataclass(frozen=True)
class Network:
    n_inputs: int
    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]  # value numbers, so the first node is `n_inputs`

    def factors(self) -> Iterator[Factor]:
        return (factor for node in self.nodes for term in node.terms for factor in term.factors)

    @cached_property
    def constants(self) -> list[float]:
        """The biases, the weights, then each factor's own."""
        terms = [term for node in self.nodes for term in node.terms]
        found = [node.bias for node in self.nodes] + [term.weight for term in terms]
        for term in terms:
            for factor in term.factors:
                if isinstance(factor, Shape):
                    found += factor[2:]
                else:
                    found += factor.values if isinstance(factor, Table) else factor.coefficients
        return found

    def __getstate__(self) -> dict[str, object]:
        """Without the cached properties."""
        return {"n_inputs": self.n_inputs, "nodes": self.nodes, "outputs": self.outputs}

    @cached_property
    def is_symbolic(self) -> bool:
        return not any(isinstance(factor, Spline) for factor in self.factors())

    @cached_property
    def used_inputs(self) -> tuple[int, ...]:
        return tuple(sorted({f.source for f in self.factors() if f.source < self.n_inputs}))

    @cached_property
    def inputs_behind(self) -> list[frozenset[int]]:
        """For each value, the inputs that it depends on."""
        behind = [frozenset([j]) for j in range(self.n_inputs)]
        for node in self.nodes:
            behind.append(frozenset().union(*[behind[f.source] for term in node.terms for f in term.factors]))
        return behind

    def nodes_behind(self, values: Iterable[int]) -> list[int]:
        """The numbers of the nodes among those values, and of all the nodes that they read."""
        reached, waiting = set[int](), list(values)
        while waiting:
            if (value := waiting.pop()) >= self.n_inputs and value not in reached:
                reached.add(value)
                waiting += (
                    f.source for term in self.nodes[value - self.n_inputs].terms for f in term.factors
                )
        return sorted(reached)

    @cached_property
    def shared_nodes(self) -> list[int]:
        """The numbers of those that several outputs depend on."""
        readers = Counter(number for output in self.outputs for number in self.nodes_behind([output]))
        return sorted(number for number, count in readers.items() if count > 1)

    @cached_property
    def program(self) -> "Program":
        """The flat arrays that the compiled kernels run."""
        from kanbench.network.program import compile_network

        return compile_network(self)

    def values(self, X: Floats) -> list[Floats]:
        """Every input's and node's value on each row."""
        values = list(np.ascontiguousarray(X.T, dtype=np.float64))
        for node in self.nodes:
            total = np.full(len(X), node.bias, dtype=np.float64)
            for term in node.terms:
                total += term(values)
            values.append(total)
        return values

    def predict(self, X: Floats) -> Floats:
        """Rows by outputs. An equation needs only NumPy, so a saved model predicts without compiling."""
        if not self.is_symbolic:
            return self.predict_compiled(X)
        result = np.empty((len(X), len(self.outputs)))
        for start in range(0, len(X), _ROWS_PER_BLOCK):
            values = self.values(X[start : start + _ROWS_PER_BLOCK])
            for column, output in enumerate(self.outputs):
                result[start : start + _ROWS_PER_BLOCK, column] = values[output]
        return result

    def predict_compiled(self, X: Floats) -> Floats:
        """The same through the compiled kernel, which splines need."""
        from kanbench.network.kernels import predict

        rows = np.ascontiguousarray(X, dtype=np.float64)
        if rows.shape[1] != self.n_inputs:
            raise ValueError(f"The network has {self.n_inputs} inputs, not {rows.shape[1]}")
        return predict(self.program, rows)
