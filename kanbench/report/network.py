"""The network from left to right, with each edge's function drawn in a box on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from kanbench.errors import InputError
from kanbench.models.equation.model import EquationModel
from kanbench.network.graph import Floats, Network
from kanbench.report.blocks import short, text_width
from kanbench.report.charts import COLOURS, FAINT, INK
from kanbench.report.drawing import png, style
from kanbench.report.edges import Edge, as_printed, edges_into, value_spans

Point = tuple[float, float]

# Inches, which are also the axes' units
_BOX_WIDTH, _BOX_HEIGHT, _PITCH = 0.56, 0.34, 0.4
_LAYER, _LETTER = 2.75, 0.085
_FONT = 10  # points
_LONG_COLUMN = 14  # boxes; more are staggered in two columns


@style()
def plot_network(
    model: EquationModel, stage: str = "symbolic", outputs: Sequence[int] | None = None, title: str = ""
) -> Figure:
    """Draw the "symbolic" or the "spline" network behind the outputs at those positions (by default all)."""
    if stage not in ("symbolic", "spline"):
        raise InputError(f"The stage is 'symbolic' or 'spline', not {stage!r}.")
    network = model.equation.network if stage == "symbolic" else model.spline
    names = as_printed(model.equation)[1] if stage == "symbolic" else {}
    shown = {network.outputs[j]: model.output_names[j] for j in outputs or range(len(network.outputs))}
    picture = _lay_out(network, network.nodes_behind(shown))
    labels = {value: short(model.preparation.names[value], 28) for value in picture.inputs}
    labels |= {value: short(name, 24) for value, name in shown.items()}
    left, right = (
        0.4 + _LETTER * max((text_width(labels[v]) for v in side), default=0)
        for side in (picture.inputs, shown)
    )
    width = max(max(x for x, _ in picture.values.values()) + left + 1.2 * right, _LETTER * len(title) + 0.4)
    height = picture.height + (0.9 if title else 0.3)
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-left, width - left), ylim=(height / 2, -height / 2))
    axes.set_axis_off()
    if title:
        axes.text(0.15 - left, 0.1 - height / 2, title, va="top", weight="bold", fontsize=10)
    _draw_edges(axes, picture, value_spans(model, network))
    for value, (x, y) in picture.values.items():
        if value < network.n_inputs:
            _dot(axes, (x, y), "", picture.colour(value), 0.1)
            axes.text(x - 0.12, y, labels[value], ha="right", va="center", fontsize=_FONT)
        elif value in shown:
            _dot(axes, (x, y), "+", INK, 0.28)
            axes.text(x + 0.2, y, labels[value], va="center", weight="bold", fontsize=_FONT)
        elif not (node := network.nodes[value - network.n_inputs]).terms:  # a number in a user's formula
            _dot(axes, (x, y), "", INK, 0.1)
            axes.text(x - 0.12, y, f"{node.bias:.4g}", ha="right", va="center", fontsize=_FONT)
        else:
            _dot(axes, (x, y), "+", INK)
            axes.text(x, y - 0.17, names.get(value, ""), ha="center", va="bottom")
    for point in picture.products.values():
        _dot(axes, point, "×", FAINT, 0.18)
    # A notebook knows how to show figures only once pyplot has been used.
    figure._repr_png_ = partial(png, figure)  # type: ignore[attr-defined]
    return figure


@dataclass
class _Picture:
    inputs: list[int]
    height: float
    values: dict[int, Point] = field(default_factory=dict)
    boxes: list[tuple[Edge, Point]] = field(default_factory=list)
    products: dict[tuple[int, int], Point] = field(default_factory=dict)

    def colour(self, value: int) -> str:
        """An input's edges have its colour, so that they can be followed where they cross."""
        return COLOURS[self.inputs.index(value) % len(COLOURS)] if value in self.inputs else INK


