"""model.json: data only, and checked in full before anything is computed from it."""

import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, ValidationError, model_validator

from kanbench.equations.equation import Variable
from kanbench.equations.validity import Interval, Region
from kanbench.errors import InputError
from kanbench.files import write_text
from kanbench.loss_names import LossName
from kanbench.models.equation.conformal import Calibration
from kanbench.models.equation.domain import Domain
from kanbench.models.equation.migration import from_version_1
from kanbench.models.equation.model import EquationModel
from kanbench.models.equation.tolerance_limits import Extremes
from kanbench.network.graph import Network, Table
from kanbench.network.storage import LadderRecord, NetworkRecord, Record, require
from kanbench.tables.preparation.matrix import InputColumn, Preparation

FORMAT = "kanbench-model"
FORMAT_VERSION = 2
_LARGEST_FILE = 500_000_000  # bytes


class OutputRecord(Record):
    name: str
    unit: str
    classes: tuple[()] | tuple[str, str] = ()  # the output is the probability of the second


class InputRecord(Record):
    name: str
    unit: str
    levels: tuple[str, ...]
    fill: float

    @model_validator(mode="after")
    def _check(self) -> Self:
        is_valid = not self.levels or self.fill in range(len(self.levels))
        require(is_valid, f"{self.fill:g} cannot fill the gaps of {self.name!r}")
        return self


class PreparationRecord(Record):
    inputs: list[InputRecord]
    left_out: dict[str, str]
    columns: tuple[str, ...]

    @classmethod
    def of(cls, preparation: Preparation) -> Self:
        inputs = [InputRecord(**column._asdict()) for column in preparation.inputs]
        return cls(inputs=inputs, left_out=preparation.left_out, columns=preparation.columns)

    def restore(self) -> Preparation:
        inputs = tuple(InputColumn(**dict(column)) for column in self.inputs)
        return Preparation(inputs, self.left_out, self.columns)


class ExtremesRecord(Record):
    samples: PositiveInt
    ranks: tuple[PositiveInt, ...] = Field(min_length=1)
    lowest: tuple[tuple[tuple[float, ...], ...], ...]
    highest: tuple[tuple[tuple[float, ...], ...], ...]


class CalibrationRecord(Record):
    rows: PositiveInt
    coverages: tuple[float, ...] = Field(min_length=1)
    errors: tuple[tuple[tuple[NonNegativeFloat, ...], ...], ...]
    extremes: ExtremesRecord | None = None

    def tables(self) -> list[tuple[tuple[tuple[tuple[float, ...], ...], ...], tuple[float, ...]]]:
        """Each table by rung and output, with what its last axis runs over."""
        sides = (self.extremes.lowest, self.extremes.highest) if self.extremes else ()
        return [
            (self.errors, self.coverages),
            *((side, self.extremes.ranks) for side in sides if self.extremes),
        ]

    def restore(self) -> Calibration:
        extremes = Extremes(**dict(self.extremes)) if self.extremes else None
        return Calibration(self.rows, self.coverages, self.errors, extremes)


class RegionsRecord(Record):
    inputs: tuple[NonNegativeInt, ...]
    centres: tuple[tuple[float, ...], ...]
    matrices: tuple[tuple[tuple[float, ...], ...], ...]

    @model_validator(mode="after")
    def _check(self) -> Self:
        count, triangle = len(self.centres), list(range(1, len(self.inputs) + 1))
        require(
            all(len(centre) == len(self.inputs) > 0 for centre in self.centres),
            "a centre does not match the inputs",
        )
        shapes = [list(map(len, matrix)) for matrix in self.matrices]
        require(shapes == [triangle] * count, "the matrices do not match the centres")
        return self


