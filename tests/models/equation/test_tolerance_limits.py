import numpy as np
import pytest
from scipy import stats

from kanbench import KANRegressor, load
from kanbench.errors import InputError
from kanbench.models.equation.tolerance_limits import samples_needed, wilks_rank

pytestmark = pytest.mark.filterwarnings("ignore::kanbench.models.equation.model.RangeWarning")


def rows(count, rng):
    X = rng.uniform(1, 3, (count, 1))
    return X, 2 * X[:, 0] * (1 + 0.1 * rng.exponential(size=count))


@pytest.fixture(scope="module", params=["squared_error", "relative_error"])
def model(request):
    return (
        KANRegressor(loss=request.param, effort=0.1, n_jobs=1)
        .fit(*rows(200, np.random.default_rng(0)))
        .model_
    )


def test_the_ranks_are_those_of_the_binomial_distribution():
    assert [samples_needed(*level) for level in ((0.95, 0.95), (0.99, 0.95), (0.9, 0.9))] == [59, 299, 22]
    for n in (58, 59, 92, 93, 124, 1000, 200_000):
        for coverage, confidence in ((0.95, 0.95), (0.8, 0.99)):
            enough = stats.binom.sf(np.arange(n), n, 1 - coverage) >= confidence
            assert wilks_rank(n, coverage, confidence) == enough.sum()


@pytest.mark.parametrize("side", ["lower", "upper"])
def test_limits_hold_as_often_as_they_say(model, side):
    rng, held = np.random.default_rng(1), []
    X, y = rows(20_000, rng)
    for _ in range(200):
        limit = model.calibrate(*rows(93, rng)).tolerance_limit(X, side, warn=False)
        held.append(np.mean(y > limit if side == "lower" else y < limit) >= 0.95)
    assert 0.91 <= np.mean(held) <= 0.99  # 93 rows give almost exactly 95%


def test_a_limit_is_the_order_statistic_for_every_rung_and_after_saving(model, tmp_path):
    X, y = rows(3000, np.random.default_rng(2))
    model.calibrate(X, y).save(tmp_path / "model.json")
    for rung in (0, -1):
        saved = load(tmp_path / "model.json").with_rung(rung)
        assert (y < saved.tolerance_limit(X) - 1e-12).sum() == wilks_rank(3000, 0.95, 0.95) - 1
        above = (y > saved.tolerance_limit(X, "upper", 0.8, 0.7) + 1e-12).sum()
        assert 0.94 * wilks_rank(3000, 0.8, 0.7) < above < wilks_rank(3000, 0.8, 0.7)
    assert "95/95 lower limit" in saved.summary()


def test_too_few_rows_are_refused_with_the_number_needed(model):
    X, y = rows(116, np.random.default_rng(3))
    with pytest.raises(InputError, match="needs 59 rows that the fit never saw"):
        model.tolerance_limit(X)
    with pytest.raises(InputError, match="99/95 limit needs 299 calibration rows .* has 116"):
        model.calibrate(X, y).tolerance_limit(X, coverage=0.99)
    paired = model.calibrate(X, y, groups=np.arange(116) // 2)
    with pytest.raises(InputError, match="needs 59 .* has 58"):
        paired.tolerance_limit(X)
    assert "95/95" not in paired.summary()
    for bad in ({"side": "both"}, {"coverage": 95}, {"confidence": 1}):
        with pytest.raises(InputError, match="must be"):
            paired.tolerance_limit(X, **bad)
