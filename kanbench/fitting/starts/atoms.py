"""What the monomials of a sparse ratio are made of, and the steps by which they change."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import charge
from kanbench.network.constants import ONE, ZERO, Held
from kanbench.network.graph import Floats, Network, Node, Shape, Term
from kanbench.network.intervals import GAP_HIGH, GAP_LOW, HIGH, LOW

_MOST_PAIRED = 5  # inputs, up to which pairs of them give atoms too
_ANGLES = (
    0.5,
    4.5 * math.pi,
)  # the least span and the largest value of an input that may be an angle in radians
_COSTS = 1.0, 3.0, 5.0  # of an input, of a function of one, and of a function of two
_EXTREME = 1e9  # a step's values are kept within this factor of one, for single precision


class Atom(NamedTuple):
    function: str  # "power" for an input itself
    argument: Node  # of the inputs


def _node(*terms: dict[int, float], signs: tuple[float, ...] = (ONE, ONE)) -> Node:
    products = [tuple(Shape(j, exponent=Held(power)) for j, power in term.items()) for term in terms]
    return Node(ZERO, tuple(Term(sign, factors) for sign, factors in zip(signs, products, strict=False)))


def _functions(problem: Problem, inputs: list[int]) -> list[Atom]:
    """Waves of angles, of their differences and of their products; logarithms of inputs and of their
    ratios."""
    box, allows = problem.tight_box, problem.settings.allows
    angles = [
        j for j in inputs if box[j, HIGH] - box[j, LOW] > _ANGLES[0] and np.abs(box[j]).max() < _ANGLES[1]
    ]
    positive = [j for j in inputs if box[j, LOW] > 0]
    phases = [_node({j: 1}) for j in angles]
    ratios = [_node({j: 1}) for j in positive]
    if len(inputs) <= _MOST_PAIRED:
        for a, b in combinations(angles, 2):
            phases += [_node({a: 1}, {b: 1}, signs=(ONE, -ONE)), _node({a: 1, b: 1})]
        ratios += [_node({a: 1, b: -1}) for a, b in combinations(positive, 2)]
    waves = [Atom(name, phase) for phase in phases for name in ("sin", "cos") if allows(name)]
    return waves + [Atom("log", ratio) for ratio in ratios if allows("log")]


def monomial_values(values: Floats, exponents: Floats) -> Floats:
    """Each row of exponents' monomial of the atoms, by rows."""
    signs = 1 - 2 * ((np.abs(exponents) @ (values < 0)) % 2)
    return signs * np.exp(exponents @ np.log(np.abs(values) + 1e-300))


