"""The one runner: every command that fits a model ends up here."""

import shlex
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from tqdm import tqdm

from kanbench.errors import InputError
from kanbench.files import write_text
from kanbench.loss_names import ERROR_NAMES, LOG_LOSS, MEASURES
from kanbench.models.equation.model import EquationModel
from kanbench.models.equation.stated import error_text
from kanbench.models.equation.storage import load
from kanbench.pipeline.plan.cases import Case, load_case
from kanbench.pipeline.plan.config import Plan
from kanbench.pipeline.progress import say
from kanbench.pipeline.run import folder
from kanbench.pipeline.run.collect import write_governance, write_run_tables
from kanbench.pipeline.run.scheduler import Scheduler
from kanbench.pipeline.run.tasks import Task, plan_tasks
from kanbench.pipeline.run.workers import start_workers
from kanbench.pipeline.status import error_message
from kanbench.pipeline.tracking.passwords import public_word
from kanbench.pipeline.tracking.tracker import Tracker
from kanbench.report.blocks import share
from kanbench.report.terminal import equation_on_screen
from kanbench.study.records import read_csv, read_json, write_json

_REPORT_INTERVAL = 120.0  # seconds between drawings of the report within a long case


def run(plan: Plan, tracker: Tracker) -> int:
    """Run or resume the plan, and return the exit status."""
    cases, unread = [], {}
    for case in plan.cases:
        try:
            cases.append(load_case(case, plan.settings))
        except InputError as error:
            unread[case.spec.name] = str(error)
    if not cases:
        raise InputError(next(iter(unread.values())))
    checksums = {case.name: case.data.checksum for case in cases}
    with folder.claim(plan.settings.out, plan.name, folder.Request(plan.to_dict(), checksums)) as root:
        return _Run(plan, root, cases, unread, tracker).execute()


