"""The base of the baselines that fit one model of another library for each output."""

from typing import Any

import numpy as np
import pandas as pd

from kanbench.errors import InputError
from kanbench.fitting.problem.losses import Loss, make_loss
from kanbench.limits import Limits
from kanbench.loss_names import LOG_LOSS, MEASURES, RELATIVE
from kanbench.models.base.inputs import TrainingData
from kanbench.models.base.peer import PeerRegressor
from kanbench.models.base.scaling import Scaling, target_scaling
from kanbench.network.agreement import over_squares
from kanbench.network.graph import Floats

_ROWS_PER_BLOCK = 65536  # bounds the memory of indicator columns


class PerOutputRegressor(PeerRegressor):
    """The libraries see standardised columns without names, so neither units nor users' text affect them."""

    tweedie_power, quantile = 1.5, 0.5
    _takes_measures = False  # a worst error is then fitted as the squared error, since no library offers it
    _takes_classes = False

    def _make(self, data: TrainingData, seed: int) -> Any:
        """An unfitted scikit-learn regressor, or under the log loss a classifier."""
        raise NotImplementedError

    def _features(self, X: Floats) -> Floats | pd.DataFrame:
        return self.input_scaling_.transform(X)

    def check(self) -> None:
        self._loss()
        if (self.loss in MEASURES and not self._takes_measures) or (
            self.loss == LOG_LOSS and not self._takes_classes
        ):
            raise InputError(f"{type(self).__name__} does not take the {self.loss} loss.")
        Limits(0, 1, excluded=(0, 1)).check(*self._named("quantile"))

    def _loss(self) -> Loss:
        return make_loss(self.loss, self.tweedie_power)

    def _power(self) -> float:
        """The variance is proportional to this power of the mean."""
        loss = self._loss()
        return loss.family

    def _level(self) -> float | None:
        """That of the quantile which the loss asks for."""
        return {"absolute_error": 0.5, "quantile": self.quantile}.get(self.loss)

    def _weights(self, data: TrainingData, column: int) -> Floats | None:
        weights = data.weights
        if self.loss in RELATIVE:
            weights = over_squares(data.Y[:, column]) * (1 if weights is None else weights)
        return None if weights is None else weights / weights.mean()

    def _fit_prepared(self, data: TrainingData, seed: int) -> None:
        self.input_scaling_ = Scaling.standard(data.X, data.levels)
        self.output_scaling_ = target_scaling(data.Y, data.weights, self._loss())
        features = self._features(data.X)
        by_output = [self._weights(data, column) for column in range(data.Y.shape[1])]
        # Several of the libraries refuse a constant output, or inputs that are all constant.
        varies = np.ptp(data.X, axis=0).any()
        self.estimators_ = [
            self._make(data, seed).fit(features, y, sample_weight=weights)
            if varies and np.ptp(y)
            else float(np.average(y, weights=weights))
            for y, weights in zip(self.output_scaling_.transform(data.Y).T, by_output, strict=True)
        ]

    def predict_prepared(self, X: Floats) -> Floats:
        scaled = np.empty((len(X), len(self.estimators_)))
        for start in range(0, len(X), _ROWS_PER_BLOCK):
            block = slice(start, start + _ROWS_PER_BLOCK)
            features = self._features(X[block])
            for column, model in enumerate(self.estimators_):
                if isinstance(model, float):
                    scaled[block, column] = model
                elif self.loss == LOG_LOSS:
                    scaled[block, column] = model.predict_proba(features)[:, 1]
                else:
                    scaled[block, column] = model.predict(features)
        return self.output_scaling_.restore(scaled)
