"""The JSON form of networks and ladders. Building one of these records checks it."""

import math
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from kanbench.network.agreement import Agreement
from kanbench.network.constants import Held, is_held
from kanbench.network.form import Form
from kanbench.network.graph import Factor, Network, Node, Shape, Spline, Table, Term
from kanbench.network.ladder import Certificate, Ladder, Rung
from kanbench.network.library import FUNCTIONS, SPLINE
from kanbench.network.program import CODE, FIRST, MAX_DEGREE, with_constants


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


class ShapeRecord(Record):
    kind: Literal["shape"] = "shape"
    source: NonNegativeInt
    function: str
    scale: float
    shift: float
    exponent: float

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.function in FUNCTIONS, f"{self.function!r} is not a library function")
        return self

    def restore(self) -> Factor:
        return Shape(self.source, self.function, self.scale, self.shift, self.exponent)


class SplineRecord(Record):
    kind: Literal["spline"] = "spline"
    source: NonNegativeInt
    knots: tuple[float, ...]
    coefficients: tuple[float, ...]
    degree: int = Field(ge=0, le=MAX_DEGREE)

    @model_validator(mode="after")
    def _check(self) -> Self:
        count = len(self.coefficients)
        require(len(self.knots) == count + self.degree + 1, "the knots do not match the coefficients")
        require(list(self.knots) == sorted(self.knots), "the knots are out of order")
        require(self.knots[self.degree] < self.knots[count], "the spline covers no interval")
        return self

    def restore(self) -> Factor:
        return Spline(self.source, self.knots, self.coefficients, self.degree)


class TableRecord(Record):
    kind: Literal["table"] = "table"
    source: NonNegativeInt
    values: tuple[float, ...] = Field(min_length=1)

    def restore(self) -> Factor:
        return Table(self.source, self.values)


class TermRecord(Record):
    weight: float
    factors: list[Annotated[ShapeRecord | SplineRecord | TableRecord, Field(discriminator="kind")]] = Field(
        min_length=1
    )

    @classmethod
    def of(cls, term: Term) -> Self:
        factors = [{"kind": type(factor).__name__.lower(), **factor._asdict()} for factor in term.factors]
        return cls.model_validate({"weight": term.weight, "factors": factors})

    def restore(self) -> Term:
        return Term(self.weight, tuple(factor.restore() for factor in self.factors))


class NodeRecord(Record):
    bias: float
    terms: list[TermRecord]
    name: str = Field("", pattern=r"^([A-Za-z][A-Za-z0-9_]{0,30})?$")


class NetworkRecord(Record):
    n_inputs: PositiveInt
    nodes: list[NodeRecord]
    outputs: tuple[NonNegativeInt, ...] = Field(min_length=1)
    free: tuple[NonNegativeInt, ...] | None = None  # positions among the constants; version 1 did not say

    @model_validator(mode="after")
    def _check(self) -> Self:
        for number, node in enumerate(self.nodes, self.n_inputs):
            sources = (factor.source for term in node.terms for factor in term.factors)
            require(
                all(source < number for source in sources), f"value {number} reads one that is not before it"
            )
        numbers = range(self.n_inputs, self.n_inputs + len(self.nodes))
        require(all(output in numbers for output in self.outputs), "an output is not among the nodes")
        return self

    @classmethod
    def of(cls, network: Network) -> Self:
        nodes = [
            NodeRecord(bias=node.bias, terms=list(map(TermRecord.of, node.terms)), name=node.name)
            for node in network.nodes
        ]
        free = tuple(position for position, constant in enumerate(network.constants) if not is_held(constant))
        return cls(n_inputs=network.n_inputs, nodes=nodes, outputs=network.outputs, free=free)

    def restore(self) -> Network:
        nodes = (
            Node(node.bias, tuple(term.restore() for term in node.terms), node.name) for node in self.nodes
        )
        network = Network(self.n_inputs, tuple(nodes), self.outputs)
        free = set(_printed_constants(network) if self.free is None else self.free)
        return with_constants(
            network, [c if at in free else Held(c) for at, c in enumerate(network.constants)]
        )


