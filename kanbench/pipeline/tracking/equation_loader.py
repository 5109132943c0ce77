"""MLflow's loader for an exported equation. It is copied into each logged model, and needs no kanbench."""

import runpy
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd  # MLflow's own dependency


class _Predictor:
    def __init__(self, folder: Path) -> None:
        self.equation = runpy.run_path(str(folder / "equation.py"))

    def predict(self, model_input: pd.DataFrame) -> pd.DataFrame:
        """The outputs, and then the flags."""
        equation, index = self.equation, model_input.index
        shape = (len(index), len(equation["OUTPUTS"]))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # the flags say the same, row by row
            values = equation["predict"](model_input).reshape(-1, shape[1])
        # A constant may have been given none of its columns, and then returns one row.
        outputs = pd.DataFrame(np.broadcast_to(values, shape), index, equation["OUTPUTS"])
        flags = {
            name: np.broadcast_to(rows, shape[0]) for name, rows in equation["flags"](model_input).items()
        }
        return pd.concat([outputs, pd.DataFrame(flags, index)], axis=1)


def _load_pyfunc(path: str) -> Any:
    return _Predictor(Path(path))
