import numpy as np
import pandas as pd
import pytest

from kanbench import KANRegressor, load_dataset
from kanbench.errors import InputError

QUICK = {"effort": 0.1, "n_jobs": 1}


@pytest.fixture
def rows():
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (100, 2)), columns=["a", "b"])
    return X, (2 * X.a + X.b).rename("flow")


@pytest.mark.parametrize("is_array", [False, True])
@pytest.mark.parametrize("in_target", [False, True])
def test_a_mark_stops_the_fit_and_as_a_gap_equals_an_empty_cell(rows, is_array, in_target):
    X, y = rows
    marked = np.arange(100) < 3
    given = (X, y.mask(marked, -999)) if in_target else (X.assign(a=X.a.mask(marked, -999)), y)
    clean = (X[~marked], y[~marked]) if in_target else (X.assign(a=X.a.mask(marked)), y)
    if is_array:
        given, clean = ([part.to_numpy() for part in pair] for pair in (given, clean))
    name = [["a", "flow"], ["x0", "y"]][is_array][in_target]
    advice = r"missing_values=\[-999\].*real_values=\[-999\]"
    with pytest.raises(InputError, match=rf"(?s)'{name}' holds -999 in 3 rows.*{advice}"):
        KANRegressor(**QUICK).fit(*given)
    model = KANRegressor(missing_values=[-999], **QUICK).fit(*given)
    np.testing.assert_allclose(model.predict(clean[0]), KANRegressor(**QUICK).fit(*clean).predict(clean[0]))
    assert model.flags(given[0])["imputed"].sum() == (0 if in_target else 3)


def test_a_real_value_is_fitted(rows, tmp_path):
    X = rows[0].assign(a=rows[0].a.mask(np.arange(100) < 10, -200))
    y = 2 * X.a + X.b
    model = KANRegressor(real_values=[-200], **QUICK).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=0.1)
    X.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    data = load_dataset({}, path=tmp_path / "t.csv", targets="y", real_values=[-200])
    assert KANRegressor(**QUICK).fit(data.X_train, data.y_train).score(data.X_test, data.y_test) > 0.99