def _printed_constants(network: Network) -> Iterator[int]:
    """Version 1 fitted each constant but for 0, 1, -1 and whole or half exponents."""
    program = network.program
    exponents = set((program.factors[program.factors[:, CODE] < SPLINE, FIRST] + 2).tolist())
    for at, constant in enumerate(network.constants):
        if constant % 0.5 if at in exponents else abs(constant) not in (0, 1):
            yield at


Figure = float | None  # null where it was not measured, or does not apply


def _figures(values: Iterable[float]) -> tuple[Figure, ...]:
    return tuple(value if math.isfinite(value) else None for value in values)


def _numbers(figures: Iterable[Figure]) -> tuple[float, ...]:
    return tuple(math.nan if figure is None else figure for figure in figures)


class RungRecord(Record):
    network: NetworkRecord
    box: tuple[tuple[float, float], ...]
    bounds: tuple[tuple[float, float], ...]
    monotone: tuple[Annotated[int, Field(ge=-1, le=1)], ...]
    gaps: tuple[tuple[NonNegativeInt, float, float], ...] = ()
    sizes: tuple[NonNegativeInt, ...]
    validation_errors: tuple[Figure, ...]
    origins: tuple[str, ...] = ()
    form: Form | None = None
    required: tuple[Figure, Figure] = (None, None)
    errors: tuple[Figure, ...] = ()
    agreements: tuple[dict[str, Figure], ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        inputs = self.network.n_inputs
        outputs = len(self.network.outputs)
        require(
            len(self.box) == len(self.monotone) == inputs, "box and monotone need an entry for each input"
        )
        require(
            len(self.bounds) == len(self.sizes) == len(self.validation_errors) == outputs,
            "bounds, sizes and validation_errors need an entry for each output",
        )
        require(len(self.origins) in (0, outputs), "origins needs an entry for each output")
        require(
            len(self.errors) == len(self.agreements) in (0, outputs)
            and all(set(figures) == set(Agreement._fields) for figures in self.agreements),
            "errors and agreements need all their figures for each output",
        )
        require(all(low <= high for low, high in self.box + self.bounds), "a range ends before it starts")
        require(
            all(j < inputs and self.box[j][0] <= low < high <= self.box[j][1] for j, low, high in self.gaps),
            "a gap is not an interval within the box",
        )
        require(not self.form or len(self.form.estimates) == outputs, "the form does not match the outputs")
        require(self.network.restore().is_symbolic, "an equation holds a spline")
        return self

    @classmethod
    def of(cls, rung: Rung) -> Self:
        return cls(
            network=NetworkRecord.of(rung.network),
            box=rung.certificate.box,
            bounds=rung.certificate.bounds,
            monotone=rung.certificate.monotone,
            gaps=rung.certificate.gaps,
            sizes=rung.sizes,
            origins=rung.origins,
            validation_errors=_figures(rung.validation_errors),
            form=rung.form,
            required=rung.certificate.required,
            errors=_figures(rung.errors),
            agreements=tuple(dict(zip(own._fields, _figures(own), strict=True)) for own in rung.agreements),
        )

    def restore(self) -> Rung:
        return Rung(
            self.network.restore(),
            Certificate(self.box, self.bounds, self.monotone, self.gaps, self.required),
            self.sizes,
            _numbers(self.validation_errors),
            self.origins,
            _numbers(self.errors),
            tuple(Agreement(*_numbers(map(own.get, Agreement._fields))) for own in self.agreements),
            self.form,
        )


class LadderRecord(Record):
    default: NonNegativeInt
    best: NonNegativeInt | None = None  # version 1 did not say
    tolerance: PositiveFloat | None = None
    rungs: list[RungRecord]

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.default < len(self.rungs), "the default is not among the rungs")
        require((self.best or 0) < len(self.rungs), "the best is not among the rungs")
        require(not self.tolerance or all(rung.errors for rung in self.rungs), "a tolerance needs errors")
        return self

    @classmethod
    def of(cls, ladder: Ladder) -> Self:
        rungs = list(map(RungRecord.of, ladder.rungs))
        return cls(default=ladder.default, best=ladder.best, tolerance=ladder.tolerance, rungs=rungs)

    def restore(self) -> Ladder:
        return Ladder(
            tuple(rung.restore() for rung in self.rungs),
            self.default,
            self.default if self.best is None else self.best,
            self.tolerance,
        )
