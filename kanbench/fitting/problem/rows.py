"""A problem as the compiled kernels take it."""

import math
from typing import NamedTuple

from kanbench.fitting.problem.losses import LOG
from kanbench.fitting.problem.norms import Smoothing
from kanbench.network.graph import Floats, Ints
from kanbench.network.intervals import HIGH, LARGEST
from kanbench.network.program import Program

_LARGEST_LOGARITHM = math.log(LARGEST) - 1


class Rows(NamedTuple):
    inputs: Floats  # inputs by rows
    targets: Floats  # outputs by rows
    root_weights: Floats  # likewise
    family: float
    link: int
    box: Floats  # inputs by (low, high, and the ends of a gap), on which every equation must be proved
    monotone: Ints
    floor: float  # the deviance below which differences are rounding error
    dispersion: float  # what a useless constant gains, over the mean deviance
    smoothing: Smoothing = Smoothing()  # in place of the family's deviance, if it has a scale


def link_overflows(program: Program, link: int, known: Floats) -> bool:
    """Whether the proof would fail once a log link is written in. `known` has each value's bounds."""
    return link == LOG and not known[program.n_inputs + program.outputs[0], HIGH] < _LARGEST_LOGARITHM
