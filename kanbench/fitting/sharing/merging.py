"""One rung's outputs, with each part that several of them have as one node.

The outputs are taken in turn, the most precise first. Each may read a node of those before it, in place of
a part of its own, if its fit loses no more than the constants that it saves could have gained by chance. All
that share are then refitted together.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import meter
from kanbench.fitting.selection.forms import without_zeros
from kanbench.fitting.selection.output import Selection
from kanbench.fitting.selection.rounding import rounded
from kanbench.fitting.sharing.joint import JointProblem
from kanbench.fitting.sharing.parts import (
    Catalogue,
    Part,
    as_node,
    is_present,
    parts_of,
    renumbered,
    substituted,
)
from kanbench.fitting.solver.fit import minimise
from kanbench.network import surgery
from kanbench.network.graph import Floats, Network
from kanbench.network.size import count_constants, output_sizes, total_size

FEW_OUTPUTS = 6
_PROBE_ROWS = 300
_LIKENESS = 1e-12, 0.01  # two parts may differ by the output's own unexplained share, within these limits
_FAILURES = 2  # after which an output tries no more
_REFIT_STEPS = 8
_RISE_PER_CONSTANT = 4.5  # times the noise, for each one saved and one more: about its price in a search
_LEAST_SAVING = 3  # nodes
_MOST_REFIT_WORK = 2e9  # outputs * rows * constants**2, in one joint step


def _is_within_chance(problem: Problem, before: float, after: float, constants: int) -> bool:
    return after <= before + _RISE_PER_CONSTANT * (constants + 1) * before / problem.n_rows + problem.floor


class _NextOutput:
    """One more output for a network whose nodes may come in any order, so that their numbers never change."""

    def __init__(self, others: Network, own: Network, problem: Problem, max_size: float) -> None:
        self.network = surgery.beside(others, own)
        first = own.n_inputs + len(others.nodes)
        self.own, self.max_size = range(first, first + len(own.nodes)), max_size
        self.problem = problem.on_box_of(own)
        self.deviance, self.constants = problem.deviance(own), count_constants(own)

    def nodes(self, network: Network) -> list[int]:
        return [number for number in surgery.new_numbers(network, network.outputs[-1:]) if number in self.own]

    def parts(self, X: Floats) -> list[Part]:
        """Its own, the longest first."""
        numbers = {
            new: old for old, new in surgery.new_numbers(self.network, self.network.outputs[-1:]).items()
        }
        parts = (renumbered(part, numbers) for part in parts_of(surgery.select(self.network, -1), X))
        return sorted((part for part in parts if part.node in self.own), key=lambda part: -part.size)

    def adopt_all(self, catalogue: Catalogue, X: Floats, tolerance: float) -> int:
        """Its parts that are left then join the catalogue. The result counts those that were turned down."""
        parts, failures = self.parts(X), 0
        waiting = iter(parts)
        while failures < _FAILURES and (part := next(waiting, None)):
            others = (other for other in catalogue.like(part, tolerance) if is_present(self.network, other))
            if other := next(others, None):
                if shared := self.adopt(part, other):
                    catalogue.add(shared)
                    parts = self.parts(X)
                    waiting = iter(parts)
                else:
                    failures += 1
        for part in parts:
            catalogue.add(part)
        return failures

    def adopt(self, part: Part, other: Part) -> Part | None:
        """Read the other in place of the part, if that pays. The result is the shared node."""
        draft, shared = as_node(self.network, other)
        draft = substituted(draft, part, shared, self.nodes(draft))
        numbers = surgery.new_numbers(draft, draft.outputs[-1:])
        start = surgery.with_held_nodes(
            surgery.select(draft, -1), [new for old, new in numbers.items() if old not in self.own]
        )
        if not self.problem.admits(start):
            return None
        fit = minimise(self.problem, start, _REFIT_STEPS)
        saved = self.constants - count_constants(start)
        if not _is_within_chance(self.problem, self.deviance, fit.deviance, saved):
            return None
        plain = rounded(self.problem, fit.network)
        old_numbers = {new: old for old, new in numbers.items()}
        for old in self.nodes(draft):
            node = surgery.renumbered(plain.nodes[numbers[old] - draft.n_inputs], old_numbers, draft.n_inputs)
            draft = surgery.with_node(draft, old - draft.n_inputs, node)
        readers = (_owner(self.network, other), len(draft.outputs) - 1)
        before, after = (
            without_zeros(surgery.ordered(each, tuple(each.outputs[k] for k in readers)))
            for each in (self.network, draft)
        )
        if total_size(after) > total_size(before) - _LEAST_SAVING or max(output_sizes(after)) > self.max_size:
            return None
        self.network = draft
        return shared


def _owner(network: Network, part: Part) -> int:
    """The first output that reads the part."""
    return next(
        k for k, output in enumerate(network.outputs) if part.node in surgery.new_numbers(network, (output,))
    )


def _jointly_refitted(network: Network, selections: Sequence[Selection], table: Problem) -> Network:
    """Each output is weighted by its own noise. Where one would lose, the network stays as it is."""
    problems = [selection.problem for selection in selections]
    before = [problem.deviance(surgery.select(network, k)) for k, problem in enumerate(problems)]
    constants = count_constants(network)
    is_too_dear = len(problems) * table.n_rows * constants**2 > _MOST_REFIT_WORK
    if is_too_dear or any(map(Problem.is_exact, problems, before)):
        return network
    targets, weights = np.zeros((2, len(problems), table.n_rows))
    for k, (problem, selection) in enumerate(zip(problems, selections, strict=True)):
        targets[k, selection.rows] = problem.y
        weights[k, selection.rows] = problem.weights / problem.noise(before[k])
    table = replace(table, is_tight=not table.admits(network, table.wide_box))
    joint = JointProblem.on(table, table.filled_inputs(), list(targets), list(weights))
    refitted = without_zeros(rounded(joint, minimise(joint, network, _REFIT_STEPS).network))
    after = [problem.deviance(surgery.select(refitted, k)) for k, problem in enumerate(problems)]
    is_fair = all(
        map(_is_within_chance, problems, before, after, [constants // len(problems)] * len(problems))
    )
    return refitted if is_fair and total_size(refitted) <= total_size(network) else network


def _in_turn(
    order: Sequence[int],
    network: Network,
    errors: Sequence[float],
    selections: Sequence[Selection],
    X: Floats,
    max_size: float,
) -> tuple[Network, bool]:
    """The outputs in their own order again, and whether some part was turned down."""
    catalogue, whole, has_failed = Catalogue(), Network(network.n_inputs, (), ()), False
    for k in order:
        if meter().overdue:
            return network, False
        output = _NextOutput(whole, surgery.select(network, k), selections[k].problem, max_size)
        has_failed |= output.adopt_all(catalogue, X, float(np.clip(errors[k], *_LIKENESS))) > 0
        whole = output.network
    outputs = tuple(whole.outputs[at] for at in np.argsort(order).tolist())
    return without_zeros(surgery.ordered(whole, outputs)), has_failed


def merged(
    network: Network,
    errors: Sequence[float],
    selections: Sequence[Selection],
    table: Problem,
    max_size: float,
) -> Network | None:
    """Or None, if the outputs have nothing in common. No output grows past `max_size`, with all it reads."""
    X, order = table.filled_inputs(slice(_PROBE_ROWS)), np.argsort(errors, kind="stable").tolist()
    whole, has_failed = _in_turn(order, network, errors, selections, X, max_size)
    if has_failed and len(order) <= FEW_OUTPUTS:  # the less precise output may have the truer form
        whole = min(whole, _in_turn(order[::-1], network, errors, selections, X, max_size)[0], key=total_size)
    shared = set(whole.shared_nodes)
    sharing = [
        k for k, output in enumerate(whole.outputs) if shared.intersection(whole.nodes_behind([output]))
    ]
    if not sharing:
        return None
    group = surgery.ordered(whole, tuple(whole.outputs[k] for k in sharing))
    group = _jointly_refitted(group, [selections[k] for k in sharing], table)
    return surgery.with_outputs(whole, sharing, group)
