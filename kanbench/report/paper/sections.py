"""What the page and the terminal say about the paper."""

import textwrap
from collections.abc import Iterator

from kanbench.report.blocks import (
    Block,
    Bullets,
    Section,
    TableBlock,
    Text,
    folded,
    heading,
    note,
    share,
)
from kanbench.report.paper import tables
from kanbench.report.paper.figures import KINDS, TOLERANCE, run_figures
from kanbench.report.paper.misses import COMMON_CAUSE, explanation
from kanbench.report.paper.published import BY_OUTPUT, CITATION, SEED, TRIALS, paper_cases, published_table
from kanbench.report.paper.rankings import run_rankings
from kanbench.report.paper.verdicts import beaten, reproduced
from kanbench.report.results import SavedRun

_TERMINAL_WIDTH = 110
_CONVERSIONS = {
    "edges": "Each of pykan's edges became one library function, by our fit in place of auto_symbolic.",
    "kanbench": "pykan's equations come from our search, so they are no rerun of the paper's conversion.",
    "pykan": "pykan's equations come from its own auto_symbolic, with unrounded constants.",
}


def _verdicts(run: SavedRun) -> list[str]:
    return [f"Reproduced: {reproduced(run)}", f"Beaten: {beaten(run)}"]


def _caveats(run: SavedRun) -> list[str]:
    return [f"* {case.name}: {case.spec['caveat']}" for case in paper_cases(run) if case.spec["caveat"]]


def _conversions(run: SavedRun) -> list[str]:
    used = {case.fits["pykan"].result["params"]["symbolize"] for case in run.cases if "pykan" in case.fits}
    return [_CONVERSIONS[name] for name in sorted(used)]


def paper_summary(run: SavedRun) -> list[str]:
    """For the terminal."""
    lines = [*_verdicts(run), *_conversions(run), *_caveats(run)]
    return [
        f"Test R² beside Table 4 of Panczyk, Erdem and Radaideh (2025)\n{tables.table_4(run).as_text()}",
        "\n".join(textwrap.fill(line, _TERMINAL_WIDTH, subsequent_indent="  ") for line in lines),
    ]


def paper_sections(run: SavedRun) -> tuple[list[Section], list[Section]]:
    """Those that open the page, and those that follow the cases."""
    if not paper_cases(run):
        return [], []
    opening = [
        Section("Beside the paper", list(_overview(run)), "Verdicts"),
        Section("Where the results differ, and why", list(_differences(run)), "Differences"),
    ]
    return opening, [Section("The paper's metrics by output", list(_metric_tables(run)), "Tables 5–14")]


def _overview(run: SavedRun) -> Iterator[Block]:
    yield Text(f"The paper is {CITATION}.")
    for verdict in _verdicts(run):
        yield Text(verdict, "verdict")
    yield note(TOLERANCE)
    yield heading("Table 4: test R², as the mean over each case's outputs")
    yield tables.table_4(run)
    yield note(" ".join(["Size is the mean number of expression nodes an output.", *_conversions(run)]))
    yield from (Text(caveat, "warning") for caveat in _caveats(run))
    if (settings := tables.pykan_settings(run)).rows:
        yield folded("The settings that pykan ran with", settings)
    yield from _rankings(run)


def _rankings(run: SavedRun) -> Iterator[Block]:
    rows = [
        [
            each.case.name + ("" if each.is_comparable else " *"),
            each.model,
            f"{each.published} (section {each.section})",
            each.found,
            ("yes" if each.holds else "no") if each.is_comparable else "not judged",
        ]
        for each in run_rankings(run)
    ]
    if rows:
        yield heading("The SHAP rankings in the paper's text")
        yield TableBlock(["case", "model", "the paper", "the rerun", "reproduced"], rows, range(5))
        yield note(
            "The KAN is pykan's equation. Which weak inputs survive pruning, and the order of values "
            "that are close, change from one fit to the next."
        )


def _differences(run: SavedRun) -> Iterator[Block]:
    rows = [
        [
            each.case.name,
            str(each.table),
            KINDS[each.stage],
            f"{each.published['r2']:.5f}",
            share(each.found["r2"]),
            (f"{each.output}: " if each.output else "") + explanation(each),
        ]
        for each in run_figures(run)
        if not each.is_reproduced
    ]
    if rows:
        yield heading("The figures that were not reproduced")
        yield Text(COMMON_CAUSE)
        yield TableBlock(["case", "table", "model", "paper", "rerun", "what this run shows"], rows, (0, 2, 5))
    if (table := tables.disagreements(run)).rows:
        yield heading("Where the paper's own tables disagree")
        yield Text(
            "Table 4 has the symbolic R² of the winning trial. The later tables are from a second "
            "fit with the same settings and seed, which ended elsewhere (its section 5.2). No rerun can "
            "match both exactly."
        )
        yield table
    yield heading("Departures from the paper's protocol")
    yield Bullets(list(_departures(run)))


def _departures(run: SavedRun) -> Iterator[str]:
    tune, models, cases = run.config["tune"], run.about["models"], paper_cases(run)
    if tune["score_on"] == "test":
        yield (
            "Trials were scored on the test rows, as in the paper, so the tuned figures are optimistic. "
            "Pruning and conversion, which the paper also does on the test rows, saw training rows only."
        )
    else:
        yield (
            "The paper tunes, prunes and converts on its test rows. Here they are used only for "
            "the final scores."
        )
    if "kan" in models:
        yield "kan is kanbench's own engine and search space; the paper's KAN is pykan, trained by L-BFGS."
    if tune["trials"] != TRIALS:
        yield f"{models[0]} had {tune['trials'] or 'no'} tuning trials a case; the paper ran {TRIALS}."
    yield (
        "The paper rounds constants to four decimals in scaled units. Here they are in "
        "original units, and are scored as printed."
    )
    yield from _conversions(run)
    if any(case.fits["pykan"].result["params"].get("compiled") for case in cases if "pykan" in case.fits):
        yield "While pykan trains on the CPU, our kernels evaluate its B-splines. Only the rounding differs."
    if any(not case.fits["fnn"].result["params"]["dropout"] for case in cases if "fnn" in case.fits):
        yield (
            "The FNN has no dropout. Table 3 lists it for two datasets, but the authors' code "
            "never switches it on."
        )
    if run.config["seed"] != SEED:
        yield f"The seed is {run.config['seed']} and not {SEED}, so the test rows are not the paper's."
    if any(case.spec["recipe"] == "microreactor" for case in cases):
        yield (
            "The microreactor's simulations are split before they are reflected, for validation "
            "as for testing."
        )
    if any(case.spec["caveat"] for case in cases):
        yield "The cases marked * have other rows or outputs than the paper's, so its figures are withheld."


def _metric_tables(run: SavedRun) -> Iterator[Block]:
    numbers = published_table(BY_OUTPUT).groupby("dataset")["table"].first()
    listed = [case for case in paper_cases(run) if case.spec["published"] in numbers and case.fits]
    yield note(
        "On the test rows, in original units, for the outputs that the paper lists. Its KAN "
        "is the symbolic one."
    )
    for case in sorted(listed, key=lambda case: numbers[case.spec["published"]]):
        caveat = [Text(case.spec["caveat"], "warning")] if case.spec["caveat"] else []
        title = f"Table {numbers[case.spec['published']]}: {case.title}"
        yield heading(title)
        yield from caveat
        yield tables.metric_table(case)
