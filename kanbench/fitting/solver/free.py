"""Which of a network's constants a fit moves: those that are not held, and do not only repeat another."""

from typing import NamedTuple

import numpy as np

from kanbench.network.graph import Floats, Ints
from kanbench.network.jit import compiled
from kanbench.network.library import POWER, SPLINE, by_code
from kanbench.network.program import CODE, FIRST, NODE, TERM, Program

_FITS_SCALE = by_code(lambda function: function.fits_scale)
_FITS_SHIFT = by_code(lambda function: function.fits_shift and function.kind != "jump")  # it has no gradient
_HIDDEN_WEIGHT_REACH = 3.0  # times its value. Behind a saturated function, a weight could otherwise run away.


class Free(NamedTuple):
    positions: Ints  # in `Program.theta`
    columns: Ints  # the inverse map, with -1 for the others
    # For each, 1 / (the step over which the linearisation is trusted) ** 2; 0 where the model is linear in it
    stiffness: Floats


@compiled
def free_constants(program: Program) -> Free:
    theta, n_nodes = program.theta, len(program.node_ends) - 1
    is_free, stiffness = ~program.held, np.zeros(len(theta))
    for f in range(len(program.factors)):
        code = program.factors[f, CODE]
        at = program.factors[f, FIRST]
        term = program.factors[f, TERM]
        if program.factors[f, NODE] < program.outputs.min():
            stiffness[n_nodes + term] = 1 / ((_HIDDEN_WEIGHT_REACH * theta[n_nodes + term]) ** 2 + 1e-300)
        if code >= SPLINE:
            continue
        is_alone = program.term_ends[term + 1] - program.term_ends[term] == 1
        is_line = code == POWER and theta[at + 2] == 1 and program.held[at + 2]
        is_free[at] &= _FITS_SCALE[code]
        is_free[at + 1] &= _FITS_SHIFT[code] and not (is_alone and is_line)
        is_free[at + 2] &= code == POWER
        stiffness[at] = 1 / (theta[at] ** 2 + 1e-300)
        stiffness[at + 1] = theta[at] ** 2 if _FITS_SCALE[code] else 0.0
        stiffness[at + 2] = 1.0
    positions = np.empty(len(theta), np.int64)
    columns = np.full(len(theta), -1)
    count = 0
    for position in range(len(theta)):
        if is_free[position]:
            positions[count] = position
            columns[position] = count
            stiffness[count] = stiffness[position]
            count += 1
    return Free(positions[:count], columns, stiffness[:count])
