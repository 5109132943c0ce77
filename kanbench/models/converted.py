"""The base of the estimators that train a KAN with torch and then turn it into an equation."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

from kanbench.models.base.fitted import EquationRegressor
from kanbench.models.base.inputs import TrainingData, seed_from
from kanbench.models.base.peer import PeerRegressor
from kanbench.models.equation.model import EquationModel
from kanbench.models.kan import KANRegressor
from kanbench.network.graph import Network

Conversion = Callable[[Network], EquationModel]


class ConvertedRegressor(EquationRegressor, PeerRegressor):
    """`predict` evaluates the equation, and `predict_spline` the network exactly as it was trained.

    `timings_` holds the CPU seconds of "train" and "symbolize".
    """

    timings_: dict[str, float]

    def _converter(self) -> KANRegressor:
        raise NotImplementedError

    def _fit_model(self, data: TrainingData, seed: int, convert: Conversion) -> EquationModel:
        """Train on all rows. `convert` takes the trained network, in original units, to an equation."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation_mask: Any = None) -> Self:
        self.check()
        self._forget_model()
        data, seed = (
            self._prepare_training(X, y, sample_weight, validation_mask),
            seed_from(self.random_state),
        )

        def convert(spline: Network) -> EquationModel:
            converter = self._converter().set_params(random_state=seed)
            with self._timed("symbolize"):
                converter.fit(X, y, sample_weight, validation_mask, network=spline)
            return replace(converter.model_, spline=spline)

        self.timings_ = {}
        self.model_ = self._fit_model(data, seed, convert)
        return self

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        started = time.process_time()
        yield
        self.timings_[stage] = time.process_time() - started

    def _spline_model(self, data: TrainingData, spline: Network) -> EquationModel:
        converter = self._converter()
        return EquationModel(
            data.preparation,
            data.outputs,
            spline,
            ladder=None,
            domain=data.domain(spline, None),
            flat_output=self.flat_output_,
            loss=converter.loss,
            tweedie_power=converter.tweedie_power,
        )
