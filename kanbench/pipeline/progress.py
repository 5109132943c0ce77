"""What a run says on standard error while it works."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

_CLEAR_LINE = "\r\x1b[K"


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


class _ProgressLines(logging.Handler):
    def __init__(self, label: str) -> None:
        super().__init__()
        self.label = label

    def emit(self, record: logging.LogRecord) -> None:
        # A worker shares the terminal with the main process's bar, of which its own tqdm knows nothing
        start = _CLEAR_LINE if sys.stderr.isatty() else ""
        say(f"{start}{self.label}: {record.getMessage()}")


@contextmanager
def showing_progress(label: str) -> Iterator[None]:
    """Print what a long fit logs, each line after the label."""
    logger, handler = logging.getLogger("kanbench.progress"), _ProgressLines(label)
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
