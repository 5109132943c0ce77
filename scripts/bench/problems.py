"""The tables that the suites fit."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sympy
from sklearn.model_selection import train_test_split

from kanbench.network.graph import Floats
from kanbench.tables.datasets.dataset import load_dataset
from kanbench.tables.resources import resource
from scripts.bench.formulas import parse

# name: (formula, {input: range}). Fitted with 5% noise and 2% gross outliers, and scored on clean rows.
SYNTHETIC = {
    "friedman": (
        "10*sin(pi*a*b) + 20*(c - 0.5)**2 + 10*d + 5*e",
        dict.fromkeys("abcdefgh", (0, 1)),
    ),
    "dittus_boelter": (
        "0.023*Re**0.8*Pr**0.4*k/D",
        {"Re": (1e4, 1e6), "Pr": (0.7, 10), "k": (0.1, 0.7), "D": (0.005, 0.05)},
    ),
    "damped_spring": (
        "A*exp(-g*t)*cos(w*t)",
        {"A": (1, 3), "g": (0.1, 1), "t": (0, 3), "w": (1, 3)},
    ),
}
_EXACT = 1e-8  # relative; far below what an approximation reaches outside its training range


@dataclass(frozen=True)
class Law:
    function: Callable[..., Floats]
    ranges: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, formula: str, ranges: dict[str, Any]) -> "Law":
        symbols = {name: sympy.Symbol(f"x{j}") for j, name in enumerate(ranges)}
        return cls(sympy.lambdify(list(symbols.values()), parse(formula, symbols), [np]), ranges)

    def sample(self, rows: int, rng: np.random.Generator, widen: float = 1) -> tuple[pd.DataFrame, Floats]:
        low, high = np.array(list(self.ranges.values()), dtype=float).T
        low, high = (
            np.where(low > 0, low / widen, low * widen),
            np.where(high > 0, high * widen, high / widen),
        )
        X = rng.uniform(low, high, (rows, len(low)))
        with np.errstate(all="ignore"):
            return pd.DataFrame(X, columns=list(self.ranges)), self.function(*X.T)

    def is_recovered_by(self, predict: Callable[[Floats], Floats]) -> bool:
        """Whether a formula is the law, but for one factor or one offset that is right to 1%.

        They must agree to eight digits wherever the law is defined, on ranges stretched twofold at both ends.
        """
        rng = np.random.default_rng(1)
        typical = float(np.median(np.abs(self.sample(1000, rng)[1])))
        X, truth = self.sample(4000, rng, widen=2)
        defined = np.isfinite(truth) & (truth != 0)
        with np.errstate(all="ignore"):
            truth, found = truth[defined], predict(X.to_numpy()[defined])
            factor, offset = np.median(found / truth), np.median(found - truth)
        tolerance = _EXACT * (np.abs(truth) + typical)
        return bool(
            (abs(factor - 1) < 0.01 and (np.abs(found - factor * truth) <= tolerance).all())
            or (abs(offset) < 0.01 * typical and (np.abs(found - offset - truth) <= tolerance).all())
        )


@dataclass(frozen=True)
class Problem:
    X_train: pd.DataFrame
    y_train: pd.DataFrame
    X_test: pd.DataFrame
    y_test: pd.DataFrame
    groups: np.ndarray | None = None  # training rows that a validation split keeps together
    pykan: dict[str, Any] = field(default_factory=dict)  # the published settings
    paper_r2: float | None = None
    law: Law | None = None


def published_r2() -> dict[str, float]:
    """The paper's symbolic R². Its CHF table is not public, so that figure is not comparable."""
    table = pd.read_csv(resource("data") / "published" / "table4.csv", index_col="dataset")
    return table["symbolic_r2"].drop("chf", errors="ignore").to_dict()


def read_laws(path: Path) -> dict[str, tuple[str, dict[str, Any]]]:
    """A CSV file with the columns id, formula and ranges (JSON: {input: [low, high]})."""
    table = pd.read_csv(path, dtype=str, usecols=["id", "formula", "ranges"])
    return {row.id: (row.formula, json.loads(row.ranges)) for row in table.itertuples()}


def dataset(spec: str | dict[str, Any], seed: int = 42) -> Problem:
    data = load_dataset(spec)
    data = data if seed == 42 else data.with_split(seed)
    groups = None if data.groups is None else data.groups[data.train]
    paper_r2 = published_r2().get(spec) if isinstance(spec, str) else None
    return Problem(
        data.X_train, data.y_train, data.X_test, data.y_test, groups, dict(data.spec.pykan), paper_r2
    )


def last_output(spec: str) -> Problem:
    problem = dataset(spec)
    return replace(problem, y_train=problem.y_train.iloc[:, -1:], y_test=problem.y_test.iloc[:, -1:])


def public_table(
    path: str,
    target: str,
    test_size: float,
    seed: int,
    separator: str = ",",
    unused: Sequence[str] = (),
    most_rows: int | None = None,
) -> Problem:
    """Read by pandas and split by scikit-learn, so that peers' kept results outlast changes to our reader."""
    table = pd.read_excel(path) if path.endswith(".xlsx") else pd.read_csv(path, sep=separator)
    table = table.drop(columns=list(unused)).astype(float)
    train, test = train_test_split(table, test_size=test_size, random_state=seed)
    train = train.iloc[:most_rows]  # they are in random order
    return Problem(train.drop(columns=target), train[[target]], test.drop(columns=target), test[[target]])


def law(formula: str, ranges: dict[str, Any], noise: float, outliers: float = 0.0) -> Problem:
    """1,000 training rows. `noise` is a share of the target's standard deviation; test rows have none."""
    rng, truth = np.random.default_rng(0), Law.of(formula, ranges)
    (X, y), (X_test, y_test) = truth.sample(1000, rng), truth.sample(2000, rng)
    spread = np.where(rng.random(len(y)) < outliers, 2.0, noise) * y.std()
    y = y + spread * rng.normal(size=len(y))
    return Problem(X, pd.DataFrame({"target": y}), X_test, pd.DataFrame({"target": y_test}), law=truth)


def large(rows: int, inputs: int) -> Problem:
    """Eight inputs matter, through curves and two interactions; the noise is 0.1."""
    rng = np.random.default_rng(0)

    def draw(count: int, noise: float) -> tuple[pd.DataFrame, pd.DataFrame]:
        X = rng.uniform(-1, 1, (count, inputs))
        a, b, c, d, e, f, g, h = X[:, :8].T
        y = np.sin(3 * a) + b * c + d**2 + np.tanh(2 * e + f) + 0.5 * np.exp(g) + 0.3 * h
        return pd.DataFrame(X, copy=False).add_prefix("x"), pd.DataFrame({"y": rng.normal(y, noise)})

    return Problem(*draw(rows, 0.1), *draw(10_000, 0.0))


BUILDERS: dict[str, Callable[..., Problem]] = {
    builder.__name__: builder for builder in (dataset, last_output, public_table, law, large)
}
