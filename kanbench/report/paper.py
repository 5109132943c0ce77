"""The paper's tables, with the published figures beside those of this run."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kanbench.report.blocks import (
    NO_VALUE,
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
from kanbench.report.results import SavedCase, SavedFit, SavedRun, candidate
from kanbench.report.tables import METRICS, metric_cell
from kanbench.study.records import read_csv
from kanbench.tables.resources import resource

_PAPER_SEED, _PAPER_TRIALS = 42, 200
_TABLE_4_SETTINGS = {
    **{"depth": "depth", "grid": "grid", "k": "k", "lamb": "λ", "lamb_entropy": "λ entropy"},
    **{"lr_1": "LR₁", "lr_2": "LR₂", "steps": "steps", "reg_metric": "regularisation"},
}


def paper_cases(run: SavedRun) -> list[SavedCase]:
    return [] if run.compares else [case for case in run.cases if case.spec["published"]]


def _published(name: str, case: SavedCase) -> pd.DataFrame:
    """The case's rows. A caveat means that the data are not the paper's, so its figures are withheld."""
    table = read_csv(resource("data") / "published" / name)
    return table[(table["dataset"] == case.spec["published"]) & (not case.spec["caveat"])]


def table_4(run: SavedRun) -> TableBlock:
    cases = paper_cases(run)
    stages = {name: fit.result["stages"] for case in cases for name, fit in case.fits.items()}
    main = run.about["models"][0]
    models = [name for name in [*run.about["models"][1:], main] if name in stages]
    header, groups = ["case", "spline", "symbolic"], [("", 1), ("published", 2)]
    for name in models:
        columns = [stage.replace("final", "") for stage in stages[name]] + ["size"] * (
            "symbolic" in stages[name]
        )
        header += columns
        groups.append((name, len(columns)))
    rows = []
    for case in cases:
        published = _published("table4.csv", case)[["spline_r2", "symbolic_r2"]].to_numpy().ravel()
        row = [
            case.name + " *" * bool(case.spec["caveat"]),
            *([f"{r2:.5f}" for r2 in published] or [NO_VALUE] * 2),
        ]
        for name in models:
            row += _r2_cells(case.fits.get(name), stages[name])
        rows.append(row)
    return TableBlock(header, rows, groups=groups)


def _r2_cells(fit: SavedFit | None, stages: list[str]) -> list[str]:
    cells = [share(fit.mean("r2", stage)) if fit else NO_VALUE for stage in stages]
    if "symbolic" in stages:
        cells.append(f"{np.mean(fit.result['equation']['sizes']):.0f}" if fit else NO_VALUE)
    return cells


def caveats(run: SavedRun) -> list[str]:
    return [f"* {case.name}: {case.spec['caveat']}" for case in paper_cases(run) if case.spec["caveat"]]


def verdict(run: SavedRun) -> str:
    """How often the main model's equation is above the paper's."""
    above = []
    for case in paper_cases(run):
        published = _published("table4.csv", case)["symbolic_r2"]
        if len(published) and case.main and case.main.stage == "symbolic":
            above.append(case.main.mean("r2") > published.iloc[0])
    if not above:
        return ""
    cases = "comparable case" + "s" * (len(above) > 1)
    return (
        f"The equation of {run.about['models'][0]} is above the paper's on {sum(above)} of "
        f"{len(above)} {cases}."
    )


def conversion(run: SavedRun) -> list[str]:
    """Whose symbolic conversion the pykan figures come from."""
    used = {case.fits["pykan"].result["params"]["symbolize"] for case in run.cases if "pykan" in case.fits}
    texts = {
        "kanbench": (
            "pykan trained and pruned its splines; kanbench's conversion, not auto_symbolic, "
            "made its equations."
        ),
        "pykan": "pykan's equations come from its own auto_symbolic, with unrounded constants.",
    }
    return [texts[name] for name in sorted(used)]


def paper_sections(run: SavedRun) -> list[Section]:
    if not paper_cases(run):
        return []
    return [
        Section("Beside the paper", list(_overview(run)), "Table 4"),
        Section("The paper's metrics by output", list(_metric_tables(run)), "Tables 5–14"),
    ]


def _overview(run: SavedRun) -> Iterator[Block]:
    yield Text(f"Table 4: test R², as the mean over each case's outputs. {verdict(run)}")
    yield table_4(run)
    yield note(" ".join(["Size is the mean number of expression nodes an output.", *conversion(run)]))
    yield from (Text(caveat, "warning") for caveat in caveats(run))
    fits = {
        case.name: case.fits["pykan"].result["params"] for case in paper_cases(run) if "pykan" in case.fits
    }
    if fits:
        rows = [[name, *(str(params[key]) for key in _TABLE_4_SETTINGS)] for name, params in fits.items()]
        yield folded(
            "The settings that pykan ran with",
            TableBlock(["case", *_TABLE_4_SETTINGS.values()], rows, (0, 9)),
        )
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
    if tune["trials"] != _PAPER_TRIALS:
        yield f"{models[0]} had {tune['trials'] or 'no'} tuning trials a case; the paper ran {_PAPER_TRIALS}."
    yield (
        "The paper rounds constants to four decimals in scaled units. Here they are in "
        "original units, and are scored as printed."
    )
    yield from conversion(run)
    if any(not case.fits["fnn"].result["params"]["dropout"] for case in cases if "fnn" in case.fits):
        yield (
            "The FNN has no dropout. Table 3 lists it for two datasets, but the authors' code "
            "never switches it on."
        )
    if run.config["seed"] != _PAPER_SEED:
        yield f"The seed is {run.config['seed']} and not {_PAPER_SEED}, so the test rows are not the paper's."
    if any(case.spec["recipe"] == "microreactor" for case in cases):
        yield (
            "The microreactor's simulations are split before they are reflected, for validation "
            "as for testing."
        )
    if any(case.spec["caveat"] for case in cases):
        yield "The cases marked * have other rows or outputs than the paper's, so its figures are withheld."


def _metric_tables(run: SavedRun) -> Iterator[Block]:
    numbers = read_csv(resource("data") / "published" / "tables5to14.csv").groupby("dataset")["table"].first()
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
        yield _metric_table(case)


def _metric_table(case: SavedCase) -> TableBlock:
    published = _published("tables5to14.csv", case).set_index("output")
    rows: list[list[str]] = []
    marked = []
    for output in [name for name in case.outputs if name in published.index] or case.outputs:
        scores = {
            f"published {row['model'].upper()}": row
            for _, row in published[published.index == output].iterrows()
        }
        for name, fit in sorted(case.fits.items(), key=lambda item: item[1] is case.main):
            scores[candidate(name, fit.stage)] = fit.scores().loc[output]
        for position, (name, row) in enumerate(scores.items()):
            rows.append(["" if position else output, name, *(metric_cell(key, row[key]) for key in METRICS)])
        marked += [len(rows) - 1] * (case.main is not None)
    return TableBlock(["output", "model", *METRICS.values()], rows, words=(0, 1), marked=marked)
