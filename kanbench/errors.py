"""The one error that the command line prints without a traceback, and warnings that name the user's line."""

import inspect
import warnings

# Whose frames lie between a user's call and a warning, as in `score` or a `Pipeline`
_PASSED_OVER = ("kanbench", "sklearn")


class InputError(ValueError):
    """Something that the user can mend. The message names the cause."""


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _PASSED_OVER:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
