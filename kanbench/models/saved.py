"""A saved model in the place of an estimator, so that a run can score it as it is."""

import hashlib
from pathlib import Path
from typing import Any, Self

from kanbench.errors import InputError
from kanbench.models.base.fitted import EquationRegressor
from kanbench.models.equation.model import EquationModel
from kanbench.models.equation.storage import load


def file_checksum(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


class SavedRegressor(EquationRegressor):
    """A saved model as an estimator, whose `fit` only reads the file.

    Parameters
    ----------
    path : str, default=""
        The model.json.
    checksum : str or None, default=None
        The SHA-256 that the file must have. None takes any file.
    rung : {"readable", "best"}, int or None, default=None
        The equation that predicts. None is the saved one.
    loss : str, default="squared_error"
        The loss that the run scores by.
    """

    def __init__(
        self,
        *,
        path: str = "",
        checksum: str | None = None,
        rung: str | int | None = None,
        loss: str = "squared_error",
    ) -> None:
        self.path = path
        self.checksum = checksum
        self.rung = rung
        self.loss = loss

    def read(self) -> EquationModel:
        if not self.path:
            raise InputError("The saved model needs model.path, the file that holds it.")
        model = load(self.path)
        if self.checksum not in (None, file_checksum(self.path)):
            raise InputError(f"{self.path} is no longer the file that this run scored.")
        return model.with_rung(model.rung if self.rung is None else self.rung)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation_mask: Any = None) -> Self:
        self.model_ = self.read()
        self.preparation_ = self.model_.preparation
        self.n_features_in_ = len(self.preparation_.columns)
        return self
