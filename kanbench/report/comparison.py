"""The comparison of models over folds, in figures and in plain words."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from kanbench.network.agreement import Agreement
from kanbench.report.blocks import (
    NO_VALUE,
    Block,
    Bullets,
    Group,
    Image,
    TableBlock,
    Text,
    folded,
    heading,
    note,
    number,
)
from kanbench.report.charts import Charts, span_of
from kanbench.report.comparison_plots import curves_chart, features_chart, fold_charts, plot_surface
from kanbench.report.drawing import png
from kanbench.report.measures import agreement_table, group_table
from kanbench.report.results import SavedCase, SavedRun, candidate
from kanbench.report.tables import unused_keys
from kanbench.study.metrics import error_metric
from kanbench.study.records import optional_csv

_SCHEMES = {
    "random": "Random folds",
    "time": "A sliding time window",
    "group": "Held-out groups",
    "repeated": "Repeated random splits",
}
_METRICS = {"rmse": "RMSE", "r2": "R²", "deviance": "deviance", "error": "error"}
_MOST_NAMES = 100  # of one fold's groups


def output_rows(run: SavedRun, case: SavedCase, name: str, output: str) -> pd.DataFrame | None:
    """One output's rows in one of the run's tables, with each model and stage named under `candidate`."""
    table = run.rows_of(case, name)
    if table is None:
        return None
    rows = table[table["output"] == output]
    return rows.assign(candidate=list(map(candidate, rows["model"], rows["stage"])))


def overview_table(summary: pd.DataFrame, case: SavedCase) -> TableBlock:
    """Models by schemes, best first."""
    metric = error_metric(case.loss)
    cells = [
        f"{number(m)} ± {number(s, 2)}"
        for m, s in zip(summary[f"{metric}_mean"], summary[f"{metric}_std"], strict=True)
    ]
    order = summary.groupby("candidate")[f"{metric}_mean"].mean().sort_values().index
    wide = summary.assign(cell=cells).pivot(index="candidate", columns="scheme", values="cell")
    wide = wide.loc[order, summary["scheme"].unique()].fillna(NO_VALUE)
    return TableBlock(
        [f"test {_METRICS[metric] if case.is_squared else case.error_name}", *wide.columns],
        [[name, *row] for name, row in wide.iterrows()],
    )


def worst_table(run: SavedRun, case: SavedCase, output: str) -> TableBlock | None:
    """For each model and scheme, the worst errors of any fold, and the means of the other figures."""
    folds = output_rows(run, case, "metrics.csv", output)
    if folds is None or "max_error" not in folds:
        return None
    grouped = (
        folds.assign(model=folds["candidate"])
        .query("split == 'test'")
        .groupby(["scheme", "model"], sort=False)
    )
    figures = {
        key: grouped[key].apply(pd.Series.max if key.startswith("max") else pd.Series.mean, skipna=False)
        for key in Agreement._fields
    }
    return agreement_table(pd.DataFrame(figures).reset_index(), ["scheme", "model"])


def fold_groups(case: SavedCase, most: int = _MOST_NAMES) -> list[str]:
    return [
        f"Fold {fold} holds out {', '.join(map(repr, names[:most]))}"
        + (f" and {len(names) - most:,} more, which metrics.csv names" if len(names) > most else "")
        + "."
        for fold, names in enumerate(case.about.get("fold_groups", ()))
    ]


def tests_of(run: SavedRun, case: SavedCase, output: str, kind: str) -> list[dict[str, Any]]:
    return [test for test in run.tests[case.name][kind] if test["output"] == output]


def _plain(text: str) -> str:
    return text.replace(" (symbolic)", " (equation)").replace("_spline (spline)", "_spline")


def findings(run: SavedRun, case: SavedCase, output: str) -> list[str]:
    """The main model's last stage against each other model on the most folds, then its stability."""
    paired = tests_of(run, case, output, "models")
    leading = [
        test for test in paired if (test["scheme"], test["a"]) == (paired[0]["scheme"], paired[0]["a"])
    ]
    sentences = [_plain(f"Against {test['b']}: {test['verdict']}") for test in leading]
    stability = [test for test in tests_of(run, case, output, "schemes") if test["model"] == case.models[0]]
    return sentences + [f"{candidate(t['model'], t['stage'])}: {t['verdict']}" for t in stability[-1:]]


def outliers_dropped(summary: pd.DataFrame) -> list[str]:
    dropped = summary.groupby("scheme", sort=False)["test_outliers"].max()
    counts = ", ".join(f"{rows:,} ({scheme})" for scheme, rows in dropped.items())
    return [f"Test rows removed as outliers, over all folds: {counts}."] if dropped.any() else []


def comparison_blocks(run: SavedRun, case: SavedCase) -> Iterator[Block]:
    if case.spec["caveat"]:
        yield Text(case.spec["caveat"], "warning")
    for position, output in enumerate(case.outputs):
        blocks = [*_scores(run, case, output), *_few_inputs(run, case, output)]
        if position:
            yield folded(f"The same for {output}", *blocks)
        else:
            yield from blocks or [Text("No fold has finished yet.")]


