"""Compiled interval arithmetic: bounds on a network's values and on one partial derivative.

Every result is widened by more than the rounding error of the operations that made it.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from kanbench.network import kernels as k
from kanbench.network.graph import Floats
from kanbench.network.kernels import Ints, shape

Interval = tuple[float, float]

PROVED = -1
_SLACK = 1e-14
_LARGEST = 1e150  # leaves room to multiply two bounds
_SLICES = 32

# Strict IEEE arithmetic: no reassociation in a proof.
exact = njit(cache=True, nogil=True, error_model="numpy")


@exact
def _outward(low: float, high: float) -> Interval:
    return low * (1 - _SLACK * np.sign(low)), high * (1 + _SLACK * np.sign(high))


@exact
def _times(a: Interval, b: Interval) -> Interval:
    """Zero times the infinite slope of a jump is zero."""
    low, high = math.inf, -math.inf
    for x in a:
        for y in b:
            product = 0.0 if x == 0 or y == 0 else x * y
            if math.isnan(product):
                return -math.inf, math.inf
            low, high = min(low, product), max(high, product)
    return _outward(low, high)


@exact
def _plus(a: Interval, b: Interval) -> Interval:
    return _outward(a[0] + b[0], a[1] + b[1])


@exact
def is_defined(code: int, low: float, high: float, exponent: float) -> bool:
    """Whether a library function is defined for every z from low to high."""
    if code == k.POWER:
        if exponent == math.floor(exponent):
            return exponent >= 1 or low > 0 or high < 0
        return low > 0 or (low == 0 and exponent > 0)
    if code == k.LOG:
        return low > 0
    if code == k.TAN:
        return np.floor(low / math.pi + 0.5 - 1e-9) == np.floor(high / math.pi + 0.5 + 1e-9)
    if code == k.ASIN or code == k.ACOS or code == k.ATANH:
        return low > -1 and high < 1
    return code < k.SILU


@exact
def _shape_bounds(code: int, low: float, high: float, exponent: float) -> tuple[Interval, Interval]:
    """A function and its slope are extreme only at the ends or at the few points where they turn."""
    if code == k.SIN or code == k.COS:
        turn = np.ceil(low / (math.pi / 2)) * (math.pi / 2)
        points = (high, turn, turn + math.pi / 2, turn + math.pi, turn + 1.5 * math.pi)
    elif code == k.TAN:  # flattest in the middle of its branch
        points = (high, np.ceil(low / math.pi) * math.pi, high, high, high)
    else:
        points = (high, 0.0, math.sqrt(0.5), -math.sqrt(0.5), high)
    least, flattest = shape(code, low, exponent)
    most, steepest = least, flattest
    for z in points:
        if low <= z <= high:
            value, slope = shape(code, z, exponent)
            least, most = min(least, value), max(most, value)
            flattest, steepest = min(flattest, slope), max(steepest, slope)
    if code == k.SIGN and low <= 0 <= high:
        steepest = math.inf  # a jump upwards
    return _outward(least, most), _outward(flattest, steepest)


@exact
def bounds(
    node_ends: Ints, term_ends: Ints, factors: Ints, theta: Floats, box: Floats, along: int
) -> tuple[int, Floats]:
    """The first factor that may be undefined or unbounded on the box, or PROVED; and for each value its
    lowest, its highest, and the same for its derivative by the input `along`."""
    n_inputs, n_nodes = len(box), len(node_ends) - 1
    result = np.zeros((n_inputs + n_nodes, 4))
    for j in range(n_inputs):
        result[j, 0], result[j, 1] = box[j, 0], box[j, 1]
    if along >= 0:
        result[along, 2], result[along, 3] = 1.0, 1.0
    for node in range(n_nodes):
        total, total_slope = (theta[node], theta[node]), (0.0, 0.0)
        for term in range(node_ends[node], node_ends[node + 1]):
            product, product_slope = (theta[n_nodes + term], theta[n_nodes + term]), (0.0, 0.0)
            for f in range(term_ends[term], term_ends[term + 1]):
                code, source, at = factors[f, k.CODE], factors[f, k.SOURCE], factors[f, k.FIRST]
                if code == k.TABLE:
                    levels = theta[at : at + factors[f, k.COUNT]]
                    value, slope = (levels.min(), levels.max()), (0.0, 0.0)
                else:
                    scale, shift = (theta[at], theta[at]), (-theta[at + 1], -theta[at + 1])
                    low, high = _times(scale, _plus((result[source, 0], result[source, 1]), shift))
                    if not is_defined(code, low, high, theta[at + 2]):
                        return f, result
                    value, slope = _shape_bounds(code, low, high, theta[at + 2])
                    slope = _times(slope, _times(scale, (result[source, 2], result[source, 3])))
                product_slope = _plus(_times(product_slope, value), _times(product, slope))
                product = _times(product, value)
                if not abs(value[0]) + abs(value[1]) + abs(product[0]) + abs(product[1]) < _LARGEST:
                    return f, result
            total, total_slope = _plus(total, product), _plus(total_slope, product_slope)
        row = result[n_inputs + node]
        row[0], row[1], row[2], row[3] = total[0], total[1], total_slope[0], total_slope[1]
    return PROVED, result


@exact
def first_not_monotone(
    node_ends: Ints, term_ends: Ints, factors: Ints, theta: Floats, box: Floats, monotone: Ints, output: int
) -> int:
    """The first input whose direction cannot be proved for that output, or PROVED.

    The input's range is cut into slices, on which the bounds are tighter; the other inputs stay whole.
    """
    for j in range(len(box)):
        if monotone[j] == 0:
            continue
        piece, step = box.copy(), (box[j, 1] - box[j, 0]) / _SLICES
        for cut in range(_SLICES):
            piece[j, 0] = box[j, 0] + cut * step
            piece[j, 1] = box[j, 1] if cut == _SLICES - 1 else box[j, 0] + (cut + 1) * step
            failed, result = bounds(node_ends, term_ends, factors, theta, piece, j)
            if failed != PROVED or not (
                result[output, 2] >= 0 if monotone[j] > 0 else result[output, 3] <= 0
            ):
                return j
    return PROVED


@exact
def are_defined(codes: Ints, constants: Floats, low: float, high: float) -> NDArray[np.bool_]:
    """For each row (scale, shift, exponent), whether that shape is defined from low to high."""
    result = np.empty(len(codes), np.bool_)
    for d in range(len(codes)):
        z = _times(
            (constants[d, 0], constants[d, 0]), _plus((low, high), (-constants[d, 1], -constants[d, 1]))
        )
        result[d] = is_defined(codes[d], z[0], z[1], constants[d, 2])
    return result
