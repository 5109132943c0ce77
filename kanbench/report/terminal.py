"""An equation in a screenful. It is printed before anything is drawn, so this imports no plotting."""

from pathlib import Path

from kanbench.models.equation.model import EquationModel
from kanbench.report.results import SavedCase
from kanbench.report.rungs import describe, stand_ins

_MAX_LINES = 60


def equation_on_screen(folder: Path, model: EquationModel) -> str:
    """Under its dataset's title. `folder` is the fit's, which holds or will hold the whole equation."""
    return "\n".join([SavedCase(folder.parent).title, "", *_equation(model, folder / "equations.txt")])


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
