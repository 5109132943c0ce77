"""The equation as a file for another program. Each format's module is imported when it is asked for."""

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from kanbench.errors import InputError
from kanbench.files import atomic_path

if TYPE_CHECKING:
    from kanbench.equations.equation import Equation

FORMATS = ("python", "c", "fortran", "latex", "excel")


def export_equation(equation: "Equation", path: str | os.PathLike[str], format: str, gradient: bool) -> None:
    if format not in FORMATS:
        raise InputError(f"There is no format {format!r}; choose from {', '.join(FORMATS)}.")
    if gradient and format in ("latex", "excel"):
        raise InputError(f"The {format} export has no gradient; python, c and fortran can include it.")
    module = import_module(f"{__name__}.{format}")
    try:
        with atomic_path(path) as temporary:
            if format == "excel":
                temporary.write_bytes(module.workbook(equation))
            elif format == "latex":
                temporary.write_text(module.source(equation), encoding="utf-8")
            else:
                temporary.write_text(module.source(equation, Path(path).stem, gradient), encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
