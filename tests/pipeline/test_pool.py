import os
import signal
import subprocess
import sys
import time
from contextlib import closing

from kanbench.pipeline.pool import ProcessPool, cpu_seconds

BUSY = "import time\nwhile time.process_time() < 0.3: pass\nprint(flush=True)\ninput()"


def test_a_worker_that_dies_between_calls_gives_a_failed_future():
    with closing(ProcessPool(2)) as pool:
        os.kill(pool.submit(os.getpid).result(), signal.SIGKILL)
        while not pool.submit(os.getpid).exception():
            pass
        assert pool.submit(os.getpid).exception()
    assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, [])


def test_cpu_time_counts_a_fits_own_processes_and_not_the_pools():
    def others():
        return cpu_seconds() - time.process_time()

    with closing(ProcessPool(1)) as pool:
        before = others()
        pool.submit(sum, range(10**7)).result()
        assert others() - before < 0.05
        with subprocess.Popen([sys.executable, "-c", BUSY], stdin=-1, stdout=-1) as child:
            child.stdout.readline()
            assert others() - before > 0.25
            child.kill()
        assert 0.25 < others() - before < 0.5
