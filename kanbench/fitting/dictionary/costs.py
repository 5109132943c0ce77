"""What a factor adds to an equation's length, counted in fitted constants."""

import numpy as np

from kanbench.fitting.settings import LIBRARY
from kanbench.network.graph import Factor, Floats, Network, Shape, Term
from kanbench.network.kernels import Ints
from kanbench.network.library import FUNCTIONS

NODES_PER_CONSTANT = 4  # this many expression nodes cost as much as one fitted constant
JOIN_COST = 2.0  # of each hidden node, and each factor that joins a product


def choice_cost(shape: Shape) -> float:
    """For the choice of its function. A steep power costs more, since it soars just past the rows."""
    steepness = min(max(-2 - shape.exponent, shape.exponent - 5, 0), 2)
    return 0.0 if shape.is_linear else FUNCTIONS[shape.function].cost + steepness


def factor_cost(factor: Factor) -> float:
    if not isinstance(factor, Shape):
        return 1.0
    function = FUNCTIONS[factor.function]
    scaled = function.fits_scale and abs(factor.scale) != 1
    shifted = function.fits_shift and factor.shift != 0
    size = 1 + (not factor.is_linear) * function.size + 2 * scaled + 2 * shifted
    constants = scaled + (shifted and not function.is_jump) + (factor.exponent % 0.5 != 0)
    return constants + size / NODES_PER_CONSTANT + choice_cost(factor)


def term_cost(network: Network, term: Term) -> float:
    cost = 1.5 + sum(map(factor_cost, term.factors)) + JOIN_COST * (len(term.factors) - 1)
    for factor in term.factors:
        if factor.source >= network.n_inputs:
            inner = network.nodes[factor.source - network.n_inputs].terms
            cost += JOIN_COST + sum(term_cost(network, part) for part in inner)
    return cost


def _family_costs(scale: float, shift: float) -> list[float]:
    return [factor_cost(Shape(0, f, scale, shift, 2.0 if np.isnan(p) else p)) for f, p in LIBRARY.values()]


# By whether the scale is other than 1, whether there is a shift, and position in LIBRARY
_COSTS = np.array([[_family_costs(scale, shift) for shift in (0.0, 1.0)] for scale in (1.0, 2.0)])
_FITS = np.array(
    [
        (FUNCTIONS[f].fits_scale, FUNCTIONS[f].fits_shift and not FUNCTIONS[f].is_jump)
        for f, _ in LIBRARY.values()
    ]
)


def free_mask(families: Ints, constants: Floats) -> Floats:
    """Shapes by (scale, shift, exponent): 1 where a fit may move the constant. See `constants.py`."""
    scale = _FITS[families, 0] & (np.abs(constants[:, 0]) != 1)
    shift = _FITS[families, 1] & (constants[:, 1] != 0)
    return np.column_stack([scale, shift, constants[:, 2] % 0.5 != 0]).astype(np.float64)


def shape_costs(families: Ints, constants: Floats) -> Floats:
    """`factor_cost` for many shapes at once."""
    scaled, shifted = (np.abs(constants[:, 0]) != 1).astype(int), (constants[:, 1] != 0).astype(int)
    return _COSTS[scaled, shifted, families] + (constants[:, 2] % 0.5 != 0)
