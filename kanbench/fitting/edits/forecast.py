"""What all kinds of edit share: the linearised fit, the sources that they may read, and their price."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from kanbench.fitting.dictionary.costs import Lengths, part_lengths
from kanbench.fitting.dictionary.inputs import input_sources
from kanbench.fitting.dictionary.matching import moments, orthonormal
from kanbench.fitting.dictionary.placements import Placements, placements
from kanbench.fitting.dictionary.sources import Source, numeric_source
from kanbench.fitting.edits.screening import ARGUMENT_REACH
from kanbench.fitting.problem.losses import IDENTITY
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import charge
from kanbench.fitting.solver.linearisation import Linearisation
from kanbench.network.graph import Factor, Floats, Ints, Network, Shape, Term
from kanbench.network.library import FUNCTIONS
from kanbench.network.program import COUNT, FIRST, NODE, SOURCE, TERM

# An edit appends nodes and terms and renumbers nothing, so several can be applied before one `simplify`.
Edit = Callable[[Network], Network]

Amount = TypeVar("Amount", float, Floats)

GENTLE = 0.15  # of the whole step
_MOST_EXPLAINED = 0.999  # no forecast is trusted to remove more of the deviance
_LEFT_OUT_COST = 1.5  # what leaving rows out charges for a unit of length, on average
_REACH_RIDGE = 0.3
_REACH_ROWS = 200


class Proposal(NamedTuple):
    promise: float  # the fall in score that the linearisation predicts
    key: tuple  # names the edit across rounds, so that a failure is remembered; it starts with the kind
    edit: Edit
    gentle: Edit | None = None  # a smaller step, for when the whole one leaves the linear range


class Place(NamedTuple):
    """Where a factor stands."""

    node: int
    position: int  # of its term in the node
    term: Term
    slot: int  # of the factor in its term

    @property
    def factor(self) -> Factor:
        return self.term.factors[self.slot]


def signature(factors: tuple[Factor, ...], n_inputs: int) -> Hashable:
    """Names a term across rounds, in which constants and the numbers of nodes change."""
    return tuple([(min(f.source, n_inputs), f.function if isinstance(f, Shape) else "") for f in factors])


@dataclass
class Prices:
    """In units of the score."""

    length: float  # of one constant's worth of description
    node: float  # of each expression node, on top of that
    new_input: float  # in constants


class Forecast:
    """One round's view of a fitted network."""

    def __init__(
        self, problem: Problem, network: Network, at: Linearisation, prices: Prices, rng: np.random.Generator
    ) -> None:
        self.problem = problem
        self.network = network
        self.program = network.program
        self.at = at
        self.rng = rng
        self.prices, self.inputs = prices, input_sources(problem)
        self.table: Placements = placements(problem.settings.library)
        self.rate = prices.length + _LEFT_OUT_COST * problem.dispersion
        self.deviance = at.deviance + problem.score_offset
        self.room = math.inf  # the nodes that an edit may add
        self._sources: dict[int, Source | None] = dict(self.inputs)

    @cached_property
    def roots(self) -> list[int]:
        """The nodes to which whole new parts are added."""
        return self.program.outputs.tolist()

    @cached_property
    def numeric(self) -> list[Source]:
        return [source for source in self.inputs.values() if not source.is_categorical]

    @cached_property
    def bounds(self) -> Floats:
        bounds = self.problem.bounds(self.network)
        assert bounds is not None, "the search holds only certified networks"
        return bounds

    @cached_property
    def lengths(self) -> Lengths:
        return part_lengths(self.program, self.at.columns)

    def choose(self, options: list | range) -> int:
        return options[int(self.rng.random() * len(options))]

    def value(self, source: int) -> Floats:
        n_inputs = self.network.n_inputs
        return self.problem.rows.inputs[source] if source < n_inputs else self.at.nodes[source - n_inputs]

    def place(self, f: int) -> Place:
        program = self.program
        term = program.factors[f, TERM]
        node = int(program.factors[f, NODE])
        position = int(term - program.node_ends[node])
        return Place(
            node, position, self.network.nodes[node].terms[position], int(f - program.term_ends[term])
        )

    def key(self, term: Term) -> Hashable:
        return signature(term.factors, self.network.n_inputs)

    def source(self, index: int) -> Source | None:
        if index not in self._sources:
            self._sources[index] = self.new_source(index, self.value(index), self.bounds[index])
        return self._sources[index]

    def new_source(self, index: int, values: Floats, bounds: Floats) -> Source | None:
        charge(200 + 0.06 * min(len(values), 2000) + 0.02 * len(values))
        return numeric_source(index, values, bounds[:4], self.table)

    def price(self, length: Amount, nodes: Amount) -> Amount:
        return self.rate * length + self.prices.node * nodes

    def worth(self, gain: Floats | float) -> Floats:
        """The fall in score when the deviance falls by `gain`."""
        return -self.problem.score_factor * np.log1p(-np.minimum(gain / self.deviance, _MOST_EXPLAINED))

    def stiffness(self, reach: Amount) -> Amount:
        """The ridge that keeps a step within `reach` unless the rows insist."""
        return _REACH_RIDGE * self.problem.noise(self.at.deviance) / (reach * reach + 1e-300)

    @cached_property
    def reaches(self) -> Floats:
        """For each node, the change of its value over which the output follows it about linearly."""
        n_inputs, nodes = self.network.n_inputs, self.at.nodes[:, :_REACH_ROWS]
        reaches = np.maximum(nodes.max(axis=1) - nodes.min(axis=1), np.abs(nodes[:, 0]))
        for factor in self.network.factors():
            if (
                factor.source >= n_inputs
                and isinstance(factor, Shape)
                and FUNCTIONS[factor.function].fits_scale
            ):
                reaches[factor.source - n_inputs] = ARGUMENT_REACH / abs(factor.scale)
        reaches[-1] = np.ptp(self.problem.y) if self.problem.loss.link == IDENTITY else 1.0
        return reaches

    def own_columns(self, f: int, with_weight: bool = True) -> list[int]:
        """Those of a factor's free constants, and of its term's weight."""
        row, columns = self.program.factors[f], self.at.columns
        found = columns[row[FIRST] : row[FIRST] + row[COUNT]].tolist()
        return [column for column in found if column >= 0] + (self.weight_column(f) if with_weight else [])

    def weight_column(self, f: int) -> list[int]:
        column = int(self.at.columns[len(self.network.nodes) + self.program.factors[f, TERM]])
        return [column] if column >= 0 else []

    @cached_property
    def is_read(self) -> Ints:
        return np.bincount(self.program.factors[:, SOURCE], minlength=self.network.n_inputs)

    def moments(
        self, site: Floats, reach: float, source: Source, frozen: list[int] | None = None
    ) -> tuple[Floats, Floats]:
        """See `matching`. The constants in the columns `frozen` do not readjust."""
        at = self.at
        charge(15 + len(site) * (0.007 + 0.0005 * len(at.root)))
        directions = orthonormal(at.root, np.array(frozen, np.int64)) if frozen else at.root[:0]
        return moments(at.basis, at.leftover, site, source, self.stiffness(reach), directions)
