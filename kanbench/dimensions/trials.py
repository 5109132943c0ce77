"""Fitting f under one reduction, and choosing between reductions by brief fits."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kanbench.dimensions.reduction import Reduction
from kanbench.fitting.engine import Result, find_equations
from kanbench.fitting.pilot import complete_rows
from kanbench.fitting.problem.losses import NORMAL
from kanbench.fitting.settings import Settings
from kanbench.loss_names import QUANTILES, RELATIVE
from kanbench.network.graph import Floats, Ints, Mask, Network
from kanbench.network.ladder import Rung
from kanbench.network.size import output_sizes
from kanbench.network.surgery import single

_MOST_TRIALS = 5
_TRIAL_ROWS, SCORED_ROWS = 1000, 20_000
_TRIAL_EFFORT, _TRIAL_TIME = 0.3, 0.05  # shares of the effort and of `max_time`
_EXACT = 1e-20  # mean square of the relative errors
# A reduction's demerit is the logarithm of its rms error, and this much for each node, for each group that
# the equation reads, and for each unit of the groups' cost.
_NODE_PRICE, _GROUP_PRICE, _COST_PRICE = 0.015, 0.5, 0.4
_AMPLE, _AMPLE_WORTH = 1e-4, 0.03  # below this relative mean square, a gain counts for only that share
_EXACT_WORTH = 6.0
_PLAIN_LAW = 8  # nodes of an exact f that no other reduction could much improve on
_LEAST_SIZE_SHARE = 1 / 3  # of `max_size`, which is left for f however long the groups are
_ALL_BITS = 53
_SIGNIFICANT = 10.0  # twice the log-likelihood by which errors must follow the scale
_MOST_SCATTER = 0.05  # relative. Weights from the measured targets bias a fit by twice its square.


class Trial(NamedTuple):
    reduction: Reduction
    network: Network  # from the columns to the target
    demerit: float
    is_exact: bool
    size: int  # of f
    result: Result


def _misfit(errors: Floats, sizes: Floats | float) -> float:
    """Minus twice the log-likelihood of a row, if its noise is in proportion to its size."""
    return math.log(np.mean((errors / sizes) ** 2) + 1e-300) + 2 * float(np.mean(np.log(sizes)))


def _sizes(targets: Floats) -> Floats:
    """Kept clear of zero."""
    return np.abs(targets) + 1e-3 * np.nanmedian(np.abs(targets)) + 1e-100


def _errors(reduction: Reduction, network: Network, rows: Ints) -> tuple[Floats, Floats, Floats]:
    """For those rows that have the network's inputs: the errors, and the sizes of the scales and targets."""
    table = reduction.system.table
    rows = rows[complete_rows(table, np.array(network.used_inputs, dtype=np.int64))[rows]]
    scales = np.abs(reduction.scales[rows])
    errors = table.root_weights[rows] * (network.predict(table.X[rows])[:, 0] - table.y[rows])
    return np.nan_to_num(errors), scales, scales * _sizes(reduction.targets[rows])


def _first_rows(reduction: Reduction) -> Ints:
    return np.flatnonzero(reduction.usable)[:_TRIAL_ROWS]


def loss_weights(reduction: Reduction) -> Floats:
    """The factors on the rows' weights that give f the loss of the target."""
    table, scales = reduction.system.table, np.abs(reduction.scales)
    power = dict.fromkeys(RELATIVE, 0) | dict.fromkeys(QUANTILES, 1)
    return (scales / np.nanmax(scales)) ** power.get(table.settings.loss, 2 - table.loss.family)


def noise_weights(trial: Trial) -> Floats | float:
    """The factors on the rows' weights under the squared error. Errors are of one size in the target's own
    unit, unless they plainly grow with the target itself, or else with its scale."""
    reduction = trial.reduction
    if trial.is_exact:
        return 1.0
    errors, scales, sizes = _errors(reduction, trial.network, _first_rows(reduction))
    constant, scaled, relative = (len(errors) * _misfit(errors, spread) for spread in (1.0, scales, sizes))
    if constant - min(scaled, relative) < _SIGNIFICANT:
        return loss_weights(reduction)
    if scaled - relative < _SIGNIFICANT or np.mean((errors / sizes) ** 2) > _MOST_SCATTER**2:
        return 1.0
    return _sizes(reduction.targets) ** -2


