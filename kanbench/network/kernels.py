"""Compiled forward and backward passes over a `Program`'s arrays.

`shape` mirrors `library.FUNCTIONS`, since numba cannot cache calls through a table of Python functions.
A property test holds the two together.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from kanbench.network.graph import Floats
from kanbench.network.library import FUNCTIONS

Ints = NDArray[np.int64]

CODES = {name: code for code, name in enumerate([*FUNCTIONS, "spline", "table"])}
(
    POWER,
    EXP,
    LOG,
    ABS,
    RAMP,
    SIGN,
    SIN,
    COS,
    TAN,
    TANH,
    ATAN,
    ASIN,
    ACOS,
    ATANH,
    GAUSSIAN,
    SILU,
    SPLINE,
    TABLE,
) = CODES.values()
# Columns of `Program.factors`
CODE, SOURCE, FIRST, COUNT, DEGREE, KNOT = range(6)
MAX_DEGREE = 15

# Reassociation lets sums vectorise. NaN and infinity keep their meaning, which the solver relies on.
compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})


@compiled
def shape(code: int, z: float, exponent: float) -> tuple[float, float]:
    """A library function's value and slope."""
    if code == POWER:
        if exponent == math.floor(exponent):
            lower = (z if exponent >= 1 else 1 / z) ** abs(int(exponent) - 1)
            return lower * z, exponent * lower
        value = math.exp(exponent * math.log(z))
        return value, exponent * value / z if z != 0 else exponent * z ** (exponent - 1)
    if code == EXP:
        value = math.exp(z)
        return value, value
    if code == LOG:
        return math.log(z), 1 / z
    if code == ABS:
        return abs(z), np.sign(z)
    if code == RAMP:
        return max(z, 0.0), 1.0 if z > 0 else 0.0
    if code == SIGN:
        return np.sign(z), 0.0
    if code == SIN:
        return math.sin(z), math.cos(z)
    if code == COS:
        return math.cos(z), -math.sin(z)
    if code == TAN:
        value = math.tan(z)
        return value, 1 + value * value
    if code == TANH:
        value = math.tanh(z)
        return value, 1 - value * value
    if code == ATAN:
        return math.atan(z), 1 / (1 + z * z)
    if code == ASIN:
        return math.asin(z), 1 / math.sqrt(1 - z * z)
    if code == ACOS:
        return math.acos(z), -1 / math.sqrt(1 - z * z)
    if code == ATANH:
        return math.atanh(z), 1 / (1 - z * z)
    if code == GAUSSIAN:
        value = math.exp(-z * z)
        return value, -2 * z * value
    gate = 1 / (1 + math.exp(-z))
    return z * gate, gate * (1 + z * (1 - gate))


@njit(inline="always")
def _expm1(z: float) -> float:
    """exp(z) - 1 for |z| <= 40 to about 1e-15, by halving z eight times. Unlike libm's, it vectorises."""
    t = min(max(z, -40.0), 40.0) * (1 / 256)
    e = 1 / 720 + t * (1 / 5040 + t * (1 / 40320 + t * (1 / 362880)))
    e = t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * e)))))
    for _ in range(8):
        e *= 2 + e
    return e


@njit(inline="always")
def _exp(z: float) -> float:
    grown = 1 + _expm1(abs(z))
    return grown if z > 0 else 1 / grown


@njit(inline="always")
def _sin_cos(z: float) -> tuple[float, float]:
    """By halving the reduced angle four times, for the same reason."""
    t = (z - 2 * math.pi * np.floor(z * (0.5 / math.pi) + 0.5)) * (1 / 16)
    q = t * t
    sine = t * (1 - q * (1 / 6 - q * (1 / 120 - q * (1 / 5040 - q * (1 / 362880)))))
    versine = q * (1 / 2 - q * (1 / 24 - q * (1 / 720 - q * (1 / 40320 - q * (1 / 3628800)))))
    for _ in range(4):
        sine, versine = 2 * sine * (1 - versine), 2 * sine * sine
    return sine, 1 - versine


@compiled
def _power_rows(exponent: float, value: Floats, slope: Floats) -> None:
    """`value` comes in as z. The slope is built up as z ** (exponent - 1)."""
    whole = math.floor(exponent)
    for i in range(len(value)):
        slope[i] = 1.0
    if exponent - whole == 0.5:
        for i in range(len(value)):
            slope[i] = math.sqrt(value[i])
    for _ in range(abs(int(whole) - 1)):
        for i in range(len(value)):
            slope[i] *= value[i] if whole > 1 else 1 / value[i]
    for i in range(len(value)):
        value[i], slope[i] = value[i] * slope[i], exponent * slope[i]


