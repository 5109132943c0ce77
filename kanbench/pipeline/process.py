"""How the program's own process starts and ends."""

import atexit
import gc
import io
import os
import signal
import sys
from types import FrameType

from kanbench.files import discard_partial_files

# The workers and the engine use the cores. Threads inside libraries would only compete with them.
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
# After a kill, loky's helper process removes the workers' semaphores, and would warn that it did.
_QUIET_CLEANUP = "ignore:resource_tracker:UserWarning"
_STDERR = 2


def collect_garbage_seldom() -> None:
    """The libraries make a million objects that never die. Walking them again at exit takes a second."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _stop(number: int, _frame: FrameType | None) -> None:
    """End at once: all that is finished is on disk, and the workers follow their parent.

    `KeyboardInterrupt` would wait for the engine, and some libraries swallow it.
    """
    try:
        discard_partial_files()
        os.write(_STDERR, b"\nInterrupted. Finished work is saved, and the same command resumes.\n")
    finally:
        os._exit(128 + number)


def set_up_process() -> None:
    collect_garbage_seldom()
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, [os.getenv("PYTHONWARNINGS"), _QUIET_CLEANUP]))
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as in a script's background job
            signal.signal(number, _stop)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # like every file that we write, whatever the locale
