"""The base of the estimators that train a KAN with torch and then turn it into an equation."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from sklearn.utils.validation import check_is_fitted

from kanbench.models.equation import EquationModel
from kanbench.models.inputs import TrainingData
from kanbench.models.kan import KANRegressor
from kanbench.models.peer import PeerRegressor
from kanbench.network.graph import Floats, Network

if TYPE_CHECKING:
    import sympy

Conversion = Callable[[Network], EquationModel]


class ConvertedRegressor(PeerRegressor):
    """`predict` evaluates the equation, and `predict_spline` the network exactly as it was trained.

    `timings_` holds the CPU seconds of "train" and "symbolize".
    """

    model_: EquationModel
    timings_: dict[str, float]

    def _converter(self) -> KANRegressor:
        raise NotImplementedError

    def _fit_model(self, data: TrainingData, seed: int, convert: Conversion) -> EquationModel:
        """Train on all rows. `convert` takes the trained network, in original units, to an equation."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation_mask: Any = None) -> Self:
        self.check()
        self.__dict__.pop("model_", None)
        data, seed = self._prepare_training(X, y, sample_weight, validation_mask), self._seed()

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
            flat_output=self.flat_output_,
            loss=converter.loss,
            tweedie_power=converter.tweedie_power,
        )

    def predict(self, X: Any) -> Floats:
        return self._model.predict(self._checked_table(X))

    def predict_prepared(self, X: Floats) -> Floats:
        return self._model.predict_prepared(X)

    def predict_spline(self, X: Any) -> Floats:
        return self._model.predict_spline(self._checked_table(X))

    @property
    def equations_(self) -> dict[str, "sympy.Expr"]:
        if self._model.ladder is None:
            raise AttributeError("This model has no equation: it was fitted with symbolic=False.")
        return self.model_.equations_

    @property
    def _model(self) -> EquationModel:
        check_is_fitted(self, "model_")
        return self.model_
