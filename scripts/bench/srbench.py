"""The srbench suite: the black-box track of SRBench (La Cava et al. 2021), beside its published results."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from kanbench.errors import InputError
from scripts.bench.jobs import Job
from scripts.bench.markdown import markdown

SEEDS = (860, 5390, 6265, 11284, 11964, 15795, 21575, 22118, 23654, 29802)
SPLIT = {"target": "target", "separator": "\t", "test_size": 0.25}
_MOST_TRAINING_ROWS = 10_000
_SUFFIX = ".tsv.gz"
_OURS = "kanbench"
_FEW_ROWS = 300  # in the whole set
_DECIMALS = 4  # of the published R², so that a tie is a tie


def _folder(arguments: Namespace) -> Path:
    folder = arguments.tables and arguments.tables / "srbench"
    if not (folder and (folder / "published.csv").is_file() and any(folder.glob(f"*{_SUFFIX}"))):
        raise InputError(
            "The srbench suite needs --tables, a folder in which srbench/ holds PMLB's sets as "
            f"NAME{_SUFFIX}, and each method's medians as published.csv, with the columns dataset, method, "
            "r2, size and seconds."
        )
    return folder.resolve()


def jobs(arguments: Namespace) -> Iterator[Job]:
    paths = sorted(_folder(arguments).glob(f"*{_SUFFIX}"))
    for seed in SEEDS[: arguments.seeds]:  # outermost, so that an interrupted run has covered every set
        for path in paths:
            problem = {"path": str(path), **SPLIT, "seed": seed, "most_rows": _MOST_TRAINING_ROWS}
            yield Job(path.name.removesuffix(_SUFFIX), "kan_best", "public_table", problem)


def report(results: pd.DataFrame, arguments: Namespace) -> Iterator[str]:
    ours = results.groupby("case")[["r2", "size", "cpu_seconds", "rows"]].median()
    ours["seeds"] = results.groupby("case").size()
    published = pd.read_csv(_folder(arguments) / "published.csv")
    if unpublished := sorted(set(ours.index) - set(published.dataset)):
        raise InputError(f"published.csv has no results for {', '.join(unpublished)}.")
    r2 = published.pivot(index="dataset", columns="method", values="r2").loc[ours.index]
    ours["best_published_r2"] = r2.max(axis="columns")
    r2[_OURS] = ours.r2.round(_DECIMALS)
    ranks = r2.rank(axis="columns", ascending=False)
    is_friedman = ours.index.str.contains("_fri_")
    groups = {
        "all": ours.index,
        "Friedman": ours.index[is_friedman],
        "others": ours.index[~is_friedman],
        f"under {_FEW_ROWS} rows": ours.index[ours.rows < _FEW_ROWS],
    }
    groups = {name: sets for name, sets in groups.items() if len(sets)}

    yield "Test R² of the best rung: the median over seeds, then over sets."
    yield markdown(pd.DataFrame([_summary(name, ours.loc[s], ranks.loc[s]) for name, s in groups.items()]))
    yield (
        "Mean ranks by R². Ties share a rank, and a method is ranked on the sets for which it has a result. "
        "Each method counts its own size and was timed on its own machine, so those compare only roughly."
    )
    methods = pd.DataFrame({name: ranks.loc[sets].mean() for name, sets in groups.items()})
    costs = published[published.dataset.isin(ours.index)].groupby("method")[["size", "seconds"]].median()
    costs.loc[_OURS] = ours[["size", "cpu_seconds"]].median().to_list()
    methods = methods.assign(median_r2=r2.median()).join(costs.add_prefix("median_"))
    yield markdown(methods.sort_values("all").reset_index())
    yield markdown(ours.assign(rank=ranks[_OURS]).reset_index())


def _summary(name: str, ours: pd.DataFrame, ranks: pd.DataFrame) -> dict[str, object]:
    mean_ranks = ranks.mean().dropna()
    others = mean_ranks.drop(_OURS)
    return {
        "group": name,
        "sets": len(ours),
        "median_r2": ours.r2.median(),
        "mean_rank": mean_ranks[_OURS],
        "place": f"{1 + (others < mean_ranks[_OURS]).sum()} of {len(mean_ranks)}",
        "best_published": f"{others.idxmin()}, {others.min():.3g}",
        "median_size": ours["size"].median(),
        "median_cpu_seconds": ours.cpu_seconds.median(),
    }
