"""The kernels against NumPy, SciPy and finite differences; the proofs against sampling and mpmath."""

import numpy as np
import pytest
from mpmath import iv
from scipy.interpolate import BSpline

from kanbench.network import elementary, kernels
from kanbench.network.certificate import certify, widened_box
from kanbench.network.graph import Network, Node, Shape, Spline, Table, Term
from kanbench.network.library import CODES, FUNCTIONS, SPLINE, evaluate
from kanbench.network.program import CODE, FIRST, with_values
from kanbench.network.surgery import join, select, single

BOX = np.array([[0.5, 2.0], [-1.0, 1.0], [0, 2]])
EXPONENTS = [1, 2, 3, 5, -1, -2, -4, 0.5, -0.5, 1.5, 0.37, -1.2]


def rows(rng, count=200):
    X = rng.uniform(BOX[:, 0], BOX[:, 1], (count, 3))
    X[:, 2] = X[:, 2].round()
    return X


def random_network(rng):
    nodes = []
    for index in range(3):

        def factor(sources=(0, 1, *range(3, 3 + index))):
            if rng.random() < 0.1:
                return Table(2, tuple(rng.normal(size=3).tolist()))
            function = str(rng.choice(list(FUNCTIONS)[:-1]))
            exponent = float(rng.choice(EXPONENTS)) if function == "power" else 1.0
            return Shape(int(rng.choice(sources)), function, rng.normal(0, 0.7), rng.normal(), exponent)

        terms = [
            Term(rng.normal(), tuple(factor() for _ in range(rng.integers(1, 3))))
            for _ in range(rng.integers(1, 3))
        ]
        nodes.append(Node(rng.normal(), tuple(terms)))
    return select(Network(3, tuple(nodes), (5,)), 0)


def certified_networks(seed, count):
    rng = np.random.default_rng(seed)
    drawn = (random_network(rng) for _ in range(100 * count))
    found = [
        network for network, _ in zip(filter(lambda n: certify(n, BOX), drawn), range(count), strict=False)
    ]
    assert len(found) == count
    return found


@pytest.mark.parametrize(
    ("function", "exponent"), [*((name, 1) for name in FUNCTIONS), *(("power", p) for p in EXPONENTS)]
)
def test_each_kernel_function_is_the_librarys(function, exponent):
    low, high = np.clip(FUNCTIONS[function].domain, -30, 30)
    z = np.linspace(0 if exponent % 1 else low, high, 402)[1:-1]
    value, slope, shape = np.empty_like(z), np.empty_like(z), Shape(0, function, exponent=float(exponent))
    elementary.shape_rows(CODES[function], 1.0, 0.0, float(exponent), z, value, slope)
    np.testing.assert_allclose(value, shape(z), rtol=1e-11, atol=1e-14)
    np.testing.assert_allclose(slope, (shape(z + 1e-7) - shape(z - 1e-7)) / 2e-7, rtol=1e-5, atol=1e-6)
    one_by_one = [evaluate(CODES[function], point, float(exponent)) for point in z]
    np.testing.assert_allclose(one_by_one, np.column_stack([value, slope]), rtol=1e-10, atol=1e-13)


@pytest.mark.parametrize("degree", [1, 2, 3, 5, 8])
def test_splines_are_scipys_and_continue_straight(degree):
    rng = np.random.default_rng(degree)
    knots = np.sort(rng.uniform(-2, 2, 2 * degree + 7))
    coefficients = rng.normal(size=degree + 6)
    ours, theirs = Spline(0, tuple(knots), tuple(coefficients), degree), BSpline(knots, coefficients, degree)
    inside = np.linspace(knots[degree], knots[-degree - 1], 100)
    np.testing.assert_allclose(ours(inside), theirs(inside), atol=1e-12)
    beyond = ours(np.array([inside[0] - 3]))
    np.testing.assert_allclose(beyond, theirs(inside[0]) - 3 * theirs(inside[0], 1), atol=1e-9)


