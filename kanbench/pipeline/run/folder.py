"""A run's output folder: whose it is, and where its results came from."""

import hashlib
import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from filelock import BaseFileLock, FileLock, Timeout

import kanbench
from kanbench.errors import InputError
from kanbench.files import discard_partial_files
from kanbench.pipeline.tracking.store import OUTPUTS
from kanbench.study.records import read_json

# These say where and how fast a run goes, and change none of its results
_INCIDENTAL = ("name", "out", "workers", "cluster", "tracking")
_PLACES = ("path", "test_path", "folder")  # of a dataset's files, which their checksum identifies
_PACKAGES = (
    "kanbench numpy scipy numba pandas scikit-learn sympy hyperopt shap mlflow "
    "torch pykan catboost gplearn glum interpret-core"
)


def _essential(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in _INCIDENTAL}


def fingerprint(config: dict[str, Any], version: str) -> str:
    """Equal for two runs only if their settings and kanbench's version are."""
    return hashlib.sha256(json.dumps([_essential(config), version], sort_keys=True).encode()).hexdigest()


def _differences(old: Any, new: Any, key: tuple[str, ...] = ()) -> Iterator[tuple[str, bool]]:
    """Each setting that differs, and whether both have it."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            if name in old and name in new:
                yield from _differences(old[name], new[name], (*key, name))
            else:
                yield ".".join((*key, name)), False
    elif old != new and not ("dataset" in key and key[-1] in _PLACES):
        yield ".".join(key), True


def _saved_config(folder: Path, run: dict[str, Any]) -> dict[str, Any] | None:
    """config.yaml, unless it is missing or was edited after the run."""
    try:
        saved = yaml.safe_load((folder / "config.yaml").read_bytes())
        return saved if fingerprint(saved, run["versions"]["kanbench"]) == run["fingerprint"] else None
    except (OSError, yaml.YAMLError, AttributeError, KeyError, TypeError):
        return None


@dataclass(frozen=True)
class Request:
    """What a command asks for, to be set against what a folder holds."""

    config: dict[str, Any]
    checksums: dict[str, str]
    typed: tuple[str, ...]  # the keys of its overrides

    def changes(self, folder: Path, run: dict[str, Any]) -> list[str]:
        # A dataset that could not be read in one of the two runs has no results to conflict with
        data = [
            name for name, old in run.get("checksums", {}).items() if self.checksums.get(name, old) != old
        ]
        return [f"the data of {name}" for name in data] + self._changed_settings(folder, run)

    def _changed_settings(self, folder: Path, run: dict[str, Any]) -> list[str]:
        version = metadata.version("kanbench")
        if run.get("fingerprint") == fingerprint(self.config, version):
            return []
        if (saved := _saved_config(folder, run)) is None:
            return ["its settings"]
        # Another kanbench knows other settings. It cannot add to such a run, but it can show a finished one.
        made_by = run["versions"]["kanbench"]
        only_shown = run["finished"] and (made_by, run["git_commit"]) != (version, git_commit())
        keys = [
            key
            for key, is_shared in _differences(
                _essential(saved), json.loads(json.dumps(_essential(self.config)))
            )
            if is_shared or not only_shown or any(typed.startswith(key) for typed in self.typed)
        ]
        keys = [key for key in keys if not key.startswith("cases.")] or keys
        return keys + ["kanbench's version"] * (made_by != version and not only_shown)


def saved_folds(out: str) -> Any:
    """`compare.folds` of the run in that folder, if version 0.1.0 made it."""
    folder = Path(out).expanduser()
    run = read_json(folder / "run.json") if (folder / "run.json").exists() else {}
    saved = _saved_config(folder, run)
    return saved["compare"]["folds"] if saved and run["versions"]["kanbench"] == "0.1.0" else None


def _refuse_other_results(folder: Path, request: Request) -> None:
    if (folder / "run.json").exists():
        if changes := request.changes(folder, read_json(folder / "run.json")):
            raise InputError(
                f"{folder} holds the results of a different configuration (in {', '.join(changes[:5])}). "
                "Choose another output folder, or delete that one."
            )
        return
    ours = ["config.yaml", "dataset.yaml", "metrics.csv", "timings.csv", "summary.csv", "features.csv"]
    for name in [*ours, "statistics.json", "report.html", *request.config["cases"]]:
        if (folder / name).exists():
            raise InputError(
                f"{folder / name} is not from a run of kanbench and would be overwritten. "
                "Choose another output folder."
            )


def _lock(folder: Path) -> BaseFileLock | None:
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def _default_folder(parent: Path, request: Request) -> tuple[Path, BaseFileLock]:
    """The latest unfinished run of this configuration that nobody is working on, or else a new folder."""
    for path in sorted(parent.glob("*/run.json"), reverse=True):
        try:
            run = read_json(path)
        except InputError:
            continue
        resumable = not run.get("finished") and not request.changes(path.parent, run)
        if resumable and (lock := _lock(path.parent)):
            return path.parent, lock
    parent.mkdir(parents=True, exist_ok=True)
    stamp, suffixes = datetime.now().strftime("%Y-%m-%d_%H-%M-%S"), count(2)
    folder = parent / stamp
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            folder = parent / f"{stamp}_{next(suffixes)}"
        else:
            lock = FileLock(folder / ".lock")
            lock.acquire()
            return folder, lock


@contextmanager
def claim(out: str | None, name: str, request: Request) -> Iterator[Path]:
    """Hold the folder for this run alone."""
    lock: BaseFileLock | None
    if out is None:
        folder, lock = _default_folder(OUTPUTS / name, request)
    else:
        folder = Path(out).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        lock = _lock(folder)
    if lock is None:
        raise InputError(f"Another run is working in {folder}. Wait for it, or choose another output folder.")
    try:
        _refuse_other_results(folder, request)
        for case in request.config["cases"]:
            discard_partial_files(folder / case)
        yield folder
    finally:
        lock.release()


def package_versions() -> dict[str, str]:
    versions = {}
    for package in _PACKAGES.split():
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            continue
    return versions


def git_commit() -> str | None:
    """Of kanbench's own checkout, if it runs from one."""
    checkout = Path(kanbench.__file__).parent.parent
    if not (checkout / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(
            command, cwd=checkout, capture_output=True, text=True, check=True
        ).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
