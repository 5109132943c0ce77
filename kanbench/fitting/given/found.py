"""Naming the constants of the equations that the search found, and giving them their errors."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from kanbench.fitting.given.errors import Information, estimates, information
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.solver.free import free_constants
from kanbench.formulas.writing import Input, write_outputs
from kanbench.network.form import Form
from kanbench.network.graph import Network
from kanbench.network.ladder import Ladder
from kanbench.network.library import POWER, STEP
from kanbench.network.program import CODE, FIRST, SOURCE, with_values
from kanbench.network.size import count_constants
from kanbench.network.surgery import select, with_held_nodes

_MOST_COPIES = 150  # of constants


def _fitted_positions(problem: Problem, network: Network) -> list[int]:
    """What the solver moves, and the jumps. A power of a negative number keeps its whole exponent."""
    program, known = network.program, problem.bounds(network, problem.tight_box)
    positions = set(free_constants(program).positions.tolist())
    for code, source, at in program.factors[:, [CODE, SOURCE, FIRST]].tolist():
        scale, shift = program.theta[at : at + 2] if code == POWER else (0, 0)
        if code == STEP and not program.held[at + 1]:
            positions.add(at + 1)
        elif code == POWER and known is not None and (scale * (known[source, :2] - shift)).min() < 0:
            positions.discard(at + 2)
    return sorted(positions)


def _determined(problem: Problem, network: Network) -> tuple[Network, list[int], Information]:
    """With each constant held that only repeats others; the positions of the rest, and their information."""
    positions = _fitted_positions(problem, network)
    known = information(problem, network, positions)
    # The last of a set is the repeat. A zero comes last, since it reads as the base of the other levels.
    order = sorted(range(len(positions)), key=lambda k: network.constants[positions[k]] == 0)
    kept = sorted(k for k, is_repeat in zip(order, known.of(order).repeats(), strict=True) if not is_repeat)
    positions = [positions[k] for k in kept]
    hold = {at: value for at, value in enumerate(network.constants) if at not in positions}
    return with_values(network, network.program.theta, hold), positions, known.of(kept)


def _for_separate_fits(network: Network) -> Network:
    """A formula fits each output alone, with its own copy of a shared node's constants. Where the copies
    would be too many to fit or to read, the shared nodes are held."""
    if not network.shared_nodes:
        return network
    copies = sum(count_constants(select(network, k)) for k in range(len(network.outputs)))
    is_small = copies - count_constants(network) <= _MOST_COPIES
    return network if is_small else with_held_nodes(network, network.shared_nodes)


def with_forms(
    ladder: Ladder, problems: Sequence[Problem], inputs: Sequence[Input], outputs: Sequence[str]
) -> Ladder:
    """`problems` holds the rows and weights on which each output's constants were fitted."""
    determined = cache(_determined)  # an output's equation stays the same over several rungs

    def form(network: Network) -> Form:
        network = _for_separate_fits(network)
        parts = [determined(problem, select(network, k)) for k, problem in enumerate(problems)]
        text, names = write_outputs(network, [part[0] for part in parts], inputs, outputs)
        found = []
        for (own, positions, known), named in zip(parts, names, strict=True):
            values = {name: float(own.constants[at]) for name, at in named.items()}
            columns = [positions.index(at) for at in named.values()]
            found.append(estimates(values, known.of(columns)))
        return Form(text, tuple(found))

    with np.errstate(all="ignore"):
        return replace(ladder, rungs=tuple(replace(rung, form=form(rung.network)) for rung in ladder.rungs))
