"""The form in which an equation is printed: scales folded into the constants, and the fewest digits."""

import math
from collections.abc import Iterator

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.solver.constants import free_constants
from kanbench.fitting.solver.linearisation import inverse_root
from kanbench.fitting.solver.marquardt import Fit, evaluate, normal_equations
from kanbench.fitting.solver.surgeon import Surgeon
from kanbench.network.graph import Factor, Floats, Network, Node, Shape, Term
from kanbench.network.program import with_constants
from kanbench.network.simplify import lone_linear, simplify
from kanbench.network.surgery import select

_FRACTIONS = sorted({n / d for d in (3, 6, 7, 9) for n in range(1, 12) if n % d})
_RATIOS = [(n, d) for n in (1, 2, 3, 4, 8) for d in (1, 2, 3, 4, 8) if math.gcd(n, d) == 1]
_WITH_PI = [n * math.pi / d for n, d in _RATIOS] + [n / (d * math.pi) for n, d in _RATIOS]
_FEW_CONSTANTS = 6  # among more, some would match a special value by chance
_EXTREME = 1e40


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits - 1}e}")


def _fold_factor(factor: Shape, alone: bool) -> tuple[Shape, float, float]:
    """The same function as multiplier * (a plainer shape) + offset."""
    scale, sign = factor.scale, math.copysign(1, factor.scale)
    if factor.function == "exp":
        if abs(scale * factor.shift) < 30:
            return factor._replace(shift=0.0), math.exp(-scale * factor.shift), 0.0
        shift = round(factor.shift, -math.floor(math.log10(1 / abs(scale))))
        return factor._replace(shift=shift), math.exp(scale * (shift - factor.shift)), 0.0
    if factor.function == "power":
        kept = 1.0 if factor.exponent % 1 == 0 else sign
        if abs(factor.exponent * math.log(abs(scale))) > math.log(_EXTREME):
            kept = significant(scale, 1)
        return factor._replace(scale=kept), (scale / kept) ** factor.exponent, 0.0
    if factor.function == "log" and alone:
        return factor._replace(scale=sign), 1.0, math.log(abs(scale))
    if factor.function == "ramp":
        return factor._replace(scale=sign), abs(scale), 0.0
    if factor.function in ("abs", "sign"):
        return factor._replace(scale=1.0), abs(scale) if factor.function == "abs" else sign, 0.0
    if factor.function in ("sin", "tan", "tanh", "atan", "asin", "atanh"):
        return factor._replace(scale=abs(scale)), sign, 0.0
    return factor._replace(scale=abs(scale) if factor.function in ("cos", "gaussian") else scale), 1.0, 0.0


def fold(network: Network) -> Network:
    """Merge every scale and shift that can be merged into a weight or a bias."""
    nodes = []
    for node in simplify(network, final=True).nodes:
        bias, terms = node.bias, []
        for term in node.terms:
            weight = term.weight
            factors: list[Factor] = []
            for factor in term.factors:
                if isinstance(factor, Shape):
                    factor, multiplier, offset = _fold_factor(factor, len(term.factors) == 1)
                    bias, weight = bias + weight * offset, weight * multiplier
                factors.append(factor)
            if linear := lone_linear(term):
                bias, factors = bias - weight * linear.shift, [Shape(linear.source)]
            terms.append(Term(weight, tuple(factors)))
        nodes.append(Node(bias, tuple(terms)))
    return Network(network.n_inputs, tuple(nodes), (network.n_inputs + len(nodes) - 1,))


def _plainer(value: float, special: bool) -> Iterator[float]:
    """Values that could stand for this one, the plainest first."""
    yield 0.0
    yield float(round(value)) if abs(value) < 10 else significant(value, 1)
    for digits in range(1, 17):
        if digits == 3 and special:
            near = [v for v in _FRACTIONS + _WITH_PI if abs(v - abs(value)) < 3e-3 * v]
            yield from (math.copysign(v, value) for v in near)
        yield significant(value, digits)
    yield value


def _round_held(problem: Problem, network: Network, limit: float) -> Network:
    """Round the constants that no gradient describes, such as the place of a jump, by trying them."""
    program, columns = network.program, free_constants(network).columns
    theta = program.theta.copy()
    for position in np.flatnonzero(columns < 0):
        value = float(theta[position])
        for digits in range(2, 17) if value != significant(value, 3) else ():
            theta[position] = significant(value, digits)
            if (
                problem.admits(with_constants(network, theta))
                and evaluate(problem, program, theta)[0] <= limit
            ):
                break
            theta[position] = value
    return with_constants(network, theta)


def round_constants(problem: Problem, fit: Fit) -> Fit:
    """Give each constant the plainest value that the rows allow, while those still unrounded make up for it.

    The deviance may rise by what two constants gain by chance, or by a small part of what is unexplained.
    """
    explained, noise = max(problem.null_deviance - fit.deviance, 0), problem.noise(fit.deviance)
    allowance = (
        max(min(2 * noise, 5e-3 * fit.deviance), min(2e-3 * fit.deviance, 1e-4 * explained))
        + 1e6 * problem.floor
    )
    network = _round_held(problem, fit.network, fit.deviance + 0.1 * allowance)
    program, free = network.program, free_constants(network)
    hessian = normal_equations(problem, program, program.theta, free)[0]
    count, diagonal = len(free.positions), hessian.diagonal()

    def verified(theta: Floats) -> Fit | None:
        rounded, deviance = with_constants(network, theta), evaluate(problem, program, theta)[0]
        holds = deviance <= fit.deviance + 2 * allowance and problem.admits(rounded)
        return Fit(_without_zeros(rounded), deviance) if holds else None

    # The loosest go first, since they can lose most digits; the output's bias goes last and keeps the mean.
    looseness = np.where(
        free.positions == len(network.nodes) - 1, np.inf, diagonal * program.theta[free.positions] ** 2
    )
    for caution, ridge in ((1, 1e-6), (1, 1e-3), (10, 1)):
        root = inverse_root(hessian, ridge * diagonal + noise * free.stiffness + 1e-300)
        surgeon, left = Surgeon(program.theta, free.positions, free.columns, root), allowance / caution
        for done, position in enumerate(free.positions[np.argsort(looseness, kind="stable")].tolist()):
            share = left / min(count - done, 1 + (count - done) / 3)
            for value in _plainer(float(surgeon.theta[position]), count <= _FEW_CONSTANTS):
                if (cost := surgeon.cost({position: value})) <= share and (
                    value or not free.stiffness[free.columns[position]]
                ):
                    break
            surgeon.hold({position: value})
            left -= cost
        if rounded := verified(surgeon.theta):
            return rounded
    # Where the linearisation misleads, all constants get the same number of digits.
    plain = (
        np.array([significant(value, digits) for value in program.theta.tolist()]) for digits in range(3, 16)
    )
    return next(filter(None, map(verified, plain)), fit)


def _without_zeros(network: Network) -> Network:
    nodes = [Node(node.bias, tuple(term for term in node.terms if term.weight)) for node in network.nodes]
    return select(Network(network.n_inputs, tuple(nodes), network.outputs), 0)
