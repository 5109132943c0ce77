"""What the folds' scores allow one to say, in figures and in words."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from kanbench.network.graph import Floats

ALPHA = 0.05
_CANDIDATE = ["dataset", "model", "stage", "output"]
_METRIC_NAMES = {"rmse": "RMSE", "deviance": "deviance", "error": "error"}

Record = dict[str, Any]


def summarize(scores: pd.DataFrame) -> pd.DataFrame:
    """The mean, sample standard deviation and coefficient of variation (%) over each scheme's folds, and
    the worst errors of any fold."""
    grouped = scores.groupby([*_CANDIDATE, "scheme"], sort=False)
    summary = grouped.size().to_frame("folds")
    for metric in (name for name in ("rmse", "r2", "deviance", "error") if name in scores):
        mean, std = (
            grouped[metric].agg(lambda s, f=f: f(s, skipna=False)) for f in (pd.Series.mean, pd.Series.std)
        )
        summary[f"{metric}_mean"], summary[f"{metric}_std"] = mean, std
        summary[f"{metric}_cv"] = 100 * std / mean.abs()
    for worst in (name for name in ("max_error", "max_relative_error") if name in scores):
        summary[worst] = grouped[worst].apply(pd.Series.max, skipna=False)
    summary["test_outliers"] = grouped["test_outliers"].sum()
    return summary.reset_index()


def _differences(a: Floats, b: Floats) -> Floats:
    """a - b, where an infinite error is the largest difference, and two of them are a tie."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(a - b)


def _wilcoxon(a: Floats, b: Floats, comparisons: int) -> Record:
    p = float(stats.wilcoxon(_differences(a, b)).pvalue) if np.any(a != b) else 1.0
    return {"p": p, "p_adjusted": min(1.0, p * comparisons)}


def _signed_rank_sum(a: Floats, b: Floats) -> float:
    """The direction of Wilcoxon's test: negative if it finds `a` the lower."""
    differences = _differences(a, b)[a != b]
    return float(np.sign(differences) @ stats.rankdata(np.abs(differences)))


def _errors(scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    """A fold with no finite score is the worst of folds. Only one that was never scored is left out."""
    return scores.assign(**{metric: scores[metric].fillna(np.inf)})


def _schemes_by_rank(table: pd.DataFrame) -> list[str]:
    """Lowest error first, in the order that the test itself sees."""
    if table.shape[1] == 2:
        return list(table)[:: 1 if _signed_rank_sum(*table.to_numpy().T) < 0 else -1]
    return list(table.rank(axis=1).mean().sort_values(kind="stable").index)


def folds_needed(comparisons: int) -> int:
    """With n pairs, the smallest two-sided p that the signed-rank test can give is 2 / 2**n."""
    return int(np.ceil(np.log2(2 * comparisons / ALPHA)))


def _scheme_verdict(table: pd.DataFrame, p: float, post_hoc: list[Record], metric: str) -> str:
    name, ranked = _METRIC_NAMES[metric], _schemes_by_rank(table)
    too_few = len(table) < folds_needed(len(list(combinations(table, 2))))
    if p > ALPHA and too_few and (table.shape[1] == 2 or len(table) < 3):
        return f"{len(table)} folds are too few to tell whether the {name} depends on the scheme."
    if p > ALPHA:
        return f"No evidence that the {name} depends on the scheme (p = {p:.2g})."
    verdict = (
        f"The {name} depends on the scheme (p = {p:.2g}): "
        f"it is highest under {ranked[-1]} and lowest under {ranked[0]}."
    )
    if pairs := [f"{pair['a']} and {pair['b']}" for pair in post_hoc if pair["p_adjusted"] <= ALPHA]:
        return f"{verdict} These pairs differ: {'; '.join(pairs)}."
    if too_few:
        return f"{verdict} {len(table)} folds are too few to tell which pairs differ."
    return f"{verdict} No single pair differs after the Bonferroni correction."


def compare_schemes(scores: pd.DataFrame, metric: str) -> list[Record]:
    """For each candidate, Friedman's test on its folds x schemes table, then Wilcoxon's on each pair."""
    records = []
    for key, rows in _errors(scores[scores["scheme"] != "repeated"], metric).groupby(_CANDIDATE, sort=False):
        table = rows.pivot(index="fold", columns="scheme", values=metric)[rows["scheme"].unique()]
        table = table.dropna()
        if min(table.shape) < 2:
            continue
        pairs = list(combinations(table, 2))
        post_hoc = [
            {"a": a, "b": b} | _wilcoxon(table[a].to_numpy(), table[b].to_numpy(), len(pairs))
            for a, b in pairs
        ]
        statistic, p = None, post_hoc[0]["p"]  # Friedman's test needs three schemes that are not all tied
        if len(pairs) > 1 and table.nunique(axis=1).max() > 1:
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
    better, worse = ("a", "b") if test["signed_rank_sum"] < 0 else ("b", "a")
    verdict = (
        f"{test[better]} is better than {test[worse]}: it has the lower {name} in "
        f"{test[f'wins_{better}']} of {test['folds']} folds (adjusted p = {test['p_adjusted']:.2g})"
    )
    mean, other = test[f"mean_{better}"], test[f"mean_{worse}"]
    if mean < other:
        return f"{verdict}, and its mean is {1 - mean / other:.1%} lower."
    return (
        f"{verdict}. But the means disagree ({mean:.4g} against {other:.4g}): where it loses, it loses badly."
    )


def _paired_tests(table: pd.DataFrame, references: list[str], metric: str) -> list[Record]:
    others = [label for label in table if label not in references]
    pairs = [(a, b) for a in references if a in table for b in others]
    tests = []
    for a, b in pairs:
        x, y = table[[a, b]].dropna().to_numpy().T
        if len(x):
            test = {"metric": metric, "a": a, "b": b, "folds": len(x)}
            test |= {"wins_a": int((x < y).sum()), "wins_b": int((y < x).sum())}
            test |= {"signed_rank_sum": _signed_rank_sum(x, y)}
            test |= {"mean_a": float(x.mean()), "mean_b": float(y.mean())} | _wilcoxon(x, y, len(others))
            tests.append(test | {"verdict": _model_verdict(test, len(others))})
    return tests


def compare_models(scores: pd.DataFrame, metric: str, reference: str) -> list[Record]:
    """Each stage of the reference model against every other model, on the same folds.

    The tests are made within each scheme, and on the folds of all schemes together.
    """
    labels = scores["model"].where(scores["stage"] == "final", scores["model"] + " (" + scores["stage"] + ")")
    references = list(labels[scores["model"] == reference].unique()[::-1])
    scores, records = _errors(scores, metric).assign(label=labels), []
    for (dataset, output), rows in scores.groupby(["dataset", "output"], sort=False):
        table = rows.pivot(index=["scheme", "fold"], columns="label", values=metric)[rows["label"].unique()]
        parts = {scheme: table.loc[scheme] for scheme in rows["scheme"].unique()}
        for scheme, part in (({"all": table} if len(parts) > 1 else {}) | parts).items():
            place = {"dataset": dataset, "output": output, "scheme": scheme}
            records += [place | test for test in _paired_tests(part, references, metric)]
    return records


def fold_tests(scores: pd.DataFrame, metric: str, reference: str) -> dict[str, list[Record]]:
    """All tests on one dataset's test scores, as statistics.json holds them."""
    return {"schemes": compare_schemes(scores, metric), "models": compare_models(scores, metric, reference)}
