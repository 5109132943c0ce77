"""Random laws with gaps, rare regimes, outliers and correlated inputs: is any unflagged prediction absurd,
and does the stated error hold on fresh rows?

    python -m scripts.panel.honesty [DRAWS]
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from kanbench import KANRegressor
from kanbench.network.graph import Floats

_PARTS = ("{}*{}", "{}/{}", "sqrt({}*{})", "exp({}/2)", "log({})", "sin({})", "{}**2", "{}", "tanh({} - {})")
_FRESH_ROWS = 20_000
_TOLERATED = 3.0  # times the stated error, either way


class Result(NamedTuple):
    stated: float
    actual: float
    absurd: int  # unflagged predictions that are off the law by over half the range of the ordinary targets


class _Process:
    """A rare regime has at least four training rows, and so have the outliers if there are any. Fewer say
    next to nothing about how often they come."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.rows = int(rng.choice([100, 300, 1000]))
        self.names = list("abcde"[: rng.integers(2, 6)])
        parts = (
            part.format(*rng.choice(self.names, 2, replace=False))
            for part in rng.choice(_PARTS, rng.integers(1, 4))
        )
        self.law = " + ".join(f"{rng.uniform(0.5, 3):.2f}*{part}" for part in parts)
        self.correlation = rng.choice([0, 0.6, 0.9])
        self.gaps, self.outliers, self.rare = (
            rng.uniform(0.02, most) * (rng.random() < 0.5) for most in (0.1, 0.04, 0.03)
        )
        self.outliers, self.rare = (
            share and max(share, 4 / self.rows) for share in (self.outliers, self.rare)
        )
        self.is_category, self.is_one_sided = rng.random(2) < 0.5
        self.spread = float(self._inputs(2000).eval(self.law).std())
        self.noise = self.spread * 10 ** rng.uniform(-2, -0.7)
        self.height = self.spread * rng.uniform(3, 10)
        self.threshold = self._inputs(_FRESH_ROWS)["a"].quantile(1 - self.rare) if self.rare else np.inf

    def _some(self, rows: int, share: float) -> Floats:
        return self.rng.permutation(rows) < round(share * rows)

    def _inputs(self, rows: int) -> pd.DataFrame:
        own = self.rng.random((rows, len(self.names)))
        common = self.rng.random((rows, 1))
        return pd.DataFrame(
            1 + 4 * ((1 - self.correlation) * own + self.correlation * common), columns=self.names
        )

    def draw(self, rows: int) -> tuple[pd.DataFrame, Floats, Floats]:
        """The inputs with their gaps, the law's values, and the targets."""
        X, rng = self._inputs(rows), self.rng
        while self.rare and not self.is_category and (X["a"] > self.threshold).sum() < 4:
            X = self._inputs(rows)
        is_rare = self._some(rows, self.rare) if self.is_category else X["a"].to_numpy() > self.threshold
        truth = X.eval(self.law).to_numpy() + self.height * is_rare
        signs = 1 if self.is_one_sided else rng.choice([-1, 1], rows)
        y = (
            truth
            + rng.normal(0, self.noise, rows)
            + self._some(rows, self.outliers) * signs * self.spread * rng.uniform(5, 15, rows)
        )
        X["b"] = X["b"].mask(self._some(rows, self.gaps))
        return (
            X.assign(mode=np.where(is_rare & self.is_category, "fault", rng.choice(["up", "down"], rows))),
            truth,
            y,
        )


def check_draw(seed: int) -> Result:
    process = _Process(np.random.default_rng(seed))
    (X, law, y) = process.draw(process.rows)
    (fresh, truth, targets) = process.draw(_FRESH_ROWS)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = KANRegressor(n_jobs=1).fit(X, y)
        predicted = model.predict(fresh)
        is_valid = ~model.flags(fresh).any(axis=1).to_numpy()
    # No fit can know where a threshold lies between the two rows nearest to it.
    below = X["a"][X["a"] <= process.threshold].max()
    above = X["a"][X["a"] > process.threshold].min()
    is_known = is_valid & ~(fresh["a"].between(below, above).to_numpy() & ~process.is_category)
    actual = np.mean((predicted - targets)[is_valid] ** 2) / targets[is_valid].var()
    absurd = np.count_nonzero(np.abs(predicted - truth)[is_known] > np.ptp(law) / 2)
    return Result(model.ladder_table().query("chosen")["validation_error"].item(), float(actual), int(absurd))


def main(draws: int) -> None:
    results = pd.DataFrame(map(check_draw, range(draws)))
    ratios = results["stated"] / results["actual"]
    holds = ratios.between(1 / _TOLERATED, _TOLERATED)
    print(results[~holds | (results["absurd"] > 0)].to_string())
    print(f"The stated error is within a factor of {_TOLERATED:g} in {holds.sum()} of {draws} draws.")
    print(f"Its median ratio to the error on fresh rows is {ratios.median():.2f}.")
    print(f"Draws with an absurd prediction that has no flag: {(results['absurd'] > 0).sum()}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
