"""What a model reviewer asks for: calibration beside peers, the proof of the constraints, each edge."""

from collections.abc import Iterator

import pandas as pd

from kanbench.equations.expressions import add
from kanbench.equations.latex import LatexPrinter
from kanbench.equations.printing import TextPrinter
from kanbench.models.equation.model import EquationModel
from kanbench.report import typeset
from kanbench.report.blocks import (
    Block,
    Group,
    MathBlock,
    TableBlock,
    Text,
    folded,
    heading,
    note,
    number,
    proved_bounds,
    share,
    short,
    valid_range,
)
from kanbench.report.charts import Axis, Chart, Charts, Marks
from kanbench.report.edges import Edge, as_printed, edges_into, value_spans
from kanbench.report.governance_plots import chance_limits, factor_charts, ranking_charts
from kanbench.report.results import SavedCase
from kanbench.study.records import optional_csv

_MAX_EDGES = 80
_LONGEST_NAME = 40
_CHANCE = " If the first model were right, 19 of 20 of its points would lie in the blue band."


def governance_blocks(case: SavedCase) -> Iterator[Block]:
    model = case.main.model if case.main else None
    if model and model.ladder:
        yield note(f"This section is about the saved equation, rung {model.rung}.")
    for position, output in enumerate(case.outputs):
        blocks = list(_beside_peers(case, output))
        yield from [folded(f"The same for {output}", *blocks)] if position else blocks
    if model and model.ladder:
        yield from _constraints(case, model)
        yield from _edge_cards(case, model)


def _rows(case: SavedCase, key: str, output: str) -> pd.DataFrame | None:
    table = optional_csv(case.folder / f"governance_{key}.csv")
    if table is None:
        return None
    return table[table["output"] == output].sort_values(
        "model", key=lambda m: m.map(case.models.index), kind="stable"
    )


def _beside_peers(case: SavedCase, output: str) -> Iterator[Block]:
    summary, lift, lorenz = (_rows(case, key, output) for key in ("summary", "lift", "lorenz"))
    if summary is None or lift is None or lorenz is None:
        return
    yield heading(f"{output}: fit and ranking on {case.scored_rows}")
    yield _summary_table(summary, case)
    text = f"Lift, calibration and Lorenz curves, in tenths of equal {_weight_name(case)}."
    yield Charts(ranking_charts(lift, lorenz, _are_counts(case)), text + _CHANCE * _are_counts(case))
    bars = f" Grey bars are {_weight_name(case)}."
    if (relativities := _rows(case, "relativities", output)) is not None:
        yield heading("Relativities by factor")
        charts = factor_charts(relativities, "relativity", neutral=int(case.has_log_link))
        against = "over" if case.has_log_link else "minus"
        on_all = all(fit.result.get("relativities_on_all_rows") for fit in case.fits.values())
        rows = ("every row" if case.folds else "every test row") if on_all else "a sample of the test rows"
        text = f"Mean prediction with {rows} set to a level, {against} that for the level of the tallest bar."
        yield Charts(charts, text + bars)
        yield folded("Relativities as a table", _factor_table(relativities, "relativity", case))
    if (factors := _rows(case, "factors", output)) is not None:
        yield heading("Actual against expected by factor")
        charts = factor_charts(factors, "actual_to_expected", neutral=1, are_counts=_are_counts(case))
        noise = _CHANCE if _are_counts(case) else " Small levels are noisy."
        yield Charts(charts, f"Actual over expected on {case.scored_rows}.{bars}{noise}")
        yield folded("Actual over expected as a table", _factor_table(factors, "actual_to_expected", case))


def _are_counts(case: SavedCase) -> bool:
    """Without an exposure, or with further weights, a Poisson target need not be a number of events."""
    return case.about["loss"] == "poisson" and bool(case.about["exposure"]) and not case.about["weight"]


def _weight_name(case: SavedCase) -> str:
    if case.about["weight"]:
        return "weight"
    return "exposure" if case.about["exposure"] else "row count"


