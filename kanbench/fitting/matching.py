"""Find the library shapes that best take the place of a curve, without touching the rows again."""

from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary import Source, costs, family_codes, free_mask
from kanbench.network import binning
from kanbench.network.graph import Floats, Shape
from kanbench.network.intervals import are_defined

_STEPS = 4


class Match(NamedTuple):
    """The curve `weight * shape + offset`, what it changes in the deviance, and its cost in constants."""

    shape: Shape
    weight: float
    offset: float
    change: float
    cost: float


def best_matches(source: Source, gram: Floats, pull: Floats, old: Floats, with_offset: bool) -> list[Match]:
    """The best of each function for the change d'Gd - 2 pull'd, where d = curve - old at the knots.

    One matrix product picks each function's best placement, with and without a shift; a few Gauss-Newton
    steps on all of them together then refine it.
    """
    gains = binning.shape_gains(source.shapes, gram, pull + gram @ old)[int(with_offset)]
    groups = 2 * source.families + (source.constants[:, 1] == 0)
    order = np.lexsort((-gains[:, 0], groups))
    picked = order[np.concatenate([[True], np.diff(groups[order]) > 0])]
    families, codes = source.families[picked], family_codes(source.families[picked])
    movable = np.column_stack([np.ones(len(picked)), free_mask(families, source.constants[picked])])
    movable = np.column_stack([movable, np.full(len(picked), float(with_offset))])

    def linearise(state: Floats) -> tuple[Floats, Floats, Floats]:
        constants = np.ascontiguousarray(state[:, 1:4])
        tangents = np.ones((len(state), 5, len(old)))
        tangents[:, :4] = binning.shape_tangents(codes, constants, source.knots)
        difference = state[:, :1] * tangents[:, 0] + state[:, 4:] - old
        tangents[:, 1:4] *= state[:, 0, None, None]
        slope = pull - difference @ gram
        change = -np.einsum("dk,dk->d", difference, slope + pull)
        valid = are_defined(codes, constants, *source.bounds) & np.isfinite(change)
        return np.where(valid, change, np.inf), np.nan_to_num(tangents * movable[:, :, None], posinf=0, neginf=0), slope

    state = np.column_stack([gains[picked, 1], source.constants[picked], gains[picked, 2]])
    change, tangents, slope = linearise(state)
    damping = np.full(len(state), 1e-7)
    for _ in range(_STEPS):
        normal = tangents @ gram @ tangents.transpose(0, 2, 1)
        diagonal = np.einsum("dii->di", normal)
        diagonal += damping[:, None] * np.abs(diagonal) + (diagonal == 0)
        try:
            trial = state + np.linalg.solve(normal, tangents @ slope[:, :, None])[:, :, 0]
        except np.linalg.LinAlgError:
            break
        trial_change, trial_tangents, trial_slope = linearise(trial)
        better = trial_change < change
        state[better], change[better] = trial[better], trial_change[better]
        tangents[better], slope[better] = trial_tangents[better], trial_slope[better]
        damping = np.where(better, damping / 10, np.maximum(damping * 30, 1e-3))
    prices = costs(families, state[:, 1:4])
    return [
        Match(source.shape(families[d], state[d, 1:4]), *map(float, (state[d, 0], state[d, 4], change[d], prices[d])))
        for d in np.flatnonzero(np.isfinite(change) & (state[:, 0] != 0))
    ]
