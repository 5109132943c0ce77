"""A run's saved files. Any but run.json may be missing, since the report is also drawn during a run."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from kanbench.errors import InputError
from kanbench.loss_names import DEVIANCES, ERROR_NAMES, MEASURES
from kanbench.models.equation.model import EquationModel
from kanbench.models.equation.stated import error_text
from kanbench.models.equation.storage import load
from kanbench.report.blocks import share
from kanbench.study.metrics import error_metric
from kanbench.study.records import optional_csv, read_csv, read_json
from kanbench.study.residuals import INPUT, are_counts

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

    @cached_property
    def ladder_scores(self) -> pd.DataFrame:
        """ladder.csv. A run of 0.2.1 has none, and scored only its model's rung."""
        if (table := optional_csv(self.folder / "ladder.csv")) is not None:
            return table
        return self.metrics[self.metrics["stage"] == "symbolic"].assign(rung=self.result["equation"]["rung"])

    def rung_scores(self, rung: int, split: str = "test") -> pd.DataFrame:
        """By output, and empty if the rung was not scored."""
        if (rung, split) not in self._kept:
            table = self.ladder_scores
            self._kept[rung, split] = table[(table["rung"] == rung) & (table["split"] == split)].set_index(
                "output"
            )
        return self._kept[rung, split]

    def of_rung(self, name: str, rung: int) -> pd.DataFrame | None:
        """That rung's rows of a table, if the run wrote it."""
        if name not in self._kept:
            table = optional_csv(self.folder / name, tuple(INPUT + each for each in self.result["inputs"]))
            self._kept[name] = {} if table is None else dict(list(table.groupby("rung")))
        return self._kept[name].get(rung)

    @cached_property
    def _kept(self) -> dict[Any, Any]:
        return {}

    @cached_property
    def response_grids(self) -> dict[str, list[str]]:
        """For each input, the values at which response.csv has it."""
        if (table := optional_csv(self.folder / "response.csv", text=("value",))) is None:
            return {}
        first = table[table["output"] == table["output"].iloc[0]]
        return {str(name): list(rows["value"]) for name, rows in first.groupby("input", sort=False)}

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

    @property
    def classes(self) -> list[str]:
        """Two labels, if the models give the probability of the second."""
        return self.about.get("classes", [])

    @property
    def has_log_link(self) -> bool:
        return self.loss in DEVIANCES

    @property
    def error_name(self) -> str:
        """What the column `error` holds."""
        return "log loss" if self.classes else ERROR_NAMES.get(self.loss, "deviance")

    @property
    def headline(self) -> str:
        """The column that stands for a model. Errors in different units have no mean."""
        return "error" if self.loss in MEASURES and len(self.outputs) == 1 else "d2"

    @property
    def headline_name(self) -> str:
        return self.error_name if self.headline == "error" else self.share_name

    def headline_text(self, value: float) -> str:
        return error_text(value, self.loss) if self.headline == "error" else share(value)

    @property
    def folds(self) -> int:
        """Of the cross-validation that stands in for test rows, or 0."""
        return self.about.get("cv_folds", 0)

    @property
    def is_trained(self) -> bool:
        """False where a saved model was only scored."""
        return self.about["rows"]["train"] > 0

    @property
    def tested(self) -> str:
        return "cross-validated" if self.folds else "test"

    @property
    def scored_rows(self) -> str:
        return "the rows held out in cross-validation" if self.folds else "the test rows"

    @property
    def accuracy_title(self) -> str:
        return "Cross-validated accuracy" if self.folds else "Accuracy on the test rows"

    @property
    def share_name(self) -> str:
        """D² is the share of the deviance that is explained."""
        return "R²" if self.is_squared else "D²"

    @property
    def headline_metric(self) -> str:
        metric = "R²" if self.is_squared else f"{self.error_name} explained (D²)"
        metric = self.error_name if self.headline == "error" else metric
        return f"{self.tested} {metric}" + (", mean" if len(self.outputs) > 1 else "")

    @property
    def size_name(self) -> str:
        return "nodes an output" if len(self.outputs) > 1 else "nodes"

    def has_counts(self, fit: SavedFit) -> bool:
        if self.loss != "poisson":  # which spares reading the rows
            return False
        actual, weights = fit.predictions["actual"], fit.predictions.get("weight")
        return are_counts(actual, weights, self.loss, bool(self.about["exposure"] and self.about["weight"]))

    def labelled(self, column: str, as_rate: bool = True) -> str:
        """A column's name with its unit, unless the name already ends in one."""
        unit = self.about["units"].get(column)
        label = f"{column} ({unit})" if unit and not column.endswith((")", "]")) else column
        if self.classes and column in self.outputs:
            return f"probability of {self.classes[1]!r}"
        return (
            f"{label} per {self.about['exposure']}"
            if as_rate and self.about["exposure"] and column in self.outputs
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
