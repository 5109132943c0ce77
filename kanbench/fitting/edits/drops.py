"""Edits that shorten the equation: drop a term or a factor, or hold a constant at a plain value."""

from functools import partial

import numpy as np

from kanbench.fitting.edits.forecast import Forecast, Proposal
from kanbench.fitting.edits.removal import DROP_FACTOR, DROP_TERM, HOLD, find_removals, readjust
from kanbench.fitting.problem.work import charge
from kanbench.network.graph import Floats, Network, Term
from kanbench.network.program import FIRST, TERM, with_values
from kanbench.network.surgery import with_term

_KINDS = {DROP_TERM: "drop term", DROP_FACTOR: "drop factor", HOLD: "hold constant"}
_RESOLUTION = 1e-11  # of the null deviance: the normal equations cannot price a smaller rise


class Drops:
    """All single drops from one fit, by number, and proposals to make one or several of them."""

    def __init__(self, forecast: Forecast, distrust: float = 0.0) -> None:
        """The other constants are not trusted to make up for the share `distrust` of a dropped part."""
        self.forecast, at, problem = forecast, forecast.at, forecast.problem
        self.all = find_removals(
            forecast.program, at, forecast.lengths, forecast.is_read, forecast.prices.new_input
        )
        charge(40 + 2 * len(self.all.kinds) + len(at.values) * problem.n_rows * (0.003 + 6e-5 * len(at.root)))
        self.savings = forecast.price(*self.all.savings.T)
        self.losses = self._loss(self.all.rises + distrust * np.maximum(self.all.masses, 0))

    def _loss(self, rise: Floats | float) -> Floats:
        problem = self.forecast.problem
        share = rise / (self.forecast.deviance + _RESOLUTION * problem.null_deviance)
        return problem.score_factor * np.log1p(np.maximum(share, -0.5))

    def paying(self) -> list[int]:
        """The most promising first."""
        promises = self.savings - self.losses
        return np.argsort(-promises, kind="stable")[: np.count_nonzero(promises > 0)].tolist()

    def cheapest(self, scatter: float) -> list[int]:
        """Those that save nodes, by their loss for each node, times noise with that spread in its
        logarithm."""
        nodes = self.all.savings[:, 1]
        noise = self.forecast.rng.lognormal(0, scatter, len(nodes))
        order = np.argsort((np.maximum(self.losses, 0) + 1) / (nodes + 1e-9) * noise, kind="stable")
        return order[nodes[order] > 0].tolist()

    def key(self, k: int) -> tuple:
        forecast = self.forecast
        kind = self.all.kinds[k]
        part = int(self.all.parts[k])
        program = forecast.program
        n_nodes = len(forecast.network.nodes)
        detail = 0
        if kind == HOLD and part < n_nodes:
            return _KINDS[kind], len(forecast.network.nodes[part].terms), self.all.targets[k]
        if kind == HOLD and part < n_nodes + len(program.term_ends) - 1:
            part, detail = program.term_ends[part - n_nodes], -1
        elif kind == HOLD:
            f = int(np.searchsorted(program.factors[:, FIRST], part, side="right")) - 1
            part, detail = f, part - program.factors[f, FIRST]
        place = forecast.place(part)
        return (
            _KINDS[kind],
            forecast.key(place.term),
            place.slot,
            detail,
            self.all.targets[k] if kind == HOLD else 0,
        )

    def _joint(self, chosen: list[int]) -> tuple[float, Floats]:
        """The loss of score, and the readjustment in the basis."""
        charge(25)
        rise, rest = readjust(
            self.forecast.at.root, self.all.images[chosen].sum(axis=0), self.all.fixed[chosen].max(axis=0)
        )
        return float(self._loss(rise + self.all.outside[chosen].sum())), rest

    def together(self, order: list[int], nodes: float = 0.0) -> list[int]:
        """As many as still pay after those before them, or that are no great surprise until `nodes` are
        saved."""
        chosen = order[:1]
        loss = self.losses[order[0]]
        fixed = self.all.fixed[order[0]].copy()
        nodes -= self.all.savings[order[0], 1]
        for k in order[1:]:
            if nodes <= 0 and self.savings[k] <= self.losses[k]:
                break
            if (
                DROP_FACTOR in (self.all.kinds[k], self.all.kinds[order[0]])
                or (fixed & self.all.fixed[k]).any()
            ):
                continue
            added = self._joint([*chosen, k])[0] - loss
            if added < self.savings[k] or (nodes > 0 and added < 2 * self.losses[k] + self.savings[k]):
                chosen.append(k)
                loss = loss + added
                nodes = nodes - self.all.savings[k, 1]
                fixed = fixed | self.all.fixed[k]
        return chosen

    def _apply(self, chosen: list[int], readjusted: bool, network: Network) -> Network:
        at, program = self.forecast.at, network.program
        theta, hold = program.theta.copy(), {}
        if readjusted:
            theta[at.positions] += self._joint(chosen)[1] @ at.root
        for k in chosen:
            kind = self.all.kinds[k]
            part = int(self.all.parts[k])
            target = float(self.all.targets[k])
            if kind == HOLD:
                hold[part] = target
            elif kind == DROP_TERM:
                hold[len(network.nodes) + int(program.factors[part, TERM])] = 0.0
        network = with_values(network, theta, hold)
        if self.all.kinds[chosen[0]] != DROP_FACTOR:
            return network
        node, position, _, slot = self.forecast.place(self.all.parts[chosen[0]])
        weight, factors = network.nodes[node].terms[position]
        term = Term(weight * float(self.all.targets[chosen[0]]), factors[:slot] + factors[slot + 1 :])
        return with_term(network, node, position, term)

    def proposal(self, chosen: list[int]) -> Proposal:
        """With the other constants readjusted, which may overshoot, or else with them as they are."""
        key = self.key(chosen[0]) if len(chosen) == 1 else ("drop several", *map(self.key, chosen))
        promise = float((self.savings - self.losses)[chosen].sum())
        return Proposal(promise, key, partial(self._apply, chosen, True), partial(self._apply, chosen, False))
