"""How a fitted model responds to one or two inputs, and which inputs matter most."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from kanbench.network.graph import Floats
from kanbench.study.protocol import Sample
from kanbench.tables.preparation.matrix import Preparation

_CURVE_POINTS = 60
_SURFACE_POINTS = 30
_ROWS_RANKED = 20000


class Responses:
    """Predictions on grids over the training ranges, with the other inputs at their median or mode."""

    def __init__(
        self, predict: Callable[[Floats], Floats], preparation: Preparation, X: Floats, outputs: Sequence[str]
    ) -> None:
        self.predict, self.inputs, self.X, self.outputs = predict, preparation.inputs, X, outputs

    def curves(self) -> pd.DataFrame:
        tables = []
        for position, column in enumerate(self.inputs):
            grid = self._grid(position, _CURVE_POINTS)
            tables.append(
                self._table({position: grid}, input=column.name, value=self._labels(position, grid))
            )
        return pd.concat(tables, ignore_index=True)

    def surface(self) -> pd.DataFrame:
        """Over the first two inputs."""
        x, y = (grid.ravel() for grid in np.meshgrid(*(self._grid(i, _SURFACE_POINTS) for i in (0, 1))))
        names = {"input_x": self.inputs[0].name, "input_y": self.inputs[1].name}
        return self._table({0: x, 1: y}, **names, x=self._labels(0, x), y=self._labels(1, y))

    def _grid(self, position: int, points: int) -> Floats:
        values = self.X[:, position]
        if self.inputs[position].levels:
            return np.unique(values)
        low, high = np.percentile(values, [0.5, 99.5])  # a few recording errors would squeeze the rest
        return (
            np.linspace(low, high, points) if low < high else np.linspace(values.min(), values.max(), points)
        )

    def _labels(self, position: int, grid: Floats) -> list:
        levels = self.inputs[position].levels
        return [levels[int(code)] for code in grid] if levels else list(grid)

    def _table(self, grids: dict[int, Floats], **labels: object) -> pd.DataFrame:
        points = len(next(iter(grids.values())))
        X = np.tile(np.array([column.fill for column in self.inputs], dtype=np.float64), (points, 1))
        for position, grid in grids.items():
            X[:, position] = grid
        predicted = self.predict(X)
        return pd.concat(
            pd.DataFrame(labels | {"output": output, "predicted": predicted[:, j]})
            for j, output in enumerate(self.outputs)
        )


def rank_inputs(train: Sample, validation: Sample, seed: int) -> tuple[str, ...]:
    """The inputs, most useful first, by their permutation importance to boosted trees.

    Every model is then given the same inputs, chosen by none of them and without the test rows.
    """
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.inspection import permutation_importance

    rng = np.random.default_rng(seed)
    train, validation = (part.take(rng.permutation(len(part))[:_ROWS_RANKED]) for part in (train, validation))
    preparation = Preparation.fit(train.X)
    X, X_held = (np.array(preparation.transform(part.X).X) for part in (train, validation))
    importance = np.zeros(X.shape[1])
    for output in train.y:
        trees = HistGradientBoostingRegressor(max_iter=50, learning_rate=0.2, random_state=seed)
        trees.fit(X, train.y[output], sample_weight=train.weights)
        importance += permutation_importance(
            trees,
            X_held,
            validation.y[output],
            n_repeats=2,
            random_state=seed,
            sample_weight=validation.weights,
        ).importances_mean
    return tuple(preparation.names[position] for position in np.argsort(-importance, kind="stable"))
