"""The one runner: every command that fits a model ends up here."""

import hashlib
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from textwrap import shorten
from typing import Any

import yaml
from tqdm import tqdm

from kanbench.errors import InputError
from kanbench.files import write_text
from kanbench.pipeline.plan.cases import Case, load_case
from kanbench.pipeline.plan.config import Plan
from kanbench.pipeline.plan.overrides import key_of
from kanbench.pipeline.plan.settings import USUAL_FOLDS
from kanbench.pipeline.run import folder
from kanbench.pipeline.run.collect import write_governance, write_run_tables
from kanbench.pipeline.run.scheduler import Scheduler
from kanbench.pipeline.run.tasks import Task, plan_tasks
from kanbench.pipeline.run.workers import start_workers
from kanbench.pipeline.status import error_message
from kanbench.pipeline.tracking.mirror import Tracker
from kanbench.pipeline.tracking.store import Store, without_passwords
from kanbench.study.records import read_csv, read_json, write_json

_REPORT_INTERVAL = 120.0  # seconds between drawings of the report within a long case
_PROVENANCE = ("command", "fingerprint", "versions", "git_commit")


def run(plan: Plan) -> int:
    """Run or resume the plan, and return the exit status."""
    plan = _with_saved_folds(plan)
    cases, unread = [], {}
    for case in plan.cases:
        try:
            cases.append(load_case(case, plan.settings))
        except InputError as error:
            unread[case.spec.name] = str(error)
    if not cases:
        raise InputError(next(iter(unread.values())))
    checksums = {case.name: case.data.checksum for case in cases}
    request = folder.Request(plan.to_dict(), checksums, tuple(map(key_of, plan.overrides)))
    with folder.claim(plan.settings.out, plan.name, request) as root:
        return _Run(plan, root, cases, checksums, unread).execute()


def _with_saved_folds(plan: Plan) -> Plan:
    """Version 0.1.0 saved its default as a number. The command that made such a folder still opens it."""
    settings = plan.settings
    if settings.compare.folds or settings.out is None or folder.saved_folds(settings.out) != USUAL_FOLDS:
        return plan
    compare = settings.compare.model_copy(update={"folds": USUAL_FOLDS})
    return replace(plan, settings=settings.model_copy(update={"compare": compare}))


def _say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def _key_of(record: dict[str, Any]) -> str:
    return hashlib.sha256(f"{record['fingerprint']}{record['started']}".encode()).hexdigest()[:16]


def _overlap(tasks: Sequence[Task]) -> float:
    """The rough seconds of work that could be done beside the longest job."""
    longest = max((task.cost for task in tasks if task.jobs_left), default=0)
    return sum(task.cost * task.jobs_left for task in tasks) - longest


def _longest_first(tasks: Sequence[Task]) -> list[Task]:
    """Case by case, so that the report grows steadily, and with the short jobs left to fill the end."""
    totals: dict[str, float] = {}
    for task in tasks:
        totals[task.case.name] = totals.get(task.case.name, 0) + task.cost
    return sorted(tasks, key=lambda task: (-totals[task.case.name], task.case.name, -task.cost))


