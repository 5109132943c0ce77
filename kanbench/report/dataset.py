"""The page's account of one dataset: the equation, its accuracy, and how it behaves."""

from collections.abc import Iterator

from kanbench.report.blocks import (
    NO_VALUE,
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
)
from kanbench.report.equation import equation_blocks
from kanbench.report.fit_charts import MAX_OUTPUTS, first_outputs, ladder_chart, parity_charts
from kanbench.report.importance import MAX_INPUTS, shap_charts
from kanbench.report.ladder import ScoredLadder
from kanbench.report.results import SavedCase, SavedFit
from kanbench.report.rung_view import rung_chooser
from kanbench.report.rungs import stand_ins
from kanbench.report.tables import accuracy_table, agreement_of_models, data_notes, model_figures, warnings_of
from kanbench.study.records import read_csv
from kanbench.tables.columns import quoted

_LONG_TABLE = 30  # rows


def dataset_blocks(case: SavedCase, is_alone: bool) -> Iterator[Block]:
    """Beside other datasets it shows one network, since pictures are the bulk of a study's page."""
    main = case.main
    if case.spec["caveat"]:
        yield Text(case.spec["caveat"], "warning")
    if main and main.model and main.model.ladder:
        ladder = ScoredLadder(case, main.model, main.ladder_scores)
        chooser, unscripted = rung_chooser(main, ladder)
        yield from (chooser, *_ladder(ladder), unscripted)
        if case.is_trained:
            yield from _accuracy(case, f"Rung {main.model.rung} beside the other models")
        yield from _networks(main, case, MAX_OUTPUTS if is_alone else 1)
    elif case.fits:
        yield Figures(model_figures(case))
        yield from _accuracy(case, case.accuracy_title)
        yield from [parity_charts(main, case)] if main else []
    yield from _shap(case)
    yield from _data(case)
    if case.fits and case.is_trained:
        yield heading("Fitting")
        yield from (_fitting_table(case), Bullets(warnings_of(case)))
    for fit in case.fits.values():
        if fit is not main:
            yield folded(f"More on {fit.name}", *_other_model(fit, case, is_alone))


def _ladder(ladder: ScoredLadder) -> Iterator[Block]:
    case = ladder.case
    yield heading("The ladder")
    yield Group([ladder.table(), *([ladder_chart(ladder)] if len(ladder.rungs) > 1 else [])])
    means = ", as means over the outputs" if len(case.outputs) > 1 else ""
    yield note(
        f"The equations of one fit{means}. Nodes are those of the expression tree. The expected score is the "
        f"fit's own estimate for new rows, by which it chose; the tinted rung is the saved one. A rung "
        f"that is picked for its {case.tested} score will do a little worse than that score."
    )


def _accuracy(case: SavedCase, title: str) -> Iterator[Block]:
    yield heading(title)
    table = accuracy_table(case)
    yield folded("Metrics by output", table) if len(table.rows) > _LONG_TABLE else table
    if worst := agreement_of_models(case):
        yield folded("Worst errors by output", worst) if len(worst.rows) > _LONG_TABLE else worst
    has_spline = any("spline" in fit.result["stages"] for fit in case.fits.values())
    yield note(
        f"On {case.scored_rows}{'' if case.classes else ', in original units'}."
        + (" A spline is the network behind an equation." if has_spline else "")
    )


def _images(fit: SavedFit, pattern: str, description: str) -> list[Block]:
    """The saved pictures whose names match, with one caption under the first."""
    paths = sorted(fit.folder.glob(f"{pattern}.png"))
    return [Image(path.read_bytes(), description, is_captioned=path == paths[0]) for path in paths]


def _networks(fit: SavedFit, case: SavedCase, most: int) -> Iterator[Block]:
    assert fit.model is not None
    drawn = [*stand_ins(fit.model), fit.model][0].rung
    text = f"The network of rung {drawn}{first_outputs(case, most)}. Each box is an edge's function."
    if networks := _images(fit, "network-*", text)[:most]:
        yield from (heading("Network"), networks[0])
        yield from [folded("Further outputs", *networks[1:])] if networks[1:] else []


