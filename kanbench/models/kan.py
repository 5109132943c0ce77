"""The scikit-learn estimator that turns a table into an equation."""

import io
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from joblib import cpu_count, effective_n_jobs

from kanbench.errors import InputError
from kanbench.fitting.losses import make_loss
from kanbench.fitting.settings import Settings, check_settings
from kanbench.models.conformal import check_intervals_apply
from kanbench.models.equation import EquationModel
from kanbench.models.fitted import EquationRegressor
from kanbench.models.inputs import Mask, as_table, monotone_directions, read_mask, seed_from
from kanbench.models.rows import standard_form
from kanbench.models.targets import read_targets, read_weights
from kanbench.network.graph import Floats, Network

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class KANRegressor(EquationRegressor):
    """Fits a Kolmogorov-Arnold network and turns it into a closed-form equation, which `predict` evaluates.

    Parameters
    ----------
    effort : Multiplies the work spent on the search.
    max_time : Seconds. A fit that this cuts short is not repeatable.
    max_size : The largest equation allowed, in expression-tree nodes for each output.
    loss : "squared_error", or with a log link "poisson", "gamma" or "tweedie" (of `tweedie_power`).
    monotonic_cst : {column name or position: 1 or -1}, or 1, 0 or -1 for each column.
    calibration_fraction : The share of the rows kept from the fit and all selection, for `predict_interval`.
    n_jobs : Threads, or None for all cores. The result does not depend on it.
    random_state : The same integer gives the same equation.

    The other parameters are described in `kanbench.fitting.settings.Settings`.

    Attributes
    ----------
    model_ : The `EquationModel`, which is also what `kanbench.load` returns.
    """

    def __init__(
        self,
        *,
        effort: float = Settings.effort,
        max_time: float | None = Settings.max_time,
        max_size: int | None = Settings.max_size,
        loss: str = Settings.loss,
        tweedie_power: float = Settings.tweedie_power,
        monotonic_cst: Any = None,
        calibration_fraction: float = 0.0,
        library: Sequence[str] | None = Settings.library,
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
        n_jobs: int | None = None,
        random_state: Any = Settings.seed,
    ) -> None:
        self.effort = effort
        self.max_time = max_time
        self.max_size = max_size
        self.loss = loss
        self.tweedie_power = tweedie_power
        self.monotonic_cst = monotonic_cst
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
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check(self) -> None:
        """Refuse bad parameters without fitting."""
        if not (isinstance(self.calibration_fraction, Real) and 0 <= self.calibration_fraction < 1):
            raise InputError(f"calibration_fraction must be in [0, 1), not {self.calibration_fraction!r}.")
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs != 0):
            raise InputError(
                f"n_jobs must be a number of threads, or None for all cores, not {self.n_jobs!r}."
            )
        check_settings(self._settings())
        if self.calibration_fraction:
            check_intervals_apply(self.loss)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        validation_mask: Any = None,
        network: Network | None = None,
    ) -> Self:
        """Find the ladder of equations, and choose its default rung.

        `validation_mask` marks the rows on which candidates are compared (by default, random ones).
        `network` is a trained network to prune and symbolize, in place of the engine's own starts.
        """
        from kanbench.fitting.engine import find_equations

        self._forget_model()
        self.check()
        settings, table = self._settings(), as_table(X)
        held_out = None
        if self.calibration_fraction:
            weights = read_weights(sample_weight, len(table))
            weights = np.ones(len(table)) if weights is None else weights
            held_out = self._calibration_rows(weights, read_mask(validation_mask, len(table)), settings.seed)
            sample_weight = np.where(held_out, 0.0, weights)
        data = self._prepare_training(table, y, sample_weight, validation_mask)
        for column in data.Y.T:  # before the rows are reordered, so that the message can name one
            make_loss(self.loss, self.tweedie_power).check(column)
        if data.validation is None:
            data = standard_form(data)
        result = find_equations(
            data.X,
            data.Y,
            settings,
            weights=data.weights,
            levels=data.levels,
            monotone=monotone_directions(self.monotonic_cst, data.preparation),
            validation=data.validation,
            start=network,
        )
        self.model_ = EquationModel(
            data.preparation,
            data.outputs,
            result.spline,
            result.ladder,
            rung=result.ladder.default if result.ladder else 0,
            flat_output=self.flat_output_,
            loss=settings.loss,
            tweedie_power=settings.tweedie_power,
        )
        if held_out is not None:
            self.calibrate(table[held_out], read_targets(y, len(table)).Y[held_out])
        return self

    def plot(self, stage: str = "symbolic") -> "Figure":
        """Draw the network with its edge functions, at the "symbolic" or the "spline" stage."""
        from kanbench.report.network import plot_network

        figure = plot_network(self._model, stage)
        # A notebook knows how to show figures only once pyplot has been used.
        figure._repr_png_ = partial(_png, figure)  # type: ignore[attr-defined]
        return figure

    def _settings(self) -> Settings:
        values = {field.name: getattr(self, field.name) for field in fields(Settings) if field.name != "seed"}
        values = {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
        values["n_jobs"] = cpu_count() if self.n_jobs is None else effective_n_jobs(self.n_jobs)
        return Settings(**values, seed=seed_from(self.random_state))

    def _calibration_rows(self, weights: Floats, validation: Mask | None, seed: int) -> Mask:
        """A random draw, from rows that have weight and are not marked for validation."""
        free = np.flatnonzero(weights > 0 if validation is None else (weights > 0) & ~validation)
        count = round(self.calibration_fraction * np.count_nonzero(weights))
        if not 0 < count < len(free):
            raise InputError(
                f"calibration_fraction={self.calibration_fraction} takes {count} of {len(free)} rows."
            )
        held_out = np.zeros(len(weights), dtype=bool)
        held_out[np.random.default_rng([seed, len(free)]).choice(free, count, replace=False)] = True
        return held_out


def _png(figure: "Figure") -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()
