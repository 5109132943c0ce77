"""Exit statuses: 0 for success, 1 when some fits failed, 2 for input that the user can mend."""

import os
import sys
from collections.abc import Callable

from kanbench.errors import InputError


def error_message(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer workers, rows or columns."
    if isinstance(error, ImportError) and not isinstance(error, ModuleNotFoundError):
        return f"A library cannot be loaded ({error}). Memory is short, or the installation is damaged."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"{type(error).__name__}: {error}"


def guarded(command: Callable[[], int]) -> int:
    """Print the cause of bad input, or of a file or memory that cannot be had, with no traceback."""
    try:
        status = command()
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as under `| head`, whose user needs no message
        status = 1
    except (InputError, OSError, MemoryError, ImportError) as error:
        print(f"Error: {error_message(error)}", file=sys.stderr)
        status = 2
    try:
        sys.stdout.flush()
    except OSError:  # Python would try again at exit, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status
