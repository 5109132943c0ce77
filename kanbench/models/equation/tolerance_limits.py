"""Wilks's distribution-free tolerance limits.

Of n independent errors, the k-th smallest lies below the share c of all errors exactly when at least k of the
n fall in the lowest share 1 - c. The chance of that is binomial, whatever the errors' distribution.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np

from kanbench.equations.margins import Margins, level_name
from kanbench.errors import InputError
from kanbench.limits import Limits
from kanbench.network.graph import Floats, Ints

# So that model.json stays small, only some ranks are kept: those of these levels, and a geometric series.
_USUAL_LEVELS, _RANK_RATIO = (0.9, 0.95, 0.99), 1.05
_LEVEL = Limits(0.5, 1, excluded=(1,))

Table = tuple[tuple[tuple[float, ...], ...], ...]  # by rung, output and rank


@dataclass(frozen=True)
class Extremes:
    samples: int
    ranks: tuple[int, ...]  # increasing, from 1 for the most extreme error
    lowest: Table
    highest: Table


def wilks_rank(samples: int, coverage: float, confidence: float) -> int:
    """The largest k with P(Binomial(samples, 1 - coverage) >= k) >= confidence; 0 if there is none."""
    k = np.arange(1, samples + 1)
    steps = np.log((samples - k + 1) / k * (1 - coverage) / coverage)
    chances = np.exp(samples * math.log(coverage) + np.append(0, steps.cumsum()))
    return int((chances.cumsum() <= (1 - confidence) * (1 + 1e-12)).sum())


def samples_needed(coverage: float, confidence: float) -> int:
    _LEVEL.check("coverage", coverage)
    _LEVEL.check("confidence", confidence)
    return math.ceil(math.log(1 - confidence) / math.log(coverage) - 1e-12)


def extremes(errors: Iterable[Floats], groups: Ints) -> Extremes:
    """`errors` holds each rung's, rows by outputs. A group of related rows counts once, by its most extreme
    error on each side."""
    order = np.argsort(groups, kind="stable")
    starts = np.unique(groups[order], return_index=True)[1]
    samples = len(starts)
    kept = {int(_RANK_RATIO**power) for power in range(1 + int(math.log(samples, _RANK_RATIO)))}
    kept |= {wilks_rank(samples, *level) for level in product(_USUAL_LEVELS, repeat=2)}
    ranks = np.array(sorted(rank for rank in kept if 1 <= rank <= (samples + 1) / 2))

    def smallest(values: Floats) -> Floats:
        return np.sort(np.minimum.reduceat(values[order], starts), axis=0)[ranks - 1].T

    sides = zip(*((smallest(own), -smallest(-own)) for own in errors), strict=True)
    lowest, highest = (tuple(tuple(map(tuple, rung.tolist())) for rung in side) for side in sides)
    return Extremes(samples, tuple(ranks.tolist()), lowest, highest)


def margins(kept: Extremes, rung: int, coverage: float, confidence: float, is_relative: bool) -> Margins:
    """A rank between two stored ones gets the safer."""
    if kept.samples < (needed := samples_needed(coverage, confidence)):
        raise InputError(
            f"A {level_name(coverage, confidence)} limit needs {needed:,} "
            f"calibration rows that the fit never saw, and the model has {kept.samples:,}. "
            "A group of related rows counts as one."
        )
    rank = max(wilks_rank(kept.samples, coverage, confidence), 1)
    at = int(np.searchsorted(kept.ranks, rank, side="right")) - 1
    lower, upper = (tuple(errors[at] for errors in side[rung]) for side in (kept.lowest, kept.highest))
    return Margins(coverage, confidence, kept.samples, is_relative, lower, upper)
