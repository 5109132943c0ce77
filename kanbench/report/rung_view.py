"""The part of the page that follows the reader's choice of a rung. `_PARTS` lists what it holds, in order."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from kanbench.equations.equation import Equation
from kanbench.equations.export import c, fortran, latex, python
from kanbench.equations.text import equation_text
from kanbench.models.equation.model import EquationModel
from kanbench.report.blocks import (
    Block,
    CopyButtons,
    Figures,
    Group,
    RungChooser,
    TableBlock,
    Text,
    folded,
    heading,
    note,
    number,
)
from kanbench.report.classes import decision_table
from kanbench.report.constants import constants_blocks
from kanbench.report.equation import formula_blocks, legend_blocks, limit_blocks, proof_blocks
from kanbench.report.fit_charts import MAX_OUTPUTS, first_outputs, parity_charts, response_charts
from kanbench.report.ladder import ScoredLadder
from kanbench.report.markup import packed, render
from kanbench.report.measures import agreement_table, group_table
from kanbench.report.results import SavedCase, SavedFit
from kanbench.report.tables import metric_cell, model_figures, shown_metrics, training_cell, training_heading
from kanbench.study.residuals import INPUT

_STEM = "equation"  # of the functions in the code
_SOURCES: dict[str, Callable[[Equation], str]] = {
    "text": equation_text,
    "LaTeX": latex.source,
    "Python": lambda equation: python.source(equation, _STEM, False),
    "C": lambda equation: c.source(equation, _STEM, False),
    "Fortran": lambda equation: fortran.source(equation, _STEM, False),
}
_MANY_LINES = 60  # of text, which paper then gets in columns
_MOST_INPUTS = 6  # beside a bad row
_MOST_UNSCRIPTED = 1000  # nodes of a rung, over all outputs, that a page without its script also holds


@dataclass(frozen=True)
class RungView:
    fit: SavedFit
    ladder: ScoredLadder
    rung: int

    @property
    def case(self) -> SavedCase:
        return self.ladder.case

    @cached_property
    def model(self) -> EquationModel:
        return self.ladder.model.with_rung(self.rung)

    @property
    def is_saved(self) -> bool:
        """Whether it is the rung of model.json and metrics.csv."""
        return self.rung == self.ladder.model.rung

    @property
    def is_scored(self) -> bool:
        return not self.fit.rung_scores(self.rung).empty

    def blocks(self) -> list[Block]:
        return [block for part in _PARTS for block in part(self)]


def rung_chooser(fit: SavedFit, ladder: ScoredLadder) -> list[Block]:
    """The saved rung in full, and the others packed for the page's script."""
    views, case = [RungView(fit, ladder, rung) for rung in ladder.rungs.index], ladder.case
    sources = {name: [source(view.model.equation) for view in views] for name, source in _SOURCES.items()}
    others = ["" if view.is_saved else render(view.blocks()) for view in views]
    rows = [(str(v.rung), ladder.name(v.rung), ladder.size(v.rung), ladder.score(v.rung)) for v in views]
    header, chosen = ("rung", "nodes", f"{case.tested} {case.headline_name}"), ladder.model.rung
    as_text = [
        folded(f"{ladder.title(view.rung).capitalize()} as text", Text(view.model.text(legend=False), "code"))
        for view in views
        if not view.is_saved and ladder.rungs["size"][view.rung] * len(case.outputs) <= _MOST_UNSCRIPTED
    ]
    return [
        RungChooser(
            header, rows, chosen, views[chosen].blocks(), packed({"views": others, "sources": sources})
        ),
        Group(as_text, "unscripted"),
    ]


def _headline(view: RungView) -> Iterator[Block]:
    ladder, case = view.ladder, view.case
    own = [
        (ladder.score(view.rung), f"{ladder.title(view.rung)}: {case.headline_metric}"),
        (ladder.size(view.rung), case.size_name),
    ]
    yield Figures(own + model_figures(case)[1:])
    if not view.is_saved:
        path = shlex.quote(f"{case.name}/{view.fit.name}/model.json")
        unscored = "" if view.is_scored else " The version that made this run scored no other."
        yield Text(
            f"This is rung {view.rung}. The run's files, and this page from “The ladder” on, hold rung "
            f"{ladder.model.rung}.{unscored} To keep this one, in the run's folder: "
            f"kanbench ladder {path} --rung {view.rung} --out rung-{view.rung}.json",
            "warning",
        )


