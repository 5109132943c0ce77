"""Interval arithmetic: bounds on a network's values, and on one partial derivative.

These functions run as they are when a model is loaded, and compiled within the solver. Every result is
widened by more than the rounding error of the operations that made it.

A value's range is (low, high) less an open gap, which is empty when its ends are equal. Gaps let a pole lie
between two separate ranges of an input, as in 1/d with 1 <= |d| <= 100.
"""

import math

import numpy as np

from kanbench.network.graph import Floats, Ints
from kanbench.network.library import COS, POWER, SIGN, SILU, SIN, STEP, TABLE, TAN, by_code, evaluate
from kanbench.network.program import CODE, COUNT, FIRST, SOURCE, Program

Interval = tuple[float, float]

PROVED = -1
# The columns of a box, and then of the bounds on each value
LOW, HIGH, GAP_LOW, GAP_HIGH, SLOPE_LOW, SLOPE_HIGH = range(6)

_SLACK = 1e-14
LARGEST = 1e150  # leaves room to multiply two bounds
_SLICES = 32  # of a constrained input's range, on each of which the bounds are tighter
_DOMAIN_LOW, _DOMAIN_HIGH = by_code(lambda f: float(f.domain[0])), by_code(lambda f: float(f.domain[1]))


def _outward(low: float, high: float) -> Interval:
    return low * (1 - _SLACK if low > 0 else 1 + _SLACK), high * (1 + _SLACK if high > 0 else 1 - _SLACK)


def _times(a: Interval, b: Interval) -> Interval:
    """Zero times the infinite slope of a jump is zero."""
    low, high = math.inf, -math.inf
    for x in a:
        for y in b:
            product = 0.0 if x == 0 or y == 0 else x * y
            if math.isnan(product):
                return -math.inf, math.inf
            low = min(low, product)
            high = max(high, product)
    return _outward(low, high)


def _plus(a: Interval, b: Interval) -> Interval:
    return _outward(a[0] + b[0], a[1] + b[1])


def _hull(a: Interval, b: Interval) -> Interval:
    return min(a[0], b[0]), max(a[1], b[1])


def _least_size(a: Interval) -> float:
    return max(a[0], -a[1], 0.0)


def argument_bounds(scale: float, shift: float, u: Interval) -> Interval:
    return _times((scale, scale), _plus(u, (-shift, -shift)))


def is_defined(code: int, z: Interval, exponent: float) -> bool:
    """Whether a library function is defined on the whole interval."""
    low, high = z
    if code == POWER:
        if exponent == np.floor(exponent):
            return exponent >= 0 or low > 0 or high < 0
        return low > 0 or (low == 0 and exponent > 0)
    if code == TAN:
        return np.floor(low / math.pi + 0.5 - 1e-9) == np.floor(high / math.pi + 0.5 + 1e-9)
    return code < SILU and _DOMAIN_LOW[code] < low and high < _DOMAIN_HIGH[code]


def _shape_bounds(code: int, z: Interval, exponent: float) -> tuple[Interval, Interval]:
    """A function and its slope are extreme only at the ends or at the few points where they turn."""
    low, high = z
    if code == SIN or code == COS:  # noqa: SIM109 (numba compiles this form)
        turn = np.ceil(low / (math.pi / 2)) * (math.pi / 2)
        turns = (turn, turn + math.pi / 2, turn + math.pi, turn + 1.5 * math.pi)
    elif code == TAN:  # flattest in the middle of its branch
        turns = (np.ceil(low / math.pi) * math.pi, low, low, low)
    elif code == POWER:
        turns = (0.0, low, low, low)
    else:
        turns = (0.0, math.sqrt(0.5), -math.sqrt(0.5), low)
    first = evaluate(code, low, exponent)
    last = evaluate(code, high, exponent)
    values = _hull((first[0], first[0]), (last[0], last[0]))
    slopes = _hull((first[1], first[1]), (last[1], last[1]))
    for point in turns:
        if low < point < high:
            value, slope = evaluate(code, point, exponent)
            values = _hull(values, (value, value))
            slopes = _hull(slopes, (slope, slope))
    if (code == SIGN or code == STEP) and low <= 0 <= high:  # noqa: SIM109
        slopes = (0.0, math.inf)
    return _outward(*values), _outward(*slopes)


