"""On a problem that is linear in its constants, an edit gains what it promises."""

import numpy as np
import pytest

from kanbench.fitting.edits.additions import find_additions
from kanbench.fitting.edits.drops import Drops
from kanbench.fitting.edits.forecast import Forecast, Prices
from kanbench.fitting.edits.merges import merge_by_chance
from kanbench.fitting.edits.ridges import propose_ridge
from kanbench.fitting.edits.screening import SUM
from kanbench.fitting.edits.swaps import multiply, replacements, swap, wrap
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.search.objective import Objective
from kanbench.fitting.settings import Settings
from kanbench.fitting.solver.fit import minimise
from kanbench.network.constants import ZERO, Held
from kanbench.network.graph import Shape, Term
from kanbench.network.simplify import simplify
from kanbench.network.surgery import single

RNG = np.random.default_rng(0)
X = RNG.integers(2, 14, (600, 3)) / 2  # few distinct values, so that binning loses nothing
A, B, C = X.T
NOISE = RNG.normal(0, 1, 600)


def line(j, exponent=1):
    return Term(1.0, (Shape(j, exponent=Held(exponent)),))


def forecast(y, terms, bias=1.0, **settings):
    problem = Problem.of(X, y, Settings(**settings))
    network = minimise(problem, single(3, bias, terms), 50, 1e-13).network
    at = Objective(problem).assess(network)[1]
    return Forecast(problem, network, at, Prices(1.45, 0.0, 0.0), np.random.default_rng(0))


def refitted(before, draft):
    return minimise(before.problem, simplify(draft), 100, 1e-13)


def gain(before, draft):
    return len(X) * np.log(before.at.deviance / refitted(before, draft).deviance)


def best_of(before, proposals):
    return min(
        (refitted(before, proposal.edit(before.network)) for proposal in proposals),
        key=lambda fit: fit.deviance,
    )


def test_an_addition():
    before = forecast(A + 0.1 * B**2 + NOISE, [line(0)], library=("x", "x^2"), max_factors=1)
    plain = [
        a for a in find_additions(before, 9) if a.site.kind == SUM and not a.source.constants[a.entry, 1]
    ]
    assert plain[0].source.number == 1
    for addition in plain:
        assert gain(before, addition.apply(1.0, before.network)) == pytest.approx(
            addition.promise + addition.price, rel=0.02, abs=0.05
        )


def test_each_drop_and_their_readjustment():
    before = forecast(A + 0.3 * B + 1.02 * C**2 + NOISE, [line(0), line(1), line(2), line(2, 2)])
    drops = Drops(before)
    assert {drops.key(k)[0] for k in range(len(drops.losses))} == {"drop term", "hold constant"}
    for k, loss in enumerate(drops.losses):
        draft = drops.proposal([k]).edit(before.network)
        assert -gain(before, draft) == pytest.approx(loss, rel=1e-3, abs=1e-3)
        assert minimise(before.problem, simplify(draft), 0).deviance == pytest.approx(
            refitted(before, draft).deviance, rel=1e-4
        )


def test_a_drop_saves_the_length_that_the_objective_charges():
    before = forecast(A + NOISE, [line(0), line(1), Term(1.0, (Shape(2, "log"), Shape(1, exponent=Held(2))))])
    objective, drops = Objective(Problem.of(np.tile(X, (99, 1)), np.tile(A, 99))), Drops(before)
    size, _, length = objective.measure(before.network)
    for k in (k for k in range(len(drops.losses)) if drops.key(k)[0] == "drop term"):
        shorter = objective.measure(simplify(drops.proposal([k]).edit(before.network)))
        np.testing.assert_allclose(
            drops.all.savings[k], [(length - shorter[2]) / objective.price, size - shorter[0]], rtol=1e-3
        )


@pytest.mark.parametrize(
    ("y", "terms", "curve"),
    [
        (np.exp(0.6 * A) + B, [line(0, 2), line(1)], lambda before: swap(before, 0)),
        (A * B**0.3 + C, [line(0), line(2)], lambda before: multiply(before, 0, before.inputs[1])),
        (np.log(A + B), [line(0), line(1)], lambda before: wrap(before, 0, [0, 1])),
    ],
)
def test_a_swap_a_new_factor_and_a_wrap_reach_the_law(y, terms, curve):
    before = forecast(y, terms)
    assert best_of(before, replacements(before, curve(before))).deviance < 1e-2 * before.at.deviance


def test_a_merge_puts_one_function_in_place_of_a_polynomial():
    before = forecast(np.log(A), [line(0), line(0, 2), line(0, 3)])
    merged = best_of(before, merge_by_chance(before))
    assert merged.deviance < 1e-12 and len(merged.network.nodes[-1].terms) == 1


def test_a_new_node_finds_a_direction_that_no_input_shows_alone():
    before = forecast(np.exp(-((A - B) ** 2) / 2), [], ZERO + 0.3)
    proposals = [proposal for _ in range(12) for proposal in propose_ridge(before)]
    assert best_of(before, proposals).deviance < 1e-9 * before.at.deviance