def test_the_jacobian_matches_finite_differences():
    X = rows(np.random.default_rng(0), 20)
    spline = Spline(3, (-3, -3, -3, 0, 3, 3, 3), (0.3, -1, 0.5, 2), 2)
    with_spline = Network(
        3, (Node(0.1, (Term(2.0, (Shape(1, "sin"),)),)), Node(0.0, (Term(1.5, (spline, Shape(0))),))), (4,)
    )
    for network in [with_spline, *certified_networks(0, 30)]:
        program, inputs = network.program, np.ascontiguousarray(X.T)
        trace = kernels.forward(program, program.theta, inputs, 0, 20)
        np.testing.assert_allclose(trace[0][-1], network.values(X)[-1], rtol=1e-9, atol=1e-12)
        np.testing.assert_allclose(network.predict_compiled(X)[:, 0], trace[0][-1], rtol=1e-9, atol=1e-12)
        columns = np.arange(len(program.theta))
        jacobian = kernels.backward(
            program, program.theta, inputs, 0, trace, program.outputs[0], np.ones(20), columns
        )[0]
        shapes = program.factors[program.factors[:, CODE] < SPLINE, FIRST]
        whole_exponents = [first + 2 for first in shapes if program.theta[first + 2] % 1 == 0]
        for position in np.setdiff1d(columns[~program.held], whole_exponents):
            up, down = (
                with_values(network, program.theta + h * (columns == position)) for h in (1e-6, -1e-6)
            )
            estimate = (up.values(X)[-1] - down.values(X)[-1]) / 2e-6
            np.testing.assert_allclose(
                jacobian[position], estimate, rtol=1e-4, atol=1e-6 * (1 + abs(trace[0]).max())
            )


def test_certified_bounds_and_directions_hold_on_samples():
    X, proved = rows(np.random.default_rng(1), 3000), 0
    for network in certified_networks(1, 300):
        ((low, high),), values = certify(network, BOX).bounds, network.predict(X)
        assert low <= values.min() and values.max() <= high
        moved = X.copy()
        moved[:, 0] = (X[:, 0] + BOX[0, 1]) / 2
        for way in (1, -1):
            if 0 in network.used_inputs and certify(network, BOX, [way, 0, 0]):
                proved += 1
                assert (way * (network.predict(moved) - values) >= -1e-12 * abs(values)).all()
    assert proved > 30


def test_bounds_match_mpmaths_interval_arithmetic():
    inner = Node(3.0, (Term(0.5, (Shape(0, "exp", -1.3), Shape(1, "sin", 2.5, 0.2))),))
    network = Network(3, (inner, Node(-1.0, (Term(2.0, (Shape(3, "log"), Shape(1, exponent=2.0))),))), (4,))
    x, y = iv.mpf(BOX[0].tolist()), iv.mpf(BOX[1].tolist())
    expected = 2 * iv.log(3 + 0.5 * iv.exp(-1.3 * x) * iv.sin(2.5 * (y - 0.2))) * y**2 - 1
    assert certify(network, BOX).bounds[0] == pytest.approx((float(expected.a), float(expected.b)), rel=1e-12)


@pytest.mark.parametrize(
    "factor",
    [
        Shape(1, exponent=-1.0),
        Shape(1, exponent=0.5),
        Shape(0, "log", shift=0.5),
        Shape(0, "tan"),
        Shape(0, "asin"),
        Shape(0, "exp", 400.0),
        Shape(0, "tanh", float("nan")),
    ],
)
def test_a_pole_or_a_gap_in_the_domain_fails_the_proof(factor):
    assert certify(single(3, 0.0, [Term(1.0, (factor,))]), BOX) is None


def test_a_narrow_dip_fails_the_proof_of_direction():
    rising, dip = Term(1.0, (Shape(0),)), Term(-1e-4, (Shape(0, "gaussian", 1e5, 1.2345),))
    assert certify(single(3, 0.0, [rising]), BOX, [1, 0, 0]).monotone == (1, 0, 0)
    assert certify(single(3, 0.0, [rising, dip]), BOX, [1, 0, 0]) is None


def test_a_pole_within_a_gap_is_proved_also_through_a_product():
    box, gap = [[-5, 5], [1, 2]], [(0, -0.5, 0.5)]
    product = Node(0.1, (Term(2.0, (Shape(0), Shape(1))),))
    network = Network(2, (product, Node(0.0, (Term(1.0, (Shape(2, exponent=-1.0),)),))), (3,))
    assert certify(network, box) is None and certify(network, box, gaps=[(0, -0.04, 0.5)]) is None
    ((low, high),) = certify(network, box, gaps=gap).bounds
    assert low == pytest.approx(-1 / 0.9) and 1 / 1.1 <= high < 1.2
    assert certify(network, box, [-1, 0], gap) is None  # it falls on each side, and rises across the gap


def test_the_box_is_a_tenth_wider_and_keeps_positive_columns_positive():
    X = np.array([[-1.0, 10.0, 0.2, 0.0, 1.0], [1.0, 20.0, 100.2, 5.0, 2.0]])
    expected = [[-1.2, 1.2], [9, 21], [0.1, 110.2], [0, 5.5], [0, 3]]
    np.testing.assert_allclose(widened_box(X, [0, 0, 0, 0, 4]), expected)


def test_joined_networks_keep_their_outputs():
    networks, X = certified_networks(2, 4), rows(np.random.default_rng(2))
    joined = join(networks)
    assert (joined.predict(X) == np.hstack([network.predict(X) for network in networks])).all()
    assert [select(joined, position) for position in range(4)] == networks