class _Run:
    def __init__(
        self, plan: Plan, root: Path, cases: list[Case], checksums: dict[str, str], unread: dict[str, str]
    ) -> None:
        self.plan, self.settings, self.root, self.cases = plan, plan.settings, root, cases
        self.tasks = [task for case in cases for task in plan_tasks(case, self.settings, root)]
        self.ended: set[Task] = set()  # those that this thread has seen end
        self.problems = [f"{dataset}: {error}" for dataset, error in unread.items()]
        self.store = Store.find(self.settings.tracking.uri) if self.settings.tracking.enabled else None
        self.tracker: Tracker | None = None
        self.began = self.reported = time.monotonic()
        earlier = read_json(root / "run.json") if (root / "run.json").exists() else {}
        self.earlier_seconds = earlier.get("wall_seconds", 0.0)
        # With nothing left to fit, the folder keeps its plots and the record of what made it
        self.only_shows = bool(earlier.get("finished")) and not any(task.jobs_left for task in self.tasks)
        versions = folder.package_versions()
        self.record: dict[str, Any] = {
            "name": plan.name,
            "kind": "compare" if self.settings.compares else self.settings.kind,
            "command": without_passwords(plan.command),
            "repeat": without_passwords(plan.repeat_command(root)),
            "started": earlier.get("started", datetime.now().astimezone().isoformat(timespec="milliseconds")),
            "fingerprint": folder.fingerprint(plan.to_dict(), versions["kanbench"]),
            "checksums": earlier.get("checksums", {}) | checksums,
            "versions": versions,
            "git_commit": folder.git_commit(),
            "tracking_uri": self.store and self.store.shown,
            "datasets": [case.name for case in cases],
            "models": [model.name for model in cases[0].models],
        }
        if self.only_shows:
            self.record |= {key: earlier[key] for key in _PROVENANCE}
        # The same on every resume, so that MLflow gets each fit once
        self.record["run_key"] = earlier.get("run_key") or _key_of(self.record | earlier)

    def execute(self) -> int:
        if not self.only_shows:
            self._write_header()
        if self.plan.has_own_dataset:
            write_text(self.root / "dataset.yaml", self.plan.dataset_yaml())
        earlier = [task for task in self.tasks if task.status == "done"]
        jobs = sum(task.jobs_left for task in self.tasks)
        total = sum(task.model.trials + 1 for task in self.tasks)
        _say(
            f"Resuming {self.root}: {total - jobs} of {total} fits are done."
            if jobs < total
            else f"Writing to {self.root}"
        )
        for problem in self.problems:
            _say(f"Skipping {problem}")
        with (
            start_workers(
                self.settings.workers, self.settings.cluster, jobs, _overlap(self.tasks)
            ) as workers,
            tqdm(
                total=total, initial=total - jobs, unit="fit", disable=None, leave=False, smoothing=0
            ) as bar,
        ):
            scheduler = Scheduler(_longest_first(self.tasks), workers, bar.update)
            try:
                ending = scheduler.start()
                self._connect()  # while the workers are busy
                for task in earlier:
                    self._take(task, is_new=False)
                for task in ending:
                    self._take(task, is_new=True)
            finally:
                scheduler.stop()
        return self._finish()

    def _write_header(self) -> None:
        self._write_status(finished=False)
        config = self.plan.to_dict()
        config["tracking"]["uri"] = self.record["tracking_uri"]
        write_text(self.root / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
        for case in self.cases:
            write_json(self.root / case.name / "dataset.json", case.description())

    def _write_status(self, finished: bool) -> None:
        tasks = [
            task.identity
            | {
                "folder": task.label,
                "status": task.status if task in self.ended else "pending",
                "error": task.error,
            }
            for task in self.tasks
        ]
        seconds = round(self.earlier_seconds + (0 if self.only_shows else time.monotonic() - self.began), 1)
        write_json(
            self.root / "run.json",
            self.record | {"finished": finished, "wall_seconds": seconds, "units": tasks},
        )

    def _done(self) -> list[Task]:
        return [task for task in self.tasks if task in self.ended and task.status == "done"]

    def _take(self, task: Task, is_new: bool) -> None:
        from kanbench.report.plots import write_plots

        self.ended.add(task)
        if task.status == "failed":
            self.problems.append(f"{task.label}: {task.error}")
        if is_new:
            _say(f"[{len(self.ended)}/{len(self.tasks)}] {task.label}: {_headline(task)}")
        is_drawn = self.only_shows and any(task.folder.glob("*.png"))
        if task.status == "done" and task.scheme == "holdout" and not is_drawn:
            self._attempt(f"The plots of {task.label}", write_plots, task.folder)
        open_tasks = [other for other in self.tasks if other.case is task.case and other not in self.ended]
        if not any(other.model is task.model for other in open_tasks):
            self._mirror(
                [other for other in self._done() if other.case is task.case and other.model is task.model]
            )
        if not open_tasks and task.case.is_governed and not self.only_shows:
            self._attempt("The governance tables", write_governance, self.root, task.case, self._done())
        is_due = not open_tasks or time.monotonic() - self.reported > _REPORT_INTERVAL
        if is_new and is_due and len(self.ended) < len(self.tasks):
            self._report()

    def _attempt(self, what: str, write: Any, *arguments: Any) -> bool:
        """A failure to present results must not stop the fits."""
        try:
            write(*arguments)
        except BrokenPipeError:
            raise
        except Exception as error:
            self.problems.append(f"{what} could not be written. {error_message(error)}")
            return False
        return True

    def _report(self, finished: bool = False) -> None:
        from kanbench.report.page import write_report

        write_run_tables(self.root, self._done(), self.settings.compares)
        self._write_status(finished)
        if not self._attempt("The report", write_report, self.root) and finished and not self.only_shows:
            self._write_status(finished=False)  # so that the same command comes back to this folder
        self.reported = time.monotonic()

    def _connect(self) -> None:
        if self.store is not None:
            try:
                self.tracker = Tracker(
                    self.store,
                    self.settings.tracking.experiment,
                    self.record["run_key"],
                    datetime.fromisoformat(self.record["started"]),
                )
            except Exception as error:
                self._stop_tracking(error)

    def _mirror(self, tasks: list[Task]) -> None:
        if self.tracker is not None and tasks:
            try:
                self.tracker.mirror(tasks)
            except Exception as error:
                self._stop_tracking(error)

    def _stop_tracking(self, error: Exception) -> None:
        self.tracker = None
        cause = shorten(without_passwords(error_message(error)).partition("\n")[0], 200, placeholder=" ...")
        _say(
            f"Warning: MLflow at {self.record['tracking_uri']} cannot be used ({cause}).\n"
            f"The run goes on and loses nothing. To log it later, repeat the command with out={self.root}"
        )

    def _finish(self) -> int:
        from kanbench.report.summary import terminal_summary

        self._report(finished=self.only_shows or not self.problems)
        if self._done():
            self._attempt("The summary", lambda: print(terminal_summary(self.root), flush=True))
        for problem in dict.fromkeys(self.problems):
            _say(f"Failed: {problem}")
        if self.problems:
            _say("The same command keeps what is done and tries the rest again.")
        return 1 if self.problems else 0


def _headline(task: Task) -> str:
    if task.status == "failed":
        return f"failed. {task.error}"
    scores = read_csv(task.folder / "metrics.csv").query("split == 'test'")
    name = "R²" if task.case.protocol.loss == "squared_error" else "share of deviance explained"
    return (
        f"test {name} {scores.loc[scores['stage'] == scores['stage'].iloc[-1], 'd2'].mean(skipna=False):.5f}"
    )
