"""One fit on one table or law, as a row of results."""

import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kanbench import KANRegressor
from kanbench.errors import InputError
from scripts.panel.laws import read_laws
from scripts.panel.tables import real_table

LAW_ROWS = 1000
CAPS = (15, 30, 60)  # nodes


class Task(NamedTuple):
    group: str
    name: str
    seed: int
    split: int
    noise: float | None  # for a law, as a share of each target; None for a real table
    additive: bool  # the noise is instead a share of the targets' root mean square
    folder: Path
    settings: dict[str, Any]
    units: bool = False  # a law is fitted between dimensionless groups, and without units if that is refused


def _fit(task: Task, X: pd.DataFrame, y: Any, **more: Any) -> tuple[Any, float]:
    began = time.process_time()
    model = KANRegressor(n_jobs=1, random_state=task.seed, **task.settings, **more).fit(X, y).model_
    return model, time.process_time() - began


def _on_table(task: Task) -> dict[str, Any]:
    problem = real_table(task.name, task.folder, task.split)
    model, seconds = _fit(task, problem.X_train, problem.y_train.iloc[:, 0])
    y, ladder = problem.y_test.to_numpy()[:, 0], model.ladder
    sizes = np.array([rung.sizes[0] for rung in ladder.rungs])
    errors = [
        np.mean((model.with_rung(i).predict(problem.X_test) - y) ** 2) / y.var() for i in range(len(sizes))
    ]
    best = ladder.best
    return {
        "seconds": seconds,
        "best": errors[best],
        "default": errors[ladder.default],
        **{f"at_{cap}": errors[np.flatnonzero(sizes <= cap)[-1]] if sizes[0] <= cap else 1.0 for cap in CAPS},
        "stated": ladder.rungs[best].validation_errors[0],
        "ladder": [
            (rung.sizes[0], rung.validation_errors[0], errors[i]) for i, rung in enumerate(ladder.rungs)
        ],
        "best_size": int(sizes[best]),
        "default_size": int(sizes[ladder.default]),
        "origin": ladder.rungs[best].origins[0],
        "equation": model.text(legend=False),
    }


def _on_law(task: Task) -> dict[str, Any]:
    law = read_laws(task.folder)[task.name]
    rng = np.random.default_rng(task.split)
    X, y = law.sample(LAW_ROWS, rng)
    spread = np.sqrt(np.mean(y**2)) if task.additive else y
    y = y + (task.noise or 0) * spread * rng.normal(size=len(y))
    refusal = ""
    X.attrs["units"] = law.units if task.units else {}
    try:
        model, seconds = _fit(task, X, y, dimensionless=task.units)
    except InputError as error:
        refusal = str(error)
        model, seconds = _fit(task, X, y)
    found = law.has_form(model.equations_["y"])
    return {"seconds": seconds, "found": found, "refusal": refusal, "equation": model.text(legend=False)}


def warm_up() -> None:
    X = np.linspace(1, 2, 200).reshape(100, 2)
    KANRegressor(effort=0.3, n_jobs=1).fit(X, np.sin(9 * X).prod(axis=1))


def measure(task: Task) -> dict[str, Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = _on_table(task) if task.noise is None else _on_law(task)
    return {"group": task.group, "name": task.name, "seed": task.seed, **result}
