"""A run's output folder: whose it is, and where its results came from."""

import hashlib
import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from filelock import BaseFileLock, FileLock, Timeout

import kanbench
from kanbench.errors import InputError
from kanbench.pipeline.records import read_json
from kanbench.pipeline.store import OUTPUTS

# These say where and how fast a run goes, and change none of its results
_INCIDENTAL = ("name", "out", "workers", "cluster", "tracking")
_PACKAGES = (
    "kanbench numpy scipy numba pandas scikit-learn sympy hyperopt shap mlflow "
    "torch pykan catboost gplearn glum interpret-core"
)


def _essential(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in _INCIDENTAL}


def fingerprint(config: dict[str, Any]) -> str:
    """Equal for two runs only if their settings and kanbench's version are."""
    text = json.dumps([_essential(config), metadata.version("kanbench")], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _differences(old: Any, new: Any, key: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _differences(old.get(name), new.get(name), f"{key}.{name}" if key else name)
    elif old != new:
        yield key


def _changed_data(run: dict[str, Any], checksums: dict[str, str]) -> list[str]:
    """A dataset that could not be read in one of the two runs has no results to conflict with."""
    return [name for name, old in run.get("checksums", {}).items() if checksums.get(name, old) != old]


def _is_same(run: dict[str, Any], config: dict[str, Any], checksums: dict[str, str]) -> bool:
    return run.get("fingerprint") == fingerprint(config) and not _changed_data(run, checksums)


def _refuse_other_results(folder: Path, config: dict[str, Any], checksums: dict[str, str]) -> None:
    if (folder / "run.json").exists():
        if _is_same(run := read_json(folder / "run.json"), config, checksums):
            return
        saved = folder / "config.yaml"
        old = yaml.safe_load(saved.read_bytes()) if saved.exists() else {}
        keys = [f"the data of {name}" for name in _changed_data(run, checksums)]
        keys += _differences(_essential(old), _essential(config))
        keys = [key for key in keys if not key.startswith("cases.")] or keys or ["kanbench's version"]
        raise InputError(
            f"{folder} holds the results of a different configuration (in {', '.join(keys[:5])}). "
            "Choose another output folder, or delete that one."
        )
    ours = ["config.yaml", "dataset.yaml", "metrics.csv", "timings.csv", "summary.csv", "features.csv"]
    for name in [*ours, "statistics.json", "report.html", *config["cases"]]:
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


def _default_folder(
    parent: Path, config: dict[str, Any], checksums: dict[str, str]
) -> tuple[Path, BaseFileLock]:
    """The latest unfinished run of this configuration that nobody is working on, or else a new folder."""
    for path in sorted(parent.glob("*/run.json"), reverse=True):
        try:
            run = read_json(path)
        except InputError:
            continue
        resumable = _is_same(run, config, checksums) and not run.get("finished")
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
def claim(out: str | None, name: str, config: dict[str, Any], checksums: dict[str, str]) -> Iterator[Path]:
    """Hold the folder for this run alone."""
    lock: BaseFileLock | None
    if out is None:
        folder, lock = _default_folder(OUTPUTS / name, config, checksums)
    else:
        folder = Path(out).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        lock = _lock(folder)
    if lock is None:
        raise InputError(f"Another run is working in {folder}. Wait for it, or choose another output folder.")
    try:
        _refuse_other_results(folder, config, checksums)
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
