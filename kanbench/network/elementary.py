"""The library functions on many rows at once.

libm's exp, log and sin take one number at a time. These series agree with them to about 1e-15 and vectorise,
which makes a fit several times faster. Saved models never use them.
"""

import math

import numpy as np

from kanbench.network.graph import Floats
from kanbench.network.jit import allow_in_kernels, compiled_in_order
from kanbench.network.library import COS, EXP, GAUSSIAN, LOG, POWER, RAMP, SIN, STEP, TANH, evaluate

allow_in_kernels(evaluate)

_LOG_2_HEAD, _LOG_2_TAIL = 0.6931471803691238, 1.9082149292705877e-10  # the head times any k is exact
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LARGEST_ARGUMENT = 708.0  # of exp
_MOST_MULTIPLICATIONS = 9


@compiled_in_order
def _split_exp(z: float) -> tuple[float, float]:
    """exp(z) = 2**k * (1 + e) with |e| < 0.42. Returns 2**k and e."""
    z = min(max(z, -_LARGEST_ARGUMENT), _LARGEST_ARGUMENT)
    k = np.floor(z * (1 / math.log(2)) + 0.5)
    r = z - k * _LOG_2_HEAD - k * _LOG_2_TAIL
    e = 1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r * (1 / 479001600)))
    e = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * e)))
    e = r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * e))))
    return np.int64((np.int64(np.int32(k)) + 1023) << 52).view(np.float64), e


@compiled_in_order
def _exp(z: float) -> float:
    power, e = _split_exp(z)
    return power + power * e


@compiled_in_order
def fast_log(z: float) -> float:
    """z = 2**k * m with m near 1, and log(m) = 2 * atanh((m - 1) / (m + 1)). It is -709 at zero."""
    bits = np.float64(abs(z)).view(np.int64)
    k = (bits - _ROOT_HALF_BITS) >> 52
    m = np.int64(bits - (k << 52)).view(np.float64)
    s = (m - 1) / (m + 1)
    q = s * s
    series = 1 / 11 + q * (1 / 13 + q * (1 / 15 + q * (1 / 17 + q * (1 / 19))))
    series = 1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * (1 / 9 + q * series))))
    return np.int32(k) * math.log(2) + 2 * s * series


@compiled_in_order
def _sin_cos(z: float) -> tuple[float, float]:
    """By halving the reduced angle four times."""
    t = (z - 2 * math.pi * np.floor(z * (0.5 / math.pi) + 0.5)) * (1 / 16)
    q = t * t
    sine = t * (1 - q * (1 / 6 - q * (1 / 120 - q * (1 / 5040 - q * (1 / 362880)))))
    versine = q * (1 / 2 - q * (1 / 24 - q * (1 / 720 - q * (1 / 40320 - q * (1 / 3628800)))))
    for _ in range(4):
        sine, versine = 2 * sine * (1 - versine), 2 * sine * sine
    return sine, 1 - versine


@compiled_in_order
def _power_rows(exponent: float, value: Floats, slope: Floats) -> None:
    """`value` comes in as z."""
    rows = len(value)
    if exponent == math.floor(exponent) and abs(exponent) <= _MOST_MULTIPLICATIONS:
        for i in range(rows):
            slope[i] = 1.0
        for _ in range(abs(int(exponent) - 1)):
            for i in range(rows):
                slope[i] *= value[i]
        if exponent < 1:
            for i in range(rows):
                slope[i] = 1 / slope[i]
        for i in range(rows):
            value[i] = value[i] * slope[i]
            slope[i] = exponent * slope[i]
        return
    sign = -1.0 if exponent % 2 == 1 else 1.0
    for i in range(rows):
        slope[i] = fast_log(value[i])
    for i in range(rows):
        z = value[i]
        power = _exp(exponent * slope[i]) * (1.0 if z > 0 else sign)
        value[i] = power if z != 0 else 0.0
        slope[i] = exponent * power / z if z != 0 else 0.0


@compiled_in_order
def shape_rows(
    code: int, scale: float, shift: float, exponent: float, u: Floats, value: Floats, slope: Floats
) -> None:
    """Fill in f(z) and f'(z) for each u. The proof has shown that f is defined there."""
    rows = len(u)
    if code == POWER and exponent == 1:
        for i in range(rows):
            value[i], slope[i] = scale * (u[i] - shift), 1.0
        return
    for i in range(rows):
        value[i] = scale * (u[i] - shift)
    if code == POWER:
        _power_rows(exponent, value, slope)
    elif code == EXP:
        for i in range(rows):
            value[i] = slope[i] = _exp(value[i])
    elif code == LOG:
        for i in range(rows):
            value[i], slope[i] = fast_log(value[i]), 1 / value[i]
    elif code == TANH:
        for i in range(rows):
            power, e = _split_exp(2 * value[i])
            grown = power * e + (power - 1)
            value[i] = grown / (grown + 2)
            slope[i] = 1 - value[i] * value[i]
    elif code == GAUSSIAN:
        for i in range(rows):
            bell = _exp(-min(value[i] * value[i], 200.0))  # smaller numbers would soon be slow denormals
            value[i], slope[i] = bell, -2 * value[i] * bell
    elif code == SIN:
        for i in range(rows):
            value[i], slope[i] = _sin_cos(value[i])
    elif code == COS:
        for i in range(rows):
            sine, cosine = _sin_cos(value[i])
            value[i], slope[i] = cosine, -sine
    elif code == RAMP:
        for i in range(rows):
            value[i], slope[i] = max(value[i], 0.0), 1.0 if value[i] > 0 else 0.0
    elif code == STEP:
        for i in range(rows):
            value[i], slope[i] = 1.0 if value[i] > 0 else 0.0, 0.0
    else:
        for i in range(rows):
            value[i], slope[i] = evaluate(code, value[i], exponent)
