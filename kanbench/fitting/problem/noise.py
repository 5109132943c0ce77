"""How the noise varies from row to row: in proportion to the target, and in outliers. Both become row
weights.

The noise is taken to be constant on the scale asinh(y / floor). With an infinite floor that is the usual
constant noise, and with a small one the errors are relative. An outlier is a row far off on that scale whose
place among the inputs explains nothing. Outliers get no weight, which is Talwar's robust loss.
"""

import math
from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.regimes import in_regime
from kanbench.network.graph import Floats, Mask

_FEWEST_ROWS = 20
_SAMPLE = 2000  # rows on which the floor is chosen
_DEGREES = 4  # of the Student's t whose likelihood chooses the floor, so that outliers do not
_NARROW = 3  # if the targets' sizes differ by less than this factor, relative and absolute errors are alike
_MOST_TIED = 0.15  # of the targets. More at one value, such as zero, would make any small floor look likely.
_LARGE_QUANTILE, _FLOOR_QUANTILES = 0.9, (0.7, 0.4, 0.1)  # of the targets' sizes
_FURTHER_FLOOR = 5  # the last floor tried is this many times below the lowest of those
_USUAL_TARGETS = 0.02, 0.98  # quantiles
_DEEPEST_FLOOR = 1e-7  # of the large targets
# Weights change what an imperfect equation approximates. So the likelihood gained for each row must be this
# many times the relative error, and the total must be significant.
_EVIDENCE, _SIGNIFICANT = 3.0, 8.0
_FAR = 6.0  # standard deviations
_SUSPECT = 2.5  # standard deviations, from which a row can bear witness for an outlying neighbour
_MOST_OUTLIERS = 0.15  # of the rows
_DOMINANT = 0.4  # of the squared error. Far rows that hold less of it do no harm.
_LEAST_NOISE = 0.003  # of the targets' spread, so that the corners of a near-perfect fit are no outliers
_NORMAL_MAD = 1.4826


class Noise(NamedTuple):
    floor: float  # infinite unless errors are relative
    is_outlier: Mask
    is_explained: Mask  # far off, but together with other rows that the inputs single out

    def weights(self, y: Floats, predicted: Floats) -> Floats:
        return relative_weights(np.maximum(np.abs(predicted), np.abs(y) / 2), self.floor) * ~self.is_outlier


def relative_weights(sizes: Floats, floor: float) -> Floats:
    return 1 / (1 + (sizes / floor) ** 2)


def floors(y: Floats) -> list[float]:
    """Those worth trying, the highest first; none if the targets are all of a size."""
    sizes = np.abs(y[y != 0])
    if len(sizes) < _FEWEST_ROWS / 2 or np.unique(y, return_counts=True)[1].max() > _MOST_TIED * len(y) + 1:
        return []
    large, *rest = np.quantile(sizes, [_LARGE_QUANTILE, *_FLOOR_QUANTILES]).tolist()
    if not large > _NARROW * rest[-1]:
        return []
    return [max(floor, _DEEPEST_FLOOR * large) for floor in (*rest, rest[-1] / _FURTHER_FLOOR)]


def _scaled(values: Floats, floor: float) -> Floats:
    return values if floor == math.inf else np.arcsinh(values / floor)


def _spread(values: Floats) -> float:
    return _NORMAL_MAD * float(np.median(np.abs(values))) + 1e-300


def likeliest_floor(y: Floats, predicted: Floats, root_weights: Floats) -> tuple[float, float]:
    """The floor to weight by, and minus twice its log-likelihood, with the Jacobian of the scale."""
    y = y[:_SAMPLE]
    predicted = predicted[:_SAMPLE]
    root_weights = root_weights[:_SAMPLE]
    options = [math.inf, *floors(y)]
    costs = []
    spreads = []
    is_near = np.zeros(len(y), dtype=bool)
    for floor in options:
        errors = root_weights * (_scaled(y, floor) - _scaled(predicted, floor))
        spreads.append(_spread(errors) + 1e-13 * _spread(_scaled(y, floor)))
        jacobian = 1.0 if floor == math.inf else np.hypot(y, floor)
        costs.append(
            (_DEGREES + 1) * np.log1p((errors / spreads[-1]) ** 2 / _DEGREES)
            + 2 * np.log(spreads[-1] * jacobian)
        )
        is_near |= np.abs(errors) < _FAR * spreads[-1]
    totals = np.array(costs)[:, is_near].sum(axis=1)  # a row that is far off on every scale has no say
    best = int(totals.argmin())
    taken = best if totals[0] - totals[best] > _SIGNIFICANT + _EVIDENCE * len(y) * spreads[best] else 0
    return options[taken], float(costs[taken].sum())


def _noise_level(sizes: Floats, least: float) -> float:
    """The root mean square of the rows that are not far off by it. Through a continuous tail it takes in
    all."""
    level = max(_spread(sizes), least)
    while (wider := math.sqrt(np.mean(sizes[sizes <= _FAR * level] ** 2))) > 1.01 * level:
        level = wider
    return level


def judge_noise(
    X: Floats,
    levels: tuple[int, ...],
    y: Floats,
    predicted: Floats,
    root_weights: Floats,
    trusted: Mask | None = None,
) -> Noise:
    """The `trusted` rows are no outliers, whatever their errors."""
    nothing = np.zeros(len(y), dtype=bool)
    predicted = np.nan_to_num(predicted, posinf=1e150, neginf=-1e150)
    floor, _ = likeliest_floor(y, predicted, root_weights)
    targets = _scaled(y, floor)
    fitted = _scaled(predicted, floor)
    low, high = np.quantile(targets, _USUAL_TARGETS)
    # Where the equation itself points beyond the usual targets, it may be off by as much again.
    sizes = root_weights * np.maximum(np.abs(targets - fitted) - np.abs(fitted - fitted.clip(low, high)), 0)
    level = _noise_level(sizes, _LEAST_NOISE * _spread(targets - np.median(targets)))
    is_far = sizes > _FAR * level
    if (
        len(y) < _FEWEST_ROWS
        or not 0 < is_far.mean() <= _MOST_OUTLIERS
        or sizes[is_far] @ sizes[is_far] < _DOMINANT * (sizes @ sizes)
        or np.ptp(y[~is_far]) == 0  # the far rows are then all that there is to learn
    ):
        return Noise(floor, nothing, nothing)
    explained = nothing
    for is_side in (targets > fitted, targets < fitted):
        if (is_far & is_side).any():
            places = np.column_stack([X, predicted])
            suspicion = sizes * is_side * (sizes > _SUSPECT * level)
            explained = explained | (is_far & in_regime(places, (*levels, 0), suspicion, is_far & is_side))
    return Noise(floor, is_far & ~explained & (trusted is None or ~trusted), explained)
