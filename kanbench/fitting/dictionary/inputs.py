"""The sources of a problem's inputs."""

import numpy as np

from kanbench.fitting.dictionary.placements import placements
from kanbench.fitting.dictionary.sources import Source, binned_source, numeric_source
from kanbench.fitting.problem.problem import Problem


def input_sources(problem: Problem) -> dict[int, Source]:
    """By position, for the inputs that vary."""
    if "sources" not in problem.cache:
        table, sources = placements(problem.settings.library), {}
        for j in problem.varying:
            column = problem.rows.inputs[j]
            if problem.levels[j]:
                sources[j] = binned_source(column, j, np.arange(float(problem.levels[j])))
            elif source := numeric_source(j, column, problem.box[j], table):
                sources[j] = source
        problem.cache["sources"] = sources
    return problem.cache["sources"]
