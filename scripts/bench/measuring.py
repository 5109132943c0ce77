"""The time and memory of a fit."""

import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from kanbench.models.kan import KANRegressor
from kanbench.pipeline.pool import cpu_seconds
from scripts.bench.problems import large

Result = dict[str, Any]


@contextmanager
def measured() -> Iterator[Result]:
    """CPU time includes a fit's worker processes. Peak memory is this process's, with imports and table."""
    result: Result = {}
    cpu, wall = cpu_seconds(), time.perf_counter()
    yield result
    result.update(cpu_seconds=cpu_seconds() - cpu, wall_seconds=time.perf_counter() - wall)
    units_per_mb = 1e6 if sys.platform == "darwin" else 1e3
    result["peak_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / units_per_mb


def warm_up(estimator: Any) -> None:
    """Load the libraries and compile the kernels."""
    small = large(200, 8)
    estimator.fit(small.X_train, small.y_train).predict(small.X_train)
    if hasattr(estimator, "predict_spline"):
        estimator.predict_spline(small.X_train)


@cache
def warm_up_engine(n_jobs: int = 1) -> None:
    warm_up(KANRegressor(effort=0.3, n_jobs=n_jobs))
