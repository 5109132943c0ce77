"""Which columns belong to the table, and their names."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import pandas as pd

from kanbench.tables.columns import matching_columns, quoted
from kanbench.tables.reading.doubts import FEWEST_ROWS, Doubt, setting, spans
from kanbench.tables.reading.grid import Layout, filled_rows, is_number


def stated_names(cells: pd.DataFrame, layout: Layout, asked_for: Sequence[str]) -> dict[int, str]:
    """By position. A column with no name and few values is left out as notes, if it cannot be the table's."""
    names = {}
    for j, column in cells.items():
        if layout.names.get(j):
            names[j] = layout.names[j]
            continue
        values, unnamed = column[column != ""], f"Unnamed {j + 1}"
        if 2 * len(values) >= len(cells) or matching_columns(unnamed, asked_for):
            names[j] = unnamed
        elif j - 1 in names and any(map(is_number, values.tolist())):  # a row's cells may have slipped
            offers = {setting(columns=spans(k + 1 for k in cells.columns if k != j)): "leaves it out"}
            raise Doubt(f"Column {j + 1} has a few numbers and no name.", values.index, offers)
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise Doubt(f"More than one column is named {quoted(repeated)}.", [layout.first_row - 1])
    return names


def numbered_names(cells: pd.DataFrame, are_chosen: bool, model_columns: Sequence[str]) -> dict[int, str]:
    """For a file without names: x1, x2 and so on, or a model's own numbered columns if it has as many."""
    every = list(cells.columns)
    filled = [j for j in every if (cells[j] != "").any()] or every
    columns = every if are_chosen else [j for j in every if filled[0] <= j <= filled[-1]]
    names = [f"x{count}" for count in range(1, len(columns) + 1)]
    if not model_columns:
        if not are_chosen and len(filled) < len(columns):
            raise _side_by_side("An empty column parts it.", cells, filled, columns)
        return dict(zip(columns, names, strict=True))
    if all(
        re.fullmatch(r"x\d+", name) for name in model_columns
    ):  # an array's count from x0, a file's from x1
        for positions in (every, columns):
            if len(positions) == len(model_columns):
                return dict(
                    zip(positions, sorted(model_columns, key=lambda name: int(name[1:])), strict=True)
                )
        if set(model_columns) <= set(names):
            return dict(zip(columns, names, strict=True))
    first = spans(j + 1 for j in columns[: len(model_columns)])
    offer = {setting(columns=first, names=model_columns): "takes the first columns as those, in that order"}
    raise Doubt(
        f"It has {len(columns)} columns and no names; the model's columns are {quoted(list(model_columns))}.",
        cells.index[:1],
        offer if len(columns) >= len(model_columns) else None,
    )


def check_one_table(cells: pd.DataFrame, named: list[int]) -> None:
    """Columns on both sides of an empty one are one table if they end in the same row."""
    blocks = _blocks(named)
    if len(blocks) > 1 and len({max(filled_rows(cells, block).index, default=0) for block in blocks}) > 1:
        raise _side_by_side("Its columns end in different rows.", cells, named, named)


def _blocks(columns: list[int]) -> list[list[int]]:
    return [[j for _, j in run] for _, run in groupby(enumerate(columns), lambda pair: pair[1] - pair[0])]


def _side_by_side(reason: str, cells: pd.DataFrame, filled: list[int], every: list[int]) -> Doubt:
    counts = {setting(columns=spans(j + 1 for j in b)): len(filled_rows(cells, b)) for b in _blocks(filled)}
    least = min(FEWEST_ROWS, max(counts.values()))
    offers = {words: f"reads {count:,} rows" for words, count in counts.items() if count >= least}
    offers[setting(columns=spans(j + 1 for j in every))] = "reads them as one table"
    return Doubt(f"It may hold tables side by side. {reason}", cells.index[:2], offers)
