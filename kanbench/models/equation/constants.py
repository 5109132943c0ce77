"""An equation's named constants as tables and sentences."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from kanbench.formulas.writing import Input, write_outputs
from kanbench.network.form import Estimates, Form
from kanbench.network.graph import Network
from kanbench.network.ladder import Rung
from kanbench.network.size import count_constants
from kanbench.network.surgery import select
from kanbench.tables.columns import quoted

CONDITIONAL = "Standard errors and 95% intervals are conditional on the form: they assume that it is right"
_CHOSEN = ", and do not count that it was chosen on the same rows"
_MOST_LISTED = 30  # constants, in a summary


def form_without_errors(network: Network, inputs: Sequence[Input], outputs: Sequence[str]) -> Form:
    """For an equation that was saved without the errors of its constants."""
    networks = [select(network, k) for k in range(len(outputs))]
    text, names = write_outputs(network, networks, inputs, outputs)
    values = [
        tuple(float(own.constants[at]) for at in named.values())
        for own, named in zip(networks, names, strict=True)
    ]
    return Form(
        text, tuple(Estimates(tuple(n), v, (None,) * len(v)) for n, v in zip(names, values, strict=True))
    )


def count(rung: Rung) -> int:
    """A user's constant counts once, however often it is printed."""
    if rung.form and rung.form.is_given:
        return sum(len(own.names) for own in rung.form.estimates)
    return count_constants(rung.network)


def constants_table(form: Form) -> pd.DataFrame:
    """An error is infinite where the rows cannot tell a constant from others, and NaN if there is none."""
    rows = {}
    for own in form.estimates:
        indistinct = {name for group in own.indistinct for name in group}
        reaches = iter(own.reaches)
        for name, value, known in zip(own.names, own.values, own.errors, strict=True):
            error = math.inf if name in indistinct else math.nan if known is None else known
            reach = error if known is None else next(reaches)
            rows[name] = value, error, value - reach, value + reach
    columns = ["value", "std_error", "lower", "upper"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="name"), columns, dtype=np.float64)


def correlation_table(form: Form) -> pd.DataFrame:
    """NaN for a constant with no standard error, and between two outputs."""
    names = [name for own in form.estimates for name in own.names]
    table = pd.DataFrame(np.nan, names, names)
    for own in form.estimates:
        known = [name for name, error in zip(own.names, own.errors, strict=True) if error is not None]
        below = np.zeros((len(known), len(known)))
        below[np.tril_indices(len(known), -1)] = own.correlations
        table.loc[known, known] = below + below.T + np.eye(len(known))
    return table


def warnings_on(form: Form) -> list[str]:
    """A sentence for each group of constants that the rows cannot tell apart."""
    return [
        f"The rows cannot tell {quoted(list(group))} apart: other values of them fit as well. "
        "Write a number in place of one."
        for own in form.estimates
        for group in own.indistinct
    ]


def caveats(form: Form) -> list[str]:
    """How to read the table of constants."""
    table = constants_table(form)
    lacking = list(table.index[table["std_error"].isna()])
    if len(lacking) == len(table):
        return ["The constants have no standard errors."] if lacking else []
    is_chosen = not form.is_given or any(form.learned_sizes)
    sentences = [CONDITIONAL + (_CHOSEN if is_chosen else "") + ".", *warnings_on(form)]
    if lacking:
        sentences.append(
            f"There is none for {quoted(lacking)}, since a small change there moves no prediction."
        )
    return sentences


def listing(form: Form) -> list[str]:
    """Lines for a terminal."""
    table = constants_table(form)
    if table.empty:
        return []
    formats = {"value": "{:.10g}", "std_error": "{:.4g}", "lower": "{:.6g}", "upper": "{:.6g}"}
    formatters = {column: pattern.format for column, pattern in formats.items()}
    text = table.rename_axis(None).to_string(formatters=formatters, max_rows=_MOST_LISTED, na_rep="")
    return [f"Formula: {form.text}", text, *caveats(form)]
