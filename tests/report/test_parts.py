import io
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from kanbench import KANRegressor
from kanbench.errors import InputError
from kanbench.network.graph import Network, Node, Shape, Table, Term
from kanbench.report.blocks import proved_bounds, share, valid_range
from kanbench.report.drawing import panels, png
from kanbench.report.edges import edges_into
from kanbench.report.governance_plots import chance_limits
from kanbench.report.importance import plot_shap
from kanbench.report.terminal import _whole_definitions
from kanbench.report.typeset import pieces


@pytest.mark.parametrize("seed", range(20))
def test_rounding_never_claims_more_than_was_proved(seed):
    rng = np.random.default_rng(seed)
    low, high = np.sort(rng.normal(size=2)) * 10.0 ** rng.integers(-9, 9)
    outer, inner = (
        [float(text) for text in rounded((low, high))] for rounded in (proved_bounds, valid_range)
    )
    assert outer[0] <= low <= inner[0] < inner[1] <= high <= outer[1]


def test_a_near_perfect_score_is_not_shown_as_perfect():
    assert [share(r2) for r2 in (0.98761, 0.99995, 1 - 3.2e-8)] == ["0.98761", "0.9999500", "0.999999968"]


def test_a_pale_area_keeps_its_colour_among_many_others():
    figure, (axes,) = panels(1)
    axes.scatter(*np.random.default_rng(0).random((2, 300)), c=np.random.default_rng(1).random((300, 3)))
    axes.set_facecolor("#dde3e9")
    colours = Image.open(io.BytesIO(png(figure))).convert("RGB").getcolors()
    np.testing.assert_allclose(sorted(colours)[-2][1], (0xDD, 0xE3, 0xE9), atol=1)


def test_the_band_of_chance_holds_most_poisson_counts():
    low, high = chance_limits(300.0)
    ratios = np.random.default_rng(0).poisson(300, 20_000) / 300
    assert np.mean((low <= ratios) & (ratios <= high)) == pytest.approx(0.955, abs=0.008)


def test_the_terminal_never_shows_half_a_sum():
    definition = ["h = (", *["    + x"] * 40, ")"]
    assert _whole_definitions(definition * 2) == definition


def test_a_long_product_breaks_only_between_its_factors():
    factor = r"\tanh\left(2.5\,\left(x - 0.125\right)\right)"
    short, long = pieces(("1.5", r"- 3\," + r"\,".join([factor] * 4)))
    assert (len(short), len(long)) == (1, 5)
    text = "".join("".join(ElementTree.fromstring(part).itertext()) for part in long)
    assert re.findall(r"[\d.]+", text) == ["3", *["2.5", "0.125"] * 4]


def test_the_edge_curves_rebuild_their_node():
    added = (Term(2.0, (Shape(0, "sin"),)), Term(-1.0, (Shape(0),)))
    product = Term(3.0, (Shape(0, "exp"), Table(1, (0.5, 4.0))))
    network = Network(2, (Node(9.0), Node(1.0, (*added, product))), (2, 3))
    assert network.nodes_behind([3]) == [3]
    (u, summed), (_, grown), (_, table) = (edge.curve((0, 2)) for edge in edges_into(network, 3))
    expected = network.predict(np.column_stack([u, np.ones(len(u))]))[:, 1]
    np.testing.assert_allclose(1 + summed + 3 * grown * table[1], expected)


def test_shap_bars_are_sorted_and_share_one_scale():
    table = pd.DataFrame({"output": list("yyzz"), "input": list("abab"), "mean_abs_shap": [1.0, 4, 2, 3]})
    left, right = plot_shap({"kan": table, "fnn": table.assign(mean_abs_shap=[1.0, 8, 1, 1])}).axes
    assert [bar.get_width() for bar in left.patches] == [4, 1, 3, 2]
    assert left.get_xlim() == right.get_xlim()


@pytest.mark.parametrize("stage", ["symbolic", "spline"])
def test_the_estimator_plots_its_network(stage, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (80, 2)), columns=["$a$", "b"])
    y = pd.DataFrame({"square": X["$a$"] ** 2 + X["b"], "flat": 1.0})
    model = KANRegressor(effort=0.05, random_state=0).fit(X, y)
    figure = model.plot(stage)
    figure.savefig(tmp_path / "network.svg")
    assert {"$a$", "b", "square", "flat"} <= {text.get_text() for text in figure.axes[0].texts}
    with pytest.raises(InputError, match="'symbolic' or 'spline'"):
        model.plot("final")
