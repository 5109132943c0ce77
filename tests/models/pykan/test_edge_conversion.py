import numpy as np
import pytest
import torch
from kan.utils import SYMBOLIC_LIB, fit_params
from scipy.interpolate import make_interp_spline
from sklearn.metrics import r2_score

from kanbench.models.pykan.edges import convert_edges, with_few_digits
from kanbench.network.certificate import certify
from kanbench.network.graph import Network, Node, Shape, Spline, Term

U = np.linspace(0, 1, 150)
BOX = np.array([[0.0, 1.0]])


def edge(source, u, curve):
    spline = make_interp_spline(u, curve, k=1)
    return Term(1.0, (Spline(source, tuple(spline.t), tuple(spline.c), 1),))


def converted(curve, weights=None):
    return convert_edges(Network(1, (Node(0.0, (edge(0, U, curve),)),), (1,)), U[:, None], weights, BOX)


@pytest.mark.parametrize("name", [name for name in SYMBOLIC_LIB if name != "0"])
def test_each_of_pykans_functions_is_found(name):
    a, b = (3.0, -1.3) if name in ("abs", "sgn", "sin", "cos", "tanh", "arctan", "gaussian") else (0.8, 0.15)
    curve = 5 - 2 * SYMBOLIC_LIB[name][0](torch.tensor(a * U + b)).numpy()
    network = converted(curve)
    assert len(network.nodes[0].terms) == 1
    assert r2_score(curve, network.predict(U[:, None])) > 0.9999


@pytest.mark.parametrize("seed", range(3))
def test_an_arbitrary_curve_is_matched_as_well_as_by_pykans_grid(seed):
    curve = make_interp_spline(np.linspace(0, 1, 5), np.random.default_rng(seed).normal(size=5))(U)
    rows = torch.tensor(U[::3]), torch.tensor(curve[::3])
    names = ("x^2", "x^3", "exp", "abs", "sin", "tanh", "gaussian")
    best = max(float(fit_params(*rows, SYMBOLIC_LIB[name][0], verbose=False)[1]) for name in names)
    assert r2_score(curve[::3], converted(curve).predict(U[::3, None])) > best - 0.005


def test_rows_count_by_their_weights():
    curve = np.where(U < 0.7, np.exp(3 * U), 0)
    predicted = converted(curve, np.where(U < 0.7, 1, 1e-9)).predict(U[:, None])
    assert r2_score(curve[U < 0.7], predicted[U < 0.7]) > 0.9999


def test_a_pole_stays_outside_the_box_of_a_hidden_node():
    X, box = np.column_stack([U, 1 - 0.5 * U]), np.array([[-0.1, 1.1], [0.4, 1.1]])
    hidden = X.sum(axis=1)  # from 1 to 1.5 on the rows, and from 0.3 to 2.2 on the box
    total = Node(0.0, (edge(0, U, U), edge(1, U, U)))
    spline = Network(2, (total, Node(0.0, (edge(2, hidden, np.log(hidden - 0.9)),))), (3,))
    network = convert_edges(spline, X, None, box)
    assert certify(network, box)
    assert r2_score(spline.predict(X), network.predict(X)) > 0.99


def test_constants_keep_the_digits_that_the_predictions_need():
    X, box = 1e4 + U[:, None], 1e4 + BOX
    formula = Network(1, (Node(np.pi, (Term(np.e, (Shape(0, "sin", np.pi, 1e4 + 1 / 3),)),)),), (1,))
    Y = formula.predict(X) + np.random.default_rng(0).normal(0, 0.1, X.shape)
    short = with_few_digits(formula, X, Y, box)
    assert np.abs(short.predict(X) - formula.predict(X)).max() < 2e-3
    assert short.nodes[0].bias in [round(np.pi, digits) for digits in range(6, 10)]
