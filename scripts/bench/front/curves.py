"""From each method's equations to its test error at every cap on size."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from kanbench.errors import InputError

CAPS = (15, 30, 60)  # nodes
OURS = "kanbench"
PEERS = ("Operon", "PySR")
NAMES = dict(zip(("kan_front", "operon_front", "pysr_front"), (OURS, *PEERS), strict=True))


def best_within(equations: list[dict[str, Any]], cap: int) -> dict[str, Any]:
    """The training rows choose."""
    return min((e for e in equations if e["size"] <= cap), key=lambda e: (e["train_error"], e["size"]))


def errors_by_cap(results: pd.DataFrame, caps: Iterable[int]) -> pd.DataFrame:
    """1 - R² on the test rows: a row for each table and cap, and a column for each method that has run."""
    digests = results.groupby("case").rows_digest.nunique()
    if changed := list(digests.index[digests > 1]):
        raise InputError(f"The methods ran on different rows of {', '.join(changed)}. Delete those results.")
    errors: dict[str, dict[tuple[str, int], float]] = {}
    for result in results.itertuples():
        for cap in caps:
            chosen = best_within(result.equations, cap)
            errors.setdefault(NAMES[result.method], {})[result.case, cap] = chosen["test_error"]
    return pd.DataFrame(errors).rename_axis(["table", "nodes"]).sort_index()


def over_better_peer(errors: pd.DataFrame) -> pd.DataFrame:
    """Only for the tables on which both peers have run."""
    better = errors.reindex(columns=list(PEERS)).min(axis="columns", skipna=False)
    return errors.div(better, axis="index").dropna(how="all")
