"""Exit statuses: 0 for success, 1 when some fits failed, 2 for input that the user can mend."""

import sys
from collections.abc import Callable

from kanbench.errors import InputError


def guarded(command: Callable[[], int]) -> int:
    """Print the cause of bad input or of a file that cannot be used, with no traceback."""
    try:
        return command()
    except InputError as error:
        message = str(error)
    except BrokenPipeError:
        raise
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
    print(f"Error: {message}", file=sys.stderr)
    return 2
