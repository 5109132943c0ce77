"""What an estimator calls in place of the search, when it is given a formula."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from kanbench.errors import InputError
from kanbench.models.base.inputs import TrainingData
from kanbench.models.equation.spelling import as_written
from kanbench.models.formula.parser import read_formula
from kanbench.models.formula.scope import read_constants
from kanbench.models.formula.tokens import tokenize

if TYPE_CHECKING:
    from kanbench.fitting.engine import Result


def check_formula(formula: Any, constants: Any) -> None:
    """As far as that can be done without the table."""
    declared = read_constants(constants)
    if formula is None and declared:
        raise InputError("constants belong to a formula, and none is given.")
    if formula is not None:
        if not isinstance(formula, str):
            raise InputError(f"formula must be text, such as 'C * Re**m', not a {type(formula).__name__}.")
        tokenize(formula)


def may_learn(formula: str) -> bool:
    return any(token.text == "learn" for token in tokenize(formula))


def formula_engine(text: str, constants: Any, data: TrainingData) -> Callable[..., "Result"]:
    from kanbench.fitting.given.ladder import fit_formula

    outputs = [output.name for output in data.outputs]
    formula = read_formula(text, constants, data.preparation, outputs)
    return partial(fit_formula, formula, *as_written(data.preparation.inputs, outputs, formula.own_names))