class Atoms:
    """The inputs come first. Each atom's values are divided by their median size."""

    def __init__(self, problem: Problem, inputs: list[int], with_functions: bool) -> None:
        self.problem, self.inputs = problem, inputs
        self.atoms = [Atom("power", _node({j: 1})) for j in inputs] + (
            _functions(problem, inputs) if with_functions else []
        )
        self.nodes = [atom.argument for atom in self.atoms]
        self.nodes += [
            Node(ZERO, (Term(ONE, (Shape(problem.n_inputs + a, atom.function),)),))
            for a, atom in enumerate(self.atoms)
        ]
        self.first = problem.n_inputs + len(self.atoms)  # the number of the first atom's value
        network = Network(
            problem.n_inputs, tuple(self.nodes), tuple(range(self.first, self.first + len(self.atoms)))
        )
        values = network.predict_compiled(problem.X).T
        self.scales = np.median(np.abs(values), axis=1) + 1e-300
        self.values = np.ascontiguousarray(values / self.scales[:, None])
        self.logs = np.log(np.abs(self.values[: len(inputs)]) + 1e-30)
        self.logs -= self.logs.mean(axis=1, keepdims=True)
        reads = [len(network.inputs_behind[output]) for output in network.outputs]
        self.costs = np.array([_COSTS[count * (a >= len(inputs))] for a, count in enumerate(reads)])
        self.steps = self._steps()
        sizes = np.exp(np.log(np.abs(self.values) + 1e-300).T @ self.steps.T).clip(1 / _EXTREME, _EXTREME)
        is_negative = ((self.values < 0).T @ np.abs(self.steps).T).astype(np.int32) & 1
        self.step_values = np.where(is_negative, -sizes, sizes).astype(np.float32)
        self.step_squares = self.step_values**2
        charge(600 + 40 * len(self.atoms) + 0.02 * sizes.size)

    def _exponents(self, a: int) -> list[float]:
        """An atom that may reach zero takes no negative power, and one that may be negative no root."""
        if a >= len(self.inputs):
            is_apart = self.costs[a] == _COSTS[1] and (self.values[a].min() > 0 or self.values[a].max() < 0)
            return [1, -1] if is_apart else [1]
        row = self.problem.tight_box[self.inputs[a]]
        signs = [1, -1] if row[LOW] > 0 or row[HIGH] < 0 or row[GAP_LOW] < 0 < row[GAP_HIGH] else [1]
        sizes = [1, 2] + [0.5] * bool(row[LOW] >= 0) + [3, 4, 6] * (len(self.atoms) <= 2)
        return [sign * size for sign in signs for size in sizes]

    def _steps(self) -> Floats:
        """No step, one atom's, and that together with one input's."""
        unit = np.eye(len(self.atoms))
        count = len(self.inputs)
        singles = np.array([exponent * unit[a] for a in range(len(unit)) for exponent in self._exponents(a)])
        sizes = np.abs(singles[:, :count]).sum(axis=1)
        seconds = singles[sizes > 0 if count <= _MOST_PAIRED and len(unit) == count else sizes == 1]
        steps = np.vstack([0 * unit[:1], singles, (singles[:, None] + seconds).reshape(-1, len(unit))])
        return steps[np.unique(steps @ np.cos(np.arange(1.0, len(unit) + 1)).round(9), return_index=True)[1]]

    def nearest(self, exponents: Floats) -> Floats:
        """The inputs' nearest exponents on the lattice: whole ones, or halves where they are plainly that."""
        own = self.steps[:, : len(self.inputs)]
        halves = np.rint(2 * exponents) / 2
        nearest = np.where(
            (own % 1).any(axis=0) & (np.abs(exponents - halves) < 0.1), halves, np.rint(exponents)
        )
        return nearest.clip(np.where(own.min(axis=0) < 0, -12, 0), 12)

    def network(self, terms: Floats, coefficients: Floats, unit: float) -> Network:
        """`unit` times the ratio, with the monomial that the numerator's terms share taken outside it."""
        n_inputs = self.problem.n_inputs
        nodes = list(self.nodes)
        is_below = terms[:, -1] > 0

        def factors(row: Floats) -> tuple[Shape, ...]:
            return tuple(
                Shape(self.first + a, scale=1 / self.scales[a], exponent=Held(row[a]))
                for a in np.flatnonzero(row).tolist()
            )

        def total(weights: Floats, rows: Floats) -> Shape:
            parts = [Term(weight, factors(row)) for weight, row in zip(weights.tolist(), rows, strict=True)]
            nodes.append(
                Node(
                    sum([t.weight for t in parts if not t.factors], ZERO),
                    tuple(t for t in parts if t.factors),
                )
            )
            return Shape(n_inputs + len(nodes) - 1)

        above = terms[~is_below, :-1]
        below = np.vstack([terms[is_below, :-1], 0 * terms[:1, :-1]])
        shared = np.maximum(above.min(axis=0), 0) + np.minimum(above.max(axis=0), 0)
        lowest = below.min(axis=0)  # clearing these leaves no fraction within the denominator
        parts = [*factors(shared - lowest), total(unit * coefficients[~is_below], above - shared)]
        if is_below.any():
            parts.append(
                total(np.append(-coefficients[is_below], 1.0), below - lowest)._replace(exponent=-ONE)
            )
        return Network(n_inputs, (*nodes, Node(ZERO, (Term(ONE, tuple(parts)),))), (n_inputs + len(nodes),))