def _lay_out(network: Network, nodes: list[int]) -> _Picture:
    edges = {node: edges_into(network, node) for node in nodes}
    inputs = sorted({e.source for own in edges.values() for e in own if e.source < network.n_inputs})
    depth = dict.fromkeys(inputs, 0)
    for node in nodes:
        depth[node] = 1 + max((depth[edge.source] for edge in edges[node]), default=0)
    layers = {
        d: [node for node in nodes if depth[node] == d] for d in sorted({depth[node] for node in nodes})
    }
    slots = {d: sum(len(edges[node]) + 1 for node in layer) for d, layer in layers.items()}
    pitches = {d: _PITCH / 2 if count > _LONG_COLUMN else _PITCH for d, count in slots.items()}
    picture = _Picture(inputs, max(0.3 * len(inputs), *(slots[d] * pitches[d] for d in layers)))
    for rank, value in enumerate(inputs):
        picture.values[value] = (0.0, ((rank + 0.5) / len(inputs) - 0.5) * picture.height)
    for d, layer in layers.items():
        slot, pitch, x = 1 - slots[d] / 2, pitches[d], d * _LAYER
        for node in layer:
            placed = []
            for rank, edge in enumerate(edges[node]):
                stagger = (rank % 2 - 0.5) * (_BOX_WIDTH + 0.08) if pitch < _PITCH else 0
                placed.append((edge, (x - 1.35 + stagger, (slot + rank) * pitch)))
            picture.values[node] = (x, (slot + (len(placed) - 1) / 2) * pitch)
            for product, factors in groupby(placed, lambda item: item[0].product):
                if product is not None:
                    picture.products[node, product] = (x - 0.45, float(np.mean([y for _, (_, y) in factors])))
            picture.boxes += placed
            slot += len(placed) + 1
    return picture


def _draw_edges(axes: Axes, picture: _Picture, spans: list[tuple[float, float]]) -> None:
    links = [_link(point, picture.values[node]) for (node, _), point in picture.products.items()]
    feeds, frames, curves = [], [], []
    colours = [picture.colour(edge.source) for edge, _ in picture.boxes]
    half = np.array([_BOX_WIDTH, _BOX_HEIGHT]) / 2
    for edge, (x, y) in picture.boxes:
        end = picture.values[edge.node] if edge.product is None else picture.products[edge.node, edge.product]
        feeds.append(_link(picture.values[edge.source], (x - half[0], y)))
        links.append(_link((x + half[0], y), end))
        frames.append((x, y) + half * [(-1, -1), (1, -1), (1, 1), (-1, 1)])
        u, v = edge.curve(spans[edge.source])
        if edge.is_table:  # one step for each level
            u, v = np.repeat(u, 2) + np.tile([-0.5, 0.5], len(u)), np.repeat(v, 2)
        curves.append((x, y) + half * (0.85, -0.75) * np.column_stack([_centred(u), _centred(v)]))
    axes.add_collection(LineCollection(feeds, colors=colours, linewidths=0.7, alpha=0.55, zorder=1))
    axes.add_collection(LineCollection(links, colors=FAINT, linewidths=0.6, alpha=0.8, zorder=1))
    axes.add_collection(
        PolyCollection(frames, facecolors="#f5f9fd", edgecolors=FAINT, linewidths=0.7, zorder=2)
    )
    axes.add_collection(LineCollection(curves, colors=colours, linewidths=1.4, zorder=3))


def _centred(values: Floats) -> Floats:
    """Scaled to run from -1 to 1."""
    finite = values[np.isfinite(values)]
    if not len(finite) or not np.ptp(finite):
        return np.zeros(len(values))
    return 2 * (values - finite.min()) / np.ptp(finite) - 1


def _link(start: Point, end: Point) -> Floats:
    t = np.linspace(0, 1, 24)
    return np.array(start) + np.subtract(end, start) * np.column_stack([t, t * t * (3 - 2 * t)])


def _dot(axes: Axes, point: Point, sign: str, colour: str, inches: float = 0.22) -> None:
    axes.plot(*point, "o", markersize=72 * inches, color=colour, zorder=4)
    if sign:
        axes.text(*point, sign, color="white", ha="center", va="center_baseline", fontsize=10, zorder=5)
