"""The cache of compiled kernels, tried on a tiny package that holds a copy of `jit`."""

import os
import shutil
import subprocess
import sys

import pytest

from kanbench.network import jit

KERNEL = """
from kanbench.network.jit import compiled
from kanbench.network.middle import FACTOR

@compiled
def scaled(x):
    return FACTOR * x
"""
PROGRAM = """
from kanbench.network.jit import is_compiled
from kanbench.network.kernel import scaled

print(is_compiled(scaled), scaled(10), bool(scaled.stats.cache_hits))
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "kanbench" / "network"
    folder.mkdir(parents=True)
    (folder.parent / "__init__.py").touch()
    shutil.copy(jit.__file__, folder)
    (folder / "kernel.py").write_text(KERNEL)
    (folder / "middle.py").write_text("from kanbench.network.factor import FACTOR")
    (folder / "factor.py").write_text("FACTOR = 2")
    return folder


def run(package):
    """Whether the kernel was said to be compiled, its result, and whether it came from the cache."""
    root = package.parents[1]
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(root / "home"), "XDG_CACHE_HOME": str(root / "home" / "cache")}
    done = subprocess.run(
        [sys.executable, "-B", "-c", PROGRAM], cwd=root, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_an_edit_to_a_module_that_a_kernel_imports_compiles_it_again(package):
    assert run(package) == "False 20 False"
    assert run(package) == "True 20 True"
    (package / "factor.py").write_text("FACTOR = 3")
    assert run(package) == "False 30 False"


# A file in a folder's place stops root too, which permissions would not.


def test_a_read_only_package_caches_in_the_home_folder(package):
    (package / "__pycache__").touch()
    assert run(package) == "False 20 False"
    assert list((package.parents[1] / "home").rglob("kernel.scaled*"))


def test_a_kernel_runs_where_nothing_can_be_written(package):
    (package / "__pycache__").touch()
    (package.parents[1] / "home").touch()
    assert run(package) == "False 20 False"
