"""In simulated tables with skewed noise that grows with an input: how often does a 95/95 limit hold, and how
near to its level is a quantile's equation?

    python -m scripts.panel.limits [TABLES] [QUANTILE_TABLES]

The noise's distribution is known, so the share of new rows beyond a curve is computed, not counted.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import stats

from kanbench import KANRegressor
from kanbench.network.graph import Floats

_LIMIT_ROWS, _QUANTILE_ROWS, _FRESH_ROWS = 300, 1000, 5000
_LIMIT_EFFORT = 0.02  # a limit must hold however poor the equation is
_LEVELS = 0.05, 0.5, 0.9
_NOISE = stats.gamma(4, loc=-2, scale=0.5)


def _draw(rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, Floats, Floats]:
    """The inputs, and the target's mean and standard deviation."""
    a, b, c = rng.uniform(1, 3, (3, rows))
    return pd.DataFrame({"a": a, "b": b, "c": c}), 5 + a**2 / b + np.sin(2 * c), 0.15 * a


def _fitted(rows: int, seed: int, **settings: object) -> tuple[KANRegressor, pd.DataFrame, Floats, Floats]:
    rng = np.random.default_rng([rows, seed])
    X, mean, spread = _draw(rows, rng)
    model = KANRegressor(n_jobs=1, random_state=seed).set_params(**settings)
    return model.fit(X, mean + spread * _NOISE.rvs(rows, random_state=rng)), *_draw(_FRESH_ROWS, rng)


def limits_hold(seed: int) -> dict[str, bool]:
    model, X, mean, spread = _fitted(_LIMIT_ROWS, seed, effort=_LIMIT_EFFORT, calibration_fraction=0.2)
    lower, upper = ((model.tolerance_limit(X, side) - mean) / spread for side in ("lower", "upper"))
    return {"lower": _NOISE.sf(lower).mean() >= 0.95, "upper": _NOISE.cdf(upper).mean() >= 0.95}


def share_below(level: float, seed: int) -> float:
    model, X, mean, spread = _fitted(_QUANTILE_ROWS, seed, loss="quantile", quantile=level)
    return float(_NOISE.cdf((model.predict(X) - mean) / spread).mean())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables = int(sys.argv[1]) if sys.argv[1:] else 1000
    print(
        f"Of {tables} tables, the limit holds in",
        pd.DataFrame(map(limits_hold, range(tables))).sum().to_dict(),
    )
    seeds = range(int(sys.argv[2]) if sys.argv[2:] else 10)
    shares = pd.DataFrame({level: [100 * share_below(level, seed) for seed in seeds] for level in _LEVELS})
    print(
        "New rows below the quantile's equation, in %:", shares.agg(["mean", "min", "max"]).round(1), sep="\n"
    )
