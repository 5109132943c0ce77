"""An equation's constants with their errors, for the page and the terminal."""

import math
from collections.abc import Iterator
from itertools import combinations

from kanbench.equations.constants import decimal
from kanbench.models.equation.constants import caveats
from kanbench.models.equation.model import EquationModel
from kanbench.report.blocks import NO_VALUE, Block, TableBlock, Text, count, folded, heading, note

_LONG_TABLE = 30  # constants; a longer table starts folded
_STRONG, _MOST_PAIRS = 0.9, 10  # of the correlations that are listed
_ERROR_DIGITS = 3


def _beside_error(value: float, error: float) -> str:
    """Down to the error's last digit."""
    if not math.isfinite(error):
        return NO_VALUE
    spread = math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) if value and error else 0
    return f"{value:.{min(max(spread + _ERROR_DIGITS, 1), 16)}g}"


def constants_table(model: EquationModel) -> TableBlock:
    rows = [
        [
            str(name),
            decimal(value),
            "undetermined" if error == math.inf else _beside_error(error, error),
            *(_beside_error(end, error) for end in ends),
        ]
        for name, value, error, *ends in model.constants_.itertuples()
    ]
    return TableBlock(["constant", "value", "standard error", "95% from", "95% to"], rows)


def _strong_correlations(model: EquationModel) -> list[Block]:
    table = model.correlations_
    values, names = table.to_numpy(), list(table.index)
    pairs = [(i, j) for i, j in combinations(range(len(names)), 2) if abs(values[i, j]) >= _STRONG]
    pairs.sort(key=lambda pair: -abs(values[pair]))
    rows = [[f"{names[i]} and {names[j]}", f"{values[i, j]:.5f}"] for i, j in pairs[:_MOST_PAIRS]]
    caption = "Such constants can only be changed together."
    if len(pairs) > _MOST_PAIRS:
        caption += f" These are the strongest {_MOST_PAIRS}."
    summary = f"{count(len(pairs), 'pair')} of constants whose errors correlate by {_STRONG} or more"
    return [folded(summary, TableBlock(["constants", "correlation"], rows, caption=caption))] if pairs else []


def constants_blocks(model: EquationModel) -> Iterator[Block]:
    if not (table := constants_table(model)).rows:
        return
    blocks: list[Block] = [Text(model.formula_, "code"), table]
    yield heading("Constants")
    yield from (
        [folded(f"The {len(table.rows):,} constants", *blocks)] if len(table.rows) > _LONG_TABLE else blocks
    )
    yield note(" ".join(caveats(model.form)))
    yield from _strong_correlations(model)


def constants_on_screen(model: EquationModel) -> str:
    """The formula is on a line of its own, to be copied into --formula."""
    if not (table := constants_table(model)).rows:
        return ""
    learned = sum(model.form.learned_sizes)
    title = "# With named constants" + (f" ({count(learned, 'node')} learned)" if learned else "")
    if len(table.rows) > _LONG_TABLE:
        return f"The report and constants.csv list the {len(table.rows):,} constants with their errors."
    return "\n".join([title, model.formula_, table.as_text(), *caveats(model.form)])
