"""A fitted network to first order. Edits are priced on it, and it gives the leave-one-out error."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.solver.constants import free_constants
from kanbench.fitting.solver.marquardt import Fit, curvature_scales
from kanbench.network import kernels
from kanbench.network.graph import Floats, Term

_MAX_LEVERAGE = 0.97


class Place(NamedTuple):
    """Where a term stands: in the network, and in the program's flat arrays."""

    node: int
    position: int
    term: Term
    weight_at: int  # in theta
    first_factor: int


def inverse_root(hessian: Floats, added: Floats) -> Floats:
    """The lower-triangular R with R'R = (hessian + diag(added))^-1, adding more where rounding needs it."""
    for boost in 100.0 ** np.arange(12):
        factor, failed = dpotrf(hessian + np.diag(added * boost), lower=True)
        if not failed and len(added):
            return dtrtri(factor, lower=True)[0]
    return np.zeros_like(hessian)


class Linearisation:
    def __init__(self, problem: Problem, fit: Fit) -> None:
        self.problem, self.network, self.deviance = problem, fit.network, fit.deviance
        self.free = free_constants(fit.network)
        program, rows = fit.network.program, problem.whole
        trace = kernels.forward(*program.structure, program.theta, rows.inputs)
        self.nodes, self.values, self.slopes = trace
        root, self.residual = problem.loss.working(rows.y, self.nodes[-1], rows.root_weights)
        # All derivatives carry the root of the Fisher weight, so plain least squares applies to them.
        jacobian, self.by_node, self.by_factor = kernels.backward(
            *program.structure, program.theta, rows.inputs, trace, root, self.free.columns
        )
        hessian = jacobian @ jacobian.T
        added = 1e-7 * curvature_scales(hessian, fit.network, self.free) * self._unexplained
        added += 1e-14 * hessian.diagonal() + problem.noise(fit.deviance) * self.free.stiffness
        self.root = inverse_root(hessian, added)
        self.basis = jacobian.T @ self.root.T  # rows by constants, orthonormal
        count = len(added)
        problem.meter.charge(
            150 + problem.n_rows * (0.006 * len(self.values) + count * (0.003 + 1e-4 * count))
        )

    @property
    def _unexplained(self) -> float:
        return min(
            1.0,
            1e3 * (self.deviance + self.problem.floor) / (self.problem.null_deviance + self.problem.floor),
        )

    @cached_property
    def leverage(self) -> Floats:
        """How far each row's prediction follows its own target, from 0 to 1."""
        return np.einsum("ij,ij->i", self.basis, self.basis)

    @cached_property
    def left_out(self) -> Floats:
        """The size of each row's residual in a fit without that row."""
        sizes = np.abs(self.residual) / (1 - np.minimum(self.leverage, _MAX_LEVERAGE))
        memorised = self.leverage > 0.8
        for place in self.places if memorised.any() else ():
            # A term that lives on such rows alone would not be there without them.
            effect = self.contribution(place)
            effect = np.abs(effect - np.median(effect))
            if memorised @ effect**2 > 0.7 * (effect @ effect):
                sizes[memorised] = np.maximum(sizes, effect)[memorised]
        return sizes

    @cached_property
    def leftover(self) -> Floats:
        """The part of the residual that the present constants cannot remove."""
        return self.residual - self.basis @ (self.residual @ self.basis)

    @cached_property
    def places(self) -> list[Place]:
        places: list[Place] = []
        first = 0
        for index, node in enumerate(self.network.nodes):
            for position, term in enumerate(node.terms):
                places.append(Place(index, position, term, len(self.network.nodes) + len(places), first))
                first += len(term.factors)
        return places

    def value(self, source: int) -> Floats:
        n_inputs = self.network.n_inputs
        return self.problem.whole.inputs[source] if source < n_inputs else self.nodes[source - n_inputs]

    def term_value(self, place: Place) -> Floats:
        last = place.first_factor + len(place.term.factors)
        return place.term.weight * self.values[place.first_factor : last].prod(axis=0)

    def contribution(self, place: Place) -> Floats:
        """The change of the output when the term grows by its own size."""
        return self.by_factor[place.first_factor] * self.values[place.first_factor]

    def own_columns(self, factor: int) -> list[int]:
        first, count = self.network.program.factors[factor, kernels.FIRST : kernels.COUNT + 1]
        return [column for column in self.free.columns[first : first + count].tolist() if column >= 0]
