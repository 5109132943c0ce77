"""Checking targets and weights."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kanbench.equations.equation import Variable
from kanbench.errors import InputError
from kanbench.loss_names import DEVIANCES, LOG_LOSS, RELATIVE
from kanbench.network.graph import Floats, Mask
from kanbench.tables.cells import locate, to_numbers
from kanbench.tables.classes import CLASSES

_MOST_OUTSIDE = 0.6  # of the rows. Half may be, where the truth lies on a bound.


class Targets(NamedTuple):
    Y: Floats  # rows by outputs
    outputs: tuple[Variable, ...]
    flat: bool  # y was one-dimensional


def read_targets(y: Any, rows: int, loss: str = "squared_error", kept: Mask | None = None) -> Targets:
    """The targets of the `kept` rows. The others may hold anything, such as a rate at zero exposure."""
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    if not isinstance(y, pd.DataFrame | pd.Series):
        y = np.asarray(y)
    if y.ndim not in (1, 2) or len(y) != rows or 0 in y.shape[1:]:
        raise InputError(
            f"X has {rows} rows, so y needs shape ({rows},) or ({rows}, outputs), not {y.shape}."
        )
    frame = pd.DataFrame(y)
    names = [str(name) for name in frame.columns]
    if list(frame.columns) == list(range(len(names))):
        names = ["y"] if len(names) == 1 else [f"y{name}" for name in names]
    if len(set(names)) < len(names):
        raise InputError(f"The targets need different names; they are {names}.")
    frame = (frame if kept is None else frame[kept]).set_axis(names, axis="columns")
    Y = np.column_stack([_target(frame[name]) for name in names])
    check_targets(pd.DataFrame(Y, frame.index, names, copy=False), loss)
    units, classes = (getattr(y, "attrs", {}).get(key, {}) for key in ("units", CLASSES))
    outputs = tuple(
        Variable(name, "", classes.get(name, ("0", "1")))
        if loss == LOG_LOSS
        else Variable(name, units.get(name, ""))
        for name in names
    )
    return Targets(Y, outputs, y.ndim == 1)


def check_targets(y: pd.DataFrame, loss: str) -> None:
    """Refuse numbers at which the loss has no deviance."""
    for _, column in y.items() if loss == LOG_LOSS else ():
        if (bad := ~column.isin([0, 1]).to_numpy()).any():
            raise InputError(
                f"{locate(column, int(bad.argmax()))} is neither 0 nor 1, as the log loss needs."
            )
    for _, column in y.items() if loss in RELATIVE else ():
        if (bad := (column == 0).to_numpy()).any():
            raise InputError(
                f"{locate(column, int(bad.argmax()))} holds 0, which has no relative error. Choose another "
                f"loss than {loss}, or drop such rows ({bad.sum():,} of {len(bad):,})."
            )
    for name, column in y.items() if loss in DEVIANCES else ():
        if (bad := (column <= 0 if loss == "gamma" else column < 0).to_numpy()).any():
            first = int(bad.argmax())
            need = "positive (tweedie admits zeros)" if loss == "gamma" else "zero or more"
            raise InputError(
                f"{locate(column, first)} holds {column.iloc[first]:g}, but the {loss} loss needs targets "
                f"that are {need}. Choose another loss, or drop such rows ({bad.sum():,} of {len(bad):,})."
            )
        if len(column) and not column.any():
            raise InputError(f"The {loss} loss needs a positive target, but column {name!r} is all zero.")


def check_bounds(Y: Floats, outputs: tuple[Variable, ...], low: float, high: float) -> None:
    """Noise may carry some measurements past a bound, but hardly most of them."""
    for output, y in zip(outputs, Y.T, strict=True):
        if (outside := int(((y < low) | (y > high)).sum())) > _MOST_OUTSIDE * len(y):
            raise InputError(
                f"{outside:,} of the {len(y):,} values of {output.name!r} lie outside the bounds, {low:g} to "
                f"{high:g}. Are the bounds in the target's unit?"
            )


def _target(column: pd.Series) -> Floats:
    if column.dtype.kind == "c":
        raise InputError(f"Complex data not supported: target {column.name!r} holds complex numbers.")
    values = to_numbers(column)
    if (missing := np.isnan(values)).any():
        raise InputError(f"{locate(column, int(missing.argmax()))} is NaN; drop the rows without a target.")
    return values


def read_weights(sample_weight: Any, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    try:
        weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold a number for each row: {error}.") from None
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise InputError(f"X has {rows} rows, so sample_weight needs shape ({rows},), not {weights.shape}.")
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(bad.argmax())
        raise InputError(
            f"sample_weight must be finite and not negative; at position {row} it is {weights[row]}."
        )
    if not weights.any():
        raise InputError("Every sample weight is zero.")
    return weights
