"""Linear models: on the inputs themselves, and on bands of them."""

from typing import Any

import numpy as np
import pandas as pd

from kanbench.loss_names import LOG_LOSS
from kanbench.models.base.extras import require
from kanbench.models.base.inputs import TrainingData
from kanbench.models.baselines.per_output import PerOutputRegressor
from kanbench.network.graph import Floats


class LinearRegressor(PerOutputRegressor):
    """Least squares, quantile or logistic regression, or for a deviance the GLM with a log link.

    Parameters
    ----------
    loss : str, default="squared_error"
        Any loss of `KANRegressor`. A worst error is fitted as the squared or the relative error.
    tweedie_power : float, default=1.5
        Under the "tweedie" loss, the variance grows as this power of the mean. From 1 to 2.
    random_state : int, RandomState or None, default=0
        Has no effect, since the fit draws nothing. Every model takes it.
    quantile : float, default=0.5
        The level, under the "quantile" loss.
    """

    _takes_measures = _takes_classes = True

    def __init__(
        self,
        loss: str = "squared_error",
        tweedie_power: float = 1.5,
        random_state: Any = 0,
        quantile: float = 0.5,
    ) -> None:
        self.quantile = quantile
        self.loss = loss
        self.tweedie_power = tweedie_power
        self.random_state = random_state

    def _make(self, data: TrainingData, seed: int) -> Any:
        from sklearn.linear_model import (
            LinearRegression,
            LogisticRegression,
            QuantileRegressor,
            TweedieRegressor,
        )

        if self.loss == LOG_LOSS:
            return LogisticRegression(max_iter=1000)
        if level := self._level():
            return QuantileRegressor(quantile=level, alpha=0, solver="highs-ipm")
        if not self._power():
            return LinearRegression()
        # The slight ridge only settles collinear columns, such as a category's indicators.
        return TweedieRegressor(
            power=self._power(), link="log", alpha=1e-9, solver="newton-cholesky", tol=1e-8
        )


class GLMRegressor(PerOutputRegressor):
    """The actuary's tariff, fitted by glum: a coefficient for each band of each input.

    Parameters
    ----------
    loss : str, default="squared_error"
        "squared_error", or with a log link "poisson", "gamma" or "tweedie".
    tweedie_power : float, default=1.5
        Under the "tweedie" loss, the variance grows as this power of the mean. From 1 to 2.
    bands : int, default=10
        The most bands into which a numeric input is cut, at its quantiles.
    alpha : float, default=0.0001
        A ridge penalty, which draws thinly populated levels towards the mean.
    random_state : int, RandomState or None, default=0
        Has no effect, since the fit draws nothing. Every model takes it.
    """

    def __init__(
        self,
        loss: str = "squared_error",
        tweedie_power: float = 1.5,
        bands: int = 10,
        alpha: float = 1e-4,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.tweedie_power = tweedie_power
        self.bands = bands
        self.alpha = alpha
        self.random_state = random_state

    def check(self) -> None:
        super().check()
        self._check_counts("bands", least=2)
        self._check_numbers("alpha")
        require("glum", "actuarial")

    def _fit_prepared(self, data: TrainingData, seed: int) -> None:
        self.band_tops_ = []  # per input; the last band has no top
        for x, count in zip(data.X.T, data.levels, strict=True):
            tops = np.unique(x)
            if not count and len(tops) > self.bands:
                tops = np.unique(np.quantile(x, np.linspace(0, 1, self.bands + 1)[1:], method="inverted_cdf"))
            self.band_tops_.append(tops[:-1])
        super()._fit_prepared(data, seed)

    def _features(self, X: Floats) -> pd.DataFrame:
        bands = (
            pd.Categorical.from_codes(np.searchsorted(tops, x), pd.RangeIndex(len(tops) + 1))
            for x, tops in zip(X.T, self.band_tops_, strict=True)
        )
        return pd.DataFrame({f"x{column}": band for column, band in enumerate(bands)})

    def _make(self, data: TrainingData, seed: int) -> Any:
        glum = require("glum", "actuarial")
        return glum.GeneralizedLinearRegressor(
            family=glum.TweedieDistribution(self._power()),
            link="log" if self._power() else "identity",
            alpha=self.alpha,
            l1_ratio=0,
            gradient_tol=1e-7,
        )
