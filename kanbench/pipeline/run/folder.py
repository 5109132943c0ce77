"""A run's output folder: whose it is, and where its results came from."""

import hashlib
import json
import shlex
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
from kanbench.pipeline.plan.settings import OUTPUTS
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


def _differences(old: Any, new: Any, key: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            if name in old and name in new:
                yield from _differences(old[name], new[name], (*key, name))
            else:
                yield ".".join((*key, name))
    elif old != new and not ("dataset" in key and key[-1] in _PLACES):
        yield ".".join(key)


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

    def conflict(self, folder: Path, run: dict[str, Any]) -> str | None:
        """What the folder holds, if this request cannot continue it.

        Another version has other settings and fits differently. Its results are neither mixed with this
        version's nor passed off as them.
        """
        made_by = run.get("versions", {}).get("kanbench")
        if made_by not in (None, metadata.version("kanbench")):
            state = "a finished" if run.get("finished") else "an unfinished"
            return f"{state} run of kanbench {made_by}, which this version does not continue"
        # A dataset that could not be read in one of the two runs has no results to conflict with
        data = [
            name for name, old in run.get("checksums", {}).items() if self.checksums.get(name, old) != old
        ]
        changes = [f"the data of {name}" for name in data] + self._changed_settings(folder, run)
        return f"the results of a different configuration (in {', '.join(changes[:5])})" if changes else None

    def _changed_settings(self, folder: Path, run: dict[str, Any]) -> list[str]:
        if run.get("fingerprint") == fingerprint(self.config, metadata.version("kanbench")):
            return []
        if (saved := _saved_config(folder, run)) is None:
            return ["its settings"]
        keys = list(_differences(_essential(saved), json.loads(json.dumps(_essential(self.config)))))
        return [key for key in keys if not key.startswith("cases.")] or keys


def _refuse_other_results(folder: Path, request: Request) -> None:
    if (folder / "run.json").exists():
        if conflict := request.conflict(folder, read_json(folder / "run.json")):
            raise InputError(
                f"{folder} holds {conflict}. Choose another output folder, or delete that one. "
                f"To draw what it holds: kanbench report {shlex.quote(str(folder))}"
            )
        return
    ours = ["config.yaml", "dataset.yaml", "metrics.csv", "timings.csv", "summary.csv", "features.csv"]
    for name in [*ours, "ladder.csv", "statistics.json", "report.html", *request.config["cases"]]:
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
        resumable = not run.get("finished") and not request.conflict(path.parent, run)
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
def hold(folder: Path, lock: BaseFileLock | None = None) -> Iterator[None]:
    """Keep every other command out of the folder. `lock` is its lock, if that has been taken already."""
    if (lock := lock or _lock(folder)) is None:
        raise InputError(f"Another run is working in {folder}. Wait for it, or choose another output folder.")
    try:
        yield
    finally:
        lock.release()


@contextmanager
def claim(out: str | None, name: str, request: Request) -> Iterator[Path]:
    """The folder in which this request starts or goes on, held for it alone."""
    lock = None
    if out is None:
        folder, lock = _default_folder(OUTPUTS / name, request)
    else:
        folder = Path(out).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
    with hold(folder, lock):
        _refuse_other_results(folder, request)
        for case in request.config["cases"]:
            discard_partial_files(folder / case)
        yield folder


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
