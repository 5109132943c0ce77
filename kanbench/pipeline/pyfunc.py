"""Opens the MLflow models that kanbench 0.2.1 and earlier logged: each names this module as its loader."""

from typing import Any

import pandas as pd

from kanbench.models.equation.storage import load


class _Predictor:
    def __init__(self, path: str) -> None:
        self.model = load(path)

    def predict(self, model_input: Any) -> pd.DataFrame:
        predictions = self.model.predict(model_input).reshape(len(model_input), -1)
        index = model_input.index if isinstance(model_input, pd.DataFrame) else None
        return pd.DataFrame(predictions, index, list(self.model.output_names))


def _load_pyfunc(path: str) -> _Predictor:
    return _Predictor(path)
