"""The sites at which a term can be added, and a quick look at all of them.

At a site, a new curve d(u) would change the output by vector * d(u), where the vector has a value for each
row.
"""

import math

import numpy as np

from kanbench.fitting.dictionary.sources import Source
from kanbench.fitting.solver.linearisation import Linearisation
from kanbench.network.graph import Floats, Ints, Singles
from kanbench.network.jit import compiled
from kanbench.network.library import POWER, SPLINE, by_code
from kanbench.network.program import CODE, FIRST, NODE, SOURCE, TERM, Program

# The kinds of site, and what the site's `part` numbers
SUM = 0  # a node gains the term d(u)
NODE_MULTIPLIER = 1  # a node is multiplied by 1 + d(u)
TERM_MULTIPLIER = 2  # a factor's term is multiplied by 1 + d(u)
ARGUMENT = 3  # a factor f(v) becomes f(v + d(u))
PARTNER = 4  # a factor's node gains the term (that factor) * d(u)
INPUT = 5  # a node gains the term (an input, less its median) * d(u)
KIND, AT_NODE, PART = range(3)  # the columns of a table of sites

_FITS_SCALE = by_code(lambda function: function.fits_scale)
_MULTIPLIER_REACH = 2.0
ARGUMENT_REACH = 1.5  # the change of an argument over which a function that has a scale is about linear
_SPREAD_REACH, _SPREAD_ROWS = 3, 100  # for the others, in standard deviations on that many rows


@compiled
def list_sites(program: Program, max_factors: int, inputs: Ints, input_nodes: Ints) -> Ints:
    """Sums first. Each of `inputs` gets a site in the node that `input_nodes` gives for it."""
    n_nodes = len(program.node_ends) - 1
    factors = program.factors
    sites = [(SUM, node, node) for node in range(n_nodes)]
    for node in range(n_nodes):
        operands = program.node_ends[node + 1] - program.node_ends[node] + (program.theta[node] != 0)
        if operands > 1 and max_factors > 1:
            sites.append((NODE_MULTIPLIER, node, node))
    for f in range(len(factors)):
        term, node, code = factors[f, TERM], factors[f, NODE], factors[f, CODE]
        count = program.term_ends[term + 1] - program.term_ends[term]
        on_input = factors[f, SOURCE] < program.n_inputs
        is_line = count == 1 and code == POWER and program.theta[factors[f, FIRST] + 2] == 1
        if f == program.term_ends[term] and count < max_factors:
            sites.append((TERM_MULTIPLIER, node, f))
        if on_input and code < SPLINE and not is_line:
            sites.append((ARGUMENT, node, f))
        if on_input and count > 1:
            sites.append((PARTNER, node, f))
    for k in range(len(inputs) if max_factors > 1 else 0):
        sites.append((INPUT, input_nodes[k], inputs[k]))
    table = np.empty((len(sites), 3), np.int64)
    for k, site in enumerate(sites):
        table[k, KIND], table[k, AT_NODE], table[k, PART] = site
    return table


@compiled
def site_vector(
    site: Ints, program: Program, at: Linearisation, inputs: Floats, medians: Floats, reaches: Floats
) -> tuple[Floats, float]:
    """The vector, and the largest new curve for which it is a fair guide."""
    kind, node, part = site[KIND], site[AT_NODE], site[PART]
    if kind == SUM:
        return at.by_node[node], reaches[node]
    if kind == NODE_MULTIPLIER:
        return at.by_node[node] * at.nodes[node], _MULTIPLIER_REACH
    if kind == TERM_MULTIPLIER:
        return at.by_factor[part] * at.values[part], _MULTIPLIER_REACH
    if kind == ARGUMENT:
        scale = program.theta[program.factors[part, FIRST]]
        u = inputs[program.factors[part, SOURCE]]
        has_scale = _FITS_SCALE[program.factors[part, CODE]]
        reach = ARGUMENT_REACH / abs(scale) if has_scale else _SPREAD_REACH * u[:_SPREAD_ROWS].std()
        return at.by_factor[part] * at.slopes[part] * scale, reach
    values = at.values[part] if kind == PARTNER else inputs[part] - medians[part]
    return at.by_node[node] * values, reaches[node] / (
        math.sqrt(np.dot(values, values) / len(values)) + 1e-300
    )


@compiled
def unit_vectors(
    sites: Ints, program: Program, at: Linearisation, inputs: Floats, medians: Floats, reaches: Floats
) -> tuple[Singles, Floats]:
    """Rows by sites in single precision, each of unit length; and their reaches in those units."""
    vectors = np.zeros((len(at.residual), len(sites)), np.float32)
    scaled_reaches = np.zeros(len(sites))
    for k in range(len(sites)):
        vector, reach = site_vector(sites[k], program, at, inputs, medians, reaches)
        length = math.sqrt(np.dot(vector, vector))
        if 0 < length < math.inf:
            scaled_reaches[k] = reach * length
            inverse = 1 / length
            for i in range(len(vector)):
                vectors[i, k] = vector[i] * inverse if abs(vector[i]) * inverse > 1e-12 else 0.0
    return vectors, scaled_reaches


@compiled
def binned_gains(vectors: Singles, stiffness: Floats, residual: Singles, source: Source) -> Floats:
    """For each column s, the fall in squared error from adding s * (a constant for each bin of the source).

    The residual has unit variance. Three resolutions are tried, each less what noise alone would gain.
    `stiffness` is a ridge on each site's constants.
    """
    count, n_sites = len(source.knots), vectors.shape[1]
    pull = np.zeros((count, n_sites), np.float32)
    mass = np.zeros((count, n_sites), np.float32)
    for i in range(len(residual)):
        b, r = source.bins[i] + (source.along[i] > 0.5), residual[i]
        for s in range(n_sites):
            pull[b, s] += vectors[i, s] * r
        for s in range(n_sites):
            mass[b, s] += vectors[i, s] * vectors[i, s]
    best = np.full(n_sites, -math.inf)
    for s in range(n_sites):
        for width in (1, max(count // 8, 1), max(count // 2, 1)):
            gain = 0.0
            for first in range(0, count, width):
                p, m = 0.0, 0.0
                for b in range(first, min(first + width, count)):
                    p, m = p + pull[b, s], m + mass[b, s]
                gain += (p * p - m) / (m + stiffness[s] + 1e-30)
            best[s] = max(best[s], gain)
    return best
