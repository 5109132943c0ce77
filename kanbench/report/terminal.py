"""The ladder and an equation in a screenful. They are printed first, so this imports no plotting."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from kanbench.models.equation.model import EquationModel
from kanbench.report.brief import brief_legend
from kanbench.report.constants import constants_on_screen
from kanbench.report.ladder import ScoredLadder
from kanbench.report.results import SavedCase
from kanbench.report.rungs import stand_ins

_MAX_LINES = 60


def equation_on_screen(folder: Path, model: EquationModel, scores: pd.DataFrame) -> str:
    """Under its dataset's title. `folder` is the fit's, which holds or will hold the whole equation."""
    ladder = ScoredLadder(case := SavedCase(folder.parent), model, scores)
    table = ladder.table()
    rows = [("→" if rung == model.rung else "", *row) for rung, row in enumerate(table.rows)]
    table = replace(table, header=["", *table.header], rows=rows, words=(len(table.header),))
    parts = [
        case.title,
        f"{table.as_text()}\n{ladder.gain()}".strip("\n"),
        _equation(ladder, folder / "equations.txt"),
        constants_on_screen(model),
    ]
    return "\n\n".join(filter(None, parts))


def _equation(ladder: ScoredLadder, path: Path) -> str:
    model = ladder.model
    lines = model.text(legend=False).splitlines()
    title = f"# {ladder.title(model.rung).capitalize()}"
    if len(lines) <= _MAX_LINES:
        return "\n".join([title, *lines, *brief_legend(model.equation)])
    for other in stand_ins(model):
        if len(shorter := other.text(legend=False).splitlines()) <= _MAX_LINES:
            saved = f"{title} is the saved one. It is too long to show, and is in {path}"
            return "\n".join([saved, f"# This is {ladder.title(other.rung)}", *shorter])
    return "\n".join(
        [title, *_whole_definitions(lines), f"# The whole equation, with its legend, is in {path}"]
    )


def _whole_definitions(lines: list[str]) -> list[str]:
    """As many as fit on a screen. Half a sum would read as a different equation."""
    starts = [i for i, line in enumerate(lines) if line[0].isalpha()] + [len(lines)]
    return lines[: max(start for start in starts if start <= _MAX_LINES)]
