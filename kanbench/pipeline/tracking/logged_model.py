"""An equation as an MLflow model: its Python export, a loader and a signature."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from kanbench.equations.validity import FLAGS
from kanbench.models.equation.model import EquationModel

if TYPE_CHECKING:
    from mlflow.models import ModelSignature

_LOADER = "kanbench_equation_loader"  # its name on the path of whoever loads the model


def save_mlflow_model(model: EquationModel, scratch: Path) -> Path:
    """Write the model's folder under `scratch`, and return it."""
    from mlflow import pyfunc

    model.export(scratch / "equation" / "equation.py", "python")
    loader = shutil.copyfile(Path(__file__).with_name("equation_loader.py"), scratch / f"{_LOADER}.py")
    pyfunc.save_model(
        str(scratch / "model"),
        loader_module=_LOADER,
        data_path=str(scratch / "equation"),
        code_paths=[str(loader)],
        signature=_signature(model),
        input_example=_typical_row(model),
        pip_requirements=["numpy"],
    )
    return scratch / "model"


def _typical_row(model: EquationModel) -> pd.DataFrame:
    """Medians and modes, which the model holds anyway: no real row leaves the machine."""
    inputs = model.preparation.inputs
    return pd.DataFrame(
        [{each.name: each.levels[int(each.fill)] if each.levels else each.fill for each in inputs}]
    )


def _signature(model: EquationModel) -> "ModelSignature":
    """Inputs are of any type: MLflow refuses a column of integers as doubles, and numbers as labels."""
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    used = model.network.used_inputs
    inputs = [ColSpec(AnyType(), name, j in used) for j, name in enumerate(model.preparation.names)]
    outputs = [ColSpec("double", name) for name in model.output_names]
    return ModelSignature(
        Schema([*inputs]), Schema([*outputs, *(ColSpec("boolean", flag) for flag in FLAGS)])
    )
