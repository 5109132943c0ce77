"""The run in a screenful, for the terminal."""

import os
from collections.abc import Iterator

import pandas as pd

from kanbench.report.comparison import (
    findings,
    fold_groups,
    outliers_dropped,
    output_rows,
    overview_table,
    worst_table,
)
from kanbench.report.measures import group_table
from kanbench.report.paper.published import paper_cases
from kanbench.report.paper.sections import paper_summary
from kanbench.report.results import SavedCase, SavedRun
from kanbench.report.tables import (
    agreement_of_models,
    brief_accuracy_table,
    data_notes,
    tuning_caveat,
    unused_keys,
    warnings_of,
)
from kanbench.report.terminal import equation_on_screen

_MOST_NAMES = 8  # of one fold's groups


def terminal_summary(folder: str | os.PathLike[str], equation_is_shown: bool = False) -> str:
    run = SavedRun(folder)
    parts: list[str] = []
    published = paper_cases(run)
    for case in run.cases:
        if run.compares:
            parts += _comparison(run, case)
        elif case.fits and (len(run.cases) == 1 or case not in published):
            parts += _dataset(case, equation_is_shown)
    if any(case.fits for case in published):
        parts += paper_summary(run)
    places = [f"Report: {run.folder / 'report.html'}"]
    if len(run.cases) == 1 and (main := run.cases[0].main) and main.model:
        places.append(f"Model:  {main.folder / 'model.json'}")
        if (main.folder / "rows.xlsx").exists():
            places.append(f"Rows:   {main.folder / 'rows.xlsx'}")
    return "\n" + "\n\n".join(filter(None, [*parts, *tuning_caveat(run), "\n".join(places)]))


def _dataset(case: SavedCase, equation_is_shown: bool) -> Iterator[str]:
    model = case.main.model if case.main else None
    if not (case.main and model and model.ladder):
        yield case.title
    elif not equation_is_shown:
        yield equation_on_screen(case.main.folder, model, case.main.ladder_scores)
    yield f"{case.accuracy_title}\n{brief_accuracy_table(case).as_text()}"
    if worst := agreement_of_models(case, only_main=len(case.outputs) > 1):
        yield f"{worst.as_text()}\n{worst.caption}".strip("\n")
    if case.main and model and (table := case.main.of_rung("group_errors.csv", model.rung)) is not None:
        yield from _by_group(table[table["factor"] == ", ".join(case.spec["group"])])
    caveat = [] if case.spec["published"] else [case.spec["caveat"]]  # a published case has it under Table 4
    yield "\n".join(
        filter(None, [*data_notes(case), *(model.notes() if model else ()), *warnings_of(case), *caveat])
    )


def _by_group(groups: pd.DataFrame | None) -> Iterator[str]:
    for output, levels in () if groups is None else groups.groupby("output", sort=False):
        table = group_table(levels, {"rmse": "RMSE"})
        yield f"The equation for {output} on held-out groups\n{table.as_text()}\n{table.caption}".strip("\n")


def _comparison(run: SavedRun, case: SavedCase) -> Iterator[str]:
    for output in case.outputs:
        if (summary := output_rows(run, case, "summary.csv", output)) is not None:
            table = overview_table(summary, case).as_text()
            yield f"{case.title}: {output}, mean ± standard deviation over the folds\n{table}"
            yield "\n".join([*findings(run, case, output), *outliers_dropped(summary)])
            if worst := worst_table(run, case, output):
                yield f"Over the folds' test rows\n{worst.as_text()}\n{worst.caption}".strip("\n")
    yield "\n".join(fold_groups(case, _MOST_NAMES))
    yield from _by_group(run.rows_of(case, "groups.csv"))
    yield "\n".join(filter(None, [*unused_keys(case), *case.about["notes"], case.spec["caveat"]]))
