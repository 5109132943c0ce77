from argparse import Namespace

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from kanbench.errors import InputError
from scripts.bench import srbench
from scripts.bench.methods import kan_best
from scripts.bench.problems import BUILDERS

ROWS = {"1_fri_c0": 100, "2_fried": 14_000, "3_small": 60}


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables") / "srbench"
    folder.mkdir()
    for name, count in ROWS.items():
        x = np.linspace(1, 2, count)
        pd.DataFrame({"x": x, "target": 3 * x}).to_csv(folder / f"{name}.tsv.gz", sep="\t", index=False)
    scores = {"A": [0.9, 0.5, 0.7, 1], "B": [0.8, 0.7, None, 0]}
    published = pd.DataFrame(scores, index=pd.Index([*ROWS, "4_not_here"], name="dataset"))
    published = published.reset_index().melt("dataset", var_name="method", value_name="r2").dropna()
    published.assign(size=10, seconds=60).to_csv(folder / "published.csv", index=False)
    return folder.parent


def problems(tables, seeds):
    jobs = srbench.jobs(Namespace(tables=tables, seeds=seeds))
    return [BUILDERS[job.builder](**job.problem) for job in jobs]


def test_the_split_is_srbenchs(tables):
    found = problems(tables, seeds=2)
    assert [len(problem.X_train) for problem in found] == [75, 10_000, 45] * 2
    train, test = train_test_split(range(14_000), test_size=0.25, random_state=5390)
    assert list(found[4].X_test.index) == test
    assert set(found[4].X_train.index) < set(train)


def test_a_fit_is_scored_and_counted(tables):
    result = kan_best(problems(tables, seeds=1)[2])
    assert (result["r2"], result["sizes"], result["rows"]) == (pytest.approx(1), [3], 60)


def test_ranks_are_of_the_medians_over_seeds_within_each_group(tables):
    scores = {"1_fri_c0": [0.95, -100, 0.99], "2_fried": [0.6], "3_small": [0.70001]}  # first, second, a tie
    results = pd.DataFrame(
        {"case": name, "r2": r2, "size": 20.0, "cpu_seconds": 3.0, "rows": ROWS[name]}
        for name in scores
        for r2 in scores[name]
    )
    report = "\n".join(srbench.report(results, Namespace(tables=tables)))
    assert "| Friedman | 1 | 0.950000 | 1 | 1 of 3 | A, 2 | 20 | 3 |" in report
    assert "| others | 2 | 0.650005 | 1.75 | 2 of 3 | B, 1 | 20 | 3 |" in report
    assert "| under 300 rows | 2 | 0.825005 | 1.25 | 1 of 3 | A, 1.75 | 20 | 3 |" in report


def test_a_folder_without_the_sets_is_refused(tmp_path):
    with pytest.raises(InputError, match="published.csv"):
        problems(tmp_path, seeds=1)
