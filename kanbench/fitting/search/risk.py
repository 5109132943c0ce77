"""What may go wrong on new rows, measured on one fixed set of probe points."""

import math
from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.losses import IDENTITY
from kanbench.fitting.problem.rows import Rows
from kanbench.fitting.solver.linearisation import Linearisation
from kanbench.network.graph import Floats
from kanbench.network.jit import compiled
from kanbench.network.kernels import backward, forward
from kanbench.network.library import COS, GAUSSIAN, SIN
from kanbench.network.program import CODE, FIRST, SOURCE, Program

_PHASE_ROWS = 1500
_NARROW = (
    0.1  # of its peak: the mean of a narrow bump over the rows, and the height from which a row is on it
)
_OWN_CONSTANT = 0.9  # leverage


class Probes(NamedTuple):
    inputs: Floats  # inputs by points: first those between the rows, then as many all over the box
    anchors: Floats  # the index of the row from which each of the first was drawn
    centre: float  # outputs are compared on the scale asinh((value - centre) / spread)
    spread: float
    low: float  # the targets' range, on that scale
    high: float


@compiled
def overshoot(probes: Probes, link: int, low: float, high: float) -> float:
    """How far those values lie outside the targets' range, in units of that range."""
    if link == IDENTITY:
        low = math.asinh((low - probes.centre) / probes.spread)
        high = math.asinh((high - probes.centre) / probes.spread)
    return max(probes.low - low, high - probes.high) / (probes.high - probes.low + 1e-300)


@compiled
def on_probes(program: Program, rows: Rows, at: Linearisation, probes: Probes) -> tuple[float, float, float]:
    """The overshoot between the rows and over the box, and the mean predictive variance between the rows,
    in units of the noise."""
    count, output = len(probes.anchors), program.outputs[0]
    near = forward(program, program.theta, probes.inputs, 0, count)
    far = forward(program, program.theta, probes.inputs, count, 2 * count).nodes[output]
    values, weights = near.nodes[output], np.empty(count)
    for k, row in enumerate(probes.anchors):
        # A probe has its row's weight, or less where its value is far larger, as under relative weights.
        larger = (abs(values[k] - probes.centre) + probes.spread) / (
            abs(at.nodes[output, row] - probes.centre) + probes.spread
        )
        weights[k] = at.by_node[output, row] / max(larger / 3, 1.0)
    spread = np.dot(
        at.root, backward(program, program.theta, probes.inputs, 0, near, output, weights, at.columns)[0]
    ).ravel()
    return (
        overshoot(probes, rows.link, values.min(), values.max()),
        overshoot(probes, rows.link, far.min(), far.max()),
        np.dot(spread, spread) / count,
    )


@compiled
def unseen_phase(program: Program, rows: Rows, at: Linearisation) -> float:
    """For each wave, the square of the phase across the gap between rows that a random point falls in;
    summed."""
    total = 0.0
    for f in range(len(program.factors)):
        code, source = program.factors[f, CODE], program.factors[f, SOURCE]
        if code == SIN or code == COS:  # noqa: SIM109
            u = rows.inputs[source] if source < program.n_inputs else at.nodes[source - program.n_inputs]
            ordered, squares = np.sort(u[:_PHASE_ROWS]), 0.0
            first, last = (
                len(ordered) // 20,
                len(ordered) - 1 - len(ordered) // 20,
            )  # the tails are always sparse
            for i in range(first, last):
                squares += (ordered[i + 1] - ordered[i]) ** 2
            total += (
                program.theta[program.factors[f, FIRST]] * squares / (ordered[last] - ordered[first] + 1e-300)
            ) ** 2
    return total


@compiled
def has_spike(program: Program, at: Linearisation) -> bool:
    """Whether a narrow Gaussian is there for a row that has its constants to itself. That is a spike on a
    wild value, which would then no longer show as one."""
    for f in range(len(program.factors)):
        bump = at.values[f]
        is_narrow = program.factors[f, CODE] == GAUSSIAN and bump.mean() < _NARROW
        if is_narrow and (at.leverage * (bump > _NARROW)).max() > _OWN_CONSTANT:
            return True
    return False
