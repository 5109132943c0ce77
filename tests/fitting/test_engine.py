"""What every fit promises, whatever the table."""

import math
import time

import numpy as np
import pytest
from scipy.optimize import curve_fit

from kanbench.errors import InputError
from kanbench.fitting.dictionary.sources import numeric_source
from kanbench.fitting.engine import find_equations
from kanbench.fitting.problem.losses import make_loss
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.search.starts import from_sibling
from kanbench.fitting.search.workshop import Workshop
from kanbench.fitting.selection.finishing import refitted
from kanbench.fitting.selection.tidy import fold
from kanbench.fitting.settings import Settings
from kanbench.fitting.solver.marquardt import minimise
from kanbench.models.kan import KANRegressor
from kanbench.network.algebra import as_powers, expansions, factorisations
from kanbench.network.certificate import certify, widened_box
from kanbench.network.graph import Network, Node, Shape, Table, Term
from kanbench.network.simplify import simplify
from kanbench.network.size import output_sizes
from kanbench.network.surgery import single


def inputs(rows, columns, seed=0, low=1.0, high=3.0):
    return np.random.default_rng(seed).uniform(low, high, (rows, columns))


def wavy(X, noise=0.05):
    return (
        np.sin(2 * X[:, 0]) * X[:, 1]
        + np.exp(X[:, 2] / 2)
        + np.random.default_rng(9).normal(0, noise, len(X))
    )


def default(X, y, **settings):
    ladder = find_equations(X, y[:, None], Settings(**settings)).ladder
    return ladder.rungs[ladder.default].network


def test_the_solver_finds_scipys_optimum():
    X = inputs(200, 1)
    y = 1 + 2 * np.tanh(3 * (X[:, 0] - 2)) + np.random.default_rng(1).normal(0, 0.05, 200)
    problem = Problem(
        X, y, np.ones(200), make_loss("squared_error"), Settings(), (0,), widened_box(X), np.zeros(1, int)
    )
    fit = minimise(problem, single(1, 0.5, [Term(1.5, (Shape(0, "tanh", 1.5, 1.7),))]), 100, 1e-12)
    expected = curve_fit(lambda x, b, c, a, s: b + c * np.tanh(a * (x - s)), X[:, 0], y, (1, 2, 3, 2))[0]
    np.testing.assert_allclose(fit.network.program.theta[:4], expected, rtol=1e-5)


def test_a_node_that_underflows_to_a_constant_is_no_source():
    assert numeric_source(0, np.linspace(1e-18, 2e-18, 100), (0.0, 0.0), None) is None


def random_algebra(rng):
    """Networks full of what the rewrites look for: linear nodes, shared nodes, like terms and powers."""
    nodes = []
    for index in range(4):

        def factor(top=3 + index):
            source = int(rng.integers(top))
            if source == 2:
                return Table(2, tuple(rng.choice([0.0, 1.0, 2.5], 2).tolist()))
            function = str(
                rng.choice(["power"] * 6 + ["exp", "log", "log", "tanh", "abs", "ramp", "cos", "sign"])
            )
            exponent = float(rng.choice([1, 1, 1, 2, 3, -1, 0.5])) if function == "power" else 1.0
            return Shape(
                source,
                function,
                float(rng.choice([1, 0.4, -0.7])),
                float(rng.choice([0, 0, -0.3, 5])),
                exponent,
            )

        terms = [
            Term(
                float(rng.choice([1, -1, 0.3, 1.7])), tuple(factor() for _ in range(rng.choice([1, 1, 2, 3])))
            )
            for _ in range(rng.choice([0, 1, 1, 2, 3]) + (index == 3))
        ]
        nodes.append(Node(float(rng.choice([0, 1, 0.6])), tuple(terms)))
    return Network(3, tuple(nodes), (6,))


