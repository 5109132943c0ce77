"""Which inputs a fit may read: the most relevant of very many, and those whose gaps cost too many rows."""

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.network.graph import Floats, Mask

_SAMPLE = 4000  # rows
_BINS = 3, 10  # two resolutions
_CONSTANTS = 10, 5  # that an equation is taken to need in any case, and for each input with gaps


def most_relevant(problem: Problem, count: int) -> list[int]:
    """The varying inputs that explain most of the target or of its spread, bin by bin. The spread shows an
    input that matters only in a product."""
    if len(problem.varying) <= count:
        return problem.varying
    if "relevance" not in problem.cache:
        residual = problem.at_mean[1][:_SAMPLE]
        order = np.argsort(problem.X[:_SAMPLE, problem.varying], axis=0, kind="stable")
        relevance = np.zeros(len(problem.varying))
        for target in (residual, np.abs(residual)):
            ordered = ((target - target.mean()) / (target.std() + 1e-300))[order]
            gains = []
            for bins in (min(bins, len(order)) for bins in _BINS):
                sums = np.add.reduceat(ordered, np.arange(bins) * len(order) // bins)
                gains.append(((sums**2).sum(axis=0) * bins / len(order) - bins) / np.sqrt(bins))
            relevance += np.maximum(*gains)
        problem.cache["relevance"] = relevance
    return sorted(problem.varying[i] for i in np.argsort(-problem.cache["relevance"], kind="stable")[:count])


def worth_their_gaps(is_gap: Mask, effects: Floats, noise: float) -> Mask:
    """For each input, whether to keep it, given that only rows without a gap in any kept input are fitted.

    The expected error is (noise + the effects of the inputs left out) * (1 + constants / (complete rows -
    constants)). Inputs are left out one by one, and the best set on the way is taken.
    """
    kept = np.ones(is_gap.shape[1], dtype=bool)
    gaps = is_gap.sum(axis=1)
    best, least = kept.copy(), np.inf
    while True:
        doubtful = np.flatnonzero(kept & is_gap.any(axis=0))
        complete = np.count_nonzero(gaps == 0)
        constants = min(_CONSTANTS[0] + _CONSTANTS[1] * len(doubtful), len(is_gap) / 4)
        error = (
            (noise + effects[~kept].sum()) * complete / (complete - constants)
            if complete > constants
            else np.inf
        )
        if error < least or not (len(doubtful) or least < np.inf):
            best, least = kept.copy(), error
        if not len(doubtful):
            return best
        costs = (effects[doubtful] + 1e-6 * noise + 1e-300) / is_gap[:, doubtful].sum(axis=0)
        kept[doubtful[costs.argmin()]] = False
        gaps = gaps - is_gap[:, doubtful[costs.argmin()]]