def _command_line(words: Sequence[str]) -> str:
    return shlex.join(["kanbench", *map(public_word, words)])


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
        self, plan: Plan, root: Path, cases: list[Case], unread: dict[str, str], tracker: Tracker
    ) -> None:
        self.plan, self.settings, self.root, self.cases = plan, plan.settings, root, cases
        self.tracker = tracker
        self.tasks = [task for case in cases for task in plan_tasks(case, self.settings, root)]
        self.all_tasks = [each for task in self.tasks for each in (*task.parts, task)]
        self.ended: set[Task] = set()  # those that this thread has seen end
        self.problems = [f"{dataset}: {error}" for dataset, error in unread.items()]
        self.equation_is_shown = False
        self.began = self.reported = time.monotonic()
        self.earlier = read_json(root / "run.json") if (root / "run.json").exists() else {}
        self.record = self._record()

    def _record(self) -> dict[str, Any]:
        plan, earlier, versions = self.plan, self.earlier, folder.package_versions()
        checksums = {case.name: case.data.checksum for case in self.cases}
        return {
            "name": plan.name,
            "command": _command_line(plan.command),
            "repeat": _command_line(plan.repeat_command(self.root)),
            "started": earlier.get("started", datetime.now().astimezone().isoformat(timespec="milliseconds")),
            "fingerprint": folder.fingerprint(plan.to_dict(), versions["kanbench"]),
            "checksums": earlier.get("checksums", {}) | checksums,
            "versions": versions,
            "git_commit": folder.git_commit(),
            "tracking_uri": self.tracker.uri,
            "datasets": [case.name for case in self.cases],
            "models": [model.name for model in self.cases[0].models],
            "run_key": earlier.get("run_key", uuid.uuid4().hex),  # so that MLflow gets each fit once
        }

    def execute(self) -> int:
        jobs = sum(task.jobs_left for task in self.all_tasks)
        total = sum(task.model.trials + 1 for task in self.all_tasks)
        is_finished = self.earlier.get("finished") and not jobs
        if not is_finished:  # otherwise the folder keeps the record of what made it
            self._write_header()
        if self.plan.has_own_dataset:
            write_text(self.root / "dataset.yaml", self.plan.dataset_yaml())
        say(
            f"Resuming {self.root}: {total - jobs} of {total} fits are done."
            if jobs < total
            else f"Writing to {self.root}"
        )
        for problem in self.problems:
            say(f"Skipping {problem}")
        if is_finished:
            self._redraw()
        else:
            self._fit(jobs, total)
            self._report(finished=not self.problems)
        return self._finish()

    def _fit(self, jobs: int, total: int) -> None:
        settings, done = self.settings, [task for task in self.tasks if task.status == "done"]
        overlap = _overlap(self.all_tasks)
        with (
            start_workers(settings.workers, settings.cluster, jobs, overlap, self._show_equation) as workers,
            tqdm(
                total=total, initial=total - jobs, unit="fit", disable=None, leave=False, smoothing=0
            ) as bar,
        ):
            scheduler = Scheduler(_longest_first(self.all_tasks), workers, bar.update)
            try:
                ending = scheduler.start()
                for task in done:
                    self._take(task, is_new=False)
                for task in ending:
                    if task.part is None:
                        self._take(task, is_new=True)
            finally:
                scheduler.stop()

    def _redraw(self) -> None:
        from kanbench.report.redraw import redraw

        self.ended = set(self.tasks)
        self._attempt("The report", redraw, self.root)
        self.tracker.log(self.root, [(case.name, model.name) for case in self.cases for model in case.models])

    def _write_header(self) -> None:
        self._write_status(finished=False)
        config = self.plan.to_dict()
        config["tracking"]["uri"] = self.tracker.uri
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
        seconds = round(self.earlier.get("wall_seconds", 0.0) + time.monotonic() - self.began, 1)
        write_json(
            self.root / "run.json",
            self.record | {"finished": finished, "wall_seconds": seconds, "units": tasks},
        )

    def _done(self) -> list[Task]:
        return [task for task in self.tasks if task in self.ended and task.status == "done"]

    def _show_equation(self, label: str, model: EquationModel, scores: pd.DataFrame) -> None:
        """Print the run's one equation as soon as it exists. The rest of the summary follows at the end."""
        if label != self._equation_label():
            return
        self.equation_is_shown = True
        text = equation_on_screen(self.root / label, model, scores)
        with (
            suppress(OSError),
            tqdm.external_write_mode(),
        ):  # the summary meets the error again, and reports it
            print(f"\n{text}", flush=True)
        self.tracker.prepare(self.root)  # only now, since the search had all cores

    def _equation_label(self) -> str | None:
        is_awaited = len(self.cases) == 1 and not self.settings.compares and not self.equation_is_shown
        return self.tasks[0].label if is_awaited else None

    def _take(self, task: Task, is_new: bool) -> None:
        self.ended.add(task)
        if task.status == "failed":
            self.problems.append(f"{task.label}: {task.error}")
        elif task.label == self._equation_label() and (scores := task.folder / "ladder.csv").exists():
            self._show_equation(task.label, load(task.folder / "model.json"), read_csv(scores))
        if is_new:
            say(f"[{len(self.ended)}/{len(self.tasks)}] {task.label}: {_headline(task)}")
        if task.status == "done" and task.scheme == "holdout":
            from kanbench.report.plots import write_plots

            self._attempt(f"The plots of {task.label}", write_plots, task.folder)
        open_tasks = [other for other in self.tasks if other.case is task.case and other not in self.ended]
        if not any(other.model is task.model for other in open_tasks):
            self.tracker.log(self.root, [(task.case.name, task.model.name)])
        if not open_tasks and task.case.is_governed:
            self._attempt("The governance tables", write_governance, self.root, task.case, self._done())
        is_due = not open_tasks or time.monotonic() - self.reported > _REPORT_INTERVAL
        if is_new and is_due and len(self.ended) < len(self.tasks):
            self._report()

    def _attempt(self, what: str, write: Callable[..., object], *arguments: Any) -> bool:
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
        if not self._attempt("The report", write_report, self.root) and finished:
            self._write_status(finished=False)  # so that the same command comes back to this folder
        self.reported = time.monotonic()

    def _finish(self) -> int:
        from kanbench.report.summary import terminal_summary

        if self._done():
            summary = partial(terminal_summary, self.root, self.equation_is_shown)
            self._attempt("The summary", lambda: print(summary(), flush=True))
        self.tracker.wait()
        for problem in dict.fromkeys(self.problems):
            say(f"Failed: {problem}")
        if self.problems:
            say("The same command keeps what is done and tries the rest again.")
        return 1 if self.problems else 0


def _headline(task: Task) -> str:
    if task.status == "failed":
        return f"failed. {task.error}"
    scores = read_csv(task.folder / "metrics.csv").query("split == 'test'")
    loss, tested = task.case.protocol.loss, "cross-validated" if task.parts else "test"
    if loss == LOG_LOSS:
        return f"{tested} log loss {scores['log_loss'].iloc[-1]:.4g}"
    if loss in MEASURES:
        error = scores.loc[scores["stage"] == scores["stage"].iloc[-1], "error"].max(skipna=False)
        return f"{tested} {ERROR_NAMES[loss]} {error_text(error, loss)}"
    name = "R²" if loss == "squared_error" else "share of deviance explained"
    last = scores.loc[scores["stage"] == scores["stage"].iloc[-1], "d2"]
    return f"{tested} {name} {share(last.mean(skipna=False))}"
