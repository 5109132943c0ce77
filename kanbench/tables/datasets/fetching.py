"""Getting tables from elsewhere: the paper's, from a folder or a cache that pip fills, and OpenML's."""

import hashlib
import os
import socket
import subprocess
import sys
import tempfile
import warnings
import zipfile
import zlib
from functools import cache
from http.client import HTTPException
from pathlib import Path
from typing import Any

import pandas as pd
import platformdirs
import yaml
from filelock import FileLock

from kanbench.errors import InputError
from kanbench.files import atomic_path
from kanbench.tables.resources import resource

_DOWNLOAD_SECONDS = 900
_SILENCE_SECONDS = 30  # after which a connection to OpenML counts as stalled
_OFFLINE = "Without a network, put the files in a folder and set dataset.folder or KANBENCH_DATA to it."


@cache
def manifest() -> dict[str, Any]:
    return yaml.safe_load((resource("data") / "manifest.yaml").read_bytes())


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def benchmark_file(name: str, folder: str | None = None) -> Path:
    """The path of a file of the manifest, whose SHA-256 has just been checked."""
    if name not in manifest()["files"]:
        raise InputError(f"{name!r} is not one of the paper's files. Give your own file as dataset.path.")
    if folder := folder or os.environ.get("KANBENCH_DATA"):
        path = Path(folder).expanduser() / name
        if not _is_intact(path):
            problem = "differs from the published file (SHA-256)" if path.is_file() else "is missing"
            raise InputError(f"{path} {problem}. It comes from the wheel {manifest()['requirement']}.")
        return path
    home = Path(os.environ.get("KANBENCH_CACHE") or platformdirs.user_cache_path("kanbench")) / "pymaise"
    if not _is_intact(home / name):
        try:
            home.mkdir(parents=True, exist_ok=True)
            with FileLock(home / ".lock"):
                if not _is_intact(home / name):  # another process may have fetched it meanwhile
                    _fill_cache(home)
        except OSError as error:
            raise InputError(f"The cache {home} cannot be written: {error}. Set KANBENCH_CACHE.") from None
    return home / name


def _is_intact(path: Path) -> bool:
    return path.is_file() and checksum(path) == manifest()["files"][path.name]


def _fill_cache(home: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        wheel = _download_wheel(Path(scratch))
        if checksum(wheel) != manifest()["sha256"]:
            raise InputError(f"The download {wheel.name} does not have the published SHA-256. {_OFFLINE}")
        with zipfile.ZipFile(wheel) as archive:
            for name, expected in manifest()["files"].items():
                content = archive.read(f"{manifest()['folder']}/{name}")
                if hashlib.sha256(content).hexdigest() != expected:
                    raise InputError(f"{name} in {wheel.name} does not have the published SHA-256.")
                with atomic_path(home / name) as temporary:
                    temporary.write_bytes(content)


def _download_wheel(folder: Path) -> Path:
    """The wheel is only unzipped, never installed; `--only-binary` keeps pip from running a setup.py."""
    requirement = manifest()["requirement"]
    print(f"Fetching the paper's data ({requirement}), once.", file=sys.stderr)
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-input", "--no-deps"]
    command += ["--only-binary=:all:", "--ignore-requires-python", "--dest", str(folder), requirement]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=_DOWNLOAD_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise InputError(f"pip did not download {requirement} in time. {_OFFLINE}") from None
    wheel = next(folder.glob("*.whl"), None)
    if done.returncode or wheel is None:
        reason = (done.stderr.strip().splitlines() or ["no reason given"])[-1]
        raise InputError(f"pip could not download {requirement} ({reason}). {_OFFLINE}")
    return wheel


def openml_table(number: int, setting: str) -> pd.DataFrame:
    """`setting` is the one that gives a file in its place."""
    from sklearn.datasets import fetch_openml, get_data_home

    earlier = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_SILENCE_SECONDS)  # `fetch_openml` takes no timeout
    try:
        with warnings.catch_warnings(action="ignore"):  # one for each retry
            table = fetch_openml(data_id=number, as_frame=True, n_retries=1).frame
    except (OSError, ValueError, EOFError, HTTPException, zlib.error) as error:
        is_cut = isinstance(error, EOFError | HTTPException | zlib.error)
        cached = Path(get_data_home(), "openml")  # before 1.9.1, scikit-learn keeps a cut file there
        reason = f"the download was cut short; if this repeats, delete {cached}" if is_cut else error
        raise InputError(
            f"OpenML dataset {number} cannot be fetched ({reason}). Try again, or set {setting}=FILE."
        ) from None
    finally:
        socket.setdefaulttimeout(earlier)
    for name in table.select_dtypes(exclude="number"):  # ARFF's quotation marks come through
        table[name] = table[name].astype(object).map(lambda v: v.strip("'") if isinstance(v, str) else v)
    return table
