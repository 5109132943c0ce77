"""What the models beside `KANRegressor` share: checks of their parameters, and the steps of a fit."""

import math
from typing import Any, Self

from kanbench.errors import InputError
from kanbench.limits import Limits, check_widths, counts
from kanbench.models.base.inputs import TableRegressor, TrainingData, seed_from
from kanbench.network.graph import Floats


class PeerRegressor(TableRegressor):
    """A subclass learns from and predicts on the prepared matrix, in original units."""

    random_state: Any

    def check(self) -> None:
        """Raise `InputError` for a bad parameter, a missing extra or a missing device, without fitting."""
        raise NotImplementedError

    def _fit_prepared(self, data: TrainingData, seed: int) -> None:
        raise NotImplementedError

    def predict_prepared(self, X: Floats) -> Floats:
        """Rows by outputs, from rows that went through `preparation_`."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation_mask: Any = None) -> Self:
        self.check()
        self._fit_prepared(
            self._prepare_training(X, y, sample_weight, validation_mask), seed_from(self.random_state)
        )
        return self

    def predict(self, X: Any) -> Floats:
        rows = self._prepare_rows(X).X
        return self._shaped(self.predict_prepared(rows))

    def _check_counts(self, *names: str, least: int = 1, most: float = math.inf) -> None:
        for name in names:
            counts(least, most).check(*self._named(name))

    def _check_numbers(self, *names: str, zero: bool = False, below: float = math.inf) -> None:
        for name in names:
            Limits(0, below, excluded=(below,) if zero else (0, below)).check(*self._named(name))

    def _check_widths(self, name: str) -> None:
        check_widths(*self._named(name), most=10_000)

    def _check_choice(self, name: str, choices: tuple[str, ...]) -> None:
        label, value = self._named(name)
        if value not in choices:
            raise InputError(f"{label} must be one of {', '.join(choices)}, not {value!r}.")

    def _named(self, name: str) -> tuple[str, Any]:
        return f"{type(self).__name__}: {name}", getattr(self, name)
