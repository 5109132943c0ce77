"""Proof that an equation is defined, bounded and, where asked, monotone on a whole box of inputs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from kanbench.network.graph import Floats, Network
from kanbench.network.intervals import PROVED, bounds, first_not_monotone
from kanbench.network.ladder import Certificate


def widened_box(X: Floats, levels: Sequence[int] | None = None, margin: float = 0.1) -> Floats:
    """Each input's range, widened by that share of it at both ends, as inputs by (low, high).

    A column that is never negative stays so: its box reaches down to half its minimum at most, where
    logarithms and reciprocals are still defined.
    """
    low, high = X.min(axis=0), X.max(axis=0)
    extra = margin * (high - low)
    box = np.column_stack([np.where(low >= 0, np.maximum(low - extra, low / 2), low - extra), high + extra])
    for column, count in enumerate([] if levels is None else levels):
        if count:
            box[column] = 0, count - 1
    return box


def value_bounds(network: Network, box: Floats) -> Floats | None:
    """Every value's (low, high) on the box, or None where the network may be undefined there."""
    program = network.program
    if not np.isfinite(program.theta).all():
        return None
    failed, result = bounds(*program[:3], program.theta, box, -1)
    return result[:, :2] if failed == PROVED and np.isfinite(result[:, :2]).all() else None


def certify(network: Network, box: ArrayLike, monotone: ArrayLike | None = None) -> Certificate | None:
    """The certificate of a symbolic network, or None where the proof fails."""
    limits = np.array(box, dtype=np.float64).reshape(network.n_inputs, 2)
    directions = np.zeros(len(limits), np.int64) if monotone is None else np.array(monotone, dtype=np.int64)
    values, program = value_bounds(network, limits), network.program
    if values is None or any(
        first_not_monotone(*program[:3], program.theta, limits, directions, output) != PROVED
        for output in network.outputs
    ):
        return None
    return Certificate(
        box=tuple((low, high) for low, high in limits.tolist()),
        bounds=tuple((low, high) for low, high in values[list(network.outputs)].tolist()),
        monotone=tuple(directions.tolist()),
    )
