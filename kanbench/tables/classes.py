"""A column of two classes, as 0 and 1."""

import numpy as np
import pandas as pd

from kanbench.errors import InputError
from kanbench.network.graph import Floats
from kanbench.tables.cells import GAPS_AMONG_NUMBERS, TRUTH, distinct_labels, label, level_key, locate
from kanbench.tables.columns import quoted

CLASSES = "classes"  # in a table's `attrs`: {column: (the label of 0, the label of 1)}
_ANSWERS = TRUTH | {"1": True, "0": False, "y": True, "n": False}


def class_counts(column: pd.Series) -> pd.Series:
    """The rows of each class under its most frequent spelling, the largest class first.

    A mark such as `-` or `none` is a class only if there are not two without it.
    """
    codes, labels = distinct_labels(column)
    counts = pd.Series(np.bincount(codes[codes >= 0], minlength=len(labels)), labels.to_numpy())
    counts = counts.sort_values(ascending=False, kind="stable")
    spellings: dict[str, str] = {}
    merged = counts.groupby([spellings.setdefault(level_key(text), text) for text in counts.index]).sum()
    plain = merged.loc[[text for text in merged.index if text.casefold() not in GAPS_AMONG_NUMBERS]]
    return (plain if len(plain) >= 2 else merged).sort_values(ascending=False, kind="stable")


def holds_classes(column: pd.Series) -> bool:
    """Two words, or 0 and 1. Any other two numbers may be measurements."""
    if column.head(1000).nunique() > 20:
        return False
    labels = class_counts(column).index
    are_numbers = pd.to_numeric(labels, errors="coerce").notna().any()
    return len(labels) == 2 and (set(labels) == {"0", "1"} or not are_numbers)


def find_classes(column: pd.Series, positive: str | None) -> tuple[str, str]:
    """The class that counts as 1 comes last. By default it is 1, yes or true, or else the rarer one."""
    labels = list(class_counts(column).index)
    if len(labels) != 2:
        raise InputError(
            f"Classification needs two classes, but column {column.name!r} holds {quoted(labels) or 'none'}."
        )
    if positive is None:
        is_last = _ANSWERS.get(labels[0].casefold()) is not True
    elif (key := level_key(label(positive))) in map(level_key, labels):
        is_last = key == level_key(labels[1])
    else:
        raise InputError(f"Column {column.name!r} has no class {positive!r}. It holds {quoted(labels)}.")
    return (labels[0], labels[1]) if is_last else (labels[1], labels[0])


def class_codes(column: pd.Series, classes: tuple[str, ...]) -> Floats:
    """With NaN for a gap."""
    codes, labels = distinct_labels(column)
    known = dict.fromkeys(GAPS_AMONG_NUMBERS, np.nan) | {
        level_key(c): float(k) for k, c in enumerate(classes)
    }
    numbers = [known.get(level_key(text), known.get(text.casefold(), -1.0)) for text in labels]
    values = np.array([*numbers, np.nan])[codes]
    if (is_stray := values == -1).any():
        first = int(is_stray.argmax())
        found = label(column.iloc[first])
        raise InputError(f"{locate(column, first)} holds {found!r}, not one of {quoted(list(classes))}.")
    return values
