"""The interval arithmetic of `intervals`, compiled."""

from kanbench.network.graph import Floats, Ints
from kanbench.network.intervals import PARTS, bounds, first_not_monotone
from kanbench.network.jit import allow_in_kernels, compiled_exactly
from kanbench.network.library import evaluate
from kanbench.network.program import Program

allow_in_kernels(evaluate, *PARTS, bounds, first_not_monotone)


@compiled_exactly
def value_bounds(program: Program, theta: Floats, box: Floats) -> tuple[int, Floats]:
    """The first factor that may be undefined on the box, or PROVED; and each value's bounds."""
    return bounds(program, theta, box, -1)


@compiled_exactly
def first_violation(program: Program, theta: Floats, box: Floats, monotone: Ints) -> int:
    """The first input whose direction cannot be proved, or PROVED."""
    return first_not_monotone(program, theta, box, monotone)
