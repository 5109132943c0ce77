"""The front suite's results, as Markdown and as a plot."""

from argparse import Namespace
from collections.abc import Iterator

import pandas as pd
from scipy.stats import gmean

from scripts.bench.front import plot
from scripts.bench.front.curves import CAPS, NAMES, OURS, best_within, errors_by_cap, over_better_peer
from scripts.bench.markdown import markdown


def front(results: pd.DataFrame, arguments: Namespace) -> Iterator[str]:
    errors = errors_by_cap(results, CAPS)
    ratios = over_better_peer(errors)
    yield (
        "1 - R² on the test rows, of each method's best equation on the training rows within the cap. "
        "Size is sympy's node count of the printed text. PySR is version 0.16.8, of early 2024."
    )
    yield markdown(errors.assign(over_better_peer=ratios.get(OURS, float("nan"))).reset_index())
    if not ratios.empty:
        yield "Geometric means over the tables of 1 - R², over that of the better peer on each:"
        yield markdown(
            pd.DataFrame([_means(ratios[method].dropna()) for method in ratios if ratios[method].count()])
        )
    costs = _costs(results)
    yield markdown(costs.reset_index())
    curves = errors_by_cap(results, plot.SIZES).dropna()  # the tables on which all have run
    if not curves.empty:
        plot.draw(curves, costs.median_cpu_seconds, arguments.out / "front.png")
        yield "![Unexplained variance against size](front.png)"


def _means(ratios: pd.Series) -> dict[str, object]:
    means = {f"{cap} nodes": gmean(at_cap) for cap, at_cap in ratios.groupby("nodes")}
    return {"method": ratios.name, "tables": len(ratios) // len(CAPS), **means}


def _costs(results: pd.DataFrame) -> pd.DataFrame:
    """With the number of scored equations that were undefined on a test row, and got the mean there."""
    runs = results.assign(
        method=results.method.map(NAMES),
        share=results.cpu_seconds / results.wall_seconds,
        undefined=[
            sum(best_within(equations, cap)["undefined_rows"] > 0 for cap in CAPS)
            for equations in results.equations
        ],
    )
    return runs.groupby("method", sort=False).agg(
        median_cpu_seconds=("cpu_seconds", "median"),
        most_cpu_seconds=("cpu_seconds", "max"),
        least_share_of_core=("share", "min"),
        equations_undefined_on_a_test_row=("undefined", "sum"),
    )
