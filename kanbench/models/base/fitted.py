"""What an estimator that ends in an equation can do once it is fitted."""

import os
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from kanbench.models.base.inputs import TableEstimator, TableRegressor
from kanbench.models.equation.model import EquationModel
from kanbench.network.graph import Floats

if TYPE_CHECKING:
    import sympy


class EquationEstimator(TableEstimator):
    """A subclass's `fit` sets `model_`, to which everything here is passed on."""

    model_: EquationModel

    def predict_prepared(self, X: Floats) -> Floats:
        return self._model.predict_prepared(X)

    def predict_spline(self, X: Any) -> Floats:
        """The predictions of the spline network from which the equation was made."""
        return self._model.predict_spline(self._checked_table(X))

    def flags(self, X: Any) -> pd.DataFrame:
        """For each row: out_of_range, undefined, unseen_category, imputed and far_from_data."""
        return self._model.flags(self._checked_table(X))

    def gradient(self, X: Any) -> Floats:
        """Exact derivatives: the shape of `predict`, with a last axis for the inputs."""
        return self._model.gradient(self._checked_table(X))

    def ladder_table(self) -> pd.DataFrame:
        """The size and validation error of each equation found, shortest first."""
        return self._model.ladder_table()

    def choose_rung(self, rung: int | str) -> Self:
        """From now on predict with, print, save and export that row of `ladder_table`."""
        self.model_ = self._model.with_rung(rung)
        return self

    @property
    def equations_(self) -> dict[str, "sympy.Expr"]:
        """{output: sympy expression in the columns' names and units}."""
        return self._symbolic_model.equations_

    @property
    def groups_(self) -> dict[str, "sympy.Expr"]:
        """{symbol: sympy expression} for the groups of a dimensionless fit."""
        return self._symbolic_model.groups_

    @property
    def derivatives_(self) -> dict[str, dict[str, "sympy.Expr"]]:
        """{output: {numeric input: sympy expression}}."""
        return self._symbolic_model.derivatives_

    @property
    def formula_(self) -> str:
        """The equation with a name for each fitted constant. It can be edited and passed back."""
        return self._symbolic_model.formula_

    @property
    def constants_(self) -> pd.DataFrame:
        """By name: value, std_error, and the lower and upper ends of a 95% interval, given the form."""
        return self._symbolic_model.constants_

    @property
    def correlations_(self) -> pd.DataFrame:
        """Between the constants' errors."""
        return self._symbolic_model.correlations_

    def summary(self) -> str:
        """The equation with its legend, its validation error, and what was not learned or not used."""
        return self._model.summary()

    def save(self, path: str | os.PathLike[str]) -> None:
        self._model.save(path)

    def export(
        self,
        path: str | os.PathLike[str],
        format: str,
        gradient: bool = False,
        limit: tuple[float, float] | None = None,
    ) -> None:
        """Write the equation as python, c, fortran, latex or excel."""
        self._model.export(path, format, gradient, limit)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        if self.__sklearn_is_fitted__() and (latex := self.model_._repr_latex_()):
            return {"text/plain": repr(self), "text/latex": latex}
        return super()._repr_mimebundle_(**kwargs)

    @property
    def _repr_html_(self) -> Any:
        # Notebooks prefer HTML, so scikit-learn's diagram would hide the typeset equation.
        if self.__sklearn_is_fitted__() and self.model_._repr_latex_():
            raise AttributeError("a fitted model is shown as its equation")
        return super()._repr_html_

    @property
    def _model(self) -> EquationModel:
        check_is_fitted(self)
        return self.model_

    @property
    def _symbolic_model(self) -> EquationModel:
        """For properties, which must raise `AttributeError` so that `hasattr` works."""
        if self._model.ladder is None:
            raise AttributeError("This model has no equation: it was fitted with symbolic=False.")
        return self.model_

    def _forget_model(self) -> None:
        """So that a fit that fails does not leave the previous equation behind."""
        self.__dict__.pop("model_", None)


class EquationRegressor(TableRegressor, EquationEstimator):
    def predict(self, X: Any) -> Floats:
        """Evaluate the equation. Rows that `flags` marks raise a `RangeWarning`."""
        return self._model.predict(self._checked_table(X))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Floats, Floats]:
        """Lower and upper limits. Needs a `calibration_fraction`, or a call to `calibrate`."""
        return self._model.predict_interval(self._checked_table(X), coverage)

    def tolerance_limit(
        self, X: Any, side: str = "lower", coverage: float = 0.95, confidence: float = 0.95
    ) -> Floats:
        """A one-sided, distribution-free limit. Needs a `calibration_fraction`, or a call to `calibrate`."""
        return self._model.tolerance_limit(self._checked_table(X), side, coverage, confidence)

    def calibrate(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Set the intervals and tolerance limits from rows that no fit or selection has used."""
        self.model_ = self._model.calibrate(self._checked_table(X), y, groups)
        return self
