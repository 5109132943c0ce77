"""The unit of each column: from `attrs["units"]`, or else from the brackets that end its name."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from kanbench.dimensions.pool import independent
from kanbench.dimensions.quantities import Quantity, dimension_matrix
from kanbench.dimensions.units import dimension_text, read_unit
from kanbench.equations.names import split_unit
from kanbench.errors import InputError
from kanbench.tables.columns import quoted

ADVICE = "Add the missing quantity or physical constant as a column with its unit; it may hold one value."


class Column(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def unit(self) -> str: ...

    @property
    def levels(self) -> tuple[str, ...]: ...


def read_quantities(
    inputs: Sequence[Column], outputs: Sequence[Column], given: Mapping[str, str]
) -> tuple[list[Quantity], list[Quantity]]:
    """The numeric inputs and the targets. An empty unit in `given` states a pure number."""
    numeric = [(j, column) for j, column in enumerate(inputs) if not column.levels]
    columns = numeric + [(-1, column) for column in outputs]
    texts = {c.name: c.unit or given.get(c.name, split_unit(c.name)[1] or None) for _, c in columns}
    texts |= {column.name: "" for column in outputs if column.levels}  # a probability
    if missing := [name for name, text in texts.items() if not isinstance(text, str)]:
        raise InputError(
            f"A dimensionless fit needs the unit of {quoted(missing)}. End the name with it, as in 'D [m]', "
            "or give it with --unit COL=UNIT or in X.attrs['units']. The unit of a pure number is -."
        )
    quantities = [Quantity(c.name, read_unit(str(texts[c.name]), c.name), j) for j, c in columns]
    for target in quantities[len(numeric) :]:
        _check_reachable(quantities[: len(numeric)], target)
    return quantities[: len(numeric)], quantities[len(numeric) :]


def _check_reachable(inputs: list[Quantity], target: Quantity) -> None:
    matrix, dimension = dimension_matrix([*inputs, target]), target.unit.dimension
    if len(inputs) not in independent(matrix, matrix.shape[1]):
        return
    present = {base for quantity in inputs for base, _ in quantity.unit.dimension}
    absent = " or ".join(base for base, _ in dimension if base not in present)
    reason = absent and f": no input has {absent} in its unit"
    raise InputError(
        f"No dimensionally consistent equation exists. {target.name!r} has the dimension "
        f"{dimension_text(dimension)}, which no product of powers of the inputs has{reason}. {ADVICE}"
    )
