"""The worst error and predicted over measured, as columns of the report's tables."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from kanbench.loss_names import ERROR_NAMES, MEASURES, WORST
from kanbench.models.equation.stated import error_text, percent, ratio_text
from kanbench.report.blocks import NO_VALUE, TableBlock, count, number

RATIO_NOTE = "P/M is predicted over measured, as its mean ± its standard deviation."
_MOST_GROUPS = 12  # of one factor
_COLUMNS = {
    "max_error": "worst error",
    "max_relative_error": "worst %",
    "ratio_mean": "P/M",
    "within_10": "in ±10%",
    "within_20": "in ±20%",
}


def agreement_columns(scores: pd.DataFrame) -> dict[str, str]:
    """The headings of those figures that apply. A run of 0.2.1 has none."""
    return {key: label for key, label in _COLUMNS.items() if key in scores and scores[key].notna().any()}


def agreement_cell(key: str, row: Mapping[Any, Any] | pd.Series) -> str:
    if pd.isna(row[key]):
        return NO_VALUE
    if key == "ratio_mean":
        return number(row[key]) if pd.isna(row["ratio_std"]) else ratio_text(row[key], row["ratio_std"])
    return number(row[key], 3) if key == "max_error" else percent(row[key])


def agreement_table(scores: pd.DataFrame, names: list[str]) -> TableBlock | None:
    """With those columns in front."""
    if not (columns := agreement_columns(scores)):
        return None
    rows = [
        [*(row[name] for name in names), *(agreement_cell(key, row) for key in columns)]
        for row in scores.to_dict("records")
    ]
    caption = RATIO_NOTE * ("ratio_mean" in columns)
    return TableBlock([*names, *columns.values()], rows, words=range(len(names)), caption=caption)


def stated_lines(ladder: pd.DataFrame, loss: str) -> list[str]:
    """The figures of a `ladder_table` as text of one width: the headings, and then a line for each rung."""
    rows = ladder.to_dict("records")
    columns = [
        [label, *(agreement_cell(key, row) for row in rows)]
        for key, label in agreement_columns(ladder).items()
    ]
    if loss in MEASURES and loss not in WORST:
        columns.insert(0, [ERROR_NAMES[loss], *(error_text(row["error"], loss) for row in rows)])
    padded = [[cell.rjust(max(map(len, column))) + "  " for cell in column] for column in columns]
    return ["".join(column[line] for column in padded) for line in range(len(rows) + 1)]


def group_table(levels: pd.DataFrame, figures: Mapping[str, str]) -> TableBlock:
    """From one output's and one factor's rows of group_errors.csv, with those `figures` before the others."""
    worst, columns = levels.nlargest(_MOST_GROUPS, "rmse").to_dict("records"), agreement_columns(levels)
    rows = [
        [row["level"], f"{row['rows']:,}", *(number(row[key]) for key in figures)]
        + [agreement_cell(key, row) for key in columns]
        for row in worst
    ]
    some = f"The {len(rows)} of {count(len(levels), 'group')} with the largest RMSE."
    header = [levels["factor"].iloc[0], "rows", *figures.values(), *columns.values()]
    return TableBlock(header, rows, caption=some * (len(rows) < len(levels)))
