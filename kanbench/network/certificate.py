"""Proof that an equation is defined, bounded and, where asked, monotone on a whole box of inputs.

It needs only NumPy, so that loading a model can repeat it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from kanbench.network.graph import Floats, Ints, Network
from kanbench.network.intervals import GAP_HIGH, GAP_LOW, HIGH, LOW, PROVED, bounds, first_not_monotone
from kanbench.network.ladder import Certificate

MARGIN = 0.1  # of each input's range, at both ends


def widened_box(X: Floats, levels: Sequence[int] | None = None, margin: float = MARGIN) -> Floats:
    """Each input's range, widened by that share of it at both ends, as inputs by (low, high).

    A column that keeps one sign stays so: its box reaches at most halfway to zero, where logarithms and
    reciprocals are still defined.
    """
    low = np.nanmin(X, axis=0)
    high = np.nanmax(X, axis=0)
    extra = margin * (high - low)
    lower = np.where(low >= 0, np.maximum(low - extra, low / 2), low - extra)
    upper = np.where(high < 0, np.minimum(high + extra, high / 2), high + extra)
    box = np.column_stack([lower, upper])
    for column, count in enumerate([] if levels is None else levels):
        if count:
            box[column] = 0, count - 1
    return box


def certify(
    network: Network,
    box: ArrayLike,
    monotone: ArrayLike | None = None,
    gaps: Sequence[tuple[int, float, float]] = (),
) -> Certificate | None:
    """The certificate of a symbolic network, or None where the proof fails.

    Each gap, at most one for an input, is its position and an open interval that the box leaves out.
    """
    limits = np.zeros((network.n_inputs, 4))
    program = network.program
    limits[:, :GAP_LOW] = np.reshape(box, (network.n_inputs, 2))
    for position, low, high in gaps:
        limits[position, GAP_LOW:] = low, high
    directions = np.zeros(len(limits), np.int64) if monotone is None else np.array(monotone, dtype=np.int64)
    with np.errstate(all="ignore"):
        failed, known = bounds(program, program.theta, limits, -1)
        if failed != PROVED or not (
            np.isfinite(known[:, :GAP_LOW]).all() and np.isfinite(program.theta).all()
        ):
            return None
        if first_not_monotone(program, program.theta, limits, directions) != PROVED:
            return None
    return as_certificate(network, known, directions)


def as_certificate(network: Network, known: Floats, monotone: Ints) -> Certificate:
    """From the bounds on every value, once they and the directions are proved."""
    box = known[: network.n_inputs].tolist()
    return Certificate(
        box=tuple((row[LOW], row[HIGH]) for row in box),
        bounds=tuple((low, high) for low, high in known[list(network.outputs), :GAP_LOW].tolist()),
        monotone=tuple(monotone.tolist()),
        gaps=tuple(
            (j, row[GAP_LOW], row[GAP_HIGH]) for j, row in enumerate(box) if row[GAP_LOW] < row[GAP_HIGH]
        ),
    )
