"""The run in a screenful, for the terminal."""

import os
from collections.abc import Iterator

from kanbench.report import paper
from kanbench.report.comparison import findings, outliers_dropped, output_rows, overview_table
from kanbench.report.results import SavedCase, SavedRun
from kanbench.report.tables import brief_accuracy_table, data_notes, tuning_caveat, unused_keys, warnings_of
from kanbench.report.terminal import equation_on_screen
from kanbench.study.metrics import error_metric


def terminal_summary(folder: str | os.PathLike[str], equation_is_shown: bool = False) -> str:
    run = SavedRun(folder)
    parts: list[str] = []
    published = paper.paper_cases(run)
    for case in run.cases:
        if run.compares:
            parts += _comparison(run, case)
        elif case.fits and (len(run.cases) == 1 or case not in published):
            parts += _dataset(case, equation_is_shown)
    if any(case.fits for case in published):
        lines = [paper.verdict(run), *paper.conversion(run), *paper.caveats(run)]
        parts += [
            f"Test R² beside the paper's Table 4\n{paper.table_4(run).as_text()}",
            "\n".join(filter(None, lines)),
        ]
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
    caveat = [case.spec["caveat"]] * (not case.spec["published"])  # otherwise it stands under Table 4
    yield "\n".join(
        filter(None, [*data_notes(case), *(model.notes() if model else ()), *warnings_of(case), *caveat])
    )


def _comparison(run: SavedRun, case: SavedCase) -> Iterator[str]:
    for output in case.outputs:
        if (summary := output_rows(run, case, "summary.csv", output)) is not None:
            table = overview_table(summary, error_metric(case.loss)).as_text()
            yield f"{case.title}: {output}, mean ± standard deviation over the folds\n{table}"
            yield "\n".join([*findings(run, case, output), *outliers_dropped(summary)])
    yield "\n".join(filter(None, [*unused_keys(case), *case.about["notes"], case.spec["caveat"]]))