def test_no_rewrite_changes_the_function():
    rng, X, checked = np.random.default_rng(0), inputs(30, 3), 0
    X[:, 2] = X[:, 2] > 2
    for network in (random_algebra(rng) for _ in range(4000)):
        if certify(network, widened_box(X, [0, 0, 2])):
            simple, expected = simplify(network), network.predict(X)
            drafts = [simple, as_powers(simple, X), *expansions(simple), *factorisations(simple)]
            for rewritten in [fold(network), *map(simplify, drafts)]:
                np.testing.assert_allclose(
                    rewritten.predict(X), expected, rtol=1e-7, atol=1e-7 * (1 + abs(expected).max())
                )
            checked += 1
    assert checked > 300


def test_a_power_law_comes_out_with_whole_exponents_and_pi():
    X = inputs(300, 3)
    (node,) = default(X, X[:, 0] * np.sqrt(X[:, 1]) / (4 * math.pi * X[:, 2] ** 2)).nodes
    powers = (Shape(0), Shape(1, exponent=0.5), Shape(2, exponent=-2))
    assert node == Node(0.0, (Term(1 / (4 * math.pi), powers),))


def test_noisy_constants_get_few_digits():
    X = inputs(500, 2)
    y = 3.14159 + 0.271828 * X[:, 0] - 14.1421 * X[:, 1] + np.random.default_rng(1).normal(0, 0.1, 500)
    theta = default(X, y).program.theta
    assert all(value == float(f"{value:.4g}") for value in theta)


def test_the_ladder_climbs_and_every_rung_holds_its_certificate():
    X = inputs(500, 3)
    model = KANRegressor(effort=0.5).fit(X, np.column_stack([wavy(X), X[:, 0] / X[:, 1]])).model_
    rungs, box = model.ladder.rungs, widened_box(X)
    points = np.random.default_rng(2).uniform(box[:, 0], box[:, 1], (5000, 3))
    sizes = [sum(rung.sizes) for rung in rungs]
    assert len(rungs) > 2 and sizes == sorted(sizes)
    assert rungs[model.rung].validation_errors[0] < 0.01 < rungs[0].validation_errors[0]
    for rung in rungs:
        (low, high), values = np.transpose(rung.certificate.bounds), rung.network.predict(points)
        assert rung.certificate.box == tuple(map(tuple, box))
        assert ((low <= values) & (values <= high)).all()
        assert rung.sizes == output_sizes(rung.network)


@pytest.mark.parametrize("cap", [1, 8, 25])
def test_the_size_cap_holds_on_every_rung(cap):
    X = inputs(300, 3)
    ladder = find_equations(X, wavy(X)[:, None], Settings(effort=0.3, max_size=cap)).ladder
    assert cap / 3 < max(rung.sizes[0] for rung in ladder.rungs) <= cap


@pytest.mark.parametrize("library", [("x", "x^2"), ("tanh",), ("x", "exp", "log")])
def test_a_restricted_library_and_no_products(library):
    X, settings = inputs(300, 3), Settings(effort=0.3, library=library, max_factors=1)
    for rung in find_equations(X, wavy(X)[:, None], settings).ladder.rungs:
        assert all(settings.allows(f.function, f.exponent) for f in rung.network.factors())
        assert all(len(term.factors) == 1 for node in rung.network.nodes for term in node.terms)
    assert rung.validation_errors[0] < 0.5


@pytest.mark.parametrize(("hidden_layers", "k"), [((), 1), ((3,), 2), ((2, 2), 3), ((2, 3, 2), 5)])
def test_any_depth_and_order_of_the_spline_stage(hidden_layers, k):
    X, fresh = inputs(600, 3), inputs(600, 3, seed=1)
    result = find_equations(X, wavy(X)[:, None], Settings(hidden_layers=hidden_layers, k=k, symbolic=False))
    unexplained = np.mean((result.spline.predict(fresh)[:, 0] - wavy(fresh, 0)) ** 2) / wavy(fresh).var()
    assert result.ladder is None and unexplained < (0.02 if hidden_layers else 0.15)


def test_threads_do_not_change_the_equation():
    X = inputs(9000, 3)
    assert default(X, wavy(X), effort=0.05, n_jobs=1) == default(X, wavy(X), effort=0.05, n_jobs=2)


