"""A run's saved files. Any but run.json may be missing, since the report is also drawn during a run."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from kanbench.errors import InputError
from kanbench.models.equation.model import EquationModel
from kanbench.models.equation.storage import load
from kanbench.study.metrics import error_metric
from kanbench.study.records import optional_csv, read_csv, read_json

_STAGE_NAMES = {"symbolic": "equation", "spline": "spline"}


def candidate(model: str, stage: str) -> str:
    """A model at one of its stages, as the reader sees it named."""
    return model if stage == "final" or model.endswith(stage) else f"{model} ({_STAGE_NAMES[stage]})"


@dataclass(frozen=True)
class SavedFit:
    """One model, finished, on one split."""

    folder: Path

    @cached_property
    def result(self) -> dict[str, Any]:
        return read_json(self.folder / "result.json")

    @property
    def name(self) -> str:
        return self.result["model"]

    @property
    def stage(self) -> str:
        return self.result["stages"][-1]

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return read_csv(self.folder / "metrics.csv")

    @cached_property
    def model(self) -> EquationModel | None:
        return load(self.folder / "model.json") if (self.folder / "model.json").exists() else None

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return read_csv(self.folder / "predictions.csv")

    def scores(self, stage: str | None = None, split: str = "test") -> pd.DataFrame:
        """By output; of the last stage unless another is named."""
        wanted = (self.metrics["stage"] == (stage or self.stage)) & (self.metrics["split"] == split)
        return self.metrics[wanted].set_index("output")

    def mean(self, metric: str, stage: str | None = None, split: str = "test") -> float:
        return float(self.scores(stage, split)[metric].mean(skipna=False))


@dataclass(frozen=True)
class SavedCase:
    """One dataset and the models that have finished on its holdout split, the main one first."""

    folder: Path
    models: tuple[str, ...] = ()

    @cached_property
    def about(self) -> dict[str, Any]:
        return read_json(self.folder / "dataset.json")

    @cached_property
    def fits(self) -> dict[str, SavedFit]:
        return {
            name: SavedFit(self.folder / name)
            for name in self.models
            if (self.folder / name / "result.json").exists()
        }

    @property
    def name(self) -> str:
        return self.about["name"]

    @property
    def spec(self) -> dict[str, Any]:
        return self.about["spec"]

    @property
    def title(self) -> str:
        return f"{self.spec['title']} ({self.name})" if self.spec["title"] else self.name

    @property
    def outputs(self) -> list[str]:
        return self.about["outputs"]

    @property
    def main(self) -> SavedFit | None:
        return self.fits.get(self.models[0])

    @property
    def loss(self) -> str:
        return self.about["loss"]

    @property
    def is_squared(self) -> bool:
        return self.loss == "squared_error"

    def has_counts(self, fit: SavedFit) -> bool:
        """Whether the targets are numbers of events, or such numbers over the rows' exposures or weights."""
        if self.loss != "poisson":
            return False
        if self.about["exposure"] and self.about["weight"]:  # only their product is saved
            return True
        actual = fit.predictions["actual"]
        readings = (actual, actual * fit.predictions.get("weight", 1))
        return any(np.allclose(totals, totals.round(), rtol=1e-9, atol=1e-9) for totals in readings)

    def labelled(self, column: str) -> str:
        """A column's name with its unit, unless the name already ends in one."""
        unit = self.about["units"].get(column)
        label = f"{column} ({unit})" if unit and not column.endswith((")", "]")) else column
        return (
            f"{label} per {self.about['exposure']}"
            if self.about["exposure"] and column in self.outputs
            else label
        )


class SavedRun:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self.about = read_json(self.folder / "run.json")
        self.config = yaml.safe_load((self.folder / "config.yaml").read_bytes())
        for name in (*self.about["datasets"], *self.about["models"]):
            if Path(name).name != name or name == "..":  # plots are written there
                raise InputError(f"{self.folder / 'run.json'} is damaged: {name!r} is not a folder's name.")
        self.cases = [
            SavedCase(self.folder / name, tuple(self.about["models"])) for name in self.about["datasets"]
        ]

    @property
    def compares(self) -> bool:
        return self.config["compare"]["schemes"] != []

    @cached_property
    def tests(self) -> dict[str, dict[str, list[dict[str, Any]]]]:
        """By dataset. They are made from the folds' scores, so that a redrawn run gets today's verdicts."""
        from kanbench.study.statistics import fold_tests

        return {
            case.name: fold_tests(rows[rows["split"] == "test"], error_metric(case.loss), case.models[0])
            for case in self.cases
            if (rows := self.rows_of(case, "metrics.csv")) is not None
        }

    def tasks(self, status: str) -> list[dict[str, Any]]:
        return [task for task in self.about["units"] if task["status"] == status]

    def rows_of(self, case: SavedCase, name: str) -> pd.DataFrame | None:
        """The case's rows in one of the run's tables."""
        table = optional_csv(self.folder / name)
        rows = None if table is None else table[table["dataset"] == case.name]
        return None if rows is None or rows.empty else rows
