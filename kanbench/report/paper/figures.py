"""Each figure of Tables 4 to 14 beside its rerun, and whether the two agree."""

from collections.abc import Iterator
from typing import NamedTuple

from kanbench.report.paper.published import BY_OUTPUT, MEANS, paper_cases, published_rows, rerun
from kanbench.report.results import SavedCase, SavedFit, SavedRun

# The paper's own two fits of one case differ by up to 0.002.
R2_TOLERANCE = 0.005
# Near an R² of 1 the first would pass almost anything. The MSE is judged through its root.
ERROR_FACTOR, ERRORS = 2, ("mae", "mape", "rmse", "rmspe")
TOLERANCE = (
    f"A figure is reproduced if the test R² is within {R2_TOLERANCE} of the paper's, on either side. "
    f"In Tables 5 to 14, MAE, MAPE, RMSE and RMSPE must also be within a factor of {ERROR_FACTOR}."
)
KINDS = {"spline": "spline", "symbolic": "symbolic", "final": "FNN"}  # by stage


class Figure(NamedTuple):
    case: SavedCase
    fit: SavedFit
    stage: str
    table: int
    output: str  # empty for Table 4's mean over the outputs
    published: dict[str, float]  # by metric
    found: dict[str, float]

    @property
    def gap(self) -> float:
        return self.found["r2"] - self.published["r2"]

    @property
    def error_ratios(self) -> dict[str, float]:
        """Ours over the paper's, for the errors that are outside the tolerance."""
        ratios = {key: self.found[key] / self.published[key] for key in ERRORS if key in self.published}
        return {key: ratio for key, ratio in ratios.items() if not 1 / ERROR_FACTOR <= ratio <= ERROR_FACTOR}

    @property
    def is_reproduced(self) -> bool:
        return abs(self.gap) <= R2_TOLERANCE and not self.error_ratios


def case_figures(case: SavedCase) -> Iterator[Figure]:
    for means in published_rows(MEANS, case).to_dict("records"):
        for stage, fit in (("spline", case.fits.get("pykan")), ("symbolic", rerun(case, "kan"))):
            if fit:
                found = {"r2": fit.mean("r2", stage)}
                yield Figure(case, fit, stage, 4, "", {"r2": means[f"{stage}_r2"]}, found)
    for _, row in (
        published_rows(BY_OUTPUT, case).sort_values("model", ascending=False, kind="stable").iterrows()
    ):
        if fit := rerun(case, row["model"]):
            published, found = (
                {key: float(scores[key]) for key in ("r2", *ERRORS)}
                for scores in (row, fit.scores().loc[row["output"]])
            )
            yield Figure(case, fit, fit.stage, row["table"], row["output"], published, found)


def run_figures(run: SavedRun) -> list[Figure]:
    return [figure for case in paper_cases(run) for figure in case_figures(case)]
