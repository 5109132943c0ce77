"""Rewrites keep the function, and keep track of which constants are held."""

import numpy as np
import pytest

from kanbench.fitting.selection.forms import fold, polynomial_forms, scaled_forms, with_plain_magnitudes
from kanbench.network.algebra import (
    as_powers,
    common_powers,
    completed_squares,
    expansions,
    factorisations,
    plain_waves,
)
from kanbench.network.certificate import certify, widened_box
from kanbench.network.constants import ONE, ZERO, Held, is_held
from kanbench.network.graph import Network, Node, Shape, Table, Term
from kanbench.network.simplify import simplify
from kanbench.network.size import output_sizes
from kanbench.network.surgery import single

EXACT = (expansions, factorisations, common_powers)


def test_only_arithmetic_among_held_numbers_stays_held():
    assert all(
        map(is_held, [ONE + ONE, -ONE, ONE / Held(3), Held(2) ** -ONE, ZERO * 2.5, 2.5 * ZERO, ZERO / 2.5])
    )
    assert not any(map(is_held, [ONE * 1.0, 1.0 * ONE, ZERO + 0.0, 1.0 - ONE]))


def random_algebra(rng):
    """Networks full of what the rewrites look for: linear nodes, shared nodes, like terms and powers."""
    nodes, pick = [], lambda value: Held(value) if value in (0, 1, -1, 2, 3) else float(value)
    for index in range(4):

        def factor(top=3 + index):
            source = int(rng.integers(top))
            if source == 2:
                return Table(2, tuple(rng.choice([0.0, 1.0, 2.5], 2).tolist()))
            function = str(
                rng.choice(["power"] * 6 + ["exp", "log", "log", "tanh", "abs", "ramp", "cos", "step"])
            )
            exponent = pick(rng.choice([1, 1, 1, 2, 3, -1, 0.5])) if function == "power" else 1.0
            return Shape(
                source,
                function,
                pick(rng.choice([1, 0.4, -0.7])),
                pick(rng.choice([0, 0, -0.3, 5])),
                exponent,
            )

        terms = [
            Term(
                pick(rng.choice([1, -1, 0.3, 1.7])), tuple(factor() for _ in range(rng.choice([1, 1, 2, 3])))
            )
            for _ in range(rng.choice([0, 1, 1, 2, 3]) + (index == 3))
        ]
        nodes.append(Node(pick(rng.choice([0, 1, 0.6])), tuple(terms)))
    return Network(3, tuple(nodes), (6,))


def test_no_rewrite_changes_the_function():
    rng, X, checked = np.random.default_rng(0), np.random.default_rng(0).uniform(1, 3, (30, 3)), 0
    X[:, 2] = X[:, 2] > 2
    for network in (random_algebra(rng) for _ in range(2500)):
        if certify(network, widened_box(X, [0, 0, 2])):
            simple, expected = simplify(network), network.predict(X)
            drafts = [
                simple,
                as_powers(simple, X),
                *(d for i in range(len(simple.nodes)) for f in EXACT for d in f(simple, i)),
            ]
            for rewritten in [
                fold(network),
                with_plain_magnitudes(simple, X * [1e5, 1e-5, 1]),
                *polynomial_forms(simple),
                *scaled_forms(simple, X),
                *map(simplify, drafts),
            ]:
                np.testing.assert_allclose(
                    rewritten.predict(X), expected, rtol=1e-7, atol=1e-7 * (1 + abs(expected).max())
                )
            checked += 1
    assert checked > 200


def test_a_square_is_completed():
    a, b = Shape(0), Shape(1)
    network = simplify(single(2, 3.0, [Term(2.0, (a, a, a)), Term(-12.0, (a, a, b)), Term(18.0, (a, b, b))]))
    [square], X = map(simplify, completed_squares(network, 0)), np.random.default_rng(0).normal(size=(9, 2))
    assert len(square.nodes[-1].terms) == 1
    np.testing.assert_allclose(square.predict(X), network.predict(X))


@pytest.mark.parametrize("quarters", range(1, 5))
def test_a_wave_loses_a_phase_of_whole_quarters(quarters):
    network, X = (
        single(1, 0.0, [Term(2.0, (Shape(0, "sin", 3.0, quarters * np.pi / 6),))]),
        np.linspace(0, 2, 9)[:, None],
    )
    [plain] = plain_waves(network, 0)
    assert next(plain.factors()).shift == 0
    np.testing.assert_allclose(plain.predict(X), network.predict(X), atol=1e-12)


@pytest.mark.parametrize(
    "factors",
    [
        (Shape(0, "log", 0.1),),
        (Shape(0, "log", 0.1), Shape(1)),
        (Shape(0, "exp", 12.0, 0.5),),
        (Shape(0, "exp", 12.0, 47.0),),
    ],
)
def test_the_size_that_the_search_sees_is_the_size_after_tidying(factors):
    network = Network(2, (Node(0.3, (Term(0.7, factors),)),), (2,))
    assert output_sizes(network, folded=True) == output_sizes(fold(network))


def test_a_steep_power_of_a_large_node_keeps_its_scale():
    inner = Node(1e9, (Term(1e7, (Shape(0),)),))
    steep = Term(2.0, (Shape(1, scale=1e-9, exponent=40.5),))
    network, X = Network(1, (inner, Node(0.0, (steep,))), (2,)), np.linspace(1, 2, 9)[:, None]
    for form in [with_plain_magnitudes(network, X), *scaled_forms(network, X)]:
        np.testing.assert_allclose(form.predict(X), network.predict(X))
