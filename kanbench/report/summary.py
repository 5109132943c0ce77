"""The run in a screenful, for the terminal."""

import os
from collections.abc import Iterator
from pathlib import Path

from kanbench.models.equation.model import EquationModel
from kanbench.report import paper
from kanbench.report.comparison import findings, outliers_dropped, output_rows, overview_table
from kanbench.report.results import SavedCase, SavedRun
from kanbench.report.rungs import describe, stand_ins
from kanbench.report.tables import brief_accuracy_table, data_notes, tuning_caveat, unused_keys, warnings_of
from kanbench.study.metrics import error_metric

_MAX_LINES = 60  # of an equation


def terminal_summary(folder: str | os.PathLike[str]) -> str:
    run = SavedRun(folder)
    parts: list[str] = []
    published = paper.paper_cases(run)
    for case in run.cases:
        if run.compares:
            parts += _comparison(run, case)
        elif case.fits and (len(run.cases) == 1 or case not in published):
            parts += _dataset(case)
    if any(case.fits for case in published):
        lines = [paper.verdict(run), *paper.conversion(run), *paper.caveats(run)]
        parts += [
            f"Test R² beside the paper's Table 4\n{paper.table_4(run).as_text()}",
            "\n".join(filter(None, lines)),
        ]
    places = [f"Report: {run.folder / 'report.html'}"]
    if len(run.cases) == 1 and (main := run.cases[0].main) and main.model:
        places.append(f"Model:  {main.folder / 'model.json'}")
    return "\n" + "\n\n".join(filter(None, [*parts, *tuning_caveat(run), "\n".join(places)]))


def _dataset(case: SavedCase) -> Iterator[str]:
    yield case.title
    model = case.main.model if case.main else None
    if case.main and model and model.ladder:
        yield "\n".join(_equation(model, case.main.folder / "equations.txt"))
    yield f"Accuracy on the test rows\n{brief_accuracy_table(case).as_text()}"
    caveat = [case.spec["caveat"]] * (not case.spec["published"])  # otherwise it stands under Table 4
    yield "\n".join(
        filter(None, [*data_notes(case), *(model.notes() if model else ()), *warnings_of(case), *caveat])
    )


def _equation(model: EquationModel, path: Path) -> list[str]:
    if not (shorter := stand_ins(model)):
        lines = model.text().splitlines()
        if len(lines) <= _MAX_LINES:
            return lines
        lines = _whole_definitions(model.text(legend=False).splitlines())
        return [*lines, f"# The whole equation, with its legend, is in {path}"]
    scored = [f"# The scored equation is {describe(model)}.", f"# It is too long to show, and is in {path}"]
    for other in shorter:
        if len(lines := other.text(legend=False).splitlines()) <= _MAX_LINES:
            return [f"# Shorter, and not scored: {describe(other)}", *lines, "", *scored]
    return scored


def _whole_definitions(lines: list[str]) -> list[str]:
    """As many as fit on a screen. Half a sum would read as a different equation."""
    starts = [i for i, line in enumerate(lines) if line[0].isalpha()] + [len(lines)]
    return lines[: max(start for start in starts if start <= _MAX_LINES)]


def _comparison(run: SavedRun, case: SavedCase) -> Iterator[str]:
    for output in case.outputs:
        if (summary := output_rows(run, case, "summary.csv", output)) is not None:
            table = overview_table(summary, error_metric(case.loss)).as_text()
            yield f"{case.title}: {output}, mean ± standard deviation over the folds\n{table}"
            yield "\n".join([*findings(run, case, output), *outliers_dropped(summary)])
    yield "\n".join(filter(None, [*unused_keys(case), *case.about["notes"], case.spec["caveat"]]))
