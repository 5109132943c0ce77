"""What every worker process does as it starts."""

import os
import signal
import threading
import time
from contextlib import suppress

import psutil

_WATCH_SECONDS = 0.2


def follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the process with that id, and end this one when it ends, even by a kill.

    The parent itself is watched, since `os.getppid` never changes on Windows.
    """

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_WATCH_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
