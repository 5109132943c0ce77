"""Matching the names in a dataset's settings to the table's columns."""

from dataclasses import replace
from itertools import combinations
from typing import Any

from kanbench.errors import InputError
from kanbench.loss_names import LOG_LOSS
from kanbench.tables.columns import find_column, quoted
from kanbench.tables.datasets.spec import DatasetSpec

_LISTS = ("targets", "inputs", "drop", "categorical", "numeric", "group", "increasing", "decreasing")
_SINGLES = ("weight", "exposure", "time")
_RULES = ("units", "caps", "filters", "ranges")
_EXCLUSIVE = (
    ("targets", "inputs"),
    ("increasing", "decreasing"),
    ("categorical", "numeric"),
    *combinations(("targets", "weight", "exposure"), 2),
    ("targets", "drop"),
)


def resolve_roles(spec: DatasetSpec, columns: list[str]) -> DatasetSpec:
    """The settings with every name spelled as in the table, and with the inputs listed."""
    if not spec.targets:
        raise InputError(f"Name the column to predict with --target or dataset.targets: {quoted(columns)}.")
    if spec.positive is not None and spec.loss != LOG_LOSS:
        raise InputError(f"dataset.positive names a class, so it needs the loss log_loss, not {spec.loss}.")
    if spec.split in ("group", "time") and not getattr(spec, spec.split):
        raise InputError(f"dataset.split={spec.split} needs a column under dataset.{spec.split}.")

    def find(name: str) -> str:
        return find_column(name, columns)

    roles = {key: tuple(dict.fromkeys(map(find, getattr(spec, key)))) for key in _LISTS}
    roles |= {key: (find(name),) if (name := getattr(spec, key)) else () for key in _SINGLES}
    for first, second in _EXCLUSIVE:
        if shared := [name for name in roles[first] if name in roles[second]]:
            raise InputError(f"Column {shared[0]!r} cannot be under both {first} and {second}.")
    # A group column is also an input only if it is listed as one: held-out groups are unseen categories.
    taken = {name for key in ("targets", "group", *_SINGLES) for name in roles[key]}
    offered = roles["inputs"] or [name for name in columns if name not in taken]
    roles["inputs"] = tuple(name for name in offered if name not in roles["drop"])
    if not roles["inputs"]:
        raise InputError(f"No column is left as an input; the table has {quoted(columns)}.")
    for name in roles["increasing"] + roles["decreasing"]:
        if name not in roles["inputs"]:
            raise InputError(f"Column {name!r} is not an input, so it cannot be increasing or decreasing.")
    changes: dict[str, Any] = {key: roles[key] for key in _LISTS}
    changes |= {key: next(iter(roles[key]), None) for key in _SINGLES}
    for key in _RULES:
        changes[key] = tuple(replace(rule, column=find(rule.column)) for rule in getattr(spec, key))
    if strays := [rule.column for rule in changes["ranges"] if rule.column not in roles["inputs"]]:
        raise InputError(f"Column {strays[0]!r} is not an input, so it has no valid range.")
    if capped := [cap.column for cap in changes["caps"] if cap.column in roles["inputs"]]:
        raise InputError(
            f"Column {capped[0]!r} is an input, so it cannot be under dataset.caps: the equation would be "
            "scored with a cap that it does not have. Cap the column in the file, or use dataset.filters."
        )
    return replace(spec, **changes)
