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
from kanbench.pipeline.run.units import Unit, plan_units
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


def _overlap(units: Sequence[Unit]) -> float:
    """The rough seconds of work that could be done beside the longest job."""
    longest = max((unit.cost for unit in units if unit.jobs_left), default=0)
    return sum(unit.cost * unit.jobs_left for unit in units) - longest


def _longest_first(units: Sequence[Unit]) -> list[Unit]:
    """Case by case, so that the report grows steadily, and with the short jobs left to fill the end."""
    totals: dict[str, float] = {}
    for unit in units:
        totals[unit.case.name] = totals.get(unit.case.name, 0) + unit.cost
    return sorted(units, key=lambda unit: (-totals[unit.case.name], unit.case.name, -unit.cost))


class _Run:
    def __init__(
        self, plan: Plan, root: Path, cases: list[Case], checksums: dict[str, str], unread: dict[str, str]
    ) -> None:
        self.plan, self.settings, self.root, self.cases = plan, plan.settings, root, cases
        self.units = [unit for case in cases for unit in plan_units(case, self.settings, root)]
        self.ended: set[Unit] = set()  # those that this thread has seen end
        self.problems = [f"{dataset}: {error}" for dataset, error in unread.items()]
        self.store = Store.find(self.settings.tracking.uri) if self.settings.tracking.enabled else None
        self.tracker: Tracker | None = None
        self.began = self.reported = time.monotonic()
        earlier = read_json(root / "run.json") if (root / "run.json").exists() else {}
        self.earlier_seconds = earlier.get("wall_seconds", 0.0)
        # With nothing left to fit, the folder keeps its plots and the record of what made it
        self.only_shows = bool(earlier.get("finished")) and not any(unit.jobs_left for unit in self.units)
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
        earlier = [unit for unit in self.units if unit.status == "done"]
        jobs = sum(unit.jobs_left for unit in self.units)
        total = sum(unit.model.trials + 1 for unit in self.units)
        _say(
            f"Resuming {self.root}: {total - jobs} of {total} fits are done."
            if jobs < total
            else f"Writing to {self.root}"
        )
        for problem in self.problems:
            _say(f"Skipping {problem}")
        with (
            start_workers(
                self.settings.workers, self.settings.cluster, jobs, _overlap(self.units)
            ) as workers,
            tqdm(
                total=total, initial=total - jobs, unit="fit", disable=None, leave=False, smoothing=0
            ) as bar,
        ):
            scheduler = Scheduler(_longest_first(self.units), workers, bar.update)
            try:
                ending = scheduler.start()
                self._connect()  # while the workers are busy
                for unit in earlier:
                    self._take(unit, is_new=False)
                for unit in ending:
                    self._take(unit, is_new=True)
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
        units = [
            unit.identity
            | {
                "folder": unit.label,
                "status": unit.status if unit in self.ended else "pending",
                "error": unit.error,
            }
            for unit in self.units
        ]
        seconds = round(self.earlier_seconds + (0 if self.only_shows else time.monotonic() - self.began), 1)
        write_json(
            self.root / "run.json",
            self.record | {"finished": finished, "wall_seconds": seconds, "units": units},
        )

    def _done(self) -> list[Unit]:
        return [unit for unit in self.units if unit in self.ended and unit.status == "done"]

    def _take(self, unit: Unit, is_new: bool) -> None:
        from kanbench.report.plots import write_plots

        self.ended.add(unit)
        if unit.status == "failed":
            self.problems.append(f"{unit.label}: {unit.error}")
        if is_new:
            _say(f"[{len(self.ended)}/{len(self.units)}] {unit.label}: {_headline(unit)}")
        is_drawn = self.only_shows and any(unit.folder.glob("*.png"))
        if unit.status == "done" and unit.scheme == "holdout" and not is_drawn:
            self._attempt(f"The plots of {unit.label}", write_plots, unit.folder)
        open_units = [other for other in self.units if other.case is unit.case and other not in self.ended]
        if not any(other.model is unit.model for other in open_units):
            self._mirror(
                [other for other in self._done() if other.case is unit.case and other.model is unit.model]
            )
        if not open_units and unit.case.is_governed and not self.only_shows:
            self._attempt("The governance tables", write_governance, self.root, unit.case, self._done())
        is_due = not open_units or time.monotonic() - self.reported > _REPORT_INTERVAL
        if is_new and is_due and len(self.ended) < len(self.units):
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

    def _mirror(self, units: list[Unit]) -> None:
        if self.tracker is not None and units:
            try:
                self.tracker.mirror(units)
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


def _headline(unit: Unit) -> str:
    if unit.status == "failed":
        return f"failed. {unit.error}"
    scores = read_csv(unit.folder / "metrics.csv").query("split == 'test'")
    name = "R²" if unit.case.protocol.loss == "squared_error" else "share of deviance explained"
    return (
        f"test {name} {scores.loc[scores['stage'] == scores['stage'].iloc[-1], 'd2'].mean(skipna=False):.5f}"
    )
