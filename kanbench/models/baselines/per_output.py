"""The base of the baselines that fit one model of another library for each output."""

from typing import Any

import numpy as np
import pandas as pd

from kanbench.fitting.problem.losses import Loss, make_loss
from kanbench.models.base.inputs import TrainingData
from kanbench.models.base.peer import PeerRegressor
from kanbench.models.base.scaling import Scaling, target_scaling
from kanbench.network.graph import Floats

_ROWS_PER_BLOCK = 65536  # bounds the memory of indicator columns


class PerOutputRegressor(PeerRegressor):
    """The libraries see standardised columns without names, so neither units nor users' text affect them."""

    tweedie_power = 1.5

    def _make(self, data: TrainingData, seed: int) -> Any:
        """An unfitted scikit-learn regressor."""
        raise NotImplementedError

    def _features(self, X: Floats) -> Floats | pd.DataFrame:
        return self.input_scaling_.transform(X)

    def check(self) -> None:
        self._loss()

    def _loss(self) -> Loss:
        return make_loss(self.loss, self.tweedie_power)

    def _power(self) -> float:
        """The variance is proportional to this power of the mean."""
        loss = self._loss()
        return loss.family

    def _fit_prepared(self, data: TrainingData, seed: int) -> None:
        self.input_scaling_ = Scaling.standard(data.X, data.levels)
        self.output_scaling_ = target_scaling(data.Y, data.weights, self._loss())
        features = self._features(data.X)
        weights = None if data.weights is None else data.weights / data.weights.mean()
        # Several of the libraries refuse a constant output, or inputs that are all constant.
        varies = np.ptp(data.X, axis=0).any()
        self.estimators_ = [
            self._make(data, seed).fit(features, y, sample_weight=weights)
            if varies and np.ptp(y)
            else float(np.average(y, weights=weights))
            for y in self.output_scaling_.transform(data.Y).T
        ]

    def predict_prepared(self, X: Floats) -> Floats:
        scaled = np.empty((len(X), len(self.estimators_)))
        for start in range(0, len(X), _ROWS_PER_BLOCK):
            block = slice(start, start + _ROWS_PER_BLOCK)
            features = self._features(X[block])
            for column, model in enumerate(self.estimators_):
                scaled[block, column] = model if isinstance(model, float) else model.predict(features)
        return self.output_scaling_.restore(scaled)
