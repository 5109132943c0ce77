"""`refit` and `score`: runs whose table and model are set up from a saved model."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from kanbench.errors import InputError
from kanbench.models.equation.model import EquationModel
from kanbench.models.formula.renaming import formula_for
from kanbench.models.saved import file_checksum
from kanbench.pipeline.cli.saved import load_chosen, read_rows
from kanbench.pipeline.plan.overrides import formula_words, key_of, literal, structured
from kanbench.pipeline.plan.scoring import check_units
from kanbench.tables.columns import find_column, matching_columns


def _constraints(model: EquationModel) -> dict[str, list[str]]:
    directions = model.equation.certificate.monotone
    used = [(model.preparation.names[j], directions[j]) for j in model.network.used_inputs]
    return {
        "increasing": [name for name, direction in used if direction > 0],
        "decreasing": [name for name, direction in used if direction < 0],
    }


def from_saved(command: str, options: Namespace) -> tuple[dict[str, Any], list[str]]:
    """The dataset's settings and the overrides that the model stands for."""
    model = load_chosen(options)
    if model.ladder is None:
        raise InputError("This model has no equation: it was fitted with symbolic=False.")
    reading = [word for word in options.overrides if key_of(word).startswith("dataset.read.")]
    rows = read_rows(model, Namespace(**vars(options) | {"overrides": reading}))
    model.flags(rows)  # which names a missing column, or one in other units
    targets = [find_column(name, rows.columns) for name in model.output_names]
    check_units(model, rows.attrs.get("units", {}), targets)
    inputs = [
        column
        for position, column in enumerate(model.preparation.inputs)
        if position in model.network.used_inputs
        or (command == "score" and matching_columns(column.name, rows.columns))
    ]
    table = {
        "targets": targets,
        "inputs": [column.name for column in inputs],
        "categorical": [column.name for column in inputs if column.levels],
        "numeric": [column.name for column in inputs if not column.levels],
        "exposure": options.exposure or model.exposure,
        "loss": options.loss or model.loss,
        "tweedie_power": model.tweedie_power,
        "classes": list(model.classes) or None,
        "test_size": 0,
    }
    if table["loss"] == "quantile":
        table["quantile"] = model.quantile
    if command == "score":
        path = str(Path(options.model).absolute())
        words = [literal("model.path", path), literal("model.checksum", file_checksum(path))]
        return table, ["experiment=score", *words, f"model.rung={model.rung}"]
    constants = [f"{name}={value!r}" for name, value in model.constants_["value"].to_dict().items()]
    formula = formula_for(model, [find_column(column.name, rows.columns) for column in inputs], targets)
    words = ["experiment=fit", *formula_words(formula, constants)]
    if (bounds := model.equation.certificate.required) != (None, None):
        words.append(structured("++model.bounds", bounds))
    return table | _constraints(model), words
