"""Saying where a formula fails its proof."""

from collections.abc import Sequence

import numpy as np

from kanbench.errors import InputError
from kanbench.fitting.given.refining import allowed_rows, deviance
from kanbench.fitting.given.subdivision import PiecewiseProblem
from kanbench.formulas.lowering import Draft, printed_network
from kanbench.formulas.tree import constant_names
from kanbench.formulas.writing import Input
from kanbench.loss_names import LOG_LOSS
from kanbench.network.graph import Floats, Network, Shape
from kanbench.network.intervals import HIGH, LOW
from kanbench.network.library import FUNCTIONS
from kanbench.network.proof import value_bounds

_CONSTANTS_SHOWN = 8
_NO_PROBABILITY = (
    "but for two classes it is the probability, and must stay strictly between 0 and 1. "
    "To give the log-odds, write 1/(1 + exp(-(...))) around them."
)


def _place(point: Floats, positions: Sequence[int], inputs: Sequence[Input]) -> str:
    words = [
        f"{inputs[j].name} = "
        + (repr(inputs[j].levels[int(point[j])]) if inputs[j].levels else f"{point[j]:.6g}")
        for j in positions
    ]
    return f"at {', '.join(words)}" if words else "everywhere"


def _middle(piece: Floats) -> Floats:
    """A piece that holds zero is a speck around it."""
    return np.where(piece[:, LOW] * piece[:, HIGH] > 0, piece[:, [LOW, HIGH]].mean(axis=1), 0.0)


def _cause(network: Network, piece: Floats, inputs: Sequence[Input]) -> str:
    factor = list(network.factors())[value_bounds(network.program, network.program.theta, piece)[0]]
    what = "it overflows"
    if isinstance(factor, Shape) and factor.function == "power" and factor.exponent % 1:
        what = "a fractional power's base is negative" + (" or zero" if factor.exponent < 0 else "")
    elif isinstance(factor, Shape) and factor.exponent < 0:
        what = "it divides by zero"
    elif isinstance(factor, Shape) and FUNCTIONS[factor.function].kind in ("pole", "bounded"):
        what = f"the argument of {factor.function} leaves its domain"
    numeric = [j for j in sorted(network.inputs_behind[factor.source]) if not inputs[j].levels]
    return f"{_place(_middle(piece), numeric, inputs)}, where {what}"


def _check_overlap(problem: PiecewiseProblem, network: Network, output: str) -> None:
    if problem.settings.loss != LOG_LOSS:
        return
    probability = network.predict(problem.X)[:, 0]
    is_right = (np.abs(probability - problem.y) < 0.5) | np.isnan(probability)
    if is_right.all() and np.isfinite(probability).any():
        raise InputError(
            f"The classes of {output!r} do not overlap, so the formula's constants grow without limit. "
            "Write a number for the steepness, or fit without a formula."
        )


def check_proved(problem: PiecewiseProblem, draft: Draft, inputs: Sequence[Input], output: str) -> None:
    network, names = printed_network(draft), constant_names(draft.expression)
    names = names if deviance(problem, draft) < np.inf else []
    values = ", ".join(f"{name} = {draft.values[name]:.6g}" for name in names[:_CONSTANTS_SHOWN])
    if len(names) > _CONSTANTS_SHOWN:
        values += ", ..."
    fitted = f" The best constants found are {values}." if names else ""
    if (piece := problem.cover(network, problem.tight_box, with_constraints=False)[1]) is not None:
        _check_overlap(problem, network, output)
        raise InputError(
            f"The formula for {output!r} is undefined {_cause(network, piece, inputs)}.{fitted} "
            "It must be defined wherever each input is within the range of the rows, or the one in `ranges`. "
            "Change it, give other starting values, or fit the rows on one side."
        )
    if not (is_allowed := allowed_rows(problem, draft)).all():
        row = problem.X[is_allowed.argmin()]
        reason = f"which the {problem.settings.loss} loss does not allow.{fitted}"
        raise InputError(
            f"The formula for {output!r} gives {network.predict(row[None])[0, 0]:.6g} "
            f"{_place(row, network.used_inputs, inputs)}, "
            + (_NO_PROBABILITY if problem.settings.loss == LOG_LOSS else reason)
        )
    if (piece := problem.cover(network, problem.tight_box, with_constraints=True)[1]) is not None:
        numeric = [j for j in network.used_inputs if not inputs[j].levels]
        raise InputError(
            f"No constants were found with which the formula for {output!r} is proved to meet the "
            f"constraints. The best fit fails {_place(_middle(piece), numeric, inputs)}.{fitted}"
        )
