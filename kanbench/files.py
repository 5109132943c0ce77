"""Writing files so that a reader sees the old content or the new, never a part."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PARTIAL = ".partial-"
_being_written: set[Path] = set()


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` when the block succeeds.

    A link is followed and a file keeps its permissions. A device or a pipe is written to as it is.
    """
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            yield target
        else:
            with _replacing(Path(os.path.realpath(target))) as temporary:
                yield temporary
    except OSError as error:
        # A full disk names no file, and the temporary name would mean nothing to the user
        if error.errno and (error.filename is None or _PARTIAL in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(target)) from error
        raise


@contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f"{_PARTIAL}{uuid.uuid4().hex[:12]}{target.suffix}")
    _being_written.add(temporary)
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file)  # or a power cut could leave the new name on an empty file
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        _discard(temporary)


def _discard(temporary: Path) -> None:
    with suppress(OSError):
        temporary.unlink()
    _being_written.discard(temporary)


def discard_partial_files(folder: Path | None = None) -> None:
    """Those that a killed process left under `folder`, or else those that this process is writing."""
    for temporary in list(_being_written if folder is None else folder.rglob(f"{_PARTIAL}*")):
        _discard(temporary)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
