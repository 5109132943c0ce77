"""The closed-form functions that an edge can carry."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Function(NamedTuple):
    """One function of z = scale * (u - shift)."""

    # (maths, z, exponent) -> value, where `maths` is NumPy or a namespace with the same names
    apply: Callable[[Any, Any, Any], Any]
    # Expression-tree nodes that it adds around z
    size: int = 1
    # What choosing it costs a search, in fitted constants: more where it fits noise easily or reads poorly
    cost: float = 0.0
    # The open interval on which it is defined. That of `power` depends on the exponent.
    domain: tuple[float, float] = (-math.inf, math.inf)
    # False where a change of that constant only repeats the term's weight or the node's bias
    fits_scale: bool = True
    fits_shift: bool = True
    is_jump: bool = False  # no gradient says where to move its shift


def _power(maths: Any, z: Any, exponent: Any) -> Any:
    if maths is np and exponent in (3, 4, 5, -2, -3, -4, -5):  # NumPy's general power is 30 times slower
        return math.prod([z if exponent > 0 else 1 / z] * int(abs(exponent)))
    return z if exponent == 1 else z**exponent


FUNCTIONS: dict[str, Function] = {
    "power": Function(_power, size=2, fits_scale=False, cost=2),
    "exp": Function(lambda m, z, p: m.exp(z), fits_shift=False, cost=2.5),
    "log": Function(lambda m, z, p: m.log(z), domain=(0, math.inf), fits_scale=False, cost=2),
    "abs": Function(lambda m, z, p: m.abs(z), fits_scale=False, cost=5),
    "ramp": Function(lambda m, z, p: m.maximum(z, 0), size=2, fits_scale=False, cost=4),
    "sign": Function(lambda m, z, p: m.sign(z), fits_scale=False, cost=8, is_jump=True),
    "sin": Function(lambda m, z, p: m.sin(z), cost=6),
    "cos": Function(lambda m, z, p: m.cos(z), cost=6),
    # The dictionary places it on this branch. The proof admits any one branch.
    "tan": Function(lambda m, z, p: m.tan(z), domain=(-math.pi / 2, math.pi / 2), cost=5),
    "tanh": Function(lambda m, z, p: m.tanh(z), cost=4),
    "atan": Function(lambda m, z, p: m.atan(z), cost=5),
    "asin": Function(lambda m, z, p: m.asin(z), domain=(-1, 1), cost=5),
    "acos": Function(lambda m, z, p: m.acos(z), domain=(-1, 1), cost=6),
    "atanh": Function(lambda m, z, p: m.atanh(z), domain=(-1, 1), cost=5),
    "gaussian": Function(lambda m, z, p: m.exp(-(z**2)), size=5, cost=3.5),
    # The residual branch of pykan's and kanbench.nn's layers. No equation contains it.
    "silu": Function(lambda m, z, p: z * (1 + m.tanh(z / 2)) / 2, size=10),
}
