"""What a dataset's YAML file may say."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, with_config

from kanbench.errors import InputError
from kanbench.loss_names import LossName
from kanbench.tables.columns import suggestion
from kanbench.tables.reading.options import ReadOptions
from kanbench.tables.resources import resource

USUAL_TEST_SIZE = 0.3
_STRICT = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


def _listed(value: Any) -> Any:
    return () if value is None else (value,) if isinstance(value, str | int | float) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


@dataclass(frozen=True)
class ColumnUnit:
    column: str
    unit: str


@dataclass(frozen=True)
class Cap:
    column: str
    min: float | None = None
    max: float | None = None


@dataclass(frozen=True)
class Filter(Cap):
    values: Names = ()  # if given, the labels to keep


@dataclass(frozen=True)
class Join:
    """A second table with one row for each value of `key`."""

    key: str | None = None
    path: str | None = None
    openml: int | None = None


@with_config(_STRICT)
@dataclass(frozen=True)
class DatasetSpec:
    name: str = "table"
    title: str = ""
    caveat: str = ""  # shown wherever the dataset's figures are
    # Where the rows come from. `path` overrules `files` and `openml`.
    path: str | None = None
    test_path: str | None = None
    files: Names = ()  # of the manifest, side by side
    test_files: Names = ()
    folder: str | None = None  # holds `files`, for machines without a network
    openml: int | None = None
    join: Join = Join()
    read: ReadOptions = ReadOptions()
    recipe: Literal["microreactor"] | None = None
    # The columns' roles
    targets: Names = ()
    inputs: Names = ()  # by default every column without another role
    drop: Names = ()
    categorical: Names = ()
    numeric: Names = ()
    units: tuple[ColumnUnit, ...] = ()
    weight: str | None = None
    exposure: str | None = None
    time: str | None = None
    group: Names = ()
    # What the models must respect
    loss: LossName = "squared_error"
    positive: str | None = None  # under the log loss, the class whose probability is wanted
    classes: tuple[str, str] | None = None  # both, with that one last, where the rows may hold only one
    tweedie_power: Annotated[float, Field(gt=1, lt=2)] = 1.5
    quantile: Annotated[float, Field(gt=0, lt=1)] = 0.5
    ranges: tuple[Cap, ...] = ()  # in which the equation is to be valid
    increasing: Names = ()
    decreasing: Names = ()
    # Rows
    caps: tuple[Cap, ...] = ()
    filters: tuple[Filter, ...] = ()
    real_values: Annotated[tuple[float, ...], BeforeValidator(_listed)] = ()  # though they look like marks
    outliers: Literal["none", "targets", "all"] = "none"
    outlier_factor: Annotated[float, Field(gt=0)] = 1.5
    drop_test_outliers: bool = False
    split: Literal["random", "group", "time", "systematic"] = "random"
    test_size: Annotated[float, Field(ge=0, lt=1)] | None = None  # a run holds out none of a small table
    # The paper: the case's name in data/published, and its settings for the two torch models
    published: str | None = None
    pykan: dict[str, Any] = field(default_factory=dict)
    fnn: dict[str, Any] = field(default_factory=dict)

    @property
    def test_share(self) -> float:
        return USUAL_TEST_SIZE if self.test_size is None else self.test_size

    @property
    def has_test_file(self) -> bool:
        return bool(self.test_path or (self.test_files and not self.path))

    def to_dict(self) -> dict[str, Any]:
        return _ADAPTER.dump_python(self, mode="json")


_ADAPTER = TypeAdapter(DatasetSpec)
_SECTIONS = {
    "join": Join,
    "read": ReadOptions,
    "units": ColumnUnit,
    "caps": Cap,
    "ranges": Cap,
    "filters": Filter,
}


def parse_spec(values: Mapping[str, Any]) -> DatasetSpec:
    try:
        return _ADAPTER.validate_python(dict(values))
    except ValidationError as error:
        raise InputError(" ".join(_explain(problem) for problem in error.errors()[:3])) from None


def _explain(problem: Any) -> str:
    place = [str(part) for part in problem["loc"]]
    key = ".".join(["dataset", *place])
    if problem["type"] == "unexpected_keyword_argument":
        known = fields(_SECTIONS[place[0]] if len(place) > 1 else DatasetSpec)
        return f"{key} is not a setting. {suggestion(place[-1], [entry.name for entry in known])}"
    if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
        return str(cause)
    if problem["type"] == "missing":
        return f"{key} is missing."
    return f"{key} is {problem['input']!r}: {problem['msg']}."


class _AsTyped(yaml.SafeLoader):
    """Leaves scalars as text, where YAML reads 010 as 8, 1.10 as 1.1 and NO as false."""


for _tag in ("int", "float", "bool", "timestamp"):
    _AsTyped.add_constructor(f"tag:yaml.org,2002:{_tag}", _AsTyped.construct_scalar)
_NOT_TEXT = (
    "tweedie_power",
    "quantile",
    "pykan",
    "fnn",
)  # models take these as they are; `parse_spec` converts the rest


def dataset_names() -> list[str]:
    return sorted(path.stem for path in (resource("conf") / "dataset").glob("*.yaml"))


def read_spec_file(name: str | os.PathLike[str], expand: bool = True) -> dict[str, Any]:
    """The values of a shipped dataset, by its name, or of any YAML file, by its path.

    `expand` resolves `${...}`, and names a dataset after its file unless it has a name.
    """
    path = Path(name).expanduser()
    if path.suffix.lower() not in (".yaml", ".yml"):
        if str(name) not in dataset_names():
            raise InputError(f"There is no dataset {str(name)!r}. {suggestion(str(name), dataset_names())}")
        path = resource("conf") / "dataset" / f"{name}.yaml"
    try:
        # Hydra's own reader, so that a file means the same here as on the command line
        content = path.read_bytes()
        config = OmegaConf.load(io.BytesIO(content))
        if isinstance(config, DictConfig):
            for key, value in (yaml.load(content, _AsTyped) or {}).items():
                if key not in _NOT_TEXT:
                    config[key] = value
        values: Any = OmegaConf.to_container(config, resolve=expand)
    except (OSError, ValueError, yaml.YAMLError, OmegaConfBaseException) as error:
        raise InputError(f"{path} cannot be read as a dataset's settings: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold the settings of one dataset, as `key: value` lines.")
    return {"name": path.stem} | values if expand else values
