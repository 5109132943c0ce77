"""The paper's figures, and which cases of a run they apply to."""

from functools import cache

import pandas as pd

from kanbench.report.results import SavedCase, SavedFit, SavedRun
from kanbench.study.records import read_csv
from kanbench.tables.resources import resource

CITATION = (
    "N. R. Panczyk, O. F. Erdem and M. I. Radaideh, “Opening the Black-Box: Symbolic Regression with "
    "Kolmogorov-Arnold Networks for Energy Applications”, Energy and AI, 2025, "
    "doi 10.1016/j.egyai.2025.100595"
)
SEED, TRIALS = 42, 200
MEANS, BY_OUTPUT, RANKINGS = "table4.csv", "tables5to14.csv", "rankings.csv"
RERUNS = {"kan": "pykan", "fnn": "fnn"}  # our names for the paper's two models


@cache
def published_table(name: str) -> pd.DataFrame:
    return read_csv(resource("data") / "published" / name, ("section",))


def published_rows(name: str, case: SavedCase) -> pd.DataFrame:
    """A caveat means that the data are not the paper's, so its figures are withheld."""
    table = published_table(name)
    return table[(table["dataset"] == case.spec["published"]) & (not case.spec["caveat"])]


def paper_cases(run: SavedRun) -> list[SavedCase]:
    return [] if run.compares else [case for case in run.cases if case.spec["published"]]


def is_searched(fit: SavedFit) -> bool:
    """Whether pykan's splines went through our search, which is not the paper's conversion."""
    return fit.result["params"].get("symbolize") == "kanbench"


def rerun(case: SavedCase, model: str) -> SavedFit | None:
    """The fit whose last stage repeats the paper's symbolic "kan" or its "fnn"."""
    fit = case.fits.get(RERUNS[model])
    return None if fit is None or is_searched(fit) else fit
