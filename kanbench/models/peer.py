"""What the models beside `KANRegressor` share: checks of their parameters, and the steps of a fit."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, Self

from kanbench.errors import InputError
from kanbench.models.inputs import TableRegressor, TrainingData, seed_from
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
            if not _is_count(getattr(self, name), least, most):
                limits = f"at least {least}" if most == math.inf else f"from {least} to {most}"
                self._refuse(name, f"a whole number, {limits}")

    def _check_widths(self, name: str) -> None:
        widths = getattr(self, name)
        if not isinstance(widths, Collection) or not all(_is_count(width, 1, 10_000) for width in widths):
            self._refuse(name, "a list of layer widths from 1 to 10,000")

    def _check_numbers(self, *names: str, zero: bool = False, below: float = math.inf) -> None:
        for name in names:
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 <= float(value) < below or (value == 0 and not zero):
                upper = "" if below == math.inf else f" and below {below:g}"
                self._refuse(name, f"a number, {'at least' if zero else 'above'} 0{upper}")

    def _check_choice(self, name: str, choices: tuple[str, ...]) -> None:
        if getattr(self, name) not in choices:
            self._refuse(name, f"one of {', '.join(choices)}")

    def _refuse(self, name: str, expected: str) -> None:
        raise InputError(f"{type(self).__name__}: {name} must be {expected}, not {getattr(self, name)!r}.")


def _is_count(value: Any, least: int, most: float) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most
