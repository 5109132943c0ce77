"""Made-up tables with 3% failures: the classifier's log loss over that of logistic regression and boosting.

    python -m scripts.panel.classes [SEEDS]

A spike is a fresh row that gets a probability over 0.5 where the true one is under 0.02.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kanbench import KANClassifier

_RATE, _ROWS, _FRESH_ROWS = 0.03, (1000, 5000), 40_000
# name: (the inputs' distribution, their number, the log-odds but for a constant)
_LAWS = {
    "linear": ("normal", 4, lambda x: 1.2 * x[0] - 0.8 * x[1] + 0.5 * x[2]),
    "8 weak slopes": ("normal", 8, lambda x: [0.6, -0.5, 0.4, 0.4, -0.3, 0.3, 0.2, 0.1] @ x),
    "2 of 15 inputs": ("normal", 15, lambda x: 1.5 * x[0] - x[1]),
    "noise": ("normal", 5, lambda x: 0 * x[0]),
    "square": ("normal", 4, lambda x: 0.7 * x[0] ** 2 + 0.8 * x[1]),
    "product": ("normal", 4, lambda x: 1.2 * x[0] * x[1] + 0.6 * x[2]),
    "load over strength": ("uniform", 4, lambda x: 6 * np.log(x[0] * x[1] / x[2] ** 2)),
    "step": ("uniform", 3, lambda x: 3 * (x[0] > 2.6) + x[1]),
    "long tails": ("lognormal", 4, lambda x: 1.3 * np.log(x[0]) - 0.8 * np.log(x[1])),
}


def measure(law: str, rows: int, seed: int) -> dict[str, object]:
    (kind, inputs, log_odds), rng = _LAWS[law], np.random.default_rng([rows, 1000 + seed])
    shape = (rows + _FRESH_ROWS, inputs)
    X = rng.uniform(1, 3, shape) if kind == "uniform" else getattr(rng, kind)(size=shape)
    truth = expit(log_odds(X.T) + brentq(lambda c: expit(log_odds(X.T) + c).mean() - _RATE, -99, 99))
    y, p = rng.random(rows) < truth[:rows], truth[rows:]
    models = (
        KANClassifier(n_jobs=1, random_state=seed),
        make_pipeline(StandardScaler(), LogisticRegression()),
        HistGradientBoostingClassifier(learning_rate=0.05, max_depth=3, early_stopping=True, random_state=0),
    )
    found = [model.fit(X[:rows], y).predict_proba(X[rows:]).clip(1e-15) for model in models]
    own, logistic, boosting = (-np.mean(p * np.log(q[:, 1]) + (1 - p) * np.log(q[:, 0])) for q in found)
    spikes = np.count_nonzero((found[0][:, 1] > 0.5) & (p < 0.02))
    return {
        "law": law,
        "rows": rows,
        "logistic": own / logistic,
        "boosting": own / boosting,
        "spikes": spikes,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 3)
    results = pd.DataFrame(measure(law, rows, seed) for rows in _ROWS for law in _LAWS for seed in seeds)
    figures = {"logistic": "mean", "boosting": "mean", "spikes": "sum"}
    print(results.groupby(["rows", "law"], sort=False).agg(figures).round(3))
