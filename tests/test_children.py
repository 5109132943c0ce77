import subprocess
import sys

WORKER = """
import sys, time
from kanbench.children import follow_parent
follow_parent(int(sys.argv[1]))
print(flush=True)
time.sleep(60)
"""


def test_a_worker_ends_with_its_parent_though_getppid_never_changes():
    """As on Windows. Here the process that is followed is not the one that started the worker."""
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        command = [sys.executable, "-c", WORKER, str(parent.pid)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as worker:
            worker.stdout.readline()
            assert worker.poll() is None
            parent.kill()
            assert worker.wait() == 1
