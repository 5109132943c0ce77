"""What the folds' scores allow one to say, in figures and in words."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from kanbench.network.graph import Floats

ALPHA = 0.05
_CANDIDATE = ["dataset", "model", "stage", "output"]
_METRIC_NAMES = {"rmse": "RMSE", "deviance": "deviance"}

Record = dict[str, Any]


def summarize(scores: pd.DataFrame) -> pd.DataFrame:
    """The mean, sample standard deviation and coefficient of variation (%) over each scheme's folds."""
    grouped = scores.groupby([*_CANDIDATE, "scheme"], sort=False)
    summary = grouped.size().to_frame("folds")
    for metric in ("rmse", "r2", "deviance"):
        mean, std = (
            grouped[metric].agg(lambda s, f=f: f(s, skipna=False)) for f in (pd.Series.mean, pd.Series.std)
        )
        summary[f"{metric}_mean"], summary[f"{metric}_std"] = mean, std
        summary[f"{metric}_cv"] = 100 * std / mean.abs()
    summary["test_outliers"] = grouped["test_outliers"].sum()
    return summary.reset_index()


def _wilcoxon(a: Floats, b: Floats, comparisons: int) -> Record:
    p = float(stats.wilcoxon(a, b).pvalue) if np.any(a != b) else 1.0
    return {"p": p, "p_adjusted": min(1.0, p * comparisons)}


def folds_needed(comparisons: int) -> int:
    """With n pairs, the smallest two-sided p that the signed-rank test can give is 2 / 2**n."""
    return int(np.ceil(np.log2(2 * comparisons / ALPHA)))


def _scheme_verdict(table: pd.DataFrame, p: float, post_hoc: list[Record], metric: str) -> str:
    name, means = _METRIC_NAMES[metric], table.mean()
    too_few = len(table) < folds_needed(len(list(combinations(table, 2))))
    if p > ALPHA and too_few and (table.shape[1] == 2 or len(table) < 3):
        return f"{len(table)} folds are too few to tell whether the {name} depends on the scheme."
    if p > ALPHA:
        return f"No evidence that the {name} depends on the scheme (p = {p:.2g})."
    verdict = (
        f"The {name} depends on the scheme (p = {p:.2g}): "
        f"it is highest under {means.idxmax()} and lowest under {means.idxmin()}."
    )
    if pairs := [f"{pair['a']} and {pair['b']}" for pair in post_hoc if pair["p_adjusted"] <= ALPHA]:
        return f"{verdict} These pairs differ: {'; '.join(pairs)}."
    if too_few:
        return f"{verdict} {len(table)} folds are too few to tell which pairs differ."
    return f"{verdict} No single pair differs after the Bonferroni correction."


def compare_schemes(scores: pd.DataFrame, metric: str) -> list[Record]:
    """For each candidate, Friedman's test on its folds x schemes table, then Wilcoxon's on each pair."""
    records = []
    for key, rows in scores[scores["scheme"] != "repeated"].groupby(_CANDIDATE, sort=False):
        table = rows.pivot(index="fold", columns="scheme", values=metric)[rows["scheme"].unique()]
        table = table[np.isfinite(table).all(axis=1)]
        if min(table.shape) < 2:
            continue
        pairs = list(combinations(table, 2))
        post_hoc = [
            {"a": a, "b": b} | _wilcoxon(table[a].to_numpy(), table[b].to_numpy(), len(pairs))
            for a, b in pairs
        ]
        statistic, p = None, post_hoc[0]["p"]  # Friedman's test needs three schemes that are not all tied
        if len(pairs) > 1 and np.ptp(table.to_numpy(), axis=1).any():
            statistic, p = map(float, stats.friedmanchisquare(*table.to_numpy().T))
        post_hoc = post_hoc if p <= ALPHA else []
        records.append(
            dict(zip(_CANDIDATE, key, strict=True))
            | {"metric": metric, "schemes": list(table), "folds": len(table), "statistic": statistic, "p": p}
            | {"post_hoc": post_hoc, "verdict": _scheme_verdict(table, p, post_hoc, metric)}
        )
    return records


def _model_verdict(test: Record, comparisons: int) -> str:
    name = _METRIC_NAMES[test["metric"]]
    tally = f"{test['a']} has the lower {name} in {test['wins_a']} of {test['folds']} folds"
    if test["folds"] < (needed := folds_needed(comparisons)):
        return f"Too few folds to tell (it takes {needed}): {tally}."
    if test["p_adjusted"] > ALPHA:
        return f"No evidence of a difference (adjusted p = {test['p_adjusted']:.2g}): {tally}."
    better, worse = ("a", "b") if test["mean_a"] < test["mean_b"] else ("b", "a")
    gain = 1 - test[f"mean_{better}"] / test[f"mean_{worse}"]
    return (
        f"{test[better]} is better than {test[worse]}: "
        f"its {name} is {gain:.1%} lower (adjusted p = {test['p_adjusted']:.2g})."
    )


def _paired_tests(table: pd.DataFrame, references: list[str], metric: str) -> list[Record]:
    others = [label for label in table if label not in references]
    pairs = [(a, b) for a in references if a in table for b in others]
    tests = []
    for a, b in pairs:
        both = table[[a, b]].to_numpy()
        x, y = both[np.isfinite(both).all(axis=1)].T
        if len(x):
            test = {"metric": metric, "a": a, "b": b, "folds": len(x), "wins_a": int((x < y).sum())}
            test |= {"mean_a": float(x.mean()), "mean_b": float(y.mean())} | _wilcoxon(x, y, len(others))
            tests.append(test | {"verdict": _model_verdict(test, len(others))})
    return tests


def compare_models(scores: pd.DataFrame, metric: str, reference: str) -> list[Record]:
    """Each stage of the reference model against every other model, on the same folds.

    The tests are made within each scheme, and on the folds of all schemes together.
    """
    labels = scores["model"].where(scores["stage"] == "final", scores["model"] + " (" + scores["stage"] + ")")
    references = list(labels[scores["model"] == reference].unique()[::-1])
    records = []
    for (dataset, output), rows in scores.assign(label=labels).groupby(["dataset", "output"], sort=False):
        table = rows.pivot(index=["scheme", "fold"], columns="label", values=metric)[rows["label"].unique()]
        parts = {scheme: table.loc[scheme] for scheme in rows["scheme"].unique()}
        for scheme, part in (({"all": table} if len(parts) > 1 else {}) | parts).items():
            place = {"dataset": dataset, "output": output, "scheme": scheme}
            records += [place | test for test in _paired_tests(part, references, metric)]
    return records