def _equation(view: RungView) -> Iterator[Block]:
    yield heading("Equation")
    formula, *rest = formula_blocks(view.model)
    yield from (formula, CopyButtons(list(_SOURCES)), *rest)
    if gain := view.ladder.gain():
        yield Text(gain)
    if view.is_saved:
        text = Text(view.model.text(legend=False), "code")
        is_long = text.text.count("\n") > _MANY_LINES
        yield folded("The equation as text", Group([text], "columns") if is_long else text)


def _constants(view: RungView) -> Iterator[Block]:
    return constants_blocks(view.model)


def _validity(view: RungView) -> Iterator[Block]:
    yield heading("Symbols and ranges")
    yield from legend_blocks(view.model)
    yield heading("What is proved")
    yield from proof_blocks(view.model)
    yield from limit_blocks(view.model)


def _accuracy(view: RungView) -> Iterator[Block]:
    if not view.is_scored:
        return
    case, metrics = view.case, shown_metrics(view.case)
    test, train = view.fit.rung_scores(view.rung).to_dict("index"), view.fit.rung_scores(view.rung, "train")
    rows = [
        [
            output,
            *(metric_cell(key, test[output][key], case.loss) for key in metrics),
            *training_cell(train, output),
        ]
        for output in case.outputs
    ]
    yield heading(case.accuracy_title)
    yield TableBlock(["output", *metrics.values(), *training_heading(case)], rows)
    if worst := agreement_table(view.fit.rung_scores(view.rung).reset_index(), ["output"]):
        yield worst
    if case.folds:
        yield note(
            f"The equation is fitted on all rows, so these are the pooled scores of {case.folds} further "
            "fits, each on the rows that it left out. Each took its own best equation of no more nodes than "
            "this one. Only the training score is that of the printed equation itself."
        )
    yield parity_charts(view.fit, case, view.rung)
    if case.classes:
        yield from (heading("Flagging rows"), decision_table(view.fit, case, view.rung))


def _cell(text: str | float, is_label: bool) -> str:
    """From a column that was read as text, with NaN for a gap."""
    return "" if pd.isna(text) else str(text) if is_label else number(float(text), 5)


def _worst_rows(view: RungView) -> Iterator[Block]:
    if (table := view.fit.of_rung("worst_rows.csv", view.rung)) is None:
        return
    inputs = [view.model.preparation.inputs[j] for j in view.model.network.used_inputs][:_MOST_INPUTS]
    outputs = ["output"] if len(view.case.outputs) > 1 else []
    rows = [
        [
            str(row["row"]).partition(" ")[0],  # the caption names the file
            *(row[key] for key in outputs),
            *(number(value, 5) for value in (row["actual"], row["predicted"])),
            number(row["actual"] - row["predicted"], 3),
            *(_cell(row[INPUT + column.name], bool(column.levels)) for column in inputs),
        ]
        for row in table.to_dict("records")
    ]
    order = "squared error" if view.case.is_squared else view.case.error_name
    header = ["row", *outputs, "actual", "predicted", "residual", *(column.name for column in inputs)]
    caption = f"Of {view.case.scored_rows}, by their part in the {order}. Rows are numbered as in "
    caption += "the test file." if isinstance(table["row"].iloc[0], str) else "the file."
    if classes := view.model.classes:
        caption += f" The actual value is 1 for {classes[1]!r} and 0 for {classes[0]!r}."
    if view.model.exposure:
        caption += f" The values are per unit of {view.model.exposure}."
    yield heading("The worst rows")
    yield TableBlock(header, rows, words=range(1, 1 + len(outputs)), caption=caption)


def _errors_by_group(view: RungView) -> Iterator[Block]:
    if (table := view.fit.of_rung("group_errors.csv", view.rung)) is None:
        return
    yield heading("Errors by group")
    for position, ((output, factor), levels) in enumerate(table.groupby(["output", "factor"], sort=False)):
        shown = group_table(
            levels, {"mean_actual": "mean actual", "mean_residual": "mean residual", "rmse": "RMSE"}
        )
        yield folded(f"{output} by {factor}", shown) if position else shown
    which = f"For {view.case.outputs[0]} first, on" if len(view.case.outputs) > 1 else "On"
    yield note(f"{which} {view.case.scored_rows}. A residual is actual minus predicted.")


def _responses(view: RungView) -> Iterator[Block]:
    if sheets := list(response_charts(view.fit, view.case, view.model).values()):
        yield heading("Response curves")
        yield sheets[0]
        yield note(f"The other inputs are at their median or mode{first_outputs(view.case, MAX_OUTPUTS)}.")
        yield from [folded("Further outputs", *sheets[1:])] if sheets[1:] else []


_PARTS = (_headline, _equation, _constants, _validity, _accuracy, _worst_rows, _errors_by_group, _responses)