def _factor_bounds(
    program: Program, theta: Floats, f: int, known: Floats
) -> tuple[bool, Interval, Interval, float]:
    """Whether the factor is defined; bounds on it and on its slope; and the least of its absolute value."""
    code = program.factors[f, CODE]
    source = program.factors[f, SOURCE]
    at = program.factors[f, FIRST]
    values = (math.inf, -math.inf)
    slopes = (math.inf, -math.inf)
    least = math.inf
    if code == TABLE:
        for level in range(program.factors[f, COUNT]):
            values = _hull(values, (theta[at + level], theta[at + level]))
        return True, values, (0.0, 0.0), _least_size(values)
    scale = theta[at]
    shift = theta[at + 1]
    exponent = theta[at + 2]
    has_gap = known[source, GAP_LOW] < known[source, GAP_HIGH]
    for side in range(2 if has_gap else 1):
        low = known[source, GAP_HIGH] if side == 1 else known[source, LOW]
        high = known[source, GAP_LOW] if side == 0 and has_gap else known[source, HIGH]
        z = argument_bounds(scale, shift, (low, high))
        if not is_defined(code, z, exponent):
            return False, values, slopes, 0.0
        value, slope = (
            (z, (1.0, 1.0)) if code == POWER and exponent == 1 else _shape_bounds(code, z, exponent)
        )
        values = _hull(values, value)
        slopes = _hull(slopes, slope)
        least = min(least, _least_size(value))
    inner_slope = _times((scale, scale), (known[source, SLOPE_LOW], known[source, SLOPE_HIGH]))
    return True, values, _times(slopes, inner_slope), least


def bounds(program: Program, theta: Floats, box: Floats, along: int) -> tuple[int, Floats]:
    """The first factor that may be undefined or unbounded on the box, or PROVED; and each value's bounds,
    with those of its derivative by the input `along`."""
    n_inputs = len(box)
    n_nodes = len(program.node_ends) - 1
    known = np.zeros((n_inputs + n_nodes, 6))
    for j in range(n_inputs):
        for column in range(box.shape[1]):
            known[j, column] = box[j, column]
    if along >= 0:
        known[along, SLOPE_LOW], known[along, SLOPE_HIGH] = 1.0, 1.0
    for node in range(n_nodes):
        total = (theta[node], theta[node])
        total_slope = (0.0, 0.0)
        total_least = abs(theta[node])
        for term in range(program.node_ends[node], program.node_ends[node + 1]):
            weight = theta[n_nodes + term]
            product = (weight, weight)
            product_slope = (0.0, 0.0)
            least = abs(weight)
            for f in range(program.term_ends[term], program.term_ends[term + 1]):
                defined, value, slope, smallest = _factor_bounds(program, theta, f, known)
                if along >= 0:
                    product_slope = _plus(_times(product_slope, value), _times(product, slope))
                product = _times(product, value)
                least = least * smallest * (1 - _SLACK)
                if not (
                    defined and abs(value[0]) + abs(value[1]) + abs(product[0]) + abs(product[1]) < LARGEST
                ):
                    return f, known
            # |a + b| >= |a| - |b|, either way round
            total_least = max(total_least - max(-product[0], product[1]), least - max(-total[0], total[1]))
            total = _plus(total, product)
            total_slope = _plus(total_slope, product_slope)
        row = n_inputs + node
        known[row, LOW], known[row, HIGH] = total
        known[row, SLOPE_LOW], known[row, SLOPE_HIGH] = total_slope
        gap = total_least * (1 - _SLACK)
        if total[0] < -gap < 0 < gap < total[1]:
            known[row, GAP_LOW], known[row, GAP_HIGH] = -gap, gap
    return PROVED, known


def first_not_monotone(program: Program, theta: Floats, box: Floats, monotone: Ints) -> int:
    """The first input whose direction cannot be proved for every output, or PROVED.

    The input's range is cut into slices, and the other inputs stay whole.
    """
    for j in range(len(box)):
        if monotone[j] == 0:
            continue
        piece = box.copy()
        step = (box[j, HIGH] - box[j, LOW]) / _SLICES
        for column in range(GAP_LOW, box.shape[1]):  # a direction must hold across a gap too
            piece[j, column] = 0.0
        for cut in range(_SLICES):
            piece[j, LOW] = box[j, LOW] + cut * step
            piece[j, HIGH] = box[j, HIGH] if cut == _SLICES - 1 else box[j, LOW] + (cut + 1) * step
            failed, known = bounds(program, theta, piece, j)
            for output in program.outputs:
                lowest = known[len(box) + output, SLOPE_LOW]
                highest = known[len(box) + output, SLOPE_HIGH]
                if failed != PROVED or not (lowest >= 0 if monotone[j] > 0 else highest <= 0):
                    return j
    return PROVED


PARTS = (
    _outward,
    _times,
    _plus,
    _hull,
    _least_size,
    _shape_bounds,
    _factor_bounds,
    argument_bounds,
    is_defined,
)
