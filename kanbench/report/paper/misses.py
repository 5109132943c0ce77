"""What the run's own files say about a figure that was not reproduced."""

import math
from collections.abc import Iterator

from kanbench.report.blocks import share
from kanbench.report.paper.figures import R2_TOLERANCE, Figure, case_figures
from kanbench.report.tables import METRICS

_FEW_ROWS = 0.01  # of the test rows
_MOST_OF_THE_ERROR = 0.5
_HEAVY_TAIL = 2  # RMSE over MAE, which is 1.25 for normal errors

COMMON_CAUSE = (
    "Each published figure is one run. L-BFGS and Adam amplify any difference in rounding, so the same seed "
    "ends in another fit on another machine. Table 4 also holds the best of 200 trials, chosen on the "
    "test rows, and a rerun does not inherit that luck."
)


def explanation(figure: Figure) -> str:
    if not math.isfinite(figure.gap):
        return "The rerun has no finite score."
    causes = [*_other_settings(figure), *_other_errors(figure), *_few_rows(figure)]
    if figure.stage == "symbolic":
        causes += _conversion(figure)
    elif abs(figure.gap) > R2_TOLERANCE:
        causes += _training(figure)
    return " ".join(causes)


def _other_settings(figure: Figure) -> Iterator[str]:
    used, published = figure.fit.result["params"], figure.case.spec[figure.fit.name]
    if changed := [key for key, value in published.items() if used[key] != value]:
        yield f"The rerun does not have the paper's {', '.join(changed)}."


def _other_errors(figure: Figure) -> Iterator[str]:
    if abs(figure.gap) <= R2_TOLERANCE:
        key, ratio = next(iter(figure.error_ratios.items()))
        yield f"R² agrees, but the {METRICS[key].rstrip(' %')} is {ratio:.2g} times the paper's."


def _few_rows(figure: Figure) -> Iterator[str]:
    rows = figure.fit.predictions
    rows = rows[rows["output"] == figure.output] if figure.output else rows
    predicted = rows["spline" if figure.stage == "spline" else "predicted"]
    variances = rows.groupby("output")["actual"].transform("var", ddof=0)
    errors = ((predicted - rows["actual"]) ** 2 / variances).groupby(rows["row"]).sum()
    count = math.ceil(_FEW_ROWS * len(errors))
    if (held := errors.nlargest(count).sum() / errors.sum()) >= _MOST_OF_THE_ERROR:
        yield f"{count} of the {len(errors)} test rows hold {held:.0%} of the squared error."
    if figure.output and (tail := figure.published["rmse"] / figure.published["mae"]) >= _HEAVY_TAIL:
        yield f"The paper's RMSE is {tail:.1f} times its MAE, so a few rows decide its figure."


def _training_r2(figure: Figure, stage: str) -> float:
    scores = figure.fit.scores(stage, "train")["r2"]
    return scores[figure.output] if figure.output else scores.mean()


def _training(figure: Figure) -> Iterator[str]:
    trained = _training_r2(figure, figure.stage)
    if figure.gap > 0:
        yield f"Training ended in a better fit than the paper's, with {share(trained)} on its own rows."
    elif trained >= figure.published["r2"] - R2_TOLERANCE:
        yield f"The rerun has {share(trained)} on its training rows, and loses the rest on new ones."
    else:
        yield f"Training ended in a poorer fit than the paper's, with only {share(trained)} on its own rows."


def _conversion(figure: Figure) -> Iterator[str]:
    """Whether the gap was there before the splines became functions."""
    spline, symbolic = [each for each in case_figures(figure.case) if each.table == 4]
    before, after = (_training_r2(figure, stage) for stage in ("spline", "symbolic"))
    change = f"On the training rows, converting the splines takes R² from {share(before)} to {share(after)}."
    if not figure.output:
        published = symbolic.published["r2"] - spline.published["r2"]
        cause = "conversion" if (after - before - published) / figure.gap >= 0.5 else "splines"
        yield f"{change} The paper's changes by {published:+.4f}, so most of the gap comes from the {cause}."
    elif symbolic.is_reproduced:
        yield f"{change} The case's mean agrees with Table 4, which is another of the paper's fits."
    else:
        yield f"{change} The case's mean in Table 4 is missed too."