@compiled
def shape_rows(
    code: int, scale: float, shift: float, exponent: float, u: Floats, value: Floats, slope: Floats
) -> None:
    """Fill in f(z) and f'(z) for each u. The commonest functions have loops that vectorise."""
    zeros, large = 0, 0
    for i in range(len(u)):
        value[i] = scale * (u[i] - shift)
        zeros += value[i] == 0
        large += not abs(value[i]) < 40
    if code == POWER and exponent % 0.5 == 0 and abs(exponent) < 9 and (exponent >= 1 or not zeros):
        _power_rows(exponent, value, slope)
    elif code == TANH:
        for i in range(len(u)):
            e = _expm1(2 * value[i])
            t = e / (e + 2)
            value[i], slope[i] = t, 1 - t * t
    elif code == GAUSSIAN:
        for i in range(len(u)):
            bell = 1 / (1 + _expm1(value[i] * value[i]))
            value[i], slope[i] = bell, -2 * value[i] * bell
    elif code == EXP and not large:
        for i in range(len(u)):
            value[i] = slope[i] = _exp(value[i])
    elif code == SIN:
        for i in range(len(u)):
            value[i], slope[i] = _sin_cos(value[i])
    elif code == COS:
        for i in range(len(u)):
            sine, cosine = _sin_cos(value[i])
            value[i], slope[i] = cosine, -sine
    elif code == SIGN:
        for i in range(len(u)):
            value[i], slope[i] = (value[i] > 0) - (value[i] < 0), 0.0
    else:
        for i in range(len(u)):
            value[i], slope[i] = shape(code, value[i], exponent)


@njit(inline="always")
def _basis(knots: Floats, first: int, count: int, degree: int, u: float, work: Floats) -> int:
    """The degree + 1 B-splines that are not zero at u, by de Boor's recurrence; returns the first's index.

    work[0] gets their values, continued along the tangent outside the base interval; work[1] their slopes.
    """
    x = min(max(u, knots[first + degree]), knots[first + count])
    span, width = first + degree, count - degree
    while width > 1:
        half = width // 2
        span += half if knots[span + half] <= x else 0
        width -= half
    while span > first + degree and knots[span] == knots[span + 1]:
        span -= 1
    work[0, 0], work[1, 0] = 1.0, 0.0
    for order in range(1, degree + 1):
        carried, previous = 0.0, 0.0
        for r in range(order):
            right, left = knots[span + r + 1], knots[span + r + 1 - order]
            share = work[0, r] / (right - left) if right > left else 0.0
            work[0, r] = carried + (right - x) * share
            work[1, r] = order * (previous - share)
            carried, previous = (x - left) * share, share
        work[0, order], work[1, order] = carried, order * previous
    if u != x:
        for r in range(degree + 1):
            work[0, r] += (u - x) * work[1, r]
    return span - first - degree


@compiled
def predict(
    node_ends: Ints, term_ends: Ints, factors: Ints, knots: Floats, theta: Floats, outputs: Ints, X: Floats
) -> Floats:
    """Row by row and with no stored slopes, so that one row is as quick as it can be."""
    n_inputs, n_nodes = X.shape[1], len(node_ends) - 1
    result, values = np.empty((len(X), len(outputs))), np.empty(n_inputs + n_nodes)
    work = np.empty((2, MAX_DEGREE + 1))
    for i in range(len(X)):
        for j in range(n_inputs):
            values[j] = X[i, j]
        for node in range(n_nodes):
            total = theta[node]
            for term in range(node_ends[node], node_ends[node + 1]):
                product = theta[n_nodes + term]
                for f in range(term_ends[term], term_ends[term + 1]):
                    code, u, at = factors[f, CODE], values[factors[f, SOURCE]], factors[f, FIRST]
                    if code == TABLE:
                        product *= theta[at + min(max(int(u), 0), factors[f, COUNT] - 1)]
                    elif code == SPLINE:
                        at += _basis(knots, factors[f, KNOT], factors[f, COUNT], factors[f, DEGREE], u, work)
                        value = 0.0
                        for r in range(factors[f, DEGREE] + 1):
                            value += theta[at + r] * work[0, r]
                        product *= value
                    else:
                        product *= shape(code, theta[at] * (u - theta[at + 1]), theta[at + 2])[0]
                total += product
            values[n_inputs + node] = total
        for j in range(len(outputs)):
            result[i, j] = values[outputs[j]]
    return result


