"""The plots of one fitted model, as PNG files in its folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

from kanbench.files import atomic_path
from kanbench.models.equation.model import EquationModel
from kanbench.report.drawing import png, sheet, style
from kanbench.report.fit_charts import MAX_OUTPUTS, ladder_chart, parity_charts, response_charts
from kanbench.report.importance import shap_charts
from kanbench.report.ladder import ScoredLadder
from kanbench.report.network import plot_network
from kanbench.report.results import SavedCase, SavedFit
from kanbench.report.rungs import stand_ins
from kanbench.study.records import optional_csv


@style()
def write_plots(folder: str | os.PathLike[str]) -> None:
    fit = SavedFit(Path(folder))
    for name, figure in _figures(fit, SavedCase(fit.folder.parent)):
        with atomic_path(fit.folder / f"{name}.png") as temporary:
            temporary.write_bytes(png(figure, is_compact=name.startswith("network")))


def _figures(fit: SavedFit, case: SavedCase) -> Iterator[tuple[str, Figure]]:
    yield "calibration" if case.classes else "parity", sheet(parity_charts(fit, case))
    if (shap := optional_csv(fit.folder / "shap.csv")) is not None:
        yield "shap", sheet(shap_charts({fit.name: shap}))
    model = fit.model
    if model is None or model.ladder is None:
        return
    if len(model.ladder.rungs) > 1:
        yield "ladder", sheet(ladder_chart(ScoredLadder(case, model, fit.ladder_scores)))
    for position in range(min(len(model.outputs), MAX_OUTPUTS)):
        yield f"network-{position + 1}", _network(model, position)
    for position, charts in response_charts(fit, case, model).items():
        yield f"response-{position + 1}", sheet(charts)


def _network(model: EquationModel, position: int) -> Figure:
    """The picture names its own rung, since MLflow and the folder show it without the page."""
    if not (shorter := stand_ins(model)):
        return plot_network(model, outputs=[position])
    title = f"Rung {shorter[0].rung}. The saved equation, rung {model.rung}, is too large to draw."
    return plot_network(shorter[0], outputs=[position], title=title)
