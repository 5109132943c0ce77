"""rows.xlsx: the table's rows with their split, and the equation as live formulas beside them."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter
from xlsxwriter.utility import xl_range_abs

from kanbench.equations.export.excel.sheets import GivenRows, add_sheet, write_sheets
from kanbench.models.equation.model import EquationModel
from kanbench.study.protocol import Sample
from kanbench.tables.cells import distinct_labels, to_numbers

_MOST_CELLS = 300_000  # of data; they take about two seconds to write


def rows_workbook(model: EquationModel, parts: Mapping[str, Sample]) -> tuple[bytes, dict[str, int]]:
    """The file, and how many rows it lists and calculates. `parts` has each split, the most wanted first."""
    inputs, outputs = model.equation.inputs, model.output_names
    headings = [f"{name} ({role})" for role in ("measured", "kanbench's value") for name in outputs]
    headings += ["split", "row in the file", "weight"]
    room, spans = _MOST_CELLS // (len(inputs) + len(headings)), {}
    cells: list[tuple[Any, ...]] = []
    for split, rows in parts.items():
        listed = rows.take(np.argsort(rows.X.index, kind="stable")[: room - len(cells)])
        spans[split] = range(len(cells) + 1, len(cells) + 1 + len(rows))
        cells += _cells(model, listed, split) if len(listed) else []
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        live = write_sheets(book, model.equation, GivenRows(headings, cells))
        _write_scores(
            book, model, {split: span for split, span in spans.items() if span and span[-1] <= live}
        )
    return buffer.getvalue(), {"rows": sum(map(len, parts.values())), "listed": len(cells), "live": live}


def _cells(model: EquationModel, rows: Sample, split: str) -> list[tuple[Any, ...]]:
    inputs = [_column(rows.X[column.name], bool(column.levels)) for column in model.equation.inputs]
    predicted = model.predict(rows.X, warn=False).reshape(len(rows), -1)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    results = np.hstack([rows.y.to_numpy(dtype=np.float64), predicted]).T.tolist()
    return list(
        zip(*inputs, *results, [split] * len(rows), rows.X.index.tolist(), weights.tolist(), strict=True)
    )


def _column(column: pd.Series, is_categorical: bool) -> list[Any]:
    """With None for a gap."""
    if is_categorical:
        codes, labels = distinct_labels(column)
        return np.array([*labels, None], dtype=object)[codes].tolist()
    return [None if np.isnan(value) else value for value in to_numbers(column).tolist()]


def _write_scores(book: xlsxwriter.Workbook, model: EquationModel, spans: Mapping[str, range]) -> None:
    """The spreadsheet's own scores of its own formulas, for each split whose rows are all calculated."""
    scores = ["Log loss", "Brier score"] if model.classes else ["RMSE", "R²"]
    headings = ["Output", "Split", "Rows", *scores, "Largest difference from kanbench's value"]
    sheet, first, count = add_sheet(book, "Scores", headings), len(model.equation.inputs), len(model.outputs)
    lines = [(j, name, *part) for j, name in enumerate(model.output_names) for part in spans.items()]
    for row, (j, name, split, span) in enumerate(lines, 1):
        live, measured, stored, weight = (
            "Predict!" + xl_range_abs(span[0], first + column, span[-1], first + column)
            for column in (j, count + j, 2 * count + j, 3 * count + 2)
        )
        squares = f"SUMPRODUCT({weight}*({live}-{measured})^2)"
        mean = f"SUMPRODUCT({weight}*{measured})/SUM({weight})"
        formulas = [
            f"SQRT({squares}/SUM({weight}))",
            f"1-{squares}/SUMPRODUCT({weight}*({measured}-{mean})^2)",
            f"SUMPRODUCT(MAX(ABS({live}-{stored})))",
        ]
        if model.classes:
            own = f"{measured}*{live}+(1-{measured})*(1-{live})"
            formulas[:2] = f"-SUMPRODUCT({weight}*LN({own}+1E-15))/SUM({weight})", f"{squares}/SUM({weight})"
        sheet.write_row(row, 0, [name, split, len(span)])
        for column, formula in enumerate(formulas, 3):
            sheet.write_formula(row, column, f"={formula}", None, "")
