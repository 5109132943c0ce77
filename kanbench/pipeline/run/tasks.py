"""A task: one model on one split, from its first trial to its folder of results."""

import shutil
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.utils.validation import has_fit_parameter

from kanbench.files import atomic_path, write_text
from kanbench.models.equation.storage import load
from kanbench.pipeline.plan.cases import Case
from kanbench.pipeline.plan.estimators import ModelPlan
from kanbench.pipeline.plan.settings import RunSettings
from kanbench.pipeline.run.fitted import RUNG_EXTRAS
from kanbench.pipeline.run.jobs import SEED, FitJob, ModelJob, Outcome, TrialJob
from kanbench.study.cross_validation import Fold
from kanbench.study.metrics import CROSS_VALIDATED, METRICS, is_fold
from kanbench.study.protocol import objective
from kanbench.study.records import read_csv, read_json, write_csv, write_json
from kanbench.study.tuning import Trial, Tuner

METRIC_COLUMNS = ["dataset", "model", "stage", "split", "output", *METRICS, "rows", "scheme", "fold"]
_LADDER_COLUMNS = [
    *(
        "dataset",
        "model",
        "rung",
        "readable",
        "best",
        "chosen",
        "output",
        "size",
        "validation_error",
        "expected_error",
        "split",
    ),
    *(*METRICS, "rows", "scheme", "fold"),
]
_SCORE_COLUMNS = {"metrics.csv": METRIC_COLUMNS, "ladder.csv": _LADDER_COLUMNS}
_SEEDS = 16  # the best trials, whose equations are starts of the final fit


