"""NIST's nonlinear regression problems: kanbench's formulas beside SciPy's curve_fit and lmfit.

    python scripts/nist.py FOLDER [NAME ...]

FOLDER holds NAME.csv for each problem and an index.csv with the columns name, response, model, start1,
start2, certified, certified_sd and certified_rss. The models call their constants b1, b2 and so on. Each peer
runs with its defaults, and again with tight tolerances.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import lmfit
import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

from kanbench import KANRegressor
from kanbench.formulas.tree import evaluate
from kanbench.models.formula.parser import read_formula
from kanbench.tables.preparation.matrix import Preparation

CONSTANT_DIGITS, ERROR_DIGITS, RESIDUAL_DIGITS = 6, 3, 6
ROUNDING = 1e-24  # a residual this small, as in Lanczos1, is rounding error, and so are the standard errors
TIGHT = {"ftol": 1e-15, "xtol": 1e-15}
MANY_EVALUATIONS = 100_000


class Problem(NamedTuple):
    model: str
    names: list[str]
    X: pd.DataFrame
    y: np.ndarray
    function: Callable[[Any], np.ndarray]  # of the constants' values

    @classmethod
    def read(cls, folder: Path, row: Any) -> "Problem":
        table = pd.read_csv(folder / f"{row.name}.csv").astype(float)
        y = table.pop("y").to_numpy()
        names = [f"b{k}" for k in range(1, len(json.loads(row.certified)) + 1)]
        (tree,) = read_formula(row.model, names, Preparation.fit(table), ["y"]).expressions
        X = table.to_numpy()
        return cls(
            row.model,
            names,
            table,
            np.log(y) if row.response == "log(y)" else y,
            lambda values: evaluate(tree, X, dict(zip(names, values, strict=True))),
        )


def with_kanbench(problem: Problem, start: list[float] | None, seed: int = 0) -> tuple[Any, Any]:
    constants = dict(zip(problem.names, start, strict=True)) if start else problem.names
    model = KANRegressor(formula=problem.model, constants=constants, random_state=seed)
    table = model.fit(problem.X, problem.y).constants_.loc[problem.names]
    return table["value"].to_numpy(), table["std_error"].to_numpy()


def with_curve_fit(problem: Problem, start: list[float] | None, **options: Any) -> tuple[Any, Any]:
    start = start or [1.0] * len(problem.names)  # its own default
    values, covariance = curve_fit(lambda _, *b: problem.function(b), problem.X, problem.y, start, **options)
    return values, np.sqrt(covariance.diagonal())


def with_lmfit(problem: Problem, start: list[float] | None, **options: Any) -> tuple[Any, Any]:
    given = lmfit.create_params(**dict(zip(problem.names, start or [1.0] * len(problem.names), strict=True)))
    found = lmfit.minimize(lambda b: problem.function(b.valuesdict().values()) - problem.y, given, **options)
    return np.array([(b.value, b.stderr) for b in found.params.values()], dtype=float).T


def digits(found: Any, certified: Any) -> float:
    """NIST's log relative error, of the worst entry."""
    return float(np.nan_to_num(-np.log10(np.abs(found / np.array(certified) - 1) + 1e-11), neginf=0).min())


def runs(
    folder: Path, row: Any, methods: dict[str, Callable[..., tuple[Any, Any]]]
) -> Iterator[dict[str, Any]]:
    problem = Problem.read(folder, row)
    for method, fit in methods.items():
        for start in ("start1", "start2", "none"):
            began = time.process_time()
            try:
                values, errors = fit(problem, None if start == "none" else json.loads(getattr(row, start)))
            except (RuntimeError, ValueError):
                values = errors = np.full(len(problem.names), np.nan)
            seconds = time.process_time() - began
            squares = float(np.sum((problem.function(values) - problem.y) ** 2))
            yield {
                "name": row.name,
                "method": method,
                "start": start,
                "constants": digits(values, json.loads(row.certified)),
                "errors": digits(errors, json.loads(row.certified_sd))
                if row.certified_rss > ROUNDING
                else np.nan,
                "reached": squares <= max(row.certified_rss * (1 + 10**-RESIDUAL_DIGITS), ROUNDING),
                "seconds": seconds,
            }


def summary(table: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(both=(table["constants"] >= CONSTANT_DIGITS) & ~(table["errors"] < ERROR_DIGITS))
    started, free = (
        table[is_free].groupby("method", sort=False)
        for is_free in (table["start"] != "none", table["start"] == "none")
    )
    return pd.DataFrame(
        {
            "certified digits": started["both"].sum(),
            "certified residual": started["reached"].sum(),
            "of": started.size(),
            "median ms": (1000 * started["seconds"].median()).round(1),
            "residual with no start": free["reached"].sum(),
            "of those": free.size(),
            "their median ms": (1000 * free["seconds"].median()).round(1),
        }
    )


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(words)
    methods: dict[str, Callable[..., tuple[Any, Any]]] = {
        "kanbench": partial(with_kanbench, seed=options.seed),
        "curve_fit": with_curve_fit,
        "curve_fit, tight": partial(with_curve_fit, maxfev=MANY_EVALUATIONS, **TIGHT),
        "lmfit": with_lmfit,
        "lmfit, tight": partial(with_lmfit, max_nfev=MANY_EVALUATIONS, **TIGHT),
    }
    index = pd.read_csv(options.folder / "index.csv")
    rows = [row for row in index.itertuples() if row.name in options.names or not options.names]
    with warnings.catch_warnings(action="ignore"):
        list(runs(options.folder, rows[0], methods))  # so that no time includes loading the code
        table = pd.DataFrame(run for row in rows for run in runs(options.folder, row, methods))
    own = table[table["method"] == "kanbench"].pivot(
        index="name", columns="start", values=["constants", "errors", "reached", "seconds"]
    )
    print(own.infer_objects().round(2).to_string(), summary(table).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
