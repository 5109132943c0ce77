"""A network's edges as curves, for the pictures."""

from typing import NamedTuple

import numpy as np

from kanbench.equations.equation import Equation
from kanbench.equations.expressions import Builder, numbered_nodes, readable_definitions
from kanbench.models.equation.model import EquationModel
from kanbench.network.graph import Floats, Network, Spline, Table, Term

_SAMPLE_ROWS = 1000
_CURVE_POINTS = 120


class Edge(NamedTuple):
    """All that a node takes from one value by addition, or else one factor of a product."""

    node: int
    source: int
    terms: tuple[Term, ...]
    product: int | None  # which of the node's terms it is a factor of

    @property
    def is_table(self) -> bool:
        return isinstance(self.terms[0].factors[0], Table)

    def curve(self, span: tuple[float, float]) -> tuple[Floats, Floats]:
        first = self.terms[0].factors[0]
        u = (
            np.arange(float(len(first.values)))
            if isinstance(first, Table)
            else np.linspace(*span, _CURVE_POINTS)
        )
        with np.errstate(all="ignore"):
            return u, np.sum([term.weight * term.factors[0](u) for term in self.terms], axis=0)


def edges_into(network: Network, node: int) -> list[Edge]:
    added: dict[int, list[Term]] = {}
    multiplied = []
    for position, term in enumerate(network.nodes[node - network.n_inputs].terms):
        if len(term.factors) == 1:
            added.setdefault(term.factors[0].source, []).append(term)
        else:
            multiplied += [Edge(node, f.source, (Term(1.0, (f,)),), position) for f in term.factors]
    return [Edge(node, source, tuple(terms), None) for source, terms in sorted(added.items())] + multiplied


def as_printed(equation: Equation) -> tuple[Builder, dict[int, str]]:
    """A builder that writes each value as the equation does, and the nodes that have a symbol there."""
    builder, defined = Builder.from_symbols(equation.symbols), dict(readable_definitions(equation))
    named = {value: symbol for value, symbol in enumerate(equation.symbols.values) if symbol in defined}
    for value, node in numbered_nodes(equation.network):
        if value not in named:
            builder.values[value] = builder.node(node)
    return builder, named


def value_spans(model: EquationModel, network: Network) -> list[tuple[float, float]]:
    """Where to draw each value: a spline's grid, an input's valid range, or what a node takes on those."""
    grids = {
        f.source: (f.knots[f.degree], f.knots[-f.degree - 1])
        for f in network.factors()
        if isinstance(f, Spline)
    }
    inputs = model.preparation.inputs
    box = model.validity.ranges if model.certificate else [(c.fill - 1, c.fill + 1) for c in inputs]
    spans = [grids.get(value, span) for value, span in enumerate(box)]
    hidden = range(network.n_inputs, network.n_inputs + len(network.nodes))
    rng = np.random.default_rng(0)
    # A node is extreme in the corners of the box, so two thirds of each input's draws are at its ends.
    columns = [
        rng.integers(len(column.levels), size=_SAMPLE_ROWS)
        if column.levels
        else np.interp(rng.uniform(-1, 2, _SAMPLE_ROWS), (0, 1), span)
        for column, span in zip(inputs, spans, strict=True)
    ]
    with np.errstate(all="ignore"):
        values = network.values(np.column_stack(columns).astype(np.float64))
    for value in hidden:
        taken = np.nan_to_num(values[value])
        spans.append(grids.get(value, (taken.min(), taken.max())))
    return spans
