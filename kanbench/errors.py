"""The one error that the command line prints without a traceback."""


class InputError(ValueError):
    """Something that the user can mend. The message names the cause."""
