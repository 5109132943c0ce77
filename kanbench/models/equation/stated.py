"""A rung's stated errors, and whether they meet the tolerance, in sentences and as columns of the ladder."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from kanbench.equations.equation import Variable
from kanbench.loss_names import ERROR_NAMES, RELATIVE
from kanbench.network.agreement import Agreement
from kanbench.network.ladder import Ladder, Rung


def percent(share: float) -> str:
    return f"{float(f'{100 * share:.3g}'):g}%"


def error_text(error: float, loss: str, unit: str = "") -> str:
    return percent(error) if loss in RELATIVE else f"{error:.3g} {unit}".strip()


def ratio_text(mean: float, std: float) -> str:
    """The mean to the second digit of the standard deviation."""
    places = min(max(1 - math.floor(math.log10(std)), 2), 6) if 0 < std < math.inf else 3
    return f"{mean:.{places}f} ± {std:.{places}f}"


def error_lines(rung: Rung, position: int, output: Variable, loss: str) -> Iterator[str]:
    if not rung.agreements:
        return
    found, figures = rung.agreements[position], {}
    if loss in ERROR_NAMES:
        figures[ERROR_NAMES[loss]] = error_text(rung.errors[position], loss, output.unit)
    figures.setdefault(ERROR_NAMES["max_error"], error_text(found.max_error, "max_error", output.unit))
    if math.isfinite(found.max_relative_error):
        figures.setdefault(ERROR_NAMES["max_relative_error"], percent(found.max_relative_error))
    yield f"  Each row predicted without it: {', '.join(map(' '.join, figures.items()))}."
    if math.isfinite(found.ratio_mean):
        yield (
            f"  Predicted over measured: {ratio_text(found.ratio_mean, found.ratio_std)} (mean ± standard "
            f"deviation), with {percent(found.within_10)} within 10% and {percent(found.within_20)} "
            "within 20%."
        )


def meets(rung: Rung, tolerance: float) -> bool:
    return all(error <= tolerance for error in rung.errors)


def _verdicts(
    outputs: Sequence[Variable], ladder: Ladder, rung: int, loss: str
) -> Iterator[tuple[bool, str]]:
    """For each output, whether any rung meets the tolerance, and a sentence."""
    for k, output in enumerate(outputs if ladder.tolerance else ()):
        errors, tolerance = [each.errors[k] for each in ladder.rungs], ladder.tolerance or 0
        asked, own, least = (error_text(e, loss, output.unit) for e in (tolerance, errors[rung], min(errors)))
        about, name = f"equation for {output.name!r}", f"{ERROR_NAMES[loss]} on held-out rows"
        if min(errors) > tolerance:
            yield False, f"No {about} meets the tolerance of {asked}: the least {name} is {least}."
        else:
            verdict = "meets" if errors[rung] <= tolerance else "does not meet"
            yield True, f"This {about} {verdict} the tolerance of {asked}: its {name} is {own}."


def tolerance_notes(outputs: Sequence[Variable], ladder: Ladder, rung: int, loss: str) -> list[str]:
    return [sentence for _, sentence in _verdicts(outputs, ladder, rung, loss)]


def tolerances_missed(outputs: Sequence[Variable], ladder: Ladder, loss: str) -> list[str]:
    return [sentence for is_met, sentence in _verdicts(outputs, ladder, ladder.default, loss) if not is_met]


def ladder_columns(ladder: Ladder, loss: str) -> dict[str, Sequence[float]]:
    """Over several outputs, errors are the largest and the other figures are means."""
    if not all(rung.agreements for rung in ladder.rungs):
        return {}
    figures = np.array([rung.agreements for rung in ladder.rungs])
    columns = {"error": [max(rung.errors) for rung in ladder.rungs]} if loss in ERROR_NAMES else {}
    for name, values in zip(Agreement._fields, figures.transpose(2, 0, 1), strict=True):
        if name == "max_error" or not np.isnan(values).all(axis=0).any():
            columns[name] = (values.max(axis=1) if name.startswith("max") else values.mean(axis=1)).tolist()
    if ladder.tolerance:
        columns["meets_tolerance"] = [meets(rung, ladder.tolerance) for rung in ladder.rungs]
    return dict(columns)