def _summary_table(summary: pd.DataFrame, case: SavedCase) -> TableBlock:
    rows = [
        [row["model"], number(row["deviance"], 5), share(row["deviance_explained"])]
        + [number(row[key]) for key in ("gini", "lift", "actual", "expected", "actual_to_expected")]
        for _, row in summary.iterrows()
    ]
    header = ["model", "deviance", "explained", "Gini", "lift", "actual", "expected", "actual / expected"]
    caption = (
        "Deviance is the mean over rows. Gini is twice the area between the Lorenz curve and the diagonal, "
        "not normalised. Lift is the actual mean of the top tenth by prediction over the bottom tenth's."
    )
    if _are_counts(case):
        low, high = chance_limits(summary["expected"].iloc[0])
        caption += (
            f" Poisson chance alone puts actual / expected between {low:.3f} and {high:.3f}, 19 times in 20."
        )
    return TableBlock(header, rows, marked=[0], caption=caption)


def _factor_table(table: pd.DataFrame, value: str, case: SavedCase) -> TableBlock:
    models, rows = list(table["model"].unique()), []
    for (factor, level), own in table.groupby(["factor", "level"], sort=False):
        values = own.set_index("model")[value]
        rows.append(
            [factor, level, number(own["weight"].iloc[0]), *(number(values.get(name)) for name in models)]
        )
    return TableBlock(["factor", "level", _weight_name(case), *models], rows, words=(0, 1))


def _constraints(case: SavedCase, model: EquationModel) -> Iterator[Block]:
    yield heading("Constraints and their proof")
    certificate, rows = model.equation.certificate, []
    for name, direction in case.about["monotone"].items():
        position = model.preparation.position(name)
        proved = certificate.monotone[position] == direction
        ends = valid_range(model.validity.ranges[position])
        rows.append(
            [
                name,
                "never decreasing" if direction > 0 else "never increasing",
                *ends,
                "proved" if proved else "NOT PROVED",
            ]
        )
    if rows:
        caption = (
            "Interval arithmetic proves the direction of the printed equation on the whole box of "
            "valid ranges, for every value of the other inputs. It is not a check on sample points."
        )
        yield TableBlock(
            ["input", "the output is", "from", "to", "result"], rows, words=(0, 1, 4), caption=caption
        )
    else:
        yield Text("No input was constrained to be monotone.")
    for output, bounds in zip(model.output_names, certificate.bounds, strict=True):
        low, high = proved_bounds(bounds)
        yield Text(f"On the valid ranges, {output} is proved to be defined and between {low} and {high}.")


def _edge_cards(case: SavedCase, model: EquationModel) -> Iterator[Block]:
    network, equation = model.network, model.equation
    edges = [edge for node in network.nodes_behind(network.outputs) for edge in edges_into(network, node)]
    if not edges:
        return
    spans, (builder, named), cards = value_spans(model, network), as_printed(equation), []

    def name(value: int) -> str:
        """A node that the equation writes out in place has no symbol, and goes by its text."""
        if value < network.n_inputs:
            return case.labelled(equation.inputs[value].name)
        if value in named:
            return named[value]
        terms = TextPrinter().terms(builder.values[value])
        start = short(" ".join(terms[:2]), _LONGEST_NAME)
        return f"the sum {start}{' + …' if len(terms) > 2 else ''}" if len(terms) > 1 else start

    for edge in edges[:_MAX_EDGES]:
        role = "added into" if edge.product is None else f"a factor of term {edge.product + 1} of"
        chart = _edge_chart(edge, spans[edge.source], model, name(edge.source), f"{role} {name(edge.node)}")
        function = add(map(builder.term, edge.terms))
        typeset_function = typeset.wrapping(LatexPrinter().doprint(function))
        cards.append(
            Group(
                [Charts([chart]), MathBlock([(None, typeset_function)], TextPrinter().doprint(function))],
                "card",
            )
        )
    yield heading("Each edge function")
    yield Group(cards, "cards")
    if len(edges) > _MAX_EDGES:
        yield note(f"These are the first {_MAX_EDGES} of {len(edges)} edges.")


def _edge_chart(edge: Edge, ends: tuple[float, float], model: EquationModel, source: str, role: str) -> Chart:
    u, v = edge.curve(ends)
    levels = model.preparation.inputs[edge.source].levels if edge.is_table else ()
    marks = Marks("points", u, v, size=6) if edge.is_table else Marks("line", u, v)
    return Chart([marks], Axis(source, levels=levels), Axis(role), height=120)
