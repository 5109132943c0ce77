import numpy as np
import pandas as pd
import pytest

from kanbench.report.fit_charts import parity_charts
from kanbench.report.results import SavedCase, SavedFit
from kanbench.study.records import write_csv, write_json

RNG = np.random.default_rng(0)
MEAN, YEARS = RNG.uniform(1, 5, 200), RNG.uniform(0.5, 1, 200)
COSTS, COUNTS = MEAN * RNG.gamma(4, 0.25, 200), RNG.poisson(MEAN * YEARS)


@pytest.mark.parametrize(
    ("loss", "actual", "exposure", "is_pooled"),
    [
        ("gamma", COSTS, None, False),
        ("gamma", COUNTS + 1, None, False),
        ("tweedie", COSTS * (COUNTS > 1), "years", False),
        ("poisson", COSTS, None, False),
        ("poisson", COUNTS, None, True),
        ("poisson", COUNTS / YEARS, "years", True),
    ],
)
def test_parity_shows_real_rows_unless_the_targets_are_counts(tmp_path, loss, actual, exposure, is_pooled):
    about = {"loss": loss, "exposure": exposure, "weight": None, "units": {}, "outputs": ["y"]}
    write_json(tmp_path / "dataset.json", about)
    write_json(tmp_path / "result.json", {"model": "kan", "stages": ["symbolic"], "rows": {"test": 200}})
    scores = {"stage": "symbolic", "split": "test", "output": "y", "deviance": 1.0}
    write_csv(tmp_path / "metrics.csv", pd.DataFrame([scores]))
    rows = pd.DataFrame({"output": "y", "actual": actual, "predicted": MEAN})
    write_csv(tmp_path / "predictions.csv", rows.assign(weight=YEARS) if exposure else rows)
    [marks] = parity_charts(SavedFit(tmp_path), SavedCase(tmp_path)).charts[0].marks
    points = np.column_stack([marks.x, marks.y])
    if is_pooled:
        assert len(points) == 20
    else:
        np.testing.assert_allclose(points, rows[["actual", "predicted"]], rtol=1e-14)