@njit(inline="always")
def _product(weight: float, values: Floats, first: int, last: int, skipped: int, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = weight
    for f in range(first, last):
        if f != skipped:
            for i in range(len(out)):
                out[i] *= values[f, i]


@compiled
def forward(
    node_ends: Ints, term_ends: Ints, factors: Ints, knots: Floats, theta: Floats, inputs: Floats
) -> tuple[Floats, Floats, Floats]:
    """Nodes' values, factors' values and factors' slopes, each by rows. `inputs` is inputs by rows."""
    (n_inputs, n), n_nodes = inputs.shape, len(node_ends) - 1
    nodes, product, work = np.empty((n_nodes, n)), np.empty(n), np.empty((2, MAX_DEGREE + 1))
    values, slopes = np.empty((len(factors), n)), np.empty((len(factors), n))
    for node in range(n_nodes):
        for i in range(n):
            nodes[node, i] = theta[node]
        for term in range(node_ends[node], node_ends[node + 1]):
            for f in range(term_ends[term], term_ends[term + 1]):
                code, source, at = factors[f, CODE], factors[f, SOURCE], factors[f, FIRST]
                u = inputs[source] if source < n_inputs else nodes[source - n_inputs]
                if code == TABLE:
                    for i in range(n):
                        values[f, i], slopes[f, i] = theta[at + int(u[i])], 0.0
                elif code == SPLINE:
                    knot, count, degree = factors[f, KNOT], factors[f, COUNT], factors[f, DEGREE]
                    for i in range(n):
                        first = at + _basis(knots, knot, count, degree, u[i], work)
                        value, slope = 0.0, 0.0
                        for r in range(degree + 1):
                            value += theta[first + r] * work[0, r]
                            slope += theta[first + r] * work[1, r]
                        values[f, i], slopes[f, i] = value, slope
                else:
                    shape_rows(code, theta[at], theta[at + 1], theta[at + 2], u, values[f], slopes[f])
            _product(theta[n_nodes + term], values, term_ends[term], term_ends[term + 1], -1, product)
            for i in range(n):
                nodes[node, i] += product[i]
    return nodes, values, slopes


@compiled
def backward(
    node_ends: Ints,
    term_ends: Ints,
    factors: Ints,
    knots: Floats,
    theta: Floats,
    inputs: Floats,
    trace: tuple[Floats, Floats, Floats],
    seed: Floats,
    columns: Ints,
) -> tuple[Floats, Floats, Floats]:
    """`seed` times the last node's derivative by each free constant, each node and each factor, by rows.

    `columns` gives each constant's row in the Jacobian, or -1 where it is held.
    """
    nodes, values, slopes = trace
    (n_inputs, n), n_nodes = inputs.shape, len(node_ends) - 1
    jacobian, by_node = np.zeros((columns.max() + 1, n)), np.zeros((n_nodes, n))
    by_factor, work = np.empty((len(factors), n)), np.empty((2, MAX_DEGREE + 1))
    for i in range(n):
        by_node[n_nodes - 1, i] = seed[i]
    for node in range(n_nodes - 1, -1, -1):
        if columns[node] >= 0:
            for i in range(n):
                jacobian[columns[node], i] = by_node[node, i]
        for term in range(node_ends[node], node_ends[node + 1]):
            first, last, weight = term_ends[term], term_ends[term + 1], theta[n_nodes + term]
            if columns[n_nodes + term] >= 0:
                row = jacobian[columns[n_nodes + term]]
                _product(1.0, values, first, last, -1, row)
                for i in range(n):
                    row[i] *= by_node[node, i]
            for f in range(first, last):
                code, source, at = factors[f, CODE], factors[f, SOURCE], factors[f, FIRST]
                u = inputs[source] if source < n_inputs else nodes[source - n_inputs]
                pull = by_factor[f]
                _product(weight, values, first, last, f, pull)
                for i in range(n):
                    pull[i] *= by_node[node, i]
                scale = 1.0
                if code == TABLE:
                    for i in range(n):
                        if columns[at + int(u[i])] >= 0:
                            jacobian[columns[at + int(u[i])], i] = pull[i]
                elif code == SPLINE:
                    knot, count, degree = factors[f, KNOT], factors[f, COUNT], factors[f, DEGREE]
                    for i in range(n):
                        lowest = at + _basis(knots, knot, count, degree, u[i], work)
                        for r in range(degree + 1):
                            if columns[lowest + r] >= 0:
                                jacobian[columns[lowest + r], i] = pull[i] * work[0, r]
                else:
                    scale, shift = theta[at], theta[at + 1]
                    if columns[at] >= 0:
                        row = jacobian[columns[at]]
                        for i in range(n):
                            row[i] = pull[i] * slopes[f, i] * (u[i] - shift)
                    if columns[at + 1] >= 0:
                        row = jacobian[columns[at + 1]]
                        for i in range(n):
                            row[i] = -scale * pull[i] * slopes[f, i]
                    if columns[at + 2] >= 0:
                        row = jacobian[columns[at + 2]]
                        for i in range(n):
                            row[i] = pull[i] * values[f, i] * math.log(max(scale * (u[i] - shift), 1e-300))
                if source >= n_inputs:
                    row = by_node[source - n_inputs]
                    for i in range(n):
                        row[i] += scale * pull[i] * slopes[f, i]
    return jacobian, by_node, by_factor
