"""What the searches on one problem share."""

import math

import numpy as np

from kanbench.fitting.dictionary.sources import Source
from kanbench.fitting.edits.survey import Survey, input_sources
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.search.scoring import Judge, Scored
from kanbench.fitting.solver.marquardt import Fit
from kanbench.network.algebra import as_powers
from kanbench.network.graph import Network, Shape
from kanbench.network.simplify import simplify


def _widest(network: Network) -> int:
    return max([len(term.factors) for node in network.nodes for term in node.terms], default=0)


class Workshop:
    """Admits and scores equations, and keeps the best that any search has seen at each size."""

    def __init__(
        self, problem: Problem, rng: np.random.Generator, inputs: dict[int, Source] | None = None
    ) -> None:
        self.problem, self.rng = problem, rng
        self.judge, self.inputs = Judge(problem, rng), inputs or input_sources(problem)
        self.max_size = max(
            (problem.settings.max_size or math.inf) - problem.loss.log_link, 1
        )  # exp is a node
        self.archive: dict[int, Scored] = {}
        self.baseline: Scored | None = None  # the chosen equation must validate at least as well

    def prepare(self, draft: Network) -> Network | None:
        """The simplified network, if the library, the product limit and the certificate admit it."""
        settings = self.problem.settings
        try:
            network = simplify(draft)
            if settings.max_factors > 1 and settings.allows("power", math.nan):
                powers = as_powers(network, self.problem.X)
                if powers is not network and _widest(powers := simplify(powers)) <= settings.max_factors:
                    network = powers
        except (OverflowError, ZeroDivisionError):
            return None
        self.problem.meter.charge(100 + 12 * len(network.program.factors))
        if settings.library is not None and not all(
            settings.allows(f.function, f.exponent) or (f.is_linear and f.source >= network.n_inputs)
            for f in network.factors()
            if isinstance(f, Shape)
        ):
            return None
        return network if _widest(network) <= settings.max_factors and self.problem.admits(network) else None

    def record(self, fit: Fit) -> tuple[Scored, Survey]:
        scored, at = self.judge.assess(fit)
        if scored.size not in self.archive or scored.score < self.archive[scored.size].score:
            self.archive[scored.size] = scored
        return scored, Survey(at, self.inputs, self.rng)
