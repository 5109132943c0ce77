"""A problem as the compiled kernels take it."""

from typing import NamedTuple

from kanbench.fitting.problem.norms import Smoothing
from kanbench.network.graph import Floats, Ints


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