@dataclass(eq=False)
class Task:
    """Its state lives in its folder: `trials.json` holds the finished trials, and `result.json` ends it."""

    case: Case
    model: ModelPlan
    settings: RunSettings
    root: Path
    scheme: str  # holdout, features, or a scheme of cross-validation
    fold: int  # under `features`, the number of inputs
    part: int | None = None  # the number of a scoring fold, which serves the task that fits all rows
    status: str = "pending"
    error: str | None = None
    started: str | None = None  # when its first job was handed out
    _running: set[int | None] = field(default_factory=set)  # trial numbers; None is the final fit

    def __post_init__(self) -> None:
        model, tune = self.model, self.settings.tune
        self.folder = self.root / self.case.name / model.name
        if self.scheme != "holdout":
            self.folder /= f"{self.scheme}-{self.fold}"
        if self.part is not None:
            self.folder /= f"cv-{self.part}"
        self.parts: list[Task] = []
        if self.part is None and not self.is_fold:
            self.parts = [
                replace(self, part=part, _running=set()) for part in range(len(self.case.scoring_folds))
            ]
        defaults = model.estimator().get_params() | model.params
        self.tuner = Tuner(
            model.dimensions, defaults, model.trials, self.settings.seed, tune.parallel, tune.random_trials
        )
        if (self.folder / "result.json").exists():
            self.status = "done"
        if (self.folder / "trials.json").exists():
            self.tuner.trials = {t["number"]: Trial(**t) for t in read_json(self.folder / "trials.json")}
            if self.tuner.is_finished and self.tuner.best() is None:
                self.tuner.trials = {}  # they all failed, perhaps for a reason that has been mended

    @property
    def identity(self) -> dict[str, Any]:
        scheme, fold = (self.scheme, self.fold) if self.part is None else ("cv", self.part)
        return {"dataset": self.case.name, "model": self.model.name, "scheme": scheme, "fold": fold}

    @property
    def label(self) -> str:
        return self.folder.relative_to(self.root).as_posix()

    @property
    def is_fold(self) -> bool:
        return is_fold(self.scheme)

    @property
    def cost(self) -> float:
        """Of one fit, in rough seconds."""
        thousands, outputs = len(self.case.table) / 1000, self.case.table.y.shape[1]
        # The scoring folds of a small table would not repay the start of workers.
        return self.model.cost * (max(1, thousands) if self.part is None else thousands) * outputs**0.5

    @property
    def jobs_left(self) -> int:
        return 0 if self.status != "pending" else self.tuner.budget - len(self.tuner.trials) + 1

    def next_job(self, cores: int) -> ModelJob | None:
        """A job that can start now and has not been handed out."""
        if self.status != "pending":
            return None
        ready: list[int | None] = [*self.tuner.ready()]
        if self.tuner.is_finished and all(part.status == "done" for part in self.parts):
            ready = [None]
        for number in ready:
            if number not in self._running:
                self._running.add(number)
                self.started = self.started or datetime.now().astimezone().isoformat(timespec="milliseconds")
                return self._fit_job(cores) if number is None else self._trial_job(number)
        return None

    def record(self, job: ModelJob, outcome: Outcome) -> None:
        if isinstance(job, TrialJob):
            self._record_trial(job, outcome)
        elif outcome.error is not None:
            self._fail(outcome.error, outcome)
        else:
            self._record_fit(job, outcome)

    def follow_parts(self) -> None:
        """A model that cannot be scored is not fitted."""
        failed = [part for part in self.parts if part.status == "failed"]
        if failed and self.status == "pending":
            self._fail(f"Fold {failed[0].part} of its cross-validation failed. {failed[0].error}", Outcome())

    def _changes(self, params: dict[str, Any], **more: Any) -> dict[str, Any]:
        offered = self.case.inputs(self.scheme, self.fold)
        constraints = {name: sign for name, sign in self.case.data.monotone.items() if name in offered}
        ranges = {name: ends for name, ends in self.case.data.ranges.items() if name in offered}
        given = {"monotonic_cst": constraints, "ranges": ranges}
        return more | params | {key: value for key, value in given.items() if value}

    def _trial_job(self, number: int) -> TrialJob:
        train, scored = self.case.split(self.scheme, self.fold, self.part)
        train, _ = self.case.protocol.for_calibration(train, self.model.calibration_fraction)
        if self.settings.tune.score_on == "validation":
            train, scored = self.case.protocol.hold_out(train)
        params = self.tuner.ask(number)
        changes = self._changes(params, effort=self.settings.tune.effort, n_jobs=1)
        if has_fit_parameter(self.model.estimator(), "seeds"):  # searches that differ give better starts
            changes["random_state"] = self.settings.seed + number
        label = f"{self.label}, trial {number}"
        return TrialJob(label, self.model, changes, self.case.protocol, train, scored, number, params)

    def _fit_job(self, cores: int) -> FitJob:
        best = self.tuner.best()
        changes = self._changes(best.params if best else {}, n_jobs=cores)
        train, test = self.case.split(self.scheme, self.fold, self.part)
        protocol, shap, spec = self.case.protocol, self.settings.shap, self.case.data.spec
        folds = tuple(part._saved_fold() for part in self.parts)
        both = bool(spec.exposure and spec.weight)
        paths = (self._seed_path(trial.number) for trial in self.tuner.ranked()[:_SEEDS])
        seeds = tuple(path.read_text(encoding="utf-8") for path in paths if path.exists())
        return FitJob(
            self.label, self.model, changes, protocol, train, test, self._extras(), shap, folds, both, seeds
        )

    def _seed_path(self, trial: int) -> Path:
        return self.folder / "seeds" / f"{trial}.json"

    def _saved_fold(self) -> Fold:
        _, test = self.case.protocol.without_outliers(*self.case.split(self.scheme, self.fold, self.part))
        *earlier, last = read_json(self.folder / "result.json")["stages"]
        table, saved = read_csv(self.folder / "predictions.csv"), self.folder / "model.json"
        columns = {stage: table[stage] for stage in earlier} | {last: table["predicted"]}
        stages = {stage: column.to_numpy(float).reshape(-1, len(test)).T for stage, column in columns.items()}
        return Fold(test, stages, load(saved) if saved.exists() else None)

    def _extras(self) -> frozenset[str]:
        if self.part is not None:
            return frozenset({"predictions.csv"})
        holdout, explained = self.scheme == "holdout", self.settings.shap.models
        wanted = {
            "predictions.csv": holdout,
            "response.csv": not self.is_fold,
            "surface.csv": not self.is_fold,
            "relativities.csv": holdout and self.case.is_governed,
            "shap.csv": holdout and (explained is None or self.model.name in explained),
            **dict.fromkeys(RUNG_EXTRAS, holdout and self.model is self.case.models[0]),
        }
        wanted["group_errors.csv"] |= self.scheme == "group" and self.model is self.case.models[0]
        del wanted["ladder_parity.csv" if self.case.data.classes else "thresholds.csv"]
        return frozenset(name for name, is_wanted in wanted.items() if is_wanted)

    def _record_trial(self, job: TrialJob, outcome: Outcome) -> None:
        tune = self.settings.tune
        score = None if outcome.error else objective(outcome.record, tune.spline_weight, tune.symbolic_weight)
        wall, cpu = (outcome.seconds.get(f"fit_{clock}_seconds", 0.0) for clock in ("wall", "cpu"))
        self.tuner.tell(Trial(job.number, job.params, score, outcome.record, wall, cpu, outcome.error))
        if SEED in outcome.texts:
            write_text(self._seed_path(job.number), outcome.texts[SEED])
        trials = [trial for _, trial in sorted(self.tuner.trials.items())]
        write_csv(self.folder / "trials.csv", pd.DataFrame(map(_trial_row, trials)))
        write_json(self.folder / "trials.json", [asdict(trial) for trial in trials])
        for trial in self.tuner.ranked()[_SEEDS:]:
            self._seed_path(trial.number).unlink(missing_ok=True)
        if self.tuner.is_finished and self.tuner.best() is None:
            self._fail(f"All {len(trials)} trials failed. The first: {trials[0].error}", outcome)

    def _fail(self, error: str, outcome: Outcome) -> None:
        write_text(self.folder / "error.txt", outcome.texts.get("error.txt", error))
        self.status, self.error = "failed", error

    def _record_fit(self, job: ModelJob, outcome: Outcome) -> None:
        labels = self.identity | ({"scheme": CROSS_VALIDATED} if self.parts else {})
        groups = {"groups": "; ".join(self.case.fold_groups[self.fold])} if self.scheme == "group" else {}
        for name, table in outcome.tables.items():
            if name in _SCORE_COLUMNS:
                write_csv(
                    self.folder / name, table.assign(**labels).filter(_SCORE_COLUMNS[name]).assign(**groups)
                )
            elif isinstance(table, bytes):
                with atomic_path(self.folder / name) as temporary:
                    temporary.write_bytes(table)
            elif len(table):
                write_csv(self.folder / name, table)
        for name, text in outcome.texts.items():
            write_text(self.folder / name, text)
        trials = self.tuner.trials.values()
        seconds = {
            "tune_wall_seconds": round(sum(trial.wall_seconds for trial in trials), 3),
            "tune_cpu_seconds": round(sum(trial.cpu_seconds for trial in trials), 3),
            "shap_wall_seconds": 0.0,
            "shap_cpu_seconds": 0.0,
        }
        for clock in ("wall_seconds", "cpu_seconds") if self.parts else ():
            spent = (read_json(part.folder / "result.json")["seconds"] for part in self.parts)
            seconds[f"cv_{clock}"] = round(
                sum(each[f"tune_{clock}"] + each[f"fit_{clock}"] for each in spent), 3
            )
        params = {key: value for key, value in self.model.settings(job.changes).items() if key != "n_jobs"}
        details = {"params": params, "tuning": self._tuning(), "seconds": seconds | outcome.seconds}
        (self.folder / "error.txt").unlink(missing_ok=True)
        write_json(
            self.folder / "result.json",
            self.identity
            | outcome.record
            | details
            | {"started": self.started, "warnings": outcome.warnings},
        )
        shutil.rmtree(self._seed_path(0).parent, ignore_errors=True)
        self.status = "done"

    def _tuning(self) -> dict[str, Any] | None:
        if (best := self.tuner.best()) is None:
            return None
        return {
            "trials": len(self.tuner.trials),
            "failed": sum(trial.score is None for trial in self.tuner.trials.values()),
            "best_trial": best.number,
            "best_score": best.score,
            "score_on": self.settings.tune.score_on,
        }


def _trial_row(trial: Trial) -> dict[str, Any]:
    return (
        {"trial": trial.number, "status": "failed" if trial.score is None else "ok", "score": trial.score}
        | {stage: trial.stage_scores.get(stage) for stage in ("spline", "symbolic", "final")}
        | {"wall_seconds": trial.wall_seconds, "cpu_seconds": trial.cpu_seconds, "error": trial.error}
        | {f"param.{name}": value for name, value in trial.params.items()}
    )


def plan_tasks(case: Case, settings: RunSettings, root: Path) -> list[Task]:
    tasks = []
    for model in case.models:
        splits = [(scheme, fold) for scheme, folds in case.folds.items() for fold in range(len(folds))]
        # A few of the inputs alone have no dimensionless form.
        on_curve = (
            model.name in settings.compare.feature_models
            and not model.params.get("formula")
            and not model.is_dimensionless
        )
        if not splits or on_curve or model is case.models[0]:
            splits.insert(0, ("holdout", 0))
        if on_curve:
            splits += [("features", count) for count in case.feature_counts]
        tasks += [Task(case, model, settings, root, scheme, fold) for scheme, fold in splits]
    return tasks
