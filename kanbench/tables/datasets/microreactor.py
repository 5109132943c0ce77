"""The microreactor's symmetry: each simulation gives four rows, itself and three mirror images."""

import numpy as np
import pandas as pd

from kanbench.tables.cells import to_numbers
from kanbench.tables.columns import find_column

_ANGLES = [f"theta{drum}" for drum in range(1, 9)]
_FLUXES = [f"fluxQ{quadrant}" for quadrant in range(1, 5)]
# A drum's local angle is `sense * (theta - origin)`, in which frame the core's quadrants are alike.
_SENSE = np.array([1, 1, -1, -1, -1, -1, 1, 1])
_ORIGIN = np.array(
    [
        3.682018736,
        4.067668587,
        5.3571093738,
        5.7427592248,
        0.5404260824,
        0.9260759334,
        2.2155167202,
        2.6011665712,
    ]
)
_IMAGES = (  # the drums and the quadrants that each position takes, and whether the angles turn round
    ([3, 2, 1, 0, 7, 6, 5, 4], [1, 0, 3, 2], False),  # horizontal
    ([7, 6, 5, 4, 3, 2, 1, 0], [3, 2, 1, 0], True),  # vertical
    ([4, 5, 6, 7, 0, 1, 2, 3], [2, 3, 0, 1], True),  # half turn
)


def reflect(table: pd.DataFrame) -> pd.DataFrame:
    """Local angles and shares of the flux, with a `simulation` column that ties the four images together."""
    theta, flux = (
        np.column_stack([to_numbers(table[find_column(name, table.columns)]) for name in names])
        for names in (_ANGLES, _FLUXES)
    )
    angles = (_SENSE * (theta - _ORIGIN)) % (2 * np.pi)
    shares = flux / flux.sum(axis=1, keepdims=True)
    blocks = [np.hstack([angles, shares])]
    for drums, quadrants, turned in _IMAGES:
        blocks.append(
            np.hstack([2 * np.pi - angles[:, drums] if turned else angles[:, drums], shares[:, quadrants]])
        )
    reflected = pd.DataFrame(np.vstack(blocks), columns=_ANGLES + _FLUXES)
    return reflected.assign(simulation=np.tile(np.arange(len(table)), len(blocks)))
