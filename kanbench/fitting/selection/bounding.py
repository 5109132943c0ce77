"""Keeping an equation within the user's bounds: by a proof where it holds as it is, or else by a clamp."""

import math

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.network.constants import ONE, ZERO, Held
from kanbench.network.graph import Floats, Network, Node, Shape, Term
from kanbench.network.intervals import HIGH, LOW
from kanbench.network.size import output_sizes
from kanbench.network.surgery import single, topped, with_node

_MOST_PIECES = 2000  # of the box, for one proof
_SHORT_DIGITS = 12  # at which the difference of two short numbers is short again


def is_proved(problem: Problem, network: Network, low: float, high: float) -> bool:
    """Whether the output stays from `low` to `high` on the wide box.

    Intervals are too wide where an input occurs twice, and less so on a smaller box. So each piece on which
    the proof fails is halved, along the input that has been halved least.
    """
    top, whole = network.nodes[-1], problem.wide_box
    if (top.bias, math.inf) == (low, high) or (-math.inf, top.bias) == (low, high):
        # Only the sign of the rest matters then, and no interval is widened past zero.
        network = with_node(network, len(network.nodes) - 1, top._replace(bias=ZERO))
        low, high = low - top.bias, high - top.bias
    inputs = [j for j in network.used_inputs if not problem.levels[j] and whole[j, LOW] < whole[j, HIGH]]
    pieces: list[tuple[Floats, int]] = [(whole, 0)]
    for _ in range(_MOST_PIECES):
        box, depth = pieces.pop()
        known = problem.bounds(network, box)
        if known is None or known[-1, LOW] < low or known[-1, HIGH] > high:
            if not inputs or known is None or known[-1, HIGH] < low or known[-1, LOW] > high:
                return False
            j = inputs[depth % len(inputs)]
            for end in (LOW, HIGH):
                half = box.copy()
                half[j, end] = (box[j, LOW] + box[j, HIGH]) / 2
                pieces.append((half, depth + 1))
        if not pieces:
            return True
    return False


def _ramped(network: Network, bias: float, corner: float, sign: float) -> Network:
    """bias + sign * max(0, sign * (y - corner))"""
    ramp = Shape(network.outputs[0], "ramp", Held(sign), Held(corner))
    return topped(network, Node(Held(bias), (Term(Held(sign), (ramp,)),)))


def _clamped(network: Network, low: float, high: float) -> Network:
    """A ramp is never negative, also in floating point. So the bounds hold to the last digit."""
    if high == math.inf:
        return network if low == -math.inf else _ramped(network, low, low, ONE)
    if low == -math.inf:
        return _ramped(network, high, high, -ONE)
    width = float(f"{high - low:.{_SHORT_DIGITS}g}")
    width = width if high - width >= low else high - low
    while high - width < low:
        width = math.nextafter(width, 0)
    return _ramped(_ramped(network, ZERO, low, ONE), high, width, -ONE)


def bounded(problem: Problem, network: Network) -> Network:
    """An equation, with its link written in, clamped at each bound that cannot be proved."""
    low, high = problem.settings.limits
    if (low, high) == (-math.inf, math.inf):
        return network
    if not network.used_inputs:
        return single(
            network.n_inputs, float(network.predict(np.zeros((1, network.n_inputs))).clip(low, high)[0, 0])
        )
    # A clamp at one bound computes bound - (bound - y), whose rounding could cross the other.
    slack = 4 * math.ulp(max(abs(end) for end in (low, high) if math.isfinite(end)))
    if is_proved(problem, network, low, high):
        return network
    if high == math.inf or is_proved(problem, network, -math.inf, high - slack):
        return _clamped(network, low, math.inf)
    if low == -math.inf or is_proved(problem, network, low + slack * bool(low), math.inf):
        return _clamped(network, -math.inf, high)
    return _clamped(network, low, high)


def clamp_size(problem: Problem, network: Network) -> int:
    """The nodes that `bounded` adds, to an equation whose link is not yet written in."""
    linked = problem.loss.linked(network)
    return output_sizes(bounded(problem, linked))[0] - output_sizes(linked)[0]
