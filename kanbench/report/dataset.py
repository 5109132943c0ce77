"""The page's account of one dataset: the equation, its accuracy, and how it behaves."""

from collections.abc import Iterator

import numpy as np

from kanbench.report.blocks import (
    Block,
    Bullets,
    Figures,
    Group,
    Image,
    TableBlock,
    Text,
    count,
    folded,
    heading,
    note,
    number,
    share,
)
from kanbench.report.drawing import png
from kanbench.report.equation import equation_blocks, ladder_table, shorter_equations
from kanbench.report.importance import MAX_INPUTS, plot_shap
from kanbench.report.plots import MAX_OUTPUTS, MAX_PANELS, MAX_POINTS
from kanbench.report.results import SavedCase, SavedFit, candidate
from kanbench.report.rungs import stand_ins
from kanbench.report.tables import accuracy_table, data_notes, warnings_of
from kanbench.study.records import read_csv

_LONG_TABLE = 30  # rows


def dataset_blocks(case: SavedCase) -> Iterator[Block]:
    main = case.main
    if case.spec["caveat"]:
        yield Text(case.spec["caveat"], "warning")
    if case.fits:
        yield _headline(case)
    if main and main.model and main.model.ladder:
        yield heading("Equation")
        yield from equation_blocks(main.model)
    if case.fits:
        yield from _accuracy(case)
    if main:
        yield from _behaviour(main, case)
    yield from _shap(case)
    yield heading("Data and fitting")
    yield Bullets(data_notes(case) + warnings_of(case))
    if case.fits:
        yield _fitting_table(case)
    for fit in case.fits.values():
        if fit is not main:
            yield folded(f"More on {fit.name}", *_other_model(fit, case))


def _headline(case: SavedCase) -> Figures:
    metric = ("R²" if case.is_squared else "deviance explained") + ", mean" * (len(case.outputs) > 1)
    items = [
        (share(fit.mean("d2")), f"{candidate(name, fit.stage)}: test {metric}")
        for name, fit in case.fits.items()
    ]
    if case.main and (equation := case.main.result["equation"]):
        size = "nodes in the equation" if len(case.outputs) == 1 else "nodes an output"
        items.insert(1, (f"{np.mean(equation['sizes']):.0f}", size))
    return Figures(items)


def _images(fit: SavedFit, pattern: str, description: str) -> list[Block]:
    """The saved plots whose names match, with one caption under the first."""
    paths = sorted(fit.folder.glob(f"{pattern}.png"))
    return [Image(path.read_bytes(), description, is_captioned=path == paths[0]) for path in paths]


def _parity(fit: SavedFit, case: SavedCase) -> list[Block]:
    text = f"Parity plots of {candidate(fit.name, fit.stage)} on the test rows"
    if case.has_counts(fit):
        text += ", pooled in 20 bands of equal weight by prediction"
    elif case.about["rows"]["test"] > MAX_POINTS:
        text += f" (a random {MAX_POINTS:,} of them)"
    return _images(fit, "parity", text + _first(case, MAX_PANELS) + ".")


def _first(case: SavedCase, limit: int) -> str:
    return f", for the first {limit} of the {len(case.outputs)} outputs" if len(case.outputs) > limit else ""


def _accuracy(case: SavedCase) -> Iterator[Block]:
    yield heading("Accuracy on the test rows")
    table = accuracy_table(case)
    yield folded("Metrics by output", table) if len(table.rows) > _LONG_TABLE else table
    if any(fit.stage == "symbolic" for fit in case.fits.values()):
        yield note(
            "In original units. An equation is scored exactly as printed; a spline is the network behind it."
        )
    if case.main:
        yield from _parity(case.main, case)


def _behaviour(fit: SavedFit, case: SavedCase) -> Iterator[Block]:
    if fit.model and (
        ladder := _images(fit, "ladder", "The ladder of equations. The orange rung is the one scored.")
    ):
        yield heading("Shorter and longer equations")
        yield Group([ladder_table(fit.model), *ladder])
        yield from shorter_equations(fit.model)
        yield note(
            "Size counts the nodes of the expression tree, and unexplained is the share of the "
            f"{'variance' if case.is_squared else 'deviance'} on validation rows. The default is the "
            "shortest equation that is statistically as good as the best, or a long form that leaves "
            "5% less error. To keep another: "
            "kanbench ladder MODEL.json --rung N --out FILE."
        )
    first = _first(case, MAX_OUTPUTS)
    text = f"Response to each input, with the others at their median or mode{first}."
    if responses := _images(fit, "response-*", text):
        yield heading("Response curves")
        yield from responses[:1]
        yield from [folded("Further outputs", *responses[1:])] if responses[1:] else []
    text = f"The network behind the equation{first}. Each box is an edge's function."
    if fit.model and stand_ins(fit.model):
        text += " Where a picture shows a shorter rung than the scored one, its title says so."
    if networks := _images(fit, "network-*", text):
        yield heading("Network")
        yield networks[0]
        yield from [folded("Further outputs", *networks[1:])] if networks[1:] else []


def _shap(case: SavedCase) -> Iterator[Block]:
    explained = [fit for fit in case.fits.values() if (fit.folder / "shap.csv").exists()]
    if not explained:
        return
    yield heading("What the models rely on" if len(explained) > 1 else "What the model relies on")
    samples = []
    for fit in explained:
        rows, total, centres = (fit.result["shap"][key] for key in ("rows", "test_rows", "centres"))
        sample = f"all {total:,}" if rows == total else f"a random {rows:,} of the {total:,}"
        noun = "training row" if fit.result["shap"].get("background") == "rows" else "k-means centre"
        samples.append(f"{fit.name} on {sample} test rows, against {count(centres, noun)}")
    text = f"Kernel SHAP: {'; '.join(samples)}."
    if len(case.about["inputs"]) > MAX_INPUTS:
        text += f" The {MAX_INPUTS} largest inputs are shown."
    if len(explained) == 1:
        yield from _images(explained[0], "shap", text)
    else:
        yield Image(png(plot_shap({fit.name: read_csv(fit.folder / "shap.csv") for fit in explained})), text)


def _fitting_table(case: SavedCase) -> TableBlock:
    rows = []
    for name, fit in case.fits.items():
        tuning, seconds = fit.result["tuning"], fit.result["seconds"]
        search = "not tuned"
        if tuning:
            search = (
                f"{count(tuning['trials'], 'trial')} on {tuning['score_on']} rows, {tuning['failed']} failed"
            )
        times = [number(seconds.get(f"{part}_cpu_seconds") or None, 3) for part in ("tune", "fit", "shap")]
        rows.append([name, search, *times, _settings(fit)])
    header = ["model", "tuning", "tuning", "final fit", "SHAP", "settings"]
    return TableBlock(header, rows, words=(0, 1, 5), groups=[("", 2), ("CPU seconds", 3), ("", 1)])


def _settings(fit: SavedFit) -> str:
    hidden = ["n_jobs", *["tweedie_power"] * (fit.result["params"].get("loss") != "tweedie")]
    shown = {
        key: value for key, value in fit.result["params"].items() if value is not None and key not in hidden
    }
    return ", ".join(
        f"{key}={number(value) if isinstance(value, float) else value}" for key, value in shown.items()
    )


def _other_model(fit: SavedFit, case: SavedCase) -> Iterator[Block]:
    if fit.model and fit.model.ladder:
        yield from equation_blocks(fit.model)
    if fit.result["formula"]:
        yield Text(fit.result["formula"], "code")
    yield from _parity(fit, case)
    yield from _images(fit, "network-1", f"The network of {fit.name} behind {case.outputs[0]}.")
