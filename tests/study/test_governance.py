import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_poisson_deviance, roc_auc_score

from kanbench.study.governance import governance_tables, relativities
from kanbench.tables.preparation.matrix import Preparation

AREAS = {"A": 1.0, "B": 2.0, "C": 0.5}


def rate(X):
    return 0.2 * X["area"].map(AREAS).to_numpy(float) * 1.02 ** X["age"].to_numpy(float)


def relativities_of(predict, X, weights, loss):
    preparation = Preparation.fit(X)
    prepared = preparation.transform(X).X
    return relativities(
        lambda rows: predict(*rows.T)[:, None], preparation.inputs, prepared, weights, loss, "y"
    )


@pytest.fixture(scope="module")
def portfolio():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"area": rng.choice(list(AREAS), 4000, p=[0.6, 0.3, 0.1]), "age": rng.integers(18, 80, 4000)}
    )
    exposure = rng.uniform(0.1, 1, len(X))
    return X, rng.poisson(rate(X) * exposure), exposure


def test_figures_match_their_definitions(portfolio):
    X, claims, exposure = portfolio
    flat = np.full(len(X), claims.sum() / exposure.sum())
    models = {"true": rate(X), "flat": flat}
    tables = governance_tables(X, claims / exposure, exposure, models, "poisson", has_exposure=True)
    summary = tables["summary"].set_index("model")
    assert summary.deviance["true"] == pytest.approx(mean_poisson_deviance(claims, rate(X) * exposure))
    assert summary.loc["flat", ["deviance_explained", "gini", "lift", "actual_to_expected"]].tolist() == (
        pytest.approx([0, 0, 1, 1], abs=1e-9)
    )
    # The Gini index is 2 AUC - 1 for telling a random claim from a random year of exposure.
    auc = roc_auc_score(np.repeat([1, 0], len(X)), np.tile(rate(X), 2), sample_weight=np.r_[claims, exposure])
    assert summary.gini["true"] == pytest.approx(2 * auc - 1)

    lift = tables["lift"].query("model == 'true'")
    assert lift.band.tolist() == list(range(1, 11)) and lift.expected.is_monotonic_increasing
    np.testing.assert_allclose(lift.weight, exposure.sum() / 10)
    assert lift.weight @ lift.actual == pytest.approx(claims.sum())

    factors, in_b = tables["factors"].query("model == 'true'").set_index("level"), X.area == "B"
    assert factors.actual_to_expected["B"] == pytest.approx(
        claims[in_b].sum() / (rate(X) * exposure)[in_b].sum()
    )
    np.testing.assert_allclose(factors.groupby("factor").weight.sum(), exposure.sum())


def test_relativities_recover_a_multiplicative_tariff(portfolio):
    X, _, exposure = portfolio
    factors = np.array(list(AREAS.values()))
    table = relativities_of(lambda area, age: factors[area.astype(int)] * 1.02**age, X, exposure, "poisson")
    areas, ages = table.query("factor == 'area'"), table.query("factor == 'age'")
    assert dict(zip(areas.level, areas.relativity, strict=True)) == pytest.approx(AREAS)
    assert (
        len(ages) == 10 and ages.level.iloc[0].startswith("18 to") and ages.relativity.is_monotonic_increasing
    )


def test_a_relativity_averages_over_its_band():
    X = pd.DataFrame({"age": np.repeat(np.arange(20.0), [40, 60, *[50] * 18])})
    table = relativities_of(lambda age: 1 + 10 * (age == 0), X, None, "squared_error")
    assert table.level[0] == "0 to 1"
    assert table.relativity[0] - table.relativity[1] == pytest.approx(10 * 0.4)


def test_a_relativity_is_the_mean_over_every_row():
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"kind": rng.choice(["p", "q"], 3000, p=[0.7, 0.3]), "size": rng.lognormal(0, 2, 3000)})
    weights = rng.uniform(size=3000)
    table = relativities_of(lambda kind, size: 1 + size * (1 - kind), X, weights, "gamma")
    assert table.relativity[1] == pytest.approx(1 / np.average(1 + X["size"], weights=weights))


def test_weights_that_are_no_exposure_do_not_scale_the_deviance(portfolio):
    X, claims, _ = portfolio
    summary = governance_tables(X, claims, np.full(len(X), 3.0), {"true": rate(X)}, "poisson")["summary"]
    assert summary.deviance[0] == pytest.approx(mean_poisson_deviance(claims, rate(X)))