def _rounded(values: Floats, bits: int, direction: Callable[[Floats], Floats] = np.rint) -> Floats:
    mantissas, exponents = np.frexp(values)
    return np.ldexp(direction(np.ldexp(mantissas, bits)), exponents - bits)


def _outwards(box: Floats, bits: int) -> Floats:
    """Its ends are rounded away from each other, and those of a gap towards each other."""
    return np.where([True, False, False, True], _rounded(box, bits, np.floor), _rounded(box, bits, np.ceil))


def _room_for_f(reduction: Reduction, max_size: int | None) -> int | None:
    if max_size is None:
        return None
    around = output_sizes(reduction.restored(single(len(reduction.levels), 2.0)))[0]
    room = max_size - around - sum(output_sizes(reduction.inner))
    return max(room, math.ceil(_LEAST_SIZE_SHARE * max_size))


def fit_reduced(
    reduction: Reduction,
    settings: Settings,
    rows: Ints,
    weights: Floats,
    validation: Mask | None = None,
    began: float | None = None,
    bits: int = _ALL_BITS,
) -> Result:
    """The ladder of f, proved on all that the groups can reach. Numbers are rounded to `bits`."""
    box = reduction.box if bits == _ALL_BITS else _outwards(reduction.box, bits)
    return find_equations(
        _rounded(reduction.inner.predict(reduction.system.table.X[rows]), bits),
        _rounded(reduction.targets[rows, None], bits),
        replace(settings, max_size=_room_for_f(reduction, settings.max_size), bounds=None),
        weights=_rounded(weights[rows] / weights[rows].max(), bits),
        levels=reduction.levels,
        monotone=reduction.directions,
        validation=None if validation is None else validation[rows],
        began=began,
        reach=box,
    )


def _assessed(reduction: Reduction, result: Result, rung: Rung) -> Trial:
    reduced, size, rows = rung.network, rung.sizes[0], np.flatnonzero(reduction.usable)[:SCORED_ROWS]
    network = reduction.restored(reduced)
    errors, scales, sizes = _errors(reduction, network, rows)
    is_exact = bool(np.mean((errors / sizes) ** 2) < _EXACT)
    # Every reduction is measured against the same spread, that of the readings about their median.
    y = reduction.system.table.y[rows]
    spread = 2 * math.log(np.median(np.abs(y - np.median(y))) or np.std(y) or 1)
    misfit = min(_misfit(errors, 1.0), _misfit(errors, scales), _misfit(errors, sizes)) - spread
    ample = math.log(_AMPLE)
    misfit = ample - _EXACT_WORTH if is_exact else max(misfit, ample + _AMPLE_WORTH * (misfit - ample))
    used = [reduction.groups[j] for j in reduced.used_inputs if j < len(reduction.groups)]
    cost = reduction.scale.cost + sum(group.cost for group in used)
    demerit = misfit / 2 + _NODE_PRICE * size + _GROUP_PRICE * len(used) + _COST_PRICE * cost
    return Trial(reduction, network, demerit, is_exact, size, result)


def _trial(reduction: Reduction, settings: Settings) -> Trial:
    table, rows = reduction.system.table, _first_rows(reduction)
    weights = table.weights * (1 if table.loss.family == NORMAL else loss_weights(reduction))
    result = fit_reduced(reduction, settings, rows, weights)
    assert result.ladder is not None
    trials = (_assessed(reduction, result, rung) for rung in result.ladder.rungs[: result.ladder.best + 1])
    return min(trials, key=lambda trial: trial.demerit)


def best_trial(reductions: Sequence[Reduction], settings: Settings) -> Trial:
    """Of the first few, in their order."""
    seconds = settings.max_time or math.inf
    effort = min(_TRIAL_EFFORT * settings.effort, _TRIAL_TIME * seconds)
    brief = replace(
        settings, effort=effort, max_time=None, symbolic=True, validation_fraction=0.0, tolerance=None
    )
    deadline = time.time() + _MOST_TRIALS * _TRIAL_TIME * seconds
    trials: list[Trial] = []
    for reduction in reductions[:_MOST_TRIALS]:
        trials.append(_trial(reduction, brief))
        if time.time() > deadline or (trials[-1].is_exact and trials[-1].size <= _PLAIN_LAW):
            break
    return min(trials, key=lambda trial: trial.demerit)
