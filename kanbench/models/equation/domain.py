"""What a model keeps of its training rows, to tell where each of its equations is valid."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kanbench.equations.validity import Gap, Interval, Region, Validity
from kanbench.models.equation.ranges import carried_outwards
from kanbench.models.equation.regions import learn_regions
from kanbench.network.constants import is_held
from kanbench.network.graph import Floats, Mask, Network, Shape, Table
from kanbench.network.ladder import Certificate, Ladder

_BEYOND_TARGETS = 0.5  # of their range: a prediction farther out is far from the data
_VERSION_1_MARGIN = 0.1  # of an input's range, by which the boxes of those files are wider at each end


@dataclass(frozen=True)
class Domain:
    ranges: tuple[Interval, ...]  # for each input
    gaps: tuple[Gap, ...]  # around each pole and jump, out to the rows on each side
    targets: tuple[Interval, ...]  # for each output
    regions: dict[tuple[int, ...], tuple[Region, ...]]  # for each set of inputs that a rung uses
    seen: tuple[Gap, ...] = ()  # the rows' own range, of each input whose range was set by hand

    @classmethod
    def learn(
        cls,
        X: Floats,
        Y: Floats,
        imputed: Mask,
        spline: Network,
        ladder: Ladder | None,
        by_hand: Mapping[int, Interval] | None = None,
    ) -> "Domain":
        """A cell that was filled is no evidence that anything was measured there. Where a range is set wider
        than the rows, the user vouches for it, and it counts as if it held rows."""
        by_hand = by_hand or {}
        beyond = carried_outwards(X, imputed, by_hand) if by_hand else X[:0]
        rungs = ladder.rungs if ladder else ()
        given = [x if gap.all() else x[~gap] for x, gap in zip(X.T, imputed.T, strict=True)]
        gaps = {
            _widened(gap, given[gap[0]]) for rung in rungs for gap in _holes(rung.network, rung.certificate)
        }
        regions = {}
        for inputs in sorted({rung.network.used_inputs for rung in rungs} or {spline.used_inputs}):
            columns = list(inputs)
            rows = X[:, columns][~imputed[:, columns].any(axis=1)]
            regions[inputs] = learn_regions(rows)
            if regions[inputs] and len(beyond) and set(inputs) & set(by_hand):
                regions[inputs] += learn_regions(beyond[:, columns])
        network = rungs[ladder.default].network if ladder else spline
        targets = map(_reach, Y.T, network.predict(beyond).T) if len(beyond) else map(_ends, Y.T)
        ranges = tuple(by_hand.get(j) or _ends(values) for j, values in enumerate(given))
        seen = tuple((j, *_ends(given[j])) for j in sorted(by_hand))
        return cls(ranges, tuple(sorted(gaps)), tuple(targets), regions, seen)

    def validity(self, network: Network, certificate: Certificate | None) -> Validity:
        """Nothing is valid where the equation was not proved."""
        inputs, ranges = network.used_inputs, self.ranges
        gaps = {self._around(gap) for gap in _holes(network, certificate) if gap[0] in inputs}
        if certificate:
            held = np.clip(ranges, *np.array(certificate.box).T[:, :, None])
            ranges = tuple(map(tuple, held.tolist()))
        limits = tuple(map(_limits, self.targets))
        return Validity(inputs, ranges, tuple(sorted(gaps)), self.regions.get(inputs, ()), limits, ranges)

    def _around(self, gap: Gap) -> Gap:
        position, low, high = gap
        return next((g for g in self.gaps if g[0] == position and g[1] <= low and high <= g[2]), gap)


def version_1_validity(network: Network, certificate: Certificate | None) -> Validity:
    """Files of version 1 have no domain. Their boxes give the rows' ranges, and nothing says what is near.

    A row with no finite value is moved into the box, as it was when the model was saved.
    """
    box = certificate.box if certificate else ((-np.inf, np.inf),) * network.n_inputs
    categorical = {f.source for f in network.factors() if isinstance(f, Table)}
    ranges = tuple(
        ends if j in categorical or not certificate else _rows_of(ends) for j, ends in enumerate(box)
    )
    return Validity(network.used_inputs, ranges, (), (), (), box)


def _rows_of(box: Interval) -> Interval:
    """The (a, b) with high = b + m*(b - a) and low = a - m*(b - a), but at least a/2 if a >= 0."""
    (low, high), margin = box, _VERSION_1_MARGIN
    first = low + margin * (high - low) / (1 + 2 * margin)
    if low >= 0:
        first = min(first, 2 * low)
    last = (high + margin * first) / (1 + margin)
    rounding = 1e-14 * max(abs(low), abs(high))  # must not put the outermost rows outside
    return max(first - rounding, low), min(last + rounding, high)


def _ends(values: Floats) -> Interval:
    return float(values.min()), float(values.max())


def _reach(targets: Floats, predicted: Floats) -> Interval:
    """The targets' range, grown to hold those predictions. A target that has one sign keeps it."""
    low, high = _ends(targets)
    return _ends(
        np.append(targets, predicted[((predicted > 0) | (low <= 0)) & ((predicted < 0) | (high >= 0))])
    )


def _holes(network: Network, certificate: Certificate | None) -> list[Gap]:
    """What the proof leaves out, and each fitted jump: the rows cannot say where between two of them it
    is."""
    steps = (f for f in network.factors() if isinstance(f, Shape) and f.function == "step")
    jumps = []
    for step in steps:
        if step.source < network.n_inputs and not is_held(step.shift):
            low, high = sorted([step.shift, math.nextafter(step.shift, step.scale * math.inf)])
            jumps.append((step.source, low, high))
    return [*certificate.gaps, *jumps] if certificate else []


def _widened(gap: Gap, values: Floats) -> Gap:
    position, low, high = gap
    below, above = values[values <= low], values[values >= high]
    return position, float(below.max()) if len(below) else low, float(above.min()) if len(above) else high


def _limits(targets: Interval) -> Interval:
    """A target that has one sign keeps it."""
    low, high = targets
    beyond = _BEYOND_TARGETS * (high - low or abs(high))
    return max(low - beyond, 0.0 if low > 0 else -np.inf), min(high + beyond, 0.0 if high < 0 else np.inf)
