import io
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from PIL import Image

from kanbench import KANRegressor
from kanbench.errors import InputError
from kanbench.network.graph import Network, Node, Shape, Table, Term
from kanbench.report.blocks import proved_bounds, share, valid_range
from kanbench.report.charts import Axis, Chart, Charts, Marks
from kanbench.report.drawing import png, sheet, style
from kanbench.report.edges import edges_into
from kanbench.report.governance_plots import chance_limits
from kanbench.report.importance import shap_charts
from kanbench.report.terminal import _whole_definitions
from kanbench.report.typeset import mathml, wrapping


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
    axes = (figure := Figure(figsize=(3, 2))).add_axes((0.3, 0.3, 0.6, 0.6))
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


def random_latex(rng, depth):
    if not depth:
        return rng.choice(["x", "2.5", r"\mathrm{Bonus\_Malus}", r"1.5 \cdot 10^{-7}", "T_{1}^{2}"])
    forms = [r"A + B", r"A - B", r"3\,\left(A\right)\,\exp\left(-B\right)", r"\frac{A}{B}", r"\left|A\right|"]
    forms += [r"\left(A + B\right)^{0.25}", r"\operatorname{atanh}\left(A\right) \cdot \left(B > 4\right)"]
    return re.sub("[AB](?!o)", lambda _: random_latex(rng, depth - 1), rng.choice(forms))


def reading(element):
    """The signs in order, with the structure of fractions and powers. A product's dot may come and go."""
    if element.tag == "mfrac" or element.get("class") == "fraction":
        return "[{}/{}]".format(*map(reading, element))
    if element.tag == "msup":
        return "{}^[{}]".format(*map(reading, element))
    return (element.text or "").replace("·", "") + "".join(map(reading, element))


@pytest.mark.parametrize("seed", range(30))
def test_cutting_an_equation_into_short_pieces_leaves_it_the_same(seed):
    latex = random_latex(np.random.default_rng(seed), 4)
    cut, whole = (ElementTree.fromstring(markup) for markup in (wrapping(latex), mathml(latex)))
    assert reading(cut) == reading(whole)
    assert max(len("".join(piece.itertext())) for piece in cut.iter("math")) <= 32


@pytest.mark.parametrize("seed", range(30))
def test_ticks_are_few_and_say_where_they_stand(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal() * 10.0 ** rng.integers(-9, 9) * (1 + rng.random(9) * 10.0 ** rng.integers(-6, 4))
    chart = Chart([Marks("points", values, values)], Axis(), Axis(log=True))
    for scale in (chart.x_scale, chart.y_scale):
        places = scale.place([float(label.replace("−", "-")) for _, label in scale.ticks])
        np.testing.assert_allclose(places, scale.place([value for value, _ in scale.ticks]), atol=1e-4)
        assert 2 <= len(places) <= 6 and scale.place(values).min() > 0 and scale.place(values).max() < 1


def test_japanese_names_are_not_drawn_as_boxes():
    if not any("CJK" in font.name for font in fontManager.ttflist):
        pytest.skip("no Japanese font is installed")
    with style():
        pictures = {
            png(sheet(Charts([Chart([Marks("line", (0, 1), (0, 1))], Axis(name), Axis())])))
            for name in "温圧"
        }
    assert len(pictures) == 2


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
    left, right = shap_charts({"kan": table, "fnn": table.assign(mean_abs_shap=[1.0, 8, 1, 1])}).charts
    assert [length for bars in left.marks for length in bars.x[:, 1]] == [4, 1, 3, 2]
    assert left.x_scale == right.x_scale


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
