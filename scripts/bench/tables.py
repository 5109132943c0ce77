"""Each suite's results as Markdown. Sizes (sympy nodes) and test R² are means over the outputs.

Our figures are the readable rung's, unless they are named `best`.
"""

from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean

from scripts.bench import srbench
from scripts.bench.front.report import front
from scripts.bench.markdown import markdown
from scripts.bench.problems import published_r2

_MEASURES = ["r2", "undefined_rows", "size", "scaled_size", "cpu_seconds", "peak_mb"]
_RUNGS = {"readable": "", "best": "best_"}  # with the prefix of their columns


def collect(results: list[dict[str, Any]]) -> pd.DataFrame:
    rows = []
    for result in results:
        job, shortest = result["job"], result.get("shortest_at_paper_r2", {})
        best = result.get("best", {})
        sizes = {
            "size": result.get("sizes"),
            "scaled_size": result.get("scaled_sizes"),
            "best_size": best.get("sizes"),
            "best_scaled_size": best.get("scaled_sizes"),
            "shortest_scaled_size": shortest.get("scaled_sizes"),
        }
        means = {name: np.mean(values or np.nan) for name, values in sizes.items()}
        scores = {f"best_{name}": best.get(name, np.nan) for name in ("r2", "undefined_rows")}
        rows.append(result | means | scores | job["problem"] | {"case": job["case"], "method": job["method"]})
    return pd.DataFrame(rows)


def _of(results: pd.DataFrame, method: str) -> pd.DataFrame:
    return results[results.method == method].set_index("case")


def _mean_and_range(ratios: pd.Series) -> str:
    ratios = ratios.dropna()
    if ratios.empty:
        return "not measured"
    return f"{gmean(ratios):.3g} (from {ratios.min():.3g} to {ratios.max():.3g}, {len(ratios)} cases)"


def _beside_operon(results: pd.DataFrame) -> Iterator[str]:
    for rung, prefix in _RUNGS.items():
        ours, peer = _of(results, "kan")[f"{prefix}r2"].align(_of(results, "operon").r2, join="inner")
        wins = ours >= peer.fillna(-np.inf)
        if len(wins):
            yield f"The {rung} rung is at least as accurate as Operon on {wins.sum()} of {len(wins)} cases."


def _by_case(results: pd.DataFrame) -> str:
    """Each of our fits has a row for each rung, with the time and memory of the whole fit."""
    is_ours = results.method == "kan"
    ours = results[is_ours]
    best = ours.assign(**{name: ours[f"best_{name}"] for name in _MEASURES if f"best_{name}" in ours})
    rows = pd.concat(
        [ours.assign(method="kan, readable"), best.assign(method="kan, best"), results[~is_ours]]
    )
    return markdown(rows.sort_values("case", kind="stable")[["case", "method", *_MEASURES]])


def paper(results: pd.DataFrame, _: Namespace) -> Iterator[str]:
    yield _by_case(results)
    ours, trial, pykan = (_of(results, method) for method in ("kan", "trial", "pykan"))
    ratios = pd.DataFrame(
        {
            "paper_r2": pd.Series(published_r2()),
            "readable_r2": ours.r2,
            "readable_size": ours["size"],
            "best_r2": ours.best_r2,
            "best_size": ours.best_size,
            "speedup": pykan.cpu_seconds / ours.cpu_seconds,
            "trial_speedup": pykan.cpu_seconds / trial.cpu_seconds,
            "size_ratio_at_paper_r2": ours.shortest_scaled_size / pykan.scaled_size,
        }
    ).loc[ours.index]
    if ratios.empty:
        return
    yield markdown(ratios.rename_axis("case").reset_index())
    yield "\n".join(f"- {finding}" for finding in _findings(results, ratios))


def _findings(results: pd.DataFrame, ratios: pd.DataFrame) -> Iterator[str]:
    ours, pykan = _of(results, "kan").align(_of(results, "pykan"), join="inner", axis=0)
    for rung in _RUNGS:
        above = (ratios[f"{rung}_r2"] > ratios.paper_r2).sum()
        yield (
            f"The {rung} rung is above the paper's symbolic R² on {above} of {ratios.paper_r2.count()} "
            f"cases, with a median size of {ratios[f'{rung}_size'].median():.0f}."
        )
    yield from _beside_operon(results)
    for size in ("size", "scaled_size") if len(pykan) else ():
        yield (
            f"Median {size}: readable {ours[size].median():.0f}, best {ours[f'best_{size}'].median():.0f}, "
            f"pykan's {pykan[size].median():.0f}."
        )
    yield f"pykan's CPU time over ours, geometric mean: {_mean_and_range(ratios.speedup)}."
    yield f"The same for one tuning trial: {_mean_and_range(ratios.trial_speedup)}."
    size_ratio = _mean_and_range(ratios.size_ratio_at_paper_r2)
    yield f"Scaled size of our shortest rung that reaches the paper's R², over pykan's: {size_ratio}."


def splits(results: pd.DataFrame, _: Namespace) -> Iterator[str]:
    cases = results.groupby("case", sort=False)
    table = cases.r2.agg(splits="size", median_r2="median", lowest_r2="min")
    table["largest_drop"] = table.median_r2 - table.lowest_r2
    table["median_best_r2"] = cases.best_r2.median()
    table["undefined_rows"] = cases.undefined_rows.sum()
    table["paper_r2"] = pd.Series(published_r2())
    yield markdown(table.reset_index())


def unseen(results: pd.DataFrame, _: Namespace) -> Iterator[str]:
    yield _by_case(results)
    yield from _beside_operon(results)


def scale(results: pd.DataFrame, _: Namespace) -> Iterator[str]:
    columns = ["case", "r2", "size", "best_r2", "best_size"]
    columns += ["wall_seconds", "cpu_seconds", "peak_mb", "rows_per_second"]
    yield markdown(results.reindex(columns=columns))


def feynman(results: pd.DataFrame, _: Namespace) -> Iterator[str]:
    yield markdown(results[["case", "noise", "r2", "exact", "size", "cpu_seconds"]])
    for noise, laws in results.groupby("noise"):
        accurate, exact = (laws.r2 > 0.999).sum(), laws.exact.sum()
        yield f"Noise {noise:.0%}: R² above 0.999 on {accurate} of {len(laws)} laws, exact on {exact}."


def intervals(results: pd.DataFrame, _: Namespace) -> Iterator[str]:
    coverage = results.groupby("case").coverage
    yield markdown(
        coverage.agg(splits="size", mean_coverage="mean", lowest="min", highest="max").reset_index()
    )


TABLES: dict[str, Callable[[pd.DataFrame, Namespace], Iterator[str]]] = {
    table.__name__: table for table in (paper, front, splits, unseen, scale, feynman, intervals)
} | {"srbench": srbench.report}
