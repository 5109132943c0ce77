"""The fitted model as a plain predictor. Loading and predicting need only NumPy and pandas."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kanbench.equations.equation import BLANK, Equation, Variable
from kanbench.equations.export import export_equation
from kanbench.equations.margins import SIDES, Margins
from kanbench.equations.validity import FLAGS, Validity
from kanbench.errors import InputError, warn_caller
from kanbench.models.equation import conformal, constants, stated, summary, tolerance_limits
from kanbench.models.equation.domain import Domain, version_1_validity
from kanbench.models.equation.spelling import as_written
from kanbench.models.equation.targets import read_targets
from kanbench.network.form import Form
from kanbench.network.graph import Floats, Mask, Network
from kanbench.network.ladder import Certificate, Ladder
from kanbench.tables.cells import BLANKS
from kanbench.tables.columns import find_column
from kanbench.tables.preparation.matrix import InputColumn, Preparation, Prepared, level_codes

if TYPE_CHECKING:
    import sympy

RUNG_NAMES = ("readable", "best")
_MOST_TYPESET = 2000  # nodes; more would fill many screens of a notebook


class RangeWarning(UserWarning):
    """Some rows are not valid: out of range, far from the data, or with an input that had to be filled in."""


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
    domain: Domain | None  # None for a model from a file of version 1
    rung: int = 0
    flat_output: bool = False
    loss: str = "squared_error"
    tweedie_power: float = 1.5
    exposure: str | None = None  # the outputs are rates per unit of this column
    calibration: conformal.Calibration | None = None
    quantile: float = 0.5  # the level, under the quantile loss

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(output.name for output in self.outputs)

    @property
    def classes(self) -> tuple[str, ...]:
        """A classifier's two labels, of which `predict` gives the probability of the second. Else empty."""
        return self.outputs[0].levels

    @property
    def network(self) -> Network:
        return self.ladder.rungs[self.rung].network if self.ladder else self.spline

    @property
    def certificate(self) -> Certificate | None:
        return self.ladder.rungs[self.rung].certificate if self.ladder else None

    @cached_property
    def validity(self) -> Validity:
        """Where the chosen rung is valid."""
        valid = (self.domain.validity if self.domain else version_1_validity)(self.network, self.certificate)
        return replace(valid, limits=((0.0, 1.0),) * len(self.outputs)) if self.classes else valid

    @cached_property
    def equation(self) -> Equation:
        rung = self._require_ladder().rungs[self.rung]
        inputs = tuple(Variable(*column, _spellings(column)) for column in self.preparation.inputs)
        equation = Equation(
            rung.network, inputs, self.outputs, rung.certificate, self.validity, self.exposure, self.is_given
        )
        with suppress(InputError):  # there may be no calibration, or too little for a 95/95 limit
            return replace(equation, margins=self.margins())
        return equation

    @cached_property
    def form(self) -> Form:
        rung = self._require_ladder().rungs[self.rung]
        return rung.form or constants.form_without_errors(
            rung.network, *as_written(self.preparation.inputs, self.output_names)
        )

    @property
    def is_given(self) -> bool:
        """Whether it was fitted from the user's formula, and so had no spline stage."""
        return bool(self.ladder and (form := self.ladder.rungs[self.rung].form) and form.is_given)

    @property
    def formula_(self) -> str:
        """The equation with a name for each fitted constant. It can be edited and fitted again."""
        return self.form.text

    @property
    def constants_(self) -> pd.DataFrame:
        """By name: value, std_error, and the lower and upper ends of a 95% interval, given the form."""
        return constants.constants_table(self.form)

    @property
    def correlations_(self) -> pd.DataFrame:
        """Between the constants' errors."""
        return constants.correlation_table(self.form)

    def predict(self, X: Any, warn: bool = True) -> Floats:
        """Evaluate the printed equation.

        Rows that `flags` marks raise a `RangeWarning`. Where the equation has no finite value for a row, the
        result is its value at the nearest point within the valid ranges.
        """
        return self._shaped(self._predict(X, warn))

    def predict_prepared(self, X: Floats) -> Floats:
        """Rows by outputs, from the matrix that the preparation gives, with no warning."""
        return self._evaluate(X)[0]

    def predict_spline(self, X: Any) -> Floats:
        """The predictions of the spline network from which the equations were made."""
        if self.is_given:
            raise InputError("This model was fitted from a formula, so it has no spline network.")
        return self._shaped(self.spline.predict(self.preparation.transform(X, self.spline.used_inputs).X))

    def flags(self, X: Any) -> pd.DataFrame:
        """For each row, the reasons why it is not valid. Only the inputs that the equation uses count."""
        prepared = self._prepare(X)
        reasons = self._reasons(prepared, *self._evaluate(prepared.X))
        flags = {name: mask.any(axis=1) for name, mask in reasons.items()}
        return pd.DataFrame(flags, index=X.index if isinstance(X, pd.DataFrame) else None)

    def gradient(self, X: Any, warn: bool = True) -> Floats:
        """Exact derivatives: rows by outputs by `preparation.inputs`, and zero for a categorical input."""
        from kanbench.equations.derivatives import gradient_values

        network, prepared = self.equation.network, self._prepare(X)
        Y, undefined = self._evaluate(prepared.X)
        with np.errstate(all="ignore"):
            slopes = gradient_values(network, prepared.X)
            if undefined.any():
                slopes[undefined] = gradient_values(network, self.validity.nearest(prepared.X))[undefined]
        if warn:
            self._warn(prepared, Y, undefined)
        return self._shaped(slopes)

    def calibrate(self, X: Any, y: Any, groups: Any = None) -> "EquationModel":
        """A copy with prediction intervals and tolerance limits for every rung. Give rows that no fit or
        selection has used. Those with the same label in `groups` count as one for the limits."""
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
        if groups is not None and np.shape(groups) != (len(rows),):
            raise InputError(f"groups must hold a label for each of the {len(rows):,} rows.")
        codes = np.arange(len(rows)) if groups is None else pd.factorize(pd.Series(groups))[0]
        return replace(self, calibration=conformal.calibrate(Y, predictions, self.loss, codes))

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

    def margins(self, coverage: float = 0.95, confidence: float = 0.95) -> Margins:
        """What `tolerance_limit` adds to the predictions."""
        conformal.check_intervals_apply(self.loss)
        if self.calibration is None or self.calibration.extremes is None:
            raise InputError(
                f"This tolerance limit needs {tolerance_limits.samples_needed(coverage, confidence):,} rows "
                "that the fit never saw, and the model has none. Fit it with a calibration_fraction such "
                "as 0.2 (--intervals), or call calibrate(X, y) with fresh rows."
            )
        is_relative = conformal.is_relative(self.loss)
        return tolerance_limits.margins(
            self.calibration.extremes, self.rung, coverage, confidence, is_relative
        )

    def tolerance_limit(
        self, X: Any, side: str = "lower", coverage: float = 0.95, confidence: float = 0.95, warn: bool = True
    ) -> Floats:
        """With that confidence, at least the share `coverage` of new measurements lie above the lower limit,
        or below the upper one. That holds for each output on its own, whatever the errors' distribution."""
        if side not in SIDES:
            raise InputError(f"side must be 'lower' or 'upper', not {side!r}.")
        return self._shaped(self.margins(coverage, confidence).limit(side, self._predict(X, warn)))

    def ladder_table(self) -> pd.DataFrame:
        """One row for each rung, shortest first. The figures are means over the outputs, but errors are the
        largest."""
        ladder = self._require_ladder()
        table = pd.DataFrame(
            [
                (
                    np.mean(rung.sizes),
                    constants.count(rung) / len(rung.sizes),
                    np.mean(rung.validation_errors),
                )
                for rung in ladder.rungs
            ],
            columns=["size", "constants", "validation_error"],
        ).rename_axis("rung")
        table = table.assign(**stated.ladder_columns(ladder, self.loss))
        marks = {"default": ladder.default, "best": ladder.best, "chosen": self.rung}
        return table.assign(**{name: table.index == rung for name, rung in marks.items()})

    def with_rung(self, rung: int | str) -> "EquationModel":
        """A copy that predicts with, prints and exports that rung: "readable", "best", or a row of
        `ladder_table`, of which -1 is the last."""
        ladder = self._require_ladder()
        count, named = len(ladder.rungs), dict(zip(RUNG_NAMES, (ladder.default, ladder.best), strict=True))
        number = named.get(rung) if isinstance(rung, str) else rung
        if number is None or number not in range(-count, count):
            raise InputError(
                f"There is no rung {rung!r}; the ladder has 'readable', 'best' and 0 to {count - 1}."
            )
        return replace(self, rung=int(number) % count)

    @property
    def equations_(self) -> dict[str, "sympy.Expr"]:
        """{output: expression}. Level `a` of a categorical column `c` appears as the 0-or-1 symbol `c=a`."""
        from kanbench.equations.expressions import output_expressions

        return dict(output_expressions(self.equation))

    @property
    def groups_(self) -> dict[str, "sympy.Expr"]:
        """{symbol: expression} for the groups of a dimensionless fit. An output's is in terms of the rest."""
        from kanbench.equations.expressions import group_expressions

        return group_expressions(self.equation)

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
        notes = summary.notes(self.network, self.preparation, self.outputs, self.ladder, self.rung)
        if self.loss == "quantile":
            notes.insert(
                0, f"It gives the {self.quantile:g} quantile: that share of the rows should lie below it."
            )
        if self.ladder:
            notes[:0] = stated.tolerance_notes(self.outputs, self.ladder, self.rung, self.loss)
        if self.domain is None:
            return [*notes, summary.WITHOUT_DOMAIN]
        return [*notes, *summary.ranges_by_hand(self.preparation, self.domain)]

    def summary(self) -> str:
        if self.ladder is None:
            return "\n".join(["A spline network with no equation.", *self.notes()]) + "\n"
        accuracy = summary.accuracy(self.outputs, self.ladder, self.rung, self.loss)
        return "\n".join([self.text(), *constants.listing(self.form), *accuracy, *self.notes(), ""])

    def save(self, path: str | os.PathLike[str]) -> None:
        from kanbench.models.equation.storage import save

        save(self, path)

    def export(
        self,
        path: str | os.PathLike[str],
        format: str,
        gradient: bool = False,
        limit: tuple[float, float] | None = None,
    ) -> None:
        """Write the equation as python, c, fortran, latex or excel. A model with enough calibration rows
        brings its 95/95 tolerance limits, or those of the (coverage, confidence) in `limit`."""
        equation = self.equation if limit is None else replace(self.equation, margins=self.margins(*limit))
        export_equation(equation, path, format, gradient)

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
            self._warn(prepared, Y, undefined)
        return Y

    def _evaluate(self, X: Floats) -> tuple[Floats, Mask]:
        """The predictions, and those among them that had to come from the nearest valid point."""
        with np.errstate(all="ignore"):
            Y = self.network.predict(X)
            undefined = ~np.isfinite(Y)
            if undefined.any():
                rows = undefined.any(axis=1)
                Y[undefined] = self.network.predict(self.validity.nearest(X[rows]))[undefined[rows]]
        return Y, undefined

    def _reasons(self, prepared: Prepared, Y: Floats, undefined: Mask) -> dict[str, Mask]:
        """For each flag, rows by the inputs or outputs that raise it."""
        is_used = np.isin(np.arange(self.network.n_inputs), self.validity.inputs)
        masks = (
            self.validity.out_of_range(prepared.X),
            undefined,
            prepared.unseen & is_used,
            prepared.imputed & is_used,
            self.validity.far_from_data(prepared.X, Y)[:, None],
        )
        return dict(zip(FLAGS, masks, strict=True))

    def _warn(self, prepared: Prepared, Y: Floats, undefined: Mask) -> None:
        if doubts := summary.doubts(self.preparation, self._reasons(prepared, Y, undefined)):
            warn_caller(" ".join([*doubts, "flags(X) marks the rows."]), RangeWarning)


def _spellings(column: InputColumn) -> tuple[tuple[str, int], ...]:
    """What `predict` makes of each label that it may know, so that the exports need no rules of their own."""
    if not column.levels:
        return ()
    labels = [*level_codes(column.levels), *sorted(BLANKS)]
    cases = (str.lower, str.upper, str.title, str.swapcase)
    labels = list(dict.fromkeys(labels + [case(text) for text in labels if len(text) <= 2 for case in cases]))
    read = Preparation((column,), {}, (column.name,)).transform(pd.DataFrame({column.name: labels}))
    codes = np.where(read.imputed[:, 0], BLANK, read.X[:, 0])
    return tuple(
        (text, int(code))
        for text, code, unseen in zip(labels, codes, read.unseen[:, 0], strict=True)
        if not unseen
    )
