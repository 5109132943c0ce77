"""Whether the inputs single out a set of far-off rows, as a rare category, a threshold or a corner does.

Boxes are found by peeling, one condition at a time. A box is a regime if so many suspect rows would hardly
fall into any box like it by chance.
"""

import math

import numpy as np
from scipy.special import gammaln

from kanbench.network.graph import Floats, Ints, Mask

_DEPTH = 3  # conditions of a box
_PURITY = 0.6  # the least share of suspects in a box, or else it does not explain them
_CHANCE = 0.01  # the expected number of boxes as striking, if the rows lay at random
_ALIKE = 4.0  # a row is vouched for only by another that is off by at least 1 / this as much
_MOST_REGIMES = 5
_MOST_THRESHOLDS = 200


def _log_choose(n: Ints | int, k: Ints | int) -> Floats:
    return gammaln(np.add(n, 1)) - gammaln(np.add(k, 1)) - gammaln(np.subtract(n, k) + 1)


def _surprise(hits: Ints, sizes: Ints, marked: int, rows: int) -> Floats:
    """Minus the log of the hypergeometric chance of that many marked rows in a box of that size."""
    chance = _log_choose(sizes, hits) + _log_choose(rows - sizes, marked - hits) - _log_choose(rows, marked)
    return np.where((hits >= 2) & (hits * rows > sizes * marked), -chance, 0.0)


def _best_condition(
    u: Floats, is_category: bool, is_marked: Mask, marked: int, rows: int
) -> tuple[float, Mask]:
    """Of u <= t, u >= t and u == t, for the values t of the marked rows."""
    everyone = np.sort(u)
    suspects = np.sort(u[is_marked])
    thresholds = np.unique(suspects[:: 1 + len(suspects) // _MOST_THRESHOLDS])
    counts = [
        (np.searchsorted(v, thresholds, "left"), np.searchsorted(v, thresholds, "right"))
        for v in (suspects, everyone)
    ]
    if is_category:
        hits, sizes = ((right - left)[None] for left, right in counts)
    else:
        hits, sizes = (
            np.array([right, len(v) - left])
            for (left, right), v in zip(counts, (suspects, everyone), strict=True)
        )
    surprises = _surprise(hits, sizes, marked, rows)
    side, at = np.unravel_index(surprises.argmax(), surprises.shape)
    compare = np.equal if is_category else (np.less_equal, np.greater_equal)[side]
    return float(surprises[side, at]), compare(u, thresholds[at])


def _regime(X: Floats, levels: tuple[int, ...], is_marked: Mask) -> Mask | None:
    rows = len(X)
    inside = np.arange(len(X))
    best = -math.log(_CHANCE)
    found = None
    for depth in range(1, _DEPTH + 1):
        conditions = (
            _best_condition(X[inside, j], levels[j] > 0, is_marked[inside], int(is_marked.sum()), rows)
            for j in range(X.shape[1])
        )
        surprise, kept = max(conditions, key=lambda condition: condition[0])
        if not surprise:
            break
        inside = inside[kept]
        # About this many boxes of that depth hold as many rows.
        boxes = depth * math.log(2 * X.shape[1]) + (depth - 1) * math.log(
            len(inside) * math.log(rows) / depth
        )
        if surprise - boxes > best and is_marked[inside].mean() >= _PURITY:
            best = surprise - boxes
            found = np.isin(np.arange(rows), inside)
    return found


def _most_explained(suspicion: Floats, is_far: Mask) -> float:
    """The largest error that a regime's rows vouch for. Where it rests on rows that are not far off, the far
    ones must lead up from those, or two outliers that happen to lie there would vouch for each other."""
    sizes = np.sort(suspicion)
    most = _ALIKE * sizes[-2]
    if mild := suspicion[~is_far].max(initial=0):
        rising = sizes[sizes >= mild]
        most = rising[:-1][rising[1:] > _ALIKE * rising[:-1]].min(initial=most)
    return float(most)


def in_regime(X: Floats, levels: tuple[int, ...], suspicion: Floats, is_far: Mask) -> Mask:
    """The rows that share a regime with others like them. `suspicion` is the size of each suspect row's
    error.

    The far rows are tried alone too, since a few of them stand out less among all the suspects.
    """
    explained = np.zeros(len(X), dtype=bool)
    for is_marked in (is_far & (suspicion >= suspicion.max() / _ALIKE**2), is_far.copy(), suspicion > 0):
        for _ in range(_MOST_REGIMES):
            if (
                not (is_far & ~explained).any()
                or is_marked.sum() < 2
                or (box := _regime(X, levels, is_marked)) is None
            ):
                break
            marked = box & is_marked
            explained |= box & (suspicion <= _most_explained(suspicion[marked], is_far[marked]))
            is_marked &= ~box
    return explained
