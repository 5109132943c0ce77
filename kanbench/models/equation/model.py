"""The fitted model as a plain predictor. Loading and predicting need only NumPy and pandas."""

import os
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kanbench.equations.equation import Equation, Variable
from kanbench.equations.export import export_equation
from kanbench.errors import InputError
from kanbench.models.equation import conformal, summary
from kanbench.models.equation.targets import read_targets
from kanbench.network.graph import Floats, Mask, Network
from kanbench.network.ladder import Certificate, Ladder
from kanbench.tables.cells import BLANKS
from kanbench.tables.columns import find_column
from kanbench.tables.preparation.matrix import InputColumn, Preparation, Prepared, level_codes

if TYPE_CHECKING:
    import sympy

_MOST_TYPESET = 2000  # nodes; more would fill many screens of a notebook


class RangeWarning(UserWarning):
    """Some rows lie outside what the model was fitted and certified on."""


@dataclass(frozen=True, repr=False)
class EquationModel:
    """A ladder of equations, one of them chosen, with the preparation of their inputs.

    `X` is a DataFrame, matched by name, or an array, matched by position. Results are shaped like the `y`
    that was fitted.
    """

    preparation: Preparation
    outputs: tuple[Variable, ...]
    spline: Network
    ladder: Ladder | None  # None if the fit stopped after the spline stage
    rung: int = 0
    flat_output: bool = False
    loss: str = "squared_error"
    tweedie_power: float = 1.5
    exposure: str | None = None  # the outputs are rates per unit of this column
    calibration: conformal.Calibration | None = None

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(output.name for output in self.outputs)

    @property
    def network(self) -> Network:
        return self.ladder.rungs[self.rung].network if self.ladder else self.spline

    @property
    def certificate(self) -> Certificate | None:
        return self.ladder.rungs[self.rung].certificate if self.ladder else None

    @cached_property
    def equation(self) -> Equation:
        rung = self._require_ladder().rungs[self.rung]
        inputs = tuple(Variable(*column, _spellings(column)) for column in self.preparation.inputs)
        return Equation(rung.network, inputs, self.outputs, rung.certificate, self.exposure)

    def predict(self, X: Any, warn: bool = True) -> Floats:
        """Evaluate the printed equation.

        Rows outside the certified ranges raise a `RangeWarning`. Where the equation has no finite value for
        such a row, the result is its value at the nearest point within the ranges.
        """
        return self._shaped(self._predict(X, warn))

    def predict_prepared(self, X: Floats) -> Floats:
        """Rows by outputs, from the matrix that the preparation gives, with no warning."""
        return self._evaluate(X)[0]

    def predict_spline(self, X: Any) -> Floats:
        """The predictions of the spline network from which the equations were made."""
        return self._shaped(self.spline.predict(self.preparation.transform(X, self.spline.used_inputs).X))

    def flags(self, X: Any) -> pd.DataFrame:
        """For each row, the reasons to trust its prediction less."""
        prepared = self._prepare(X)
        flags = {
            "out_of_range": self._outside(prepared.X).any(axis=1),
            "undefined": self._evaluate(prepared.X)[1].any(axis=1),
            "unseen_category": prepared.unseen.any(axis=1),
            "imputed": prepared.imputed.any(axis=1),
        }
        return pd.DataFrame(flags, index=X.index if isinstance(X, pd.DataFrame) else None)

    def gradient(self, X: Any, warn: bool = True) -> Floats:
        """Exact derivatives: rows by outputs by `preparation.inputs`, and zero for a categorical input."""
        from kanbench.equations.derivatives import gradient_values

        network, prepared = self.equation.network, self._prepare(X)
        undefined = self._evaluate(prepared.X)[1]
        with np.errstate(all="ignore"):
            slopes = gradient_values(network, prepared.X)
            if undefined.any():
                slopes[undefined] = gradient_values(network, self._nearest(prepared.X))[undefined]
        if warn:
            self._warn(prepared, undefined, stacklevel=3)
        return self._shaped(slopes)

    def calibrate(self, X: Any, y: Any) -> "EquationModel":
        """A copy with prediction intervals for every rung. Give rows that no fit or selection has used."""
        conformal.check_intervals_apply(self.loss)
        rows = self.preparation.transform(X).X
        if isinstance(y, pd.DataFrame) and y.shape[1] > 1 and not isinstance(y.columns, pd.RangeIndex):
            y = y.rename(columns=str)
            y = y[[find_column(name, y.columns, "y") for name in self.output_names]]
        Y = read_targets(y, len(rows), self.loss).Y
        if Y.shape[1] != len(self.outputs):
            raise InputError(f"y has {Y.shape[1]} columns, but the model has {len(self.outputs)} outputs.")
        rungs = range(len(self.ladder.rungs) if self.ladder else 1)
        predictions = (replace(self, rung=rung).predict_prepared(rows) for rung in rungs)
        return replace(self, calibration=conformal.calibrate(Y, predictions, self.loss))

    def predict_interval(self, X: Any, coverage: float = 0.9, warn: bool = True) -> tuple[Floats, Floats]:
        """Lower and upper limits that hold that share of new rows, for each output on its own."""
        conformal.check_intervals_apply(self.loss)
        if self.calibration is None:
            raise InputError(
                "The model has no calibration for intervals. "
                "Fit it with a calibration_fraction such as 0.2, or call calibrate(X, y) with fresh rows."
            )
        limits = conformal.interval(self.calibration, self.rung, self._predict(X, warn), coverage, self.loss)
        return self._shaped(limits[0]), self._shaped(limits[1])

    def ladder_table(self) -> pd.DataFrame:
        """One row for each rung, shortest first. Size and error are means over the outputs."""
        ladder = self._require_ladder()
        table = pd.DataFrame(
            [(np.mean(rung.sizes), np.mean(rung.validation_errors)) for rung in ladder.rungs],
            columns=["size", "validation_error"],
        ).rename_axis("rung")
        return table.assign(default=table.index == ladder.default, chosen=table.index == self.rung)

    def with_rung(self, rung: int) -> "EquationModel":
        """A copy that predicts with, prints and exports that row of `ladder_table`. -1 is the last."""
        count = len(self._require_ladder().rungs)
        if rung not in range(-count, count):
            raise InputError(f"There is no rung {rung!r}; the ladder has rungs 0 to {count - 1}.")
        return replace(self, rung=int(rung) % count)

    @property
    def equations_(self) -> dict[str, "sympy.Expr"]:
        """{output: expression}. Level `a` of a categorical column `c` appears as the 0-or-1 symbol `c=a`."""
        from kanbench.equations.expressions import output_expressions

        return dict(output_expressions(self.equation))

    @property
    def derivatives_(self) -> dict[str, dict[str, "sympy.Expr"]]:
        """{output: {numeric input: expression}}."""
        from kanbench.equations.derivatives import derivative_expressions

        return {output: dict(slopes) for output, slopes in derivative_expressions(self.equation).items()}

    def text(self, legend: bool = True) -> str:
        from kanbench.equations.text import equation_text

        return equation_text(self.equation, legend)

    def latex(self) -> str:
        """A whole LaTeX document."""
        from kanbench.equations.export.latex import source

        return source(self.equation)

    def notes(self) -> list[str]:
        """Sentences on what was not learned, not used, or proved."""
        return summary.notes(self.network, self.preparation, self.outputs, self.ladder, self.rung)

    def summary(self) -> str:
        if self.ladder is None:
            return "\n".join(["A spline network with no equation.", *self.notes()]) + "\n"
        return "\n".join(
            [self.text(), *summary.accuracy(self.outputs, self.ladder, self.rung), *self.notes(), ""]
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        from kanbench.models.equation.storage import save

        save(self, path)

    def export(self, path: str | os.PathLike[str], format: str, gradient: bool = False) -> None:
        """Write the equation as python, c, fortran, latex or excel."""
        export_equation(self.equation, path, format, gradient)

    def __repr__(self) -> str:
        return (
            f"EquationModel(inputs={self.preparation.names}, outputs={self.output_names}, rung={self.rung})"
        )

    def _repr_latex_(self) -> str | None:
        from kanbench.equations.latex import aligned_rows

        if self.ladder is None or sum(self.ladder.rungs[self.rung].sizes) > _MOST_TYPESET:
            return None
        return rf"$$\begin{{aligned}}{aligned_rows(self.equation)}\end{{aligned}}$$"

    def _require_ladder(self) -> Ladder:
        if self.ladder is None:
            raise InputError("This model has no equation: it was fitted with symbolic=False.")
        return self.ladder

    def _prepare(self, X: Any) -> Prepared:
        return self.preparation.transform(X, self.network.used_inputs)

    def _shaped(self, result: Floats) -> Floats:
        return result[:, 0] if self.flat_output else result

    def _predict(self, X: Any, warn: bool) -> Floats:
        prepared = self._prepare(X)
        Y, undefined = self._evaluate(prepared.X)
        if warn:
            self._warn(prepared, undefined, stacklevel=4)
        return Y

    def _evaluate(self, X: Floats) -> tuple[Floats, Mask]:
        """The predictions, and those among them that had to come from the nearest certified point."""
        with np.errstate(all="ignore"):
            Y = self.network.predict(X)
            undefined = ~np.isfinite(Y)
            if undefined.any():
                rows = undefined.any(axis=1)
                Y[undefined] = self.network.predict(self._nearest(X[rows]))[undefined[rows]]
        return Y, undefined

    def _limits(self) -> Floats:
        box = self.certificate.box if self.certificate else [(-np.inf, np.inf)] * self.network.n_inputs
        return np.array(box).T

    def _nearest(self, X: Floats) -> Floats:
        low, high = self._limits()
        return np.clip(X, low, high)

    def _outside(self, X: Floats) -> Mask:
        low, high = self._limits()
        return (low > X) | (high < X)

    def _warn(self, prepared: Prepared, undefined: Mask, stacklevel: int) -> None:
        doubts = summary.doubts(self.preparation, self._outside(prepared.X), undefined, prepared.unseen)
        if doubts:
            warnings.warn(
                " ".join([*doubts, "flags(X) marks the rows."]), RangeWarning, stacklevel=stacklevel
            )


def _spellings(column: InputColumn) -> tuple[tuple[str, int], ...]:
    """What `predict` makes of each label that it may know, so that the exports need no rules of their own."""
    if not column.levels:
        return ()
    labels = [*level_codes(column.levels), *sorted(BLANKS)]
    cases = (str.lower, str.upper, str.title, str.swapcase)
    labels = list(dict.fromkeys(labels + [case(text) for text in labels if len(text) <= 2 for case in cases]))
    read = Preparation((column,), {}, (column.name,)).transform(pd.DataFrame({column.name: labels}))
    return tuple(
        (text, int(code))
        for text, code, unseen in zip(labels, read.X[:, 0], read.unseen[:, 0], strict=True)
        if not unseen
    )
