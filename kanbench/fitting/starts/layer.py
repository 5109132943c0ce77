"""A layer of tanh units as an equation. It suits smooth responses in which everything interacts, where one
edit at a time gains little."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.inputs import most_relevant
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import meter
from kanbench.fitting.solver.layer import Layer, training_work
from kanbench.fitting.starts.plain import Context
from kanbench.network.constants import ONE, ZERO
from kanbench.network.graph import Floats, Network, Node, Shape, Term
from kanbench.network.surgery import with_node

_LEAST_INPUTS, MOST_INPUTS = 3, 12
LEAST_ROWS = 150
LAYER_ORIGIN = "tanh layer"
_SKEW = 2.5  # a positive input whose upper half is this many times as long as its lower enters as a logarithm
_START_UNITS, _START_ROWS = 16, 2000


def features(problem: Problem, inputs: Sequence[int]) -> list[Shape]:
    """What the units read of those inputs, or nothing if the settings rule a layer out."""
    settings = problem.settings
    if problem.is_constrained or not (
        settings.hidden_layers and settings.allows("tanh") and settings.allows("power")
    ):
        return []
    shapes = []
    for j in (j for j in inputs if not problem.levels[j]):
        low, middle, high = np.quantile(problem.X[:_START_ROWS, j], [0, 0.5, 1])
        is_skewed = problem.wide_box[j, 0] > 0 and high - middle > _SKEW * (middle - low) > 0
        if low < high:
            shapes.append(Shape(j, "log") if is_skewed and settings.allows("log") else Shape(j))
    return shapes if len(shapes) > 1 else []


class Design(NamedTuple):
    """The features, standardised, after a column of ones."""

    shapes: Sequence[Shape]
    means: Floats
    spreads: Floats

    @classmethod
    def of(cls, shapes: Sequence[Shape], X: Floats) -> "Design":
        values = np.array([shape(X[:, shape.source]) for shape in shapes])
        return cls(shapes, values.mean(axis=1), values.std(axis=1) + 1e-300)

    def __call__(self, X: Floats) -> Floats:
        values = np.column_stack([shape(X[:, shape.source]) for shape in self.shapes])
        return np.column_stack([np.ones(len(X)), (values - self.means) / self.spreads])

    def node(self, weights: Floats) -> Node:
        slopes = weights[1:] / self.spreads
        terms = (
            Term(slope, (shape,)) for slope, shape in zip(slopes.tolist(), self.shapes, strict=True) if slope
        )
        return Node(float(weights[0] - slopes @ self.means), tuple(terms))

    def network(self, layer: Layer, n_inputs: int, scale: float = 1.0) -> Network:
        """With an output for each target, times `scale`. A unit that several read is a node of its own."""
        inner, outer = layer.split(layer.theta)
        nodes, reads = list[Node](), {}
        for unit in np.flatnonzero(outer[:, : layer.units].any(axis=0)).tolist():
            nodes.append(self.node(inner[unit]))
            reads[unit] = Shape(n_inputs + len(nodes) - 1, "tanh")
            if np.count_nonzero(outer[:, unit]) > 1:
                nodes.append(Node(ZERO, (Term(ONE, (reads[unit],)),)))
                reads[unit] = Shape(n_inputs + len(nodes) - 1)
        first = n_inputs + len(nodes)
        for weights in scale * outer:
            line = self.node(weights[layer.units :])
            terms = tuple(
                Term(float(weights[unit]), (read,)) for unit, read in reads.items() if weights[unit]
            )
            nodes.append(Node(line.bias, line.terms + terms))
        return Network(n_inputs, tuple(nodes), tuple(range(first, n_inputs + len(nodes))))


def layer_work(problem: Problem) -> float:
    """About what the start takes; infinite on a table that it does not suit."""
    numeric = sum(not problem.levels[j] for j in problem.varying)
    if problem.n_rows < LEAST_ROWS or numeric < _LEAST_INPUTS or problem.norm:
        return math.inf
    width = min(numeric, MOST_INPUTS) + 1
    return training_work(min(problem.n_rows, _START_ROWS), _START_UNITS, width, 1)


def tanh_layer(context: Context) -> Iterator[Network]:
    problem = context.problem.variant(_START_ROWS, context.problem.is_tight)
    if shapes := features(problem, most_relevant(problem, MOST_INPUTS)):
        design = Design.of(shapes, problem.X)
        spread = float(np.sqrt(problem.null_deviance / problem.weights.sum()))
        targets = (problem.y[:, None] - problem.mean) / spread
        root_weights = problem.root_weights / np.sqrt(problem.weights.mean())
        layer = Layer.trained(design(problem.X), targets, root_weights, _START_UNITS, context.rng)
        while layer.prune(2 + 2 * context.objective.price) and not meter().overdue:
            pass
        network = design.network(layer, problem.n_inputs, spread)
        top = network.nodes[-1]
        yield with_node(network, len(network.nodes) - 1, top._replace(bias=top.bias + problem.mean))
