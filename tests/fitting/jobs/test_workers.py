import os
import time

import numpy as np
import pytest

from kanbench import KANRegressor
from kanbench.fitting.engine import warm_up
from kanbench.fitting.jobs.workers import Workers


@pytest.mark.parametrize("seed", range(4))
def test_a_worker_process_gives_the_same_equations_and_takes_part(seed):
    """After a fresh install this process has compiled the kernels, and the worker has loaded them."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 3, (400, 3))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + np.log(X[:, 2] + X[:, 0] ** 2) + rng.normal(0, 0.05, 400)
    workers, began = Workers(2, in_threads=False, warm_up=warm_up), time.monotonic()
    while len(set(workers.map(lambda _: time.sleep(0.05) or os.getpid(), range(4)))) < 2:
        assert time.monotonic() < began + 300
    alone, together = (KANRegressor(effort=0.6, n_jobs=count).fit(X, y) for count in (1, 2))
    assert alone.model_.ladder == together.model_.ladder and alone.trace_ == together.trace_


def test_threads_keep_the_order_and_pass_an_error_on():
    workers = Workers(3, in_threads=True, warm_up=warm_up)
    assert workers.map(lambda x: time.sleep(0.01 * (x % 3)) or x * x, range(9)) == [x * x for x in range(9)]
    with pytest.raises(ZeroDivisionError):
        workers.map(lambda x: 1 / x, [3, 2, 0, 1])
