"""The rows on which a saved model is scored. All are test rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kanbench.errors import InputError
from kanbench.models.equation.model import EquationModel
from kanbench.tables.columns import find_column, matching_columns, quoted
from kanbench.tables.datasets.dataset import Dataset


def check_units(model: EquationModel, units: dict[str, str], targets: list[str]) -> None:
    """Of the targets. The model's own preparation checks those of the inputs."""
    if len(targets) != len(model.outputs):
        raise InputError(
            f"The model predicts {quoted(list(model.output_names))}, so it needs one target for each."
        )
    for name, output in zip(targets, model.outputs, strict=True):
        if units.get(name) and output.unit and units[name] != output.unit:
            raise InputError(f"Column {name!r} is in {units[name]}, but the model gives {output.unit}.")


def as_test_rows(data: Dataset, model: EquationModel) -> tuple[Dataset, pd.DataFrame]:
    """Also the model's inputs under its own names. One that the chosen rung does not read may be absent."""
    check_units(model, data.units, list(data.y.columns))
    model.flags(data.X)  # which names a missing column, or one in other units
    columns, absent = {}, set()
    others = [name for name in data.X if name not in model.preparation.columns]
    for position, column in enumerate(model.preparation.inputs):
        if column.name in data.X or matching_columns(column.name, others):
            columns[column.name] = data.X[
                column.name if column.name in data.X else find_column(column.name, others)
            ]
        else:
            columns[column.name] = column.levels[int(column.fill)] if column.levels else column.fill
            absent.add(position)
    rungs = model.ladder.rungs if model.ladder else ()
    notes = [
        f"The file lacks {quoted([model.preparation.names[j] for j in lacking])}, so rung {number} is scored "
        "with the training median or mode there."
        for number, rung in enumerate(rungs)
        if (lacking := sorted(absent.intersection(rung.network.used_inputs)))
    ]
    scored = replace(data, train=np.arange(0), test=np.arange(len(data.X)), notes=data.notes + notes)
    return scored, pd.DataFrame(columns, index=data.X.index)