def _scores(run: SavedRun, case: SavedCase, output: str) -> Iterator[Block]:
    summary, folds = (output_rows(run, case, name, output) for name in ("summary.csv", "metrics.csv"))
    if summary is None or folds is None:
        return
    metric = error_metric(case.loss)
    yield Text(f"Predicting {case.labelled(output)}. Every model had the same folds.")
    yield note(" ".join([_budget(run, case), *unused_keys(case)]))
    yield overview_table(summary, case)
    yield note(
        " ".join(["Mean ± standard deviation over the folds; lower is better.", *outliers_dropped(summary)])
    )
    if worst := worst_table(run, case, output):
        yield from (worst, note("The worst errors of any fold, and the other figures' means over the folds."))
    yield heading("What differs")
    yield Bullets(findings(run, case, output))
    charts = fold_charts(folds[folds["split"] == "test"], metric, _METRICS[metric])
    caption = f"Test {_METRICS[metric]} of each fold, joined by a line, and the mean (bar)."
    yield Charts(charts, caption, is_wide=True)
    for scheme, rows in summary.groupby("scheme", sort=False):
        yield heading(_SCHEMES[scheme])
        yield _scheme_table(rows, (metric, "r2") if case.is_squared else (metric,))
        if scheme == "group":
            yield Bullets(fold_groups(case))
            if (groups := run.rows_of(case, "groups.csv")) is not None and output in set(groups["output"]):
                yield group_table(groups[groups["output"] == output], {"fold": "fold", "rmse": "RMSE"})
    yield from _tests(run, case, output)


def _budget(run: SavedRun, case: SavedCase) -> str:
    timings = run.rows_of(case, "timings.csv")
    trials = {} if timings is None else timings.groupby("model", sort=False)["trials"].max()
    tuned = ", ".join(f"{model} {amount}" for model, amount in trials.items() if amount)
    if not tuned:
        return "No model was tuned."
    return f"TPE trials in each fold, scored on {run.config['tune']['score_on']} rows: {tuned}."


def _scheme_table(summary: pd.DataFrame, metrics: tuple[str, ...]) -> TableBlock:
    digits = {"mean": 4, "std": 2, "cv": 2}
    rows = [
        [
            row["candidate"],
            str(row["folds"]),
            *(number(row[f"{m}_{key}"], n) for m in metrics for key, n in digits.items()),
        ]
        for _, row in summary.sort_values(f"{metrics[0]}_mean").iterrows()
    ]
    groups = [("", 2), *((_METRICS[metric], 3) for metric in metrics)]
    return TableBlock(["model", "folds", *["mean", "std", "CV %"] * len(metrics)], rows, groups=groups)


def _tests(run: SavedRun, case: SavedCase, output: str) -> Iterator[Block]:
    if tests := tests_of(run, case, output, "schemes"):
        yield heading("Does the scheme matter?")
        rows = [
            [candidate(t["model"], t["stage"]), number(t["statistic"], 3), number(t["p"], 2), t["verdict"]]
            for t in tests
        ]
        caption = (
            "Friedman's test across the schemes; where p ≤ 0.05, Wilcoxon's on each pair, with "
            "Bonferroni's correction."
            if len(tests[0]["schemes"]) > 2
            else "Wilcoxon's signed-rank test between the two schemes."
        )
        yield TableBlock(["model", "χ²", "p", "in words"], rows, words=(0, 3), caption=caption)
        pairs = [
            [candidate(test["model"], test["stage"]), f"{pair['a']} and {pair['b']}", *_p_values(pair)]
            for test in tests
            for pair in test["post_hoc"]
        ]
        if pairs:
            yield folded(
                "Pairs of schemes", TableBlock(["model", "schemes", "p", "adjusted p"], pairs, words=(0, 1))
            )
    if tests := tests_of(run, case, output, "models"):
        rows = [
            [t["scheme"], _plain(t["a"]), _plain(t["b"]), *_p_values(t), _plain(t["verdict"])] for t in tests
        ]
        caption = (
            "Wilcoxon's signed-rank test. Folds share training rows, so the p-values are on the "
            "optimistic side."
        )
        table = TableBlock(
            ["scheme", "model", "against", "p", "adjusted p", "in words"], rows, (0, 1, 2, 5), caption=caption
        )
        yield folded("All paired tests between models", table)


def _p_values(test: dict[str, Any]) -> list[str]:
    return [number(test["p"], 2), number(test["p_adjusted"], 2)]


def _few_inputs(run: SavedRun, case: SavedCase, output: str) -> Iterator[Block]:
    features = output_rows(run, case, "features.csv", output)
    if features is None:
        return
    features = features[features["stage"] != "spline"]
    yield heading("Accuracy against the number of inputs")
    yield _features_table(features)
    caption = f"RMSE on {case.scored_rows} of the final fit, with the most useful inputs added first."
    yield Charts([features_chart(features)], caption, is_wide=True)

    def saved(name: str, text: tuple[str, ...]) -> dict[str, pd.DataFrame]:
        found = {model: optional_csv(case.folder / model / name, text) for model in case.models}
        return {
            model: table[table["output"] == output] for model, table in found.items() if table is not None
        }

    if curves := saved("features-1/response.csv", ("value",)):
        yield heading("With one input")
        yield Charts(
            [curves_chart(curves, case)], "Each model, trained on the most useful input alone.", is_wide=True
        )
    if surfaces := saved("features-2/surface.csv", ("x", "y")):
        yield heading("With two inputs")
        span = span_of(*(rows["predicted"] for rows in surfaces.values()))
        figures = {name: plot_surface(name, rows, span, case) for name, rows in surfaces.items()}
        yield Group([Image(png(figure), name, is_captioned=False) for name, figure in figures.items()])
        yield note("Each model, trained on the two most useful inputs, on one scale.")


def _features_table(features: pd.DataFrame) -> TableBlock:
    names, rows = list(features["candidate"].unique()), []
    for size, step in features.groupby("features"):
        scores = step.set_index("candidate")
        cells = [number(scores[metric].get(name)) for name in names for metric in ("rmse", "r2")]
        rows.append([str(size), step["added"].iloc[0], *cells])
    groups = [("", 2), *((name, 2) for name in names)]
    return TableBlock(["inputs", "added", *["RMSE", "R²"] * len(names)], rows, words=(1,), groups=groups)
