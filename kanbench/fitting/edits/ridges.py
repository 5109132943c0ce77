"""Edits that add a whole hidden node: a function of a weighted sum of several inputs (projection pursuit).

Adding one edge at a time cannot reach such a node when no part of it helps alone.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kanbench.fitting.dictionary.costs import JOIN_COST
from kanbench.fitting.edits.survey import GENTLE, Proposal, Survey
from kanbench.network.graph import Floats, Network, Node, Shape, Term
from kanbench.network.kernels import CODES, shape_rows
from kanbench.network.library import FUNCTIONS
from kanbench.network.surgery import with_node, with_term

_FUNCTIONS = ("tanh", "gaussian", "exp", "ramp", "ramp")  # drawn from
_MAX_INPUTS = 8
_REFIT_GAIN = 1.7  # a joint refit gets much more from a new node than it explains on arrival
_DRAWS = 96
_REFINED = 5
_STEPS = 4
_FIRMNESS = 1e-3


def _features(survey: Survey, logarithms: bool) -> list[Shape]:
    """A few inputs, those already in the equation more often; a long-tailed positive one by its logarithm."""
    problem = survey.problem
    numeric = [s for j, s in survey.inputs.items() if not s.is_categorical and not problem.monotone[j]]
    reads = np.bincount([f.source for f in survey.network.factors()], minlength=problem.n_inputs)
    odds = np.array([0.2 + reads[source.index] for source in numeric])
    count = min(len(numeric), _MAX_INPUTS)
    count = count if survey.rng.random() < 0.6 or count < 3 else int(survey.rng.integers(2, count))
    features = []
    for i in np.sort(np.argsort(survey.rng.exponential(size=len(odds)) / odds)[:count]):
        source = numeric[i]
        first, middle, last = source.knots[[0, len(source.knots) // 2, -1]]
        skewed = (
            source.bounds[0] > 0
            and last > 1.1 * first  # on a narrower range, the exponents would run into the hundreds
            and (logarithms or last - middle > 2.5 * (middle - first))
            and problem.settings.allows("log")
        )
        features.append(Shape(source.index, "log") if skewed else Shape(source.index, shift=source.centre))
    return features


def _add(inner: Node, function: str, weight: float, offset: float, network: Network) -> Network:
    index, output = len(network.nodes), network.outputs[0] - network.n_inputs
    term = Term(weight, (Shape(network.n_inputs + index, function),))
    return with_term(with_node(network, index, inner), output, len(network.nodes[output].terms), term, offset)


@dataclass
class _Pursuit:
    """Candidate nodes `function(direction @ design)`, priced with the present constants readjusting."""

    survey: Survey
    function: str
    design: Floats  # standardised features, and a row of ones, by rows

    def apply(self, directions: Floats) -> tuple[Floats, Floats]:
        z = directions @ self.design
        value, slope = np.empty_like(z), np.empty_like(z)
        shape_rows(CODES[self.function], 1.0, 0.0, 1.0, z.reshape(-1), value.reshape(-1), slope.reshape(-1))
        return value, slope

    def _columns(self, value: Floats) -> Floats:
        return self.survey.at.by_node[-1] * (value - value.mean(axis=1, keepdims=True))

    def gains(self, value: Floats) -> tuple[Floats, Floats]:
        """For each candidate, the fall in deviance and the weight that gives it."""
        survey, columns = self.survey, self._columns(value)
        overlap, pull = columns @ survey.at.basis, columns @ survey.at.leftover
        mass = (1 + _FIRMNESS) * np.einsum("kn,kn->k", columns, columns)
        mass -= np.einsum("kp,kp->k", overlap, overlap)
        mass += 10 * survey.stiffness(survey.reaches[-1]) * np.ptp(value, axis=1) ** 2 + 1e-300
        return pull**2 / mass, pull / mass

    def draw(self) -> Floats:
        """The few of many random directions that best explain the residual."""
        rng = self.survey.rng
        directions = rng.normal(size=(_DRAWS, len(self.design)))
        lengths = np.linalg.norm(directions[:, :-1], axis=1, keepdims=True)
        directions[:, :-1] *= rng.uniform(0.4, 1.3, (_DRAWS, 1)) / lengths
        directions[:, -1] *= 0.7
        return directions[np.argsort(-self.gains(self.apply(directions)[0])[0])[:_REFINED]]

    def _step(self, value: Floats, slope: Floats, weight: Floats, damping: Floats) -> Floats:
        at, width = self.survey.at, len(self.design) + 1
        rows, constants = at.basis.shape
        columns = np.empty((_REFINED, width, rows))
        np.multiply((weight[:, None] * slope * at.by_node[-1])[:, None], self.design, out=columns[:, :-1])
        columns[:, -1] = self._columns(value)
        overlap = (columns.reshape(-1, rows) @ at.basis).reshape(_REFINED, width, constants)
        normal = (1 + _FIRMNESS) * columns @ columns.transpose(0, 2, 1) - overlap @ overlap.transpose(0, 2, 1)
        pull = columns @ at.leftover - weight[:, None] * normal[:, -1]
        diagonal = np.einsum("kii->ki", normal)
        diagonal += damping[:, None] * np.abs(diagonal) + 1e-300
        return np.asarray(np.linalg.solve(normal, pull[:, :, None]))[:, :-1, 0]

    def refine(self, directions: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Damped Gauss-Newton steps. Returns the directions, their values, gains and weights."""
        value, slope = self.apply(directions)
        (gain, weight), damping = self.gains(value), np.full(_REFINED, 0.1)
        for _ in range(_STEPS):
            trial = directions + self._step(value, slope, weight, damping)
            trial_value, trial_slope = self.apply(trial)
            trial_gain, trial_weight = self.gains(trial_value)
            better, news = trial_gain > gain, (trial, trial_value, trial_slope, trial_gain, trial_weight)
            for kept, new in zip((directions, value, slope, gain, weight), news, strict=True):
                kept[better] = new[better]
            damping = np.where(better, damping / 4, damping * 8)
        return directions, value, gain, weight


