"""Tables of a panel's results, alone or as ratios to another run's."""

import numpy as np
import pandas as pd

from scripts.panel.measure import CAPS

_FIGURES = ["best", "default", *(f"at_{cap}" for cap in CAPS), "best_size", "default_size", "seconds"]
# Below this share of the variance, an error is as good as none, and its ratios would swamp the mean.
_NEGLIGIBLE = 1e-5
_WIDEST_RATIO = 3.0  # one table's ratio counts as this at most, for the same reason


def _logarithms(results: pd.DataFrame) -> pd.DataFrame:
    return np.log(results.set_index(["group", "name", "seed"])[_FIGURES] + _NEGLIGIBLE)


def of_laws(results: pd.DataFrame) -> str:
    rates = results.groupby("group", sort=False).agg(
        laws=("found", "size"), found=("found", "mean"), seconds=("seconds", "mean")
    )
    if (is_refused := results.get("refusal", pd.Series("", results.index)).astype(bool)).any():
        rates["refused"] = is_refused.groupby(results["group"]).sum()
        rates["found_with_units"] = (
            (results["found"].astype(bool) & ~is_refused).groupby(results["group"]).sum()
        )
    missed = results[~results["found"].astype(bool)]["name"]
    return f"{rates.round(3)}\nMissed: {' '.join(missed)}"


def of_tables(results: pd.DataFrame, reference: pd.DataFrame | None, by: str) -> str:
    """Geometric means. Against a reference, `+-` is the standard error of the ratio for `best`."""
    figures = _logarithms(results)
    if reference is not None:
        widest = np.log(_WIDEST_RATIO)
        figures = (figures - _logarithms(reference)).dropna().clip(-widest, widest)
    means = figures.groupby(by, sort=False).mean()
    means.loc["all"] = figures.mean()
    table = np.exp(means)
    if reference is not None:
        table["+-"] = [*figures["best"].groupby(by, sort=False).sem(), figures["best"].sem()]
    else:
        errors = results.groupby(["group", "name"], sort=False)["best"]
        spread = np.log((errors.max() + _NEGLIGIBLE) / (errors.min() + _NEGLIGIBLE))
        table["worst/best"] = np.exp([*spread.groupby(by, sort=False).mean(), spread.mean()])
    return table.to_string(float_format="{:.3g}".format)
