"""Kernel SHAP as in the paper's section 4.6: min-max scaled outputs and a small weighted background."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import shap

from kanbench.network.graph import Floats
from kanbench.study.background import Background, centres, spans, stratified_rows

_ROWS_PER_CALL = 32768  # rows that the model is given at once
_VALUES_PER_BATCH = 512  # rows x outputs that share one set of coalitions
_ROWS_CLUSTERED = 5000  # the background comes from a sample of a larger table
_CENTRES_PER_CELL = 0.005  # the paper's rule
_FEWEST_ROWS, _MOST_ROWS = 20, 1000  # explained under a budget


@dataclass(frozen=True)
class Attribution:
    importance: Floats  # inputs by outputs: the mean absolute SHAP value
    rows: int
    background: Background


def shap_values(
    predict: Callable[[Floats], Floats], X: Floats, background: Background, used: Sequence[int], outputs: int
) -> Floats:
    """Rows by inputs by outputs. Inputs outside `used` do not affect the model, so they get zero.

    shap explains the coalition's worth v(S) = sum_b w_b f(x_S, b_rest) as a function of the mask of S, from
    no input to all. Each row and output is one output of that function, so they share its coalitions.
    """
    size, width = background.rows.shape

    def worth(masks: Floats) -> Floats:
        present = np.zeros((width, len(masks), 1), dtype=bool)
        present[list(used), :, 0] = masks.T
        means = np.empty((len(masks) * len(X), outputs))
        step = max(1, _ROWS_PER_CALL // size)
        for start in range(0, len(means), step):
            mask, row = np.divmod(np.arange(start, min(start + step, len(means))), len(X))
            columns = np.where(present[:, mask], X.T[:, row, None], background.rows.T[:, None, :])
            predicted = predict(columns.reshape(width, -1).T)
            means[start : start + step] = background.weights @ predicted.reshape(-1, size, outputs)
        return means.reshape(len(masks), -1)

    values = np.zeros((len(X), width, outputs))
    if len(used):
        # shap formats arrays for its debug log at every output, which takes longer than its regression
        with np.printoptions(override_repr=lambda _: ""):
            explainer = shap.KernelExplainer(worth, np.zeros((1, len(used))))
            found = explainer.shap_values(np.ones(len(used)), l1_reg=False, silent=True)
        values[:, list(used)] = found.reshape(len(used), len(X), outputs).swapaxes(0, 1)
    return values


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
    output_spans = spans(Y_train)

    def scaled(X: Floats) -> Floats:
        return predict(X) / output_spans

    clustered = _sample(X_train, _ROWS_CLUSTERED, rng)
    numeric = [position for position, count in enumerate(levels) if not count]
    if numeric and set(used) <= set(numeric):
        count = max(1, min(max_centres, round(_CENTRES_PER_CELL * X_train.size)))
        background = centres(clustered, numeric, count)
    else:
        background = stratified_rows(scaled, clustered, used, max_centres, rng)
    if max_evaluations is not None:
        coalitions = min(2 ** len(used), 2 * len(used) + 2048)  # shap's own budget
        rows = max_evaluations // (coalitions * len(background.rows))
        X_test = _sample(X_test, min(max(_FEWEST_ROWS, rows), _MOST_ROWS), rng)
    np.random.seed(seed)  # noqa: NPY002 - above 11 inputs shap samples from the global generator
    step = max(1, _VALUES_PER_BATCH // len(output_spans))
    batches = (X_test[start : start + step] for start in range(0, len(X_test), step))
    totals = [
        np.abs(shap_values(scaled, X, background, used, len(output_spans))).sum(axis=0) for X in batches
    ]
    return Attribution(np.sum(totals, axis=0) / len(X_test), len(X_test), background)