def test_a_fit_that_runs_out_of_time_still_ends_in_a_certified_equation(monkeypatch):
    clock = iter(range(10**9))
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    X = inputs(300, 3)
    network = default(X, wavy(X), effort=1000, max_time=50)
    assert certify(network, widened_box(X)) and next(clock) < 500


@pytest.mark.parametrize("seed", range(12))
def test_awkward_tables_fit_and_certify(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([2, 5, 30, 300]))
    columns = [
        rng.lognormal(0, 4, rows),
        rng.integers(0, 3, rows),
        1e9 + rng.random(rows),
        rng.random(rows) < 0.02,
    ]
    X = np.column_stack([*columns, -rng.random(rows) * 1e-12, rng.integers(0, 4, rows)]).astype(float)
    loss = ["squared_error", "poisson", "gamma", "tweedie"][seed % 4]
    y = 10.0 ** rng.integers(-9, 9) * (X[:, 1] + X[:, 5] + rng.lognormal(0, 1, rows))
    levels, monotone = [0, 0, 0, 0, 0, 4], [*rng.integers(-1, 2, 5) * (seed % 3 == 0), 0]
    settings = Settings(effort=0.2, loss=loss, seed=seed)
    result = find_equations(X, y[:, None], settings, rng.random(rows) + 0.01, levels, monotone)
    for rung in result.ladder.rungs:
        assert certify(rung.network, widened_box(X, levels), monotone) == rung.certificate
    assert np.isfinite(result.spline.predict(X)).all()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"library": ("erf",)}, "no function 'erf'"),
        ({"effort": 0}, "effort"),
        ({"hidden_layers": (0,)}, "width"),
    ],
)
def test_bad_settings_are_named(setting, message):
    with pytest.raises(InputError, match=message):
        KANRegressor(**setting).fit(inputs(30, 1), np.ones(30))


def test_a_tangent_that_falls_in_the_middle_of_another_branch_is_not_proved_to_rise():
    box, rising = np.array([[1.882217653589793, 4.482217653589793]]), np.array([1])
    falling, steady = (
        single(1, 0.0, [Term(1.0, (Shape(0, "tan"),)), Term(-c, (Shape(0),))]) for c in (1.001, 0.9)
    )
    assert np.diff(falling.predict(np.array([[3.13], [3.15]]))[:, 0]) < 0
    assert certify(falling, box, rising) is None
    assert certify(steady, box, rising) is not None


def test_an_output_starts_from_an_earlier_ones_equation():
    X = inputs(300, 3)
    earlier = single(
        3, 1.0, [Term(1.0, (Shape(0, "sin", 2.1), Shape(1))), Term(1.2, (Shape(2, "exp", 0.4),))]
    )
    problem = Problem(
        X,
        5 - 3 * wavy(X, 0),
        np.ones(300),
        make_loss("squared_error"),
        Settings(),
        (0,) * 3,
        widened_box(X),
        np.zeros(3, int),
    )
    fit = from_sibling(Workshop(problem, np.random.default_rng(0)), [single(3, 2.0), earlier])
    assert fit.deviance < 1e-12 * problem.null_deviance


@pytest.mark.parametrize("function", ["tanh", "atan"])
@pytest.mark.parametrize(("steepness", "printed"), [(1e8, "sign"), (3.0, None)])
def test_a_curve_with_no_rows_on_its_rise_is_printed_as_a_jump_at_a_round_place(function, steepness, printed):
    X = inputs(300, 1)
    curve = Shape(0, function, steepness, 2.0)
    y = 3 * curve(X[:, 0]) + np.random.default_rng(1).normal(0, 0.01, 300)
    problem = Problem(
        X, y, np.ones(300), make_loss("squared_error"), Settings(), (0,), widened_box(X), np.zeros(1, int)
    )
    [factor] = refitted(problem, single(1, 0.1, [Term(2.9, (curve._replace(shift=2.0001),))])).factors()
    assert (factor.function, factor.shift) == (
        printed or function,
        pytest.approx(2.0, abs=0 if printed else 0.01),
    )