def _data(case: SavedCase) -> Iterator[Block]:
    yield heading("The rows")
    yield Bullets(data_notes(case) + _unread(case) + _workbook(case))
    if not (ranges := case.about.get("ranges")):  # 0.2.1 did not record them
        return
    splits = {"train": "all rows"} if case.folds else {"train": "training rows", "test": "test rows"}
    splits = {split: label for split, label in splits.items() if case.about["rows"][split]}
    rows = [
        [
            case.labelled(each["column"], as_rate=False),
            *(number(end, 6) for split in splits for end in each[split]),
        ]
        + [f"{each['empty']:,}" if each["empty"] else NO_VALUE]
        for each in ranges
    ]
    groups = [("", 1), *((label, 2) for label in splits.values()), ("", 1)]
    table = TableBlock(["column", *["least", "greatest"] * len(splits), "empty cells"], rows, groups=groups)
    yield folded("The ranges of the numeric columns", table) if len(rows) > _LONG_TABLE else table


def _unread(case: SavedCase) -> list[str]:
    dropped = case.spec["drop"]
    return [f"Columns dropped as asked: {quoted(dropped)}."] if dropped else []


def _workbook(case: SavedCase) -> list[str]:
    if not (case.main and (rows := case.main.result.get("workbook"))):
        return []
    listed = "all" if rows["listed"] == rows["rows"] else f"the first {rows['listed']:,} of the"
    live = "" if rows["live"] == rows["listed"] else f" in the first {rows['live']:,}, to be filled down"
    return [
        f"The workbook {case.name}/{case.main.name}/rows.xlsx lists {listed} {rows['rows']:,} rows with "
        f"their split. It has the saved equation as live formulas{live}."
    ]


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
        samples.append(
            f"{fit.name} on {sample} {'rows' if case.folds else 'test rows'}, against {count(centres, noun)}"
        )
    text = f"Kernel SHAP: {'; '.join(samples)}."
    if len(case.about["inputs"]) > MAX_INPUTS:
        text += f" The {MAX_INPUTS} largest inputs are shown."
    yield shap_charts({fit.name: read_csv(fit.folder / "shap.csv") for fit in explained}, text)


def _fitting_table(case: SavedCase) -> TableBlock:
    steps = {"tune": "tuning", "fit": "final fit", **({"cv": "folds"} if case.folds else {}), "shap": "SHAP"}
    rows = []
    for name, fit in case.fits.items():
        tuning, seconds = fit.result["tuning"], fit.result["seconds"]
        search = "not tuned"
        if tuning:
            search = (
                f"{count(tuning['trials'], 'trial')} on {tuning['score_on']} rows, {tuning['failed']} failed"
            )
        times = [number(seconds.get(f"{part}_cpu_seconds") or None, 3) for part in steps]
        rows.append([name, search, *times, _settings(fit)])
    groups = [("", 2), ("CPU seconds", len(steps)), ("", 1)]
    return TableBlock(["model", "tuning", *steps.values(), "settings"], rows, (0, 1, 2 + len(steps)), groups)


def _settings(fit: SavedFit) -> str:
    hidden = ["n_jobs"] if fit.result["params"].get("loss") == "tweedie" else ["n_jobs", "tweedie_power"]
    shown = {
        key: value for key, value in fit.result["params"].items() if value is not None and key not in hidden
    }
    return ", ".join(
        f"{key}={number(value) if isinstance(value, float) else value}" for key, value in shown.items()
    )


def _other_model(fit: SavedFit, case: SavedCase, is_alone: bool) -> Iterator[Block]:
    if fit.model and fit.model.ladder:
        yield from equation_blocks(fit.model)
    if fit.result["formula"]:
        yield Text(fit.result["formula"], "code")
    yield parity_charts(fit, case)
    if is_alone:
        yield from _images(fit, "network-1", f"The network of {fit.name} behind {case.outputs[0]}.")
