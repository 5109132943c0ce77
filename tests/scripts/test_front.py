from argparse import Namespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import r2_score

from kanbench import KANRegressor
from kanbench.errors import InputError
from scripts.bench import printed, pysr
from scripts.bench.front.curves import errors_by_cap
from scripts.bench.front.methods import score_equations
from scripts.bench.front.report import front
from scripts.bench.problems import Problem


def run(case, method, *equations, rows="same"):
    """Each equation is (size, training error, test error)."""
    keys = ("size", "train_error", "test_error", "undefined_rows")
    listed = [dict(zip(keys, (*equation, 0), strict=True)) for equation in ((1, 1, 1), *equations)]
    times = {"cpu_seconds": 29.0, "wall_seconds": 30.0}
    return {"case": case, "method": f"{method}_front", "equations": listed, "rows_digest": rows, **times}


def test_the_training_rows_choose_within_each_cap():
    results = pd.DataFrame(
        [run("a", "kan", (10, 0.5, 0.1), (15, 0.4, 0.6), (16, 0.3, 0.2), (25, 0.35, 0.01))]
    )
    assert list(errors_by_cap(results, (9, 15, 30)).kanbench) == [1, 0.6, 0.2]


def test_the_ratio_is_to_the_better_peer_on_each_table(tmp_path):
    errors = {"a": (0.1, 0.4, 0.8), "b": (0.2, 0.9, 0.2), "without_pysr": (0.001, 0.5)}
    results = [
        run(case, method, (9, 0.5, error))
        for case in errors
        for method, error in zip(("kan", "operon", "pysr"), errors[case], strict=False)
    ]
    report = "\n".join(front(pd.DataFrame(results), Namespace(out=tmp_path)))
    assert "| kanbench | 2 | 0.5 | 0.5 | 0.5 |" in report
    assert Image.open(tmp_path / "front.png").width > 1000


def test_results_on_different_rows_are_not_compared():
    with pytest.raises(InputError, match="different rows of a"):
        errors_by_cap(pd.DataFrame([run("a", "kan"), run("a", "operon", rows="other")]), [15])


def test_undefined_rows_drop_an_equation_in_training_and_get_the_mean_in_the_test():
    X, y = pd.DataFrame({"T (K)": [1.0, 4, 9, -1, 16]}), pd.DataFrame({"y": [1.0, 2, 3, 0, 4]})
    problem = Problem(X[:3], y[:3], X[3:], y[3:])
    mean, root = score_equations(problem, ["y = sqrt(x0)", "y = log(x0 - 2)"])["equations"]
    assert (mean["size"], mean["train_error"]) == (1, pytest.approx(1))
    assert (root["train_error"], root["undefined_rows"]) == (0, 1)
    assert root["test_error"] == pytest.approx(1 - r2_score([0, 4], [2, 4]))


def test_every_rung_of_ours_is_read_as_it_predicts():
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (200, 2)), columns=["a", "b"])
    model = KANRegressor(effort=0.1, n_jobs=1).fit(X, np.tanh(X.a - X.b) + (X.a > 2)).model_
    for rung in map(model.with_rung, model.ladder_table().index):
        np.testing.assert_allclose(printed.values(rung.text(legend=False), X), rung.predict(X), atol=1e-8)


@pytest.mark.parametrize("given", [False, True])
def test_a_missing_pysr_says_how_to_install_it(given, tmp_path, monkeypatch):
    monkeypatch.setenv(pysr.VARIABLE, str(tmp_path) if given else "")
    with pytest.raises(InputError, match="micromamba create"):
        pysr.installation()
