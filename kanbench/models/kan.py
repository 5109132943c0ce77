"""The scikit-learn estimator that turns a table into an equation."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from joblib import cpu_count, effective_n_jobs

from kanbench.errors import InputError, warn_caller
from kanbench.fitting.settings import LIBRARIES, Settings, check_settings
from kanbench.loss_names import LOG_LOSS
from kanbench.models.base.fitted import EquationRegressor
from kanbench.models.base.inputs import TrainingData, as_table, monotone_directions, read_mask, seed_from
from kanbench.models.base.marks import check_marks, weights_without_marks, with_gaps
from kanbench.models.base.rows import calibration_rows, counted_rows, standard_form
from kanbench.models.equation.conformal import check_intervals_apply
from kanbench.models.equation.constants import warnings_on
from kanbench.models.equation.model import RUNG_NAMES, EquationModel
from kanbench.models.equation.ranges import read_ranges
from kanbench.models.equation.seeds import seed_networks
from kanbench.models.equation.spelling import as_written
from kanbench.models.equation.stated import tolerances_missed
from kanbench.models.equation.summary import outliers_left_out
from kanbench.models.equation.targets import check_bounds, read_targets, read_weights
from kanbench.models.formula.engine import check_formula, formula_engine, may_learn
from kanbench.network.graph import Floats, Network, Table
from kanbench.tables.preparation.matrix import Preparation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from kanbench.fitting.engine import Result


class KANRegressor(EquationRegressor):
    """Fits a Kolmogorov-Arnold network and turns it into a closed-form equation, which `predict` evaluates.

    Parameters
    ----------
    formula : str or None, default=None
        A form to keep, such as "C * Re**m * learn(Pr)". None searches for the whole form.
    constants : dict, DataFrame or None, default=None
        The constants of `formula` to fit: {name: starting value or None}, or a model's `constants_`.
    rung : {"readable", "best"} or int, default="readable"
        The equation that predicts: the readable one, the most accurate, or a row of `ladder_table()`. A
        number beyond the ladder takes the last.
    effort : float, default=1.0
        Multiplies the work spent on the search.
    max_time : float or None, default=None
        A limit in seconds, to which the search is scaled down. A fit that still runs into it is not
        repeatable.
    max_size : int or None, default=None
        The most nodes in each output's equation. With a `formula`, it limits the learned nodes.
    loss : str, default="squared_error"
        "squared_error", "relative_error", "absolute_error", "quantile", "max_error" or "max_relative_error";
        or with a log link "poisson", "gamma" or "tweedie". "log_loss" is that of `KANClassifier`, on targets
        of 0 and 1.
    tweedie_power : float, default=1.5
        Under the "tweedie" loss, the variance grows as this power of the mean. From 1 to 2.
    quantile : float, default=0.5
        The level, under the "quantile" loss.
    tolerance : float or None, default=None
        The default rung becomes the shortest whose error on held-out rows is at most this, in the loss's own
        terms.
    bounds : (float or None, float or None) or None, default=None
        The low and high ends within which every output is proved to stay.
    ranges : dict or None, default=None
        {column name or position: (low, high)}: valid ranges in place of those of the rows.
    monotonic_cst : dict, sequence of int or None, default=None
        {column name or position: 1 or -1}, or 1, 0 or -1 for each column. Every output is proved never to
        fall (1) or never to rise (-1) as that column grows.
    dimensionless : bool, default=False
        Whether to fit between dimensionless groups. Units come from `X.attrs["units"]` or the names.
    calibration_fraction : float, default=0.0
        The share of the rows kept from the fit, for `predict_interval` and `tolerance_limit`.
    library : str, sequence of str or None, default=None
        The functions allowed, such as ["x", "x^p", "exp"]. "smooth" is the powers, exp, log and tanh. None is
        all of `kanbench.fitting.settings.LIBRARY`.
    max_factors : int, default=10
        The most factors in one product. 1 forbids products.
    parsimony : float, default=1.0
        Multiplies the price of each constant and node. More gives shorter equations.
    hidden_layers : sequence of int, default=(2,)
        The widths of the spline network's hidden layers, for each output. With (), the search adds no hidden
        node of several inputs in one edit, though other edits may still nest sums.
    grid : int, default=5
        The number of intervals of each spline.
    k : int, default=3
        The degree of the splines.
    smoothness : float, default=1.0
        Multiplies the penalty on the splines' curvature.
    sparsity : float, default=1.0
        Multiplies the penalty that empties the spline network's idle edges.
    start : {"auto", "glm"}, default="auto"
        "glm" searches only from a fitted generalised linear model.
    symbolic : bool, default=True
        False stops after the spline network, with no equation and no export.
    validation_fraction : float, default=0.0
        The share of the rows to hold out of the search, if `fit` gets no `validation_mask`.
    missing_values : sequence of float, default=()
        Numbers that mark a gap, such as [-999]. A row with one as its target is left out.
    real_values : sequence of float, default=()
        Numbers that look like such marks but are measurements. `fit` stops at a mark in neither list.
    n_jobs : int or None, default=None
        The number of cores, or None for all. The result does not depend on it.
    random_state : int, RandomState or None, default=0
        The same integer gives the same fit on one machine.

    Attributes
    ----------
    model_ : EquationModel
        The fitted equations, which is also what `kanbench.load` returns.
    equations_ : dict
        {output: sympy expression in the columns' names and units}.
    derivatives_ : dict
        {output: {numeric input: sympy expression}}.
    groups_ : dict
        {symbol: sympy expression} for the groups of a dimensionless fit.
    formula_ : str
        The equation with a name for each fitted constant.
    constants_ : DataFrame
        Each constant's value, standard error and 95% interval.
    correlations_ : DataFrame
        The correlations of the constants' errors.
    trace_ : dict
        {output: where its search started, which edits it tried, and why it stopped}.
    """

    def __init__(
        self,
        *,
        formula: str | None = None,
        constants: Any = None,
        rung: str | int = "readable",
        effort: float = Settings.effort,
        max_time: float | None = Settings.max_time,
        max_size: int | None = Settings.max_size,
        loss: str = Settings.loss,
        tweedie_power: float = Settings.tweedie_power,
        quantile: float = Settings.quantile,
        tolerance: float | None = Settings.tolerance,
        bounds: Sequence[float | None] | None = Settings.bounds,
        ranges: Any = None,
        monotonic_cst: Any = None,
        dimensionless: bool = False,
        calibration_fraction: float = 0.0,
        library: str | Sequence[str] | None = Settings.library,
        max_factors: int = Settings.max_factors,
        parsimony: float = Settings.parsimony,
        hidden_layers: Sequence[int] = Settings.hidden_layers,
        grid: int = Settings.grid,
        k: int = Settings.k,
        smoothness: float = Settings.smoothness,
        sparsity: float = Settings.sparsity,
        start: str = Settings.start,
        symbolic: bool = Settings.symbolic,
        validation_fraction: float = Settings.validation_fraction,
        missing_values: Sequence[float] = (),
        real_values: Sequence[float] = (),
        n_jobs: int | None = None,
        random_state: Any = Settings.seed,
    ) -> None:
        self.formula = formula
        self.constants = constants
        self.rung = rung
        self.effort = effort
        self.max_time = max_time
        self.max_size = max_size
        self.loss = loss
        self.tweedie_power = tweedie_power
        self.quantile = quantile
        self.tolerance = tolerance
        self.bounds = bounds
        self.ranges = ranges
        self.monotonic_cst = monotonic_cst
        self.dimensionless = dimensionless
        self.calibration_fraction = calibration_fraction
        self.library = library
        self.max_factors = max_factors
        self.parsimony = parsimony
        self.hidden_layers = hidden_layers
        self.grid = grid
        self.k = k
        self.smoothness = smoothness
        self.sparsity = sparsity
        self.start = start
        self.symbolic = symbolic
        self.validation_fraction = validation_fraction
        self.missing_values = missing_values
        self.real_values = real_values
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check(self) -> None:
        """Refuse bad parameters without fitting."""
        if not (isinstance(self.calibration_fraction, Real) and 0 <= self.calibration_fraction < 1):
            raise InputError(f"calibration_fraction must be in [0, 1), not {self.calibration_fraction!r}.")
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs != 0):
            raise InputError(f"n_jobs must be a number of cores, or None for all cores, not {self.n_jobs!r}.")
        if self.rung not in RUNG_NAMES and not (isinstance(self.rung, Integral) and self.rung >= -1):
            raise InputError(f"rung must be 'readable', 'best' or a row of the ladder, not {self.rung!r}.")
        check_settings(self._settings())
        check_formula(self.formula, self.constants)
        if self.formula is not None and self.dimensionless:
            raise InputError(
                "dimensionless chooses the form, so it takes no formula. Write the groups into that."
            )
        if self.calibration_fraction:
            check_intervals_apply(self.loss)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        validation_mask: Any = None,
        network: Network | None = None,
        seeds: Iterable[Any] = (),
    ) -> Self:
        """Find the ladder of equations, and choose its default rung.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, inputs)
            A DataFrame may hold categories and gaps. An array's columns are named x0, x1, ...
        y : Series, DataFrame or array of shape (rows,) or (rows, outputs)
            The targets, without gaps. Predictions keep this shape.
        sample_weight : array of shape (rows,) or None, default=None
            Weights of zero or more. A row of zero weight plays no part.
        validation_mask : array of bool or None, default=None
            The rows to keep out of the search, on which its equations are compared. The chosen ones are then
            refitted on all rows. Without a mask, each row is judged by the others.
        network : Network or None, default=None
            What `KAN.to_network()` returns, to prune and symbolize in place of the engine's own starts.
        seeds : list of EquationModel, default=()
            Earlier fits, whose equations are further starts. Those with other columns or categories are
            passed over, as are all under `formula`, `dimensionless` or `bounds`.
        """
        from kanbench.fitting.given.found import with_forms

        began = time.time()
        self._forget_model()
        self.check()
        settings, table = self._settings(), with_gaps(as_table(X), self.missing_values)
        sample_weight = weights_without_marks(y, sample_weight, len(table), self.missing_values)
        if network is None:  # else the rows are those that it was trained on
            check_marks(table, y, sample_weight, self.missing_values, self.real_values)
        calibration = None
        if self.calibration_fraction:
            sample_weight, calibration = self._set_aside(
                table, y, sample_weight, validation_mask, settings.seed
            )
        data = self._prepare_training(table, y, sample_weight, validation_mask)
        if network is not None:
            _check_network(network, data)
        counted = counted_rows(data) if self.loss == LOG_LOSS else None
        data, chooses = counted or data, self.formula is None or may_learn(self.formula)
        if data.validation is None:
            data = standard_form(data, merges=chooses and not counted)
        check_bounds(data.Y, data.outputs, *settings.limits)
        ranges = read_ranges(self.ranges, data.preparation, data.X)
        result = self._engine(data, X, seeds)(
            np.where(data.imputed, np.nan, data.X) if data.imputed.any() else data.X,
            data.Y,
            settings,
            weights=data.weights,
            levels=data.levels,
            monotone=monotone_directions(self.monotonic_cst, data.preparation),
            validation=data.validation,
            start=network,
            began=began,
            ranges=ranges,
        )
        if result.ladder and result.problems:
            names = as_written(data.preparation.inputs, [output.name for output in data.outputs])
            result = replace(result, ladder=with_forms(result.ladder, result.problems, *names))
        self.model_ = EquationModel(
            data.preparation,
            data.outputs,
            result.spline,
            result.ladder,
            data.domain(result.spline, result.ladder, ranges),
            flat_output=self.flat_output_,
            loss=settings.loss,
            tweedie_power=settings.tweedie_power,
            quantile=settings.quantile,
        )
        self.trace_ = {output.name: trace for output, trace in zip(data.outputs, result.traces, strict=False)}
        for name, trace in self.trace_.items():
            if trace.outliers:
                warn_caller(outliers_left_out(name, trace.outliers))
        if result.ladder:
            for sentence in tolerances_missed(data.outputs, result.ladder, settings.loss):
                warn_caller(sentence)
            self.choose_rung(
                min(self.rung, len(result.ladder.rungs) - 1) if isinstance(self.rung, Integral) else self.rung
            )
            for sentence in warnings_on(self.model_.form):
                warn_caller(sentence)
        return self if calibration is None else self.calibrate(*calibration)

    def plot(self, stage: str = "symbolic") -> "Figure":
        """Draw the network with its edge functions, at the "symbolic" or the "spline" stage."""
        from kanbench.report.network import plot_network

        return plot_network(self._model, stage)

    def _checked_table(self, X: Any) -> Any:
        return with_gaps(super()._checked_table(X), self.missing_values)

    def _engine(self, data: TrainingData, X: Any, seeds: Iterable[Any]) -> Callable[..., "Result"]:
        from kanbench.fitting.engine import find_equations

        if self.formula is not None:
            return formula_engine(self.formula, self.constants, data)
        if not self.dimensionless:
            return partial(find_equations, seeds=seed_networks(seeds, data.preparation, data.outputs))
        from kanbench.dimensions.columns import read_quantities
        from kanbench.dimensions.fit import find_dimensionless_equations

        units = getattr(X, "attrs", {}).get("units", {})
        return partial(
            find_dimensionless_equations, read_quantities(data.preparation.inputs, data.outputs, units)
        )

    def _settings(self) -> Settings:
        values = {field.name: getattr(self, field.name) for field in fields(Settings) if field.name != "seed"}
        values = {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
        if isinstance(self.library, str | list | tuple):
            names = [self.library] if isinstance(self.library, str) else self.library
            values["library"] = tuple(name for given in names for name in LIBRARIES.get(given, [given]))
        values["n_jobs"] = cpu_count() if self.n_jobs is None else effective_n_jobs(self.n_jobs)
        return Settings(**values, seed=seed_from(self.random_state))

    def _set_aside(
        self, table: Any, y: Any, sample_weight: Any, validation_mask: Any, seed: int
    ) -> tuple[Floats, tuple[Any, Floats]]:
        """Weights that leave the calibration rows out of the fit, and those rows' X and Y."""
        given = read_weights(sample_weight, len(table))
        weights = np.ones(len(table)) if given is None else given
        kept = weights > 0
        X, Y = table[kept], read_targets(y, len(table), self.loss, kept).Y
        validation = read_mask(validation_mask, len(table), kept)
        inputs = pd.DataFrame(Preparation.fit(X).transform(X).X)  # an identifier would hide the copies
        drawn, withheld = calibration_rows(inputs, Y, validation, self.calibration_fraction, seed)
        weights[kept] *= ~withheld
        return weights, (X[drawn], Y[drawn])


def _check_network(network: Any, data: TrainingData) -> None:
    if not isinstance(network, Network):
        raise InputError(f"network must be what KAN.to_network() returns, not a {type(network).__name__}.")
    if (network.n_inputs, len(network.outputs)) != (len(data.levels), len(data.outputs)):
        raise InputError(
            f"The network has {network.n_inputs} inputs and {len(network.outputs)} outputs, "
            f"but the table has {len(data.levels)} and {len(data.outputs)}."
        )
    for factor in network.factors():
        if factor.source < network.n_inputs:
            column = data.preparation.inputs[factor.source]
            if len(column.levels) != (len(factor.values) if isinstance(factor, Table) else 0):
                raise InputError(
                    f"The network does not match the categories of column {column.name!r}. "
                    "Give the numeric columns that it was trained on."
                )
