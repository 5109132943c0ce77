"""The equations of one fit, as starts for the search of another."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from kanbench.equations.equation import Variable
from kanbench.errors import InputError
from kanbench.models.equation.model import EquationModel
from kanbench.network.graph import Network
from kanbench.network.storage import NetworkRecord, Record
from kanbench.tables.preparation.matrix import Preparation

Columns = tuple[tuple[str, tuple[str, ...]], ...]  # each one's name and levels


def _columns(preparation: Preparation, outputs: Sequence[Variable]) -> Columns:
    inputs = [(column.name, tuple(column.levels)) for column in preparation.inputs]
    return (*inputs, *((output.name, output.levels) for output in outputs))


class Seed(Record):
    """All that a search needs of a model, which is far less than its file holds."""

    columns: Columns
    networks: list[NetworkRecord]

    @classmethod
    def of(cls, model: EquationModel) -> Self:
        ladder = model.ladder
        rungs = [ladder.rungs[i] for i in sorted({ladder.default, ladder.best})] if ladder else []
        networks = [NetworkRecord.of(rung.network) for rung in rungs]
        return cls(columns=_columns(model.preparation, model.outputs), networks=networks)


def seed_networks(
    seeds: Iterable[Any], preparation: Preparation, outputs: Sequence[Variable]
) -> list[Network]:
    """Of the models or seeds that have these very columns and levels."""
    found = list[Network]()
    for given in seeds:
        if not isinstance(given, Seed | EquationModel):
            raise InputError(
                f"seeds must be models, such as an estimator's model_, not a {type(given).__name__}."
            )
        seed = given if isinstance(given, Seed) else Seed.of(given)
        if seed.columns == _columns(preparation, outputs):
            found += (network.restore() for network in seed.networks)
    return found
