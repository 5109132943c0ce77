"""How much work a fit gets."""

import math

from kanbench.errors import InputError
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.sampling import most_search_rows
from kanbench.fitting.settings import Settings

_LEAST_WORK, _WORK_PER_ROW = 1.0, 1 / 1500
_USUAL_INPUTS = 12
_WIDTH_POWER, _MOST_WIDTH = 0.3, 10  # the work grows by this power of the inputs, up to this many times those
_OUTPUTS_POWER = 0.4  # the total grows as the number of outputs to this power
_TOLERANCE_FACTOR = 3  # the search goes on at each shorter size
_SEARCH_SHARE = 0.5  # of `max_time`
# The seconds that an output needs whatever the search: in any case, and for each cell of the table
_LEAST_SECONDS = 0.03, 2e-7


def work_per_output(settings: Settings, table: Problem, outputs: int) -> float:
    """More rows and inputs make each step dearer."""
    rows = min(table.n_rows, most_search_rows(table))
    width = min(max(table.n_inputs / _USUAL_INPUTS, 1), _MOST_WIDTH) ** _WIDTH_POWER
    total = settings.effort * (_LEAST_WORK + _WORK_PER_ROW * rows) * width * outputs**_OUTPUTS_POWER
    total *= _TOLERANCE_FACTOR if settings.tolerance else 1
    return min(total, _SEARCH_SHARE * (settings.max_time or math.inf)) / outputs


def effort_per_output(settings: Settings, outputs: int) -> float:
    """What gives an output that is fitted alone the work that it has among that many."""
    return settings.effort * outputs ** (_OUTPUTS_POWER - 1)


def check_time_suffices(settings: Settings, rows: int, inputs: int, outputs: int) -> None:
    least = outputs * (_LEAST_SECONDS[0] + _LEAST_SECONDS[1] * rows * inputs)
    if (settings.max_time or math.inf) < least:
        raise InputError(
            f"max_time={settings.max_time:g} is too short for {outputs:,} outputs on {rows:,} rows of "
            f"{inputs:,} inputs. Allow at least {math.ceil(1.2 * least):,} seconds."
        )
