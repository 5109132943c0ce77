"""Tukey's fences, fitted on training rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kanbench.errors import InputError
from kanbench.tables.cells import holds_numbers, to_numbers


@dataclass(frozen=True)
class OutlierRule:
    fences: dict[str, tuple[float, float]]

    @classmethod
    def fit(cls, frame: pd.DataFrame, factor: float = 1.5) -> "OutlierRule":
        """Fences `factor` interquartile ranges outside the quartiles of each numeric column."""
        if not factor > 0:
            raise InputError(f"The outlier factor must be positive, not {factor}.")
        fences = {}
        for name, column in frame.items():
            if holds_numbers(column) and column.notna().any():
                lower, upper = np.nanpercentile(to_numbers(column), [25, 75])
                # With equal quartiles (a flag, a rare count) every informative row would be an outlier.
                if reach := factor * (upper - lower):
                    fences[name] = (float(lower - reach), float(upper + reach))
        return cls(fences)

    def keep(self, frame: pd.DataFrame) -> NDArray[np.bool_]:
        """The rows with no value outside its fences. A gap is not an outlier."""
        outside = np.zeros(len(frame), dtype=bool)
        for name, (lower, upper) in self.fences.items():
            values = to_numbers(frame[name])
            outside |= (values < lower) | (values > upper)
        return ~outside