class DomainRecord(Record):
    ranges: tuple[Interval, ...]
    gaps: tuple[tuple[NonNegativeInt, float, float], ...]
    targets: tuple[Interval, ...]
    regions: list[RegionsRecord]
    seen: tuple[tuple[NonNegativeInt, float, float], ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        intervals = (*self.ranges, *self.targets, *self.gaps, *self.seen)
        require(all(j < len(self.ranges) for j, *_ in self.seen), "a range belongs to no input")
        require(all(low <= high for *_, low, high in intervals), "a range ends before it starts")
        return self

    @classmethod
    def of(cls, domain: Domain) -> Self:
        regions = [
            RegionsRecord(
                inputs=inputs, centres=tuple(r.centre for r in own), matrices=tuple(r.matrix for r in own)
            )
            for inputs, own in domain.regions.items()
        ]
        return cls(
            ranges=domain.ranges, gaps=domain.gaps, targets=domain.targets, regions=regions, seen=domain.seen
        )

    def restore(self) -> Domain:
        regions = {own.inputs: tuple(map(Region, own.centres, own.matrices)) for own in self.regions}
        return Domain(self.ranges, self.gaps, self.targets, regions, self.seen)


class ModelRecord(Record):
    format: str
    format_version: int
    preparation: PreparationRecord
    outputs: list[OutputRecord]
    flat_output: bool
    loss: LossName
    tweedie_power: float
    quantile: float = Field(default=0.5, gt=0, lt=1)
    exposure: str | None
    rung: NonNegativeInt
    ladder: LadderRecord | None
    spline: NetworkRecord
    domain: DomainRecord | None = None
    calibration: CalibrationRecord | None
    checksum: str = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        rungs = self.ladder.rungs if self.ladder else []
        preparation = self.preparation.restore()
        for network in (self.spline, *(rung.network for rung in rungs)):
            _check_fits(network.restore(), preparation.level_counts, len(self.outputs))
        for rung in rungs:
            ranges = zip(rung.box, preparation.level_counts, strict=True)
            require(all(box == (0, n - 1) for box, n in ranges if n), "a box does not match the categories")
        require(len(set(preparation.names)) == len(preparation.names), "two inputs have the same name")
        require(len({output.name for output in self.outputs}) == len(self.outputs), "an output name repeats")
        require(self.rung < max(len(rungs), 1), "the chosen rung is not on the ladder")
        require(len(self.outputs) == 1 or not self.flat_output, "flat_output needs a single output")
        if self.format_version == 1:
            require(not {"domain", "checksum"} & self.model_fields_set, "it has keys that version 1 lacks")
        if self.domain:
            require(
                len(self.domain.ranges) == len(preparation.inputs), "the domain does not match the inputs"
            )
            require(len(self.domain.targets) == len(self.outputs), "the domain does not match the outputs")
        for table, coverages in self.calibration.tables() if self.calibration else ():
            shape = [[len(errors) for errors in rung] for rung in table]
            expected = [[len(coverages)] * len(self.outputs)] * max(len(rungs), 1)
            require(shape == expected, "the calibration does not match the ladder")
            require(list(coverages) == sorted(coverages), "the coverages are out of order")
        return self

    @classmethod
    def of(cls, model: EquationModel) -> Self:
        return cls(
            format=FORMAT,
            format_version=FORMAT_VERSION,
            preparation=PreparationRecord.of(model.preparation),
            outputs=[
                OutputRecord.model_validate(
                    {"name": output.name, "unit": output.unit, "classes": output.levels}
                )
                for output in model.outputs
            ],
            flat_output=model.flat_output,
            loss=model.loss,  # type: ignore[arg-type]
            tweedie_power=model.tweedie_power,
            quantile=model.quantile,
            exposure=model.exposure,
            rung=model.rung,
            ladder=LadderRecord.of(model.ladder) if model.ladder else None,
            spline=NetworkRecord.of(model.spline),
            domain=DomainRecord.of(model.domain) if model.domain else None,
            calibration=CalibrationRecord(**asdict(model.calibration)) if model.calibration else None,
        )

    def restore(self) -> EquationModel:
        return EquationModel(
            preparation=self.preparation.restore(),
            outputs=tuple(Variable(output.name, output.unit, output.classes) for output in self.outputs),
            spline=self.spline.restore(),
            ladder=self.ladder.restore() if self.ladder else None,
            domain=self.domain.restore() if self.domain else None,
            rung=self.rung,
            flat_output=self.flat_output,
            loss=self.loss,
            tweedie_power=self.tweedie_power,
            quantile=self.quantile,
            exposure=self.exposure,
            calibration=self.calibration.restore() if self.calibration else None,
        )


def _check_fits(network: Network, levels: tuple[int, ...], outputs: int) -> None:
    require(network.n_inputs == len(levels), "a network does not match the inputs")
    require(len(network.outputs) == outputs, "a network does not match the outputs")
    for factor in network.factors():
        expected = levels[factor.source] if factor.source < len(levels) else 0
        found = len(factor.values) if isinstance(factor, Table) else 0
        require(found == expected, f"a factor does not match the categories of value {factor.source}")


def dumps(model: EquationModel) -> str:
    content = ModelRecord.of(model).model_dump()
    return json.dumps(content | {"checksum": _checksum(content)}, separators=(",", ":")) + "\n"


def _checksum(content: dict[str, Any]) -> str:
    """Of the values and not of their text, so that it survives a tool that only lays the JSON out anew."""
    text = json.dumps({key: value for key, value in content.items() if key != "checksum"})
    values = json.loads(text, parse_int=_plain_number, parse_float=_plain_number)
    return hashlib.sha256(json.dumps(values, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _plain_number(text: str) -> float:
    return float(text) + 0.0  # -0.0 becomes 0.0


def save(model: EquationModel, path: str | os.PathLike[str]) -> None:
    write_text(path, dumps(model))


def load(path: str | os.PathLike[str]) -> EquationModel:
    """Read a model.json. A file that is damaged, edited or from a newer kanbench, raises `InputError`."""
    saved = _read_json(Path(path))
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise InputError(f'{path} is not a kanbench model: it lacks "format": "{FORMAT}".')
    version = saved.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, from a newer kanbench. "
            f"This one reads up to version {FORMAT_VERSION}; upgrade it."
        )
    if version not in (1, FORMAT_VERSION):
        raise InputError(f"{path} is damaged: its format_version is {version!r}.")
    try:
        record = ModelRecord.model_validate(saved)
    except ValidationError as error:
        first = error.errors()[0]
        place = f" at {'.'.join(map(str, first['loc']))}" if first["loc"] else ""
        raise InputError(f"{path} is damaged{place}: {first['msg'].removeprefix('Value error, ')}") from None
    if version == 1:
        return from_version_1(record.restore(), path)
    if record.checksum != _checksum(saved):
        raise InputError(
            f"{path} was changed after it was saved: its checksum does not match, so its proof and its "
            "stated error may not hold. Restore the original, or fit again."
        )
    return record.restore()


def _read_json(path: Path) -> Any:
    if path.is_dir():
        found = next((file for depth in range(3) for file in path.glob("*/" * depth + "model.json")), None)
        raise InputError(f"{path} is a folder. Name a model's file, such as {found or 'model.json'}.")
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError(f"it is larger than {_LARGEST_FILE // 10**6} MB")
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged or is not a model.json: {error}.") from None
