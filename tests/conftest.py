"""Settings for every test. They come before NumPy's import, which reads them once."""

import os

for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ[f"{library}_NUM_THREADS"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
os.environ.pop("MLFLOW_TRACKING_URI", None)  # a test must never log to the developer's server

import pytest  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--draws", type=int, default=1, help="tables drawn for each test that takes a `draw`")


def pytest_generate_tests(metafunc: pytest.Metafunc):
    if "draw" in metafunc.fixturenames and "fitting" in metafunc.definition.path.parts:
        metafunc.parametrize("draw", range(metafunc.config.getoption("draws")))
