"""Split conformal prediction intervals.

With n calibration rows that are exchangeable with a new row, the ceil((n + 1) c)-th smallest of their errors
is at least as large as the new row's error with probability c or more.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kanbench.errors import InputError
from kanbench.loss_names import LOG_LOSS, RELATIVE
from kanbench.models.equation.tolerance_limits import Extremes, extremes
from kanbench.network.graph import Floats, Ints

# Only these quantiles are kept, so that model.json does not grow with the rows.
_PER_MILLE = (*range(500, 1000, 10), 995, 999)
_SMALLEST_MEAN = 1e-150  # keeps a relative error finite where a prediction underflows


@dataclass(frozen=True)
class Calibration:
    rows: int
    coverages: tuple[float, ...]  # increasing
    errors: tuple[tuple[tuple[float, ...], ...], ...]  # by rung, output and coverage
    extremes: Extremes | None = None  # for tolerance limits; files of version 1 have none


def check_intervals_apply(loss: str) -> None:
    if loss == LOG_LOSS:
        raise InputError("Prediction intervals do not apply to two classes, nor do tolerance limits.")
    if loss in ("poisson", "tweedie"):
        raise InputError(
            f"Prediction intervals do not apply to the {loss} loss, nor do tolerance limits: the spread of a "
            "rate depends on its exposure, and many rows are exactly zero."
        )


def calibrate(Y: Floats, predictions: Iterable[Floats], loss: str, groups: Ints) -> Calibration:
    """`predictions` holds each rung's, on rows that neither the fit nor any selection used. `groups` numbers
    the sets of related rows."""
    # The ceiling, in integers
    ranks = {level / 1000: -(-(len(Y) + 1) * level // 1000) for level in _PER_MILLE}
    ranks = {coverage: rank for coverage, rank in ranks.items() if rank <= len(Y)}
    if not ranks:
        raise InputError("There are no rows to calibrate on.")
    signed, errors = [(Y - predicted) / _spread(predicted, loss) for predicted in predictions], []
    for own in signed:
        ordered = np.sort(np.abs(own), axis=0)
        errors.append(tuple(map(tuple, ordered[np.array(list(ranks.values())) - 1].T.tolist())))
    return Calibration(len(Y), tuple(ranks), tuple(errors), extremes(signed, groups))


def interval(
    calibration: Calibration, rung: int, predicted: Floats, coverage: float, loss: str
) -> tuple[Floats, Floats]:
    """A coverage between two stored ones gets the higher."""
    if not _PER_MILLE[0] / 1000 <= coverage <= _PER_MILLE[-1] / 1000:
        raise InputError(f"coverage must be from 0.5 to 0.999, such as 0.9; it is {coverage}.")
    position = int(np.searchsorted(calibration.coverages, coverage - 1e-12))
    if position == len(calibration.coverages):
        raise InputError(
            f"{calibration.rows} calibration rows support a coverage of at most {calibration.coverages[-1]}; "
            f"{coverage} needs more."
        )
    margin = np.array([errors[position] for errors in calibration.errors[rung]]) * _spread(predicted, loss)
    lower = predicted - margin
    return np.maximum(lower, 0) if loss == "gamma" else lower, predicted + margin


def is_relative(loss: str) -> bool:
    """A Gamma variable's standard deviation is proportional to its mean."""
    return loss in ("gamma", *RELATIVE)


def _spread(predicted: Floats, loss: str) -> Floats | float:
    return np.maximum(np.abs(predicted), _SMALLEST_MEAN) if is_relative(loss) else 1.0
