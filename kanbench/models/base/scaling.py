"""Scaled units for the models that need them, and the way back to a network in original units."""

from dataclasses import dataclass

import numpy as np

from kanbench.fitting.problem.losses import IDENTITY, LOG, Loss
from kanbench.network.graph import Factor, Floats, Network, Node, Shape, Spline, Table, Term


@dataclass(frozen=True)
class Scaling:
    """Maps a numeric column to `(x - offset) / span`, and a categorical one to its levels' indicators."""

    offset: Floats
    span: Floats
    levels: tuple[int, ...]  # per column; 0 for a numeric one

    @classmethod
    def min_max(cls, X: Floats, levels: tuple[int, ...] | None = None, centred: bool = False) -> "Scaling":
        """To [0, 1], or to [-1, 1] if centred. A constant column becomes 0."""
        half_range = np.ptp(X, axis=0) / 2
        if centred:
            return cls._of(X.min(axis=0) + half_range, half_range, levels)
        return cls._of(X.min(axis=0), 2 * half_range, levels)

    @classmethod
    def standard(cls, X: Floats, levels: tuple[int, ...] | None = None) -> "Scaling":
        """To zero mean and unit variance."""
        return cls._of(X.mean(axis=0), X.std(axis=0) * (np.ptp(X, axis=0) > 0), levels)

    @classmethod
    def _of(cls, offset: Floats, span: Floats, levels: tuple[int, ...] | None) -> "Scaling":
        return cls(
            offset, np.where(span > 0, span, 1.0), (0,) * len(span) if levels is None else tuple(levels)
        )

    def transform(self, X: Floats) -> Floats:
        scaled = self.keeping_codes(X)
        if not any(self.levels):
            return scaled
        return np.hstack(
            [
                X[:, [i]] == np.arange(count) if count else scaled[:, [i]]
                for i, count in enumerate(self.levels)
            ],
            dtype=np.float64,
        )

    def keeping_codes(self, X: Floats) -> Floats:
        """For models that take categories as they are."""
        return np.where(np.array(self.levels) > 0, X, (X - self.offset) / self.span)

    def restore(self, scaled: Floats) -> Floats:
        """The inverse of `transform`, for numeric columns."""
        return scaled * self.span + self.offset


def target_scaling(Y: Floats, weights: Floats | None, loss: Loss) -> Scaling:
    """Standardised, or under a log link divided by the mean. Two classes stay 0 and 1."""
    if loss.link == IDENTITY:
        return Scaling.standard(Y)
    spans = np.average(Y, axis=0, weights=weights) if loss.link == LOG else np.ones(Y.shape[1])
    return Scaling(np.zeros(Y.shape[1]), spans, (0,) * Y.shape[1])


def in_original_units(network: Network, inputs: Scaling, outputs: Scaling) -> Network:
    """Fold both scalings into a layered network whose terms have one factor each."""
    nodes = [_with_original_inputs(node, inputs, network.n_inputs) for node in network.nodes]
    for value, offset, span in zip(
        network.outputs, outputs.offset.tolist(), outputs.span.tolist(), strict=True
    ):
        bias, terms, _ = nodes[value - network.n_inputs]
        scaled_terms = tuple(Term(term.weight * span, term.factors) for term in terms)
        nodes[value - network.n_inputs] = Node(bias * span + offset, scaled_terms)
    surplus = network.n_inputs - len(inputs.levels)
    return Network(len(inputs.levels), tuple(nodes), tuple(value - surplus for value in network.outputs))


def _with_original_inputs(node: Node, inputs: Scaling, n_scaled: int) -> Node:
    origins = [(column, level) for column, count in enumerate(inputs.levels) for level in range(count or 1)]
    terms = []
    tables: dict[int, Floats] = {}
    for weight, (factor,) in node.terms:
        if factor.source >= n_scaled:
            terms.append(
                Term(weight, (factor._replace(source=factor.source - n_scaled + len(inputs.levels)),))
            )
            continue
        column, level = origins[factor.source]
        if count := inputs.levels[column]:
            # The edges of all of a column's indicators add up to one table.
            indicator = (np.arange(count) == level).astype(np.float64)
            tables[column] = tables.get(column, 0.0) + weight * factor(indicator)
        else:
            offset, span = float(inputs.offset[column]), float(inputs.span[column])
            terms.append(Term(weight, (_stretched(factor._replace(source=column), offset, span),)))
    terms += [Term(1.0, (Table(column, tuple(values.tolist())),)) for column, values in tables.items()]
    return Node(node.bias, tuple(terms))


def _stretched(factor: Factor, offset: float, span: float) -> Factor:
    if isinstance(factor, Spline):
        return factor._replace(knots=tuple(offset + span * knot for knot in factor.knots))
    assert isinstance(factor, Shape)
    return factor._replace(scale=factor.scale / span, shift=offset + span * factor.shift)
