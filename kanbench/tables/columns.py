"""Finding a column by the name that a person typed."""

import difflib
import unicodedata
from collections.abc import Iterable

from kanbench.equations.names import split_unit
from kanbench.errors import InputError

_NAMES_LISTED = 12


def _without_spacing(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split())


def _without_case(name: str) -> str:
    return _without_spacing(name).casefold()


def matching_columns(name: str, names: Iterable[str]) -> list[str]:
    """The names that are equal to `name` or, failing that, equal but for spacing, then but for case."""
    names = list(names)
    if name in names:
        return [name]
    for key in (_without_spacing, _without_case):
        wanted = key(name)
        if found := [other for other in names if key(other) == wanted]:
            return found
    return []


def find_column(name: str, names: Iterable[str], where: str = "the table") -> str:
    names = list(names)
    found = matching_columns(name, names)
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"Column {name!r} could be any of {quoted(found)} in {where}; give the exact name.")
    raise InputError(f"There is no column {name!r} in {where}. {suggestion(name, names)}")


def suggestion(name: str, names: list[str]) -> str:
    wanted = _without_case(name)
    by_key = {_without_case(other): other for other in names}
    close = [other for other in names if _without_case(split_unit(other)[0]) == wanted]
    close += [by_key[key] for key in difflib.get_close_matches(wanted, by_key, n=3, cutoff=0.6)]
    close += [other for key, other in by_key.items() if len(wanted) > 2 and wanted in key]
    if close:
        return f"Closest: {quoted(list(dict.fromkeys(close))[:3])}."
    return f"It has {quoted(names)}."


def quoted(names: list[str]) -> str:
    listed = ", ".join(repr(name) for name in names[:_NAMES_LISTED])
    return listed + (f" and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else "")