def propose_ridges(survey: Survey) -> list[Proposal]:
    at, rng, settings = survey.at, survey.rng, survey.problem.settings
    function = _FUNCTIONS[rng.integers(len(_FUNCTIONS))]
    features = _features(survey, logarithms=function == "exp" and rng.random() < 0.6)  # a power law
    if not (
        len(features) > 1
        and settings.allows(function)
        and settings.allows("power")
        and settings.hidden_layers
    ):
        return []
    raw = np.array([feature(at.value(feature.source)) for feature in features])
    means, spreads, (rows, constants) = raw.mean(axis=1), raw.std(axis=1), at.basis.shape
    pursuit = _Pursuit(
        survey, function, np.vstack([(raw - means[:, None]) / spreads[:, None], np.ones(rows)])
    )
    columns = _DRAWS + _STEPS * _REFINED * len(pursuit.design)
    survey.problem.meter.charge(1000 + rows * columns * (0.004 + 8e-5 * constants))
    directions, value, gain, weight = pursuit.refine(pursuit.draw())
    cost, proposals = 3 + JOIN_COST + 1.75 * len(features) + FUNCTIONS[function].cost, []
    for k in np.argsort(-gain)[:2]:
        slopes = directions[k, :-1] / spreads
        terms = tuple(Term(float(slope), (feature,)) for slope, feature in zip(slopes, features, strict=True))
        inner = Node(float(directions[k, -1] - slopes @ means), terms)
        edits = [
            partial(_add, inner, function, float(c), float(-c * value[k].mean()))
            for c in (weight[k], GENTLE * weight[k])
        ]
        proposals.append(
            Proposal(float(survey.promise(_REFIT_GAIN * gain[k], cost)), ("ridge", rng.random()), *edits)
        )
    return proposals
