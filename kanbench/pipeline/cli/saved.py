"""The commands that work on a saved model: predict, ladder and export."""

import sys
from argparse import Namespace
from pathlib import Path
from textwrap import indent

import numpy as np
import pandas as pd

from kanbench.equations.margins import SIDES
from kanbench.errors import InputError
from kanbench.models.equation.conformal import check_intervals_apply
from kanbench.models.equation.model import EquationModel
from kanbench.models.equation.storage import load
from kanbench.models.equation.summary import FLAG_MEANINGS
from kanbench.pipeline.cli.arguments import reading_words
from kanbench.study.records import print_csv, write_csv
from kanbench.tables.cells import to_numbers
from kanbench.tables.columns import find_column, matching_columns
from kanbench.tables.reading.options import ReadOptions
from kanbench.tables.reading.table import KnownInputs, read_table

_SHORT_EQUATION = 40  # nodes over all outputs, up to which `ladder` prints a rung's equation


def load_chosen(options: Namespace) -> EquationModel:
    model = load(options.model)
    return model if options.rung is None else model.with_rung(options.rung)


def _refuse_to_overwrite(out: str | None, *sources: str) -> None:
    if (
        out is not None
        and Path(out).exists()
        and any(Path(source).exists() and Path(out).samefile(source) for source in sources)
    ):
        raise InputError(f"--out {out} would overwrite a file that this command reads.")


def read_rows(model: EquationModel, options: Namespace) -> pd.DataFrame:
    inputs = model.preparation.inputs
    return read_table(
        options.file,
        ReadOptions.from_words([*reading_words(options), *options.overrides]),
        wanted=[column.name for column in inputs],
        as_text=[column.name for column in inputs if column.levels],
        known=KnownInputs(model.preparation.columns, [level for column in inputs for level in column.levels]),
    )


def _columns(
    model: EquationModel, rows: pd.DataFrame, coverage: float | None, limit: tuple[float, float] | None
) -> pd.DataFrame:
    parts = {"": model.predict(rows, warn=False).reshape(len(rows), -1)}
    if model.classes:
        likelier = np.array(model.classes)[(parts[""] > 0.5).astype(int)]
        parts = {f"_probability_{model.classes[1]}": parts[""], "": likelier}
    if model.exposure is not None and matching_columns(model.exposure, rows.columns):
        exposure = to_numbers(rows[find_column(model.exposure, rows.columns)])
        parts["_total"] = parts[""] * exposure[:, None]
    if coverage is not None:
        check_intervals_apply(model.loss)
        if model.calibration is None:
            raise InputError("This model has no intervals. Fit it with `kanbench fit ... --intervals`.")
        parts["_lower"], parts["_upper"] = model.predict_interval(rows, coverage, warn=False)
    if limit is not None:
        parts |= {f"_{side}_limit": model.tolerance_limit(rows, side, *limit, warn=False) for side in SIDES}
    tables = [
        pd.DataFrame(
            values.reshape(len(rows), -1), rows.index, [name + suffix for name in model.output_names]
        )
        for suffix, values in parts.items()
    ]
    return pd.concat(tables, axis=1)


def predict(options: Namespace) -> None:
    model = load_chosen(options)
    _refuse_to_overwrite(options.out, options.model, options.file)
    if options.out is not None and Path(options.out).suffix.lower() in (".xlsx", ".xls", ".parquet"):
        raise InputError(f"--out {options.out}: predictions are written as CSV, so name a .csv file.")
    rows = read_rows(model, options)
    flags = model.flags(rows)
    table = pd.concat([_columns(model, rows, options.interval, options.limit), flags], axis=1)
    table.insert(table.shape[1], "source_row", rows.index, allow_duplicates=True)
    if options.out is None:
        print_csv(table, sys.stdout)
    else:
        write_csv(Path(options.out), table)
    for note in rows.attrs.get("notes", ()):
        print(note, file=sys.stderr)
    if model.exposure is not None:
        print(
            f"The predictions are rates, per unit of {model.exposure!r}; _total is rate x exposure.",
            file=sys.stderr,
        )
    for flag, count in flags.sum().items():
        if count:
            meaning = FLAG_MEANINGS[str(flag)].format("an input")
            print(f"Warning: {count:,} of {len(rows):,} rows {meaning} ({flag}).", file=sys.stderr)


def ladder(options: Namespace) -> None:
    from kanbench.report.brief import brief_legend
    from kanbench.report.constants import constants_on_screen
    from kanbench.report.measures import stated_lines

    model = load_chosen(options)
    _refuse_to_overwrite(options.out, options.model)
    if options.out is not None:  # first, since a reader such as `head` may close the output
        model.save(options.out)
        print(f"Saved rung {model.rung} as {options.out}", file=sys.stderr)
    table = model.ladder_table()
    # A file of version 1 has no domain, and its default was not chosen to be readable.
    names = {
        "default": "readable (default)" if model.domain and "meets_tolerance" not in table else "default",
        "best": "best",
        "chosen": "chosen",
    }
    header, *lines = stated_lines(table, model.loss)
    print(f"rung  nodes  constants  {header}expected share unexplained")
    for (rung, row), figures in zip(table.iterrows(), lines, strict=True):
        marks = ", ".join(name for column, name in names.items() if row[column])
        sizes = f"{rung:>4} {row['size']:>6.0f} {row['constants']:>10.0f}"
        print(f"{sizes}  {figures}{row['validation_error']:<10.3g}  {marks}".rstrip())
        if row["size"] * len(model.output_names) <= _SHORT_EQUATION:
            short = model.with_rung(int(rung)).text(legend=False)
            print(indent(short, " " * 8), end="")
    print(
        f"\n# Rung {model.rung}",
        *model.text(legend=False).splitlines(),
        *brief_legend(model.equation),
        sep="\n",
    )
    if constants := constants_on_screen(model):
        print(f"\n{constants}")


def export(options: Namespace) -> None:
    model = load_chosen(options)
    _refuse_to_overwrite(options.out, options.model)
    model.export(options.out, options.format, options.gradient, options.limit)
    print(f"Wrote {options.out}", file=sys.stderr)
