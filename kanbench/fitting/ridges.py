"""Edits that add a whole hidden node: a function of a weighted sum of several inputs (projection pursuit).

Adding one edge at a time cannot reach such a node when no part of it helps alone.
"""

from functools import partial

import numpy as np

from kanbench.fitting.dictionary import JOIN_COST
from kanbench.fitting.survey import GENTLE, Proposal, Survey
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
            and (logarithms or last - middle > 2.5 * (middle - first))
            and problem.settings.allows("log")
        )
        features.append(Shape(source.index, "log") if skewed else Shape(source.index, shift=source.centre))
    return features


def _apply(function: str, z: Floats) -> tuple[Floats, Floats]:
    value, slope = np.empty_like(z), np.empty_like(z)
    shape_rows(CODES[function], 1.0, 0.0, 1.0, z.reshape(-1), value.reshape(-1), slope.reshape(-1))
    return value, slope


def _add(inner: Node, function: str, weight: float, offset: float, network: Network) -> Network:
    index, output = len(network.nodes), network.outputs[0] - network.n_inputs
    term = Term(weight, (Shape(network.n_inputs + index, function),))
    return with_term(with_node(network, index, inner), output, len(network.nodes[output].terms), term, offset)


def propose_ridges(survey: Survey) -> list[Proposal]:
    """Draw directions, keep the few that best explain the residual, and refine those by Gauss-Newton."""
    at, rng, settings = survey.at, survey.rng, survey.problem.settings
    function, site, residual = _FUNCTIONS[rng.integers(len(_FUNCTIONS))], at.by_node[-1], at.leftover
    features = _features(survey, logarithms=function == "exp" and rng.random() < 0.6)  # a power law
    if (
        len(features) < 2
        or not settings.allows(function)
        or not settings.allows("power")
        or not settings.hidden_layers
    ):
        return []
    raw = np.array([feature(at.value(feature.source)) for feature in features])
    means, spreads = raw.mean(axis=1), raw.std(axis=1)
    design = np.vstack([(raw - means[:, None]) / spreads[:, None], np.ones(len(site))])
    rows, constants = at.basis.shape
    survey.problem.meter.charge(
        1000 + rows * (_DRAWS + _STEPS * _REFINED * len(design)) * (0.004 + 8e-5 * constants)
    )

    stiffness = 10 * survey.stiffness(survey.reaches[-1])

    def gains(value: Floats) -> tuple[Floats, Floats]:
        column = site * (value - value.mean(axis=1, keepdims=True))
        overlap, pull = column @ at.basis, column @ residual
        mass = (1 + _FIRMNESS) * np.einsum("kn,kn->k", column, column) - np.einsum(
            "kp,kp->k", overlap, overlap
        )
        mass += stiffness * np.ptp(value, axis=1) ** 2
        return pull**2 / (mass + 1e-300), pull / (mass + 1e-300)

    directions = rng.normal(size=(_DRAWS, len(design)))
    directions[:, :-1] *= rng.uniform(0.4, 1.3, (_DRAWS, 1)) / np.linalg.norm(
        directions[:, :-1], axis=1, keepdims=True
    )
    directions[:, -1] *= 0.7
    directions = directions[np.argsort(-gains(_apply(function, directions @ design)[0])[0])[:_REFINED]]
    value, slope = _apply(function, directions @ design)
    (gain, weight), damping = gains(value), np.full(_REFINED, 0.1)
    for _ in range(_STEPS):
        columns = np.empty((_REFINED, len(design) + 1, rows))
        np.multiply((weight[:, None] * slope * site)[:, None], design, out=columns[:, :-1])
        columns[:, -1] = site * (value - value.mean(axis=1, keepdims=True))
        overlap = (columns.reshape(-1, rows) @ at.basis).reshape(_REFINED, len(design) + 1, constants)
        normal = (1 + _FIRMNESS) * columns @ columns.transpose(0, 2, 1) - overlap @ overlap.transpose(0, 2, 1)
        pull = columns @ residual - weight[:, None] * normal[:, -1]
        diagonal = np.einsum("kii->ki", normal)
        diagonal += damping[:, None] * np.abs(diagonal) + 1e-300
        trial = directions + np.linalg.solve(normal, pull[:, :, None])[:, :-1, 0]
        trial_value, trial_slope = _apply(function, trial @ design)
        trial_gain, trial_weight = gains(trial_value)
        better = trial_gain > gain
        for kept, new in (
            (directions, trial),
            (value, trial_value),
            (slope, trial_slope),
            (gain, trial_gain),
            (weight, trial_weight),
        ):
            kept[better] = new[better]
        damping = np.where(better, damping / 4, damping * 8)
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
