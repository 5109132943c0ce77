"""The closed-form functions that an edge can carry.

A new function needs an entry in `FUNCTIONS`, a code, and a branch in `evaluate`. The solver, the proof, the
dictionary and the printers read everything else from its entry.
"""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

Kind = Literal["power", "growth", "pole", "kink", "jump", "wave", "sigmoid", "bump", "bounded"]


class Function(NamedTuple):
    """One function of z = scale * (u - shift)."""

    # (maths, z, exponent) -> value, where `maths` is NumPy or a namespace with the same names
    apply: Callable[[Any, Any, Any], Any]
    kind: Kind  # decides where the dictionary places it, and which of its constants are fitted
    # What choosing it costs a search, in fitted constants: more where it fits noise easily or reads poorly.
    # None for a function that the search never chooses.
    cost: float | None
    size: int = 1  # the expression-tree nodes that it adds around z
    parity: int = 0  # 1 if f(-z) = f(z), and -1 if f(-z) = -f(z)
    domain: tuple[float, float] = (-math.inf, math.inf)  # open; that of `power` depends on the exponent

    @property
    def fits_scale(self) -> bool:
        """False where the scale only repeats the term's weight or the node's bias."""
        return self.kind not in ("power", "pole", "kink", "jump")

    @property
    def fits_shift(self) -> bool:
        """False where the shift only repeats the term's weight."""
        return self.kind != "growth"


def _power(maths: Any, z: Any, exponent: Any) -> Any:
    if maths is np and exponent in (3, 4, 5, -2, -3, -4, -5):  # NumPy's general power is 30 times slower
        return math.prod([z if exponent > 0 else 1 / z] * int(abs(exponent)))
    return z if exponent == 1 else z**exponent


def _step(maths: Any, z: Any, _: Any) -> Any:
    return 1.0 * (z > 0) if maths is np else maths.Heaviside(z, 0)


FUNCTIONS: dict[str, Function] = {
    "power": Function(_power, "power", cost=2, size=2),
    "exp": Function(lambda m, z, p: m.exp(z), "growth", cost=2.5),
    "log": Function(lambda m, z, p: m.log(z), "pole", cost=2, domain=(0, math.inf)),
    "abs": Function(lambda m, z, p: m.abs(z), "kink", cost=6, parity=1),
    "ramp": Function(lambda m, z, p: m.maximum(z, 0), "kink", cost=5, size=2),
    "step": Function(_step, "jump", cost=6),
    "sin": Function(lambda m, z, p: m.sin(z), "wave", cost=6, parity=-1),
    "cos": Function(lambda m, z, p: m.cos(z), "wave", cost=6, parity=1),
    # The dictionary places it on this branch. The proof admits any one branch.
    "tan": Function(
        lambda m, z, p: m.tan(z), "bounded", cost=6, parity=-1, domain=(-math.pi / 2, math.pi / 2)
    ),
    "tanh": Function(lambda m, z, p: m.tanh(z), "sigmoid", cost=4, parity=-1),
    "atan": Function(lambda m, z, p: m.atan(z), "sigmoid", cost=6, parity=-1),
    "asin": Function(lambda m, z, p: m.asin(z), "bounded", cost=6, parity=-1, domain=(-1, 1)),
    "acos": Function(lambda m, z, p: m.acos(z), "bounded", cost=7, domain=(-1, 1)),
    "atanh": Function(lambda m, z, p: m.atanh(z), "bounded", cost=6, parity=-1, domain=(-1, 1)),
    "gaussian": Function(lambda m, z, p: m.exp(-(z**2)), "bump", cost=4.5, size=5, parity=1),
    "sinh": Function(lambda m, z, p: m.sinh(z), "sigmoid", cost=7, parity=-1),
    "cosh": Function(lambda m, z, p: m.cosh(z), "bump", cost=7, parity=1),
    "sign": Function(lambda m, z, p: m.sign(z), "jump", cost=None, parity=-1),
    # The residual branch of pykan's and kanbench.nn's layers. No equation contains it.
    "silu": Function(lambda m, z, p: z * (1 + m.tanh(z / 2)) / 2, "sigmoid", cost=None, size=10),
}

# Compiled code tells factors apart by these numbers.
CODES = {name: code for code, name in enumerate([*FUNCTIONS, "spline", "table"])}
POWER, EXP, LOG, ABS, RAMP, STEP, SIN, COS, TAN, TANH, ATAN, ASIN, ACOS, ATANH, GAUSSIAN, SINH, COSH = range(
    17
)
SIGN, SILU, SPLINE, TABLE = (CODES[name] for name in ("sign", "silu", "spline", "table"))


def by_code(attribute: Callable[[Function], float]) -> Any:
    """An attribute of each function as an array, which compiled code can read."""
    return np.array([attribute(function) for function in FUNCTIONS.values()])


def evaluate(code: int, z: float, exponent: float) -> tuple[float, float]:
    """A function's value and slope at one point. It runs both as it is and compiled."""
    if code == POWER:
        return np.power(z, exponent), exponent * np.power(z, exponent - 1)
    if code == EXP:
        return np.exp(z), np.exp(z)
    if code == LOG:
        return np.log(z), np.reciprocal(z)
    if code == ABS:
        return abs(z), np.sign(z)
    if code == RAMP:
        return max(z, 0.0), 1.0 if z > 0 else 0.0
    if code == STEP:
        return 1.0 if z > 0 else 0.0, 0.0
    if code == SIN:
        return np.sin(z), np.cos(z)
    if code == COS:
        return np.cos(z), -np.sin(z)
    if code == TAN:
        return np.tan(z), 1 + np.tan(z) ** 2
    if code == TANH:
        return np.tanh(z), 1 - np.tanh(z) ** 2
    if code == ATAN:
        return np.arctan(z), 1 / (1 + z * z)
    if code == ASIN:
        return np.arcsin(z), 1 / np.sqrt(1 - z * z)
    if code == ACOS:
        return np.arccos(z), -1 / np.sqrt(1 - z * z)
    if code == ATANH:
        return np.arctanh(z), np.reciprocal(1 - z * z)
    if code == GAUSSIAN:
        return np.exp(-z * z), -2 * z * np.exp(-z * z)
    if code == SINH:
        return np.sinh(z), np.cosh(z)
    if code == COSH:
        return np.cosh(z), np.sinh(z)
    if code == SIGN:
        return np.sign(z), 0.0
    gate = 1 / (1 + np.exp(-z))
    return z * gate, gate * (1 + z * (1 - gate))
