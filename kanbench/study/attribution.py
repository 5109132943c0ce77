"""Kernel SHAP as in the paper's section 4.6: min-max scaled units and a k-means background."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shap
from sklearn.exceptions import ConvergenceWarning

from kanbench.network.graph import Floats

_ROWS_PER_CALL = 32768  # rows that the model is given at once
_ROWS_CLUSTERED = 5000  # k-means sees a sample of a larger table
_FEWEST_ROWS, _MOST_ROWS = 20, 1000  # explained under a budget; shap's own work for a row takes a millisecond


class BlockKernelExplainer(shap.KernelExplainer):
    """shap's explainer, with the same coalitions, regression and values, but cheaper bookkeeping.

    The original fills a table of coalitions x background rows one coalition at a time and holds it whole.
    This one records the coalitions and builds the rows block by block. Inputs outside `used` do not affect
    the model, so their value is zero by definition and each one left out halves the coalitions.
    """

    def __init__(self, model: Callable[[Floats], Floats], data: Any, used: Sequence[int]) -> None:
        super().__init__(model, data)
        self.used = np.asarray(used, dtype=np.intp)
        self.linkfv = np.asarray  # the identity link, without a Python call for each element

    def varying_groups(self, x: Floats) -> Any:
        self.row = x[0]
        return np.intersect1d(super().varying_groups(x), self.used)

    def allocate(self) -> None:
        self.maskMatrix = np.zeros((self.nsamples, self.M))
        self.kernelWeights = np.zeros(self.nsamples)
        self.ey = np.zeros((self.nsamples, self.D))
        self.nsamplesAdded = 0

    def addsample(self, x: Floats, m: Floats, w: float) -> None:
        self.maskMatrix[self.nsamplesAdded] = m
        self.kernelWeights[self.nsamplesAdded] = w
        self.nsamplesAdded += 1

    def run(self) -> None:
        present = np.zeros((self.P, self.nsamples, 1), dtype=bool)
        present[self.varyingInds, :, 0] = self.maskMatrix.T
        row, background = self.row[:, None, None], self.data.data.T[:, None, :]
        step = max(1, _ROWS_PER_CALL // self.N)
        for start in range(0, self.nsamples, step):
            columns = np.where(present[:, start : start + step], row, background)
            outputs = self.model.f(columns.reshape(self.P, -1).T)
            self.ey[start : start + step] = self.data.weights @ outputs.reshape(-1, self.N, self.D)


@dataclass(frozen=True)
class Attribution:
    importance: Floats  # inputs by outputs: the mean absolute SHAP value
    rows: int
    centres: int


def _span(table: Floats) -> Floats:
    span = np.ptp(table, axis=0)
    return np.where(span > 0, span, 1.0)


def _sample(table: Floats, size: int, rng: np.random.Generator) -> Floats:
    return table if len(table) <= size else table[np.sort(rng.choice(len(table), size, replace=False))]


def explain(
    predict: Callable[[Floats], Floats],
    X_train: Floats,
    Y_train: Floats,
    X_test: Floats,
    *,
    levels: Sequence[int],
    used: Sequence[int],
    max_centres: int = 100,
    max_evaluations: int | None = None,
    seed: int = 0,
) -> Attribution:
    """Explain all test rows, or as many random ones as `max_evaluations` of the model allow."""
    rng = np.random.default_rng(seed)
    low, span, output_span = X_train.min(axis=0), _span(X_train), _span(Y_train)
    categorical = np.flatnonzero(levels)

    def scaled_model(scaled: Floats) -> Floats:
        X = scaled * span + low
        X[:, categorical] = np.rint(X[:, categorical])
        return predict(X) / output_span

    clustered = (_sample(X_train, _ROWS_CLUSTERED, rng) - low) / span
    centres = max(1, min(max_centres, round(0.005 * X_train.size), len(np.unique(clustered, axis=0))))
    if max_evaluations is not None:
        coalitions = min(2 ** len(used), 2 * len(used) + 2048)  # shap's own budget
        rows = min(max(_FEWEST_ROWS, max_evaluations // (coalitions * centres)), _MOST_ROWS)
        X_test = _sample(X_test, rows, rng)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        explainer = BlockKernelExplainer(scaled_model, shap.kmeans(clustered, centres), used)
    np.random.seed(seed)  # noqa: NPY002 - above 11 inputs shap samples from the global generator
    # shap formats arrays for its debug log at every row and output, which takes longer than its regression
    with np.printoptions(override_repr=lambda _: ""):
        values = explainer.shap_values((X_test - low) / span, l1_reg=False, silent=True)
    return Attribution(np.abs(values).mean(axis=0), len(X_test), centres)
