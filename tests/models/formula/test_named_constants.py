import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit
from sklearn.base import clone

import kanbench
from kanbench import KANRegressor

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {"Re": RNG.uniform(1, 9, 200), "T (K)": RNG.uniform(1, 3, 200), "rig": RNG.choice(list("ABC"), 200)}
)
NOISE = RNG.normal(size=len(X))
Y = pd.DataFrame(
    {
        "Nu": X.Re**0.8 * X.rig.map({"A": 1, "B": 1.5, "C": 1}) + 0.05 * NOISE,
        "f [-]": X.Re / 9 + 2 * (X["T (K)"] > 2) + 0.05 * NOISE[::-1],
    }
)


@pytest.fixture(scope="module")
def found():
    return KANRegressor(effort=0.3, n_jobs=1).fit(X, Y)


def test_every_rung_can_be_passed_back_after_loading(found, tmp_path):
    found.save(tmp_path / "model.json")
    loaded = kanbench.load(tmp_path / "model.json")
    for rung in range(len(found.ladder_table())):
        model, original = loaded.with_rung(rung), found.model_.with_rung(rung)
        assert model.formula_ == original.formula_
        pd.testing.assert_frame_equal(model.constants_, original.constants_)
        pd.testing.assert_frame_equal(model.correlations_, original.correlations_)
        again = clone(KANRegressor(formula=model.formula_, constants=model.constants_)).fit(X, Y)
        assert again.formula_ == model.formula_ and set(again.constants_.index) == set(model.constants_.index)
        assert (((again.predict(X) - Y) ** 2).sum() <= ((model.predict(X) - Y) ** 2).sum() * (1 + 1e-9)).all()
    assert "[rig]" in found.formula_ and "(T " in found.formula_


def test_a_found_equation_has_the_errors_of_curve_fit():
    y = 3 * np.exp(-0.4 * X.Re) + 0.02 * NOISE
    model = KANRegressor(effort=0.2, n_jobs=1, max_size=7).fit(X[["Re"]], y)
    assert model.formula_ == "c1*exp(c2*Re)"
    values, covariance = curve_fit(lambda u, a, b: a * np.exp(b * u), X.Re, y, [3, -0.4])
    table, errors = model.constants_, np.sqrt(covariance.diagonal())
    np.testing.assert_allclose(table["std_error"], errors, rtol=0.02)
    reach = 1.972 * np.hypot(errors, table["value"] - values)  # which counts the rounding
    np.testing.assert_allclose(table["upper"] - table["value"], reach, rtol=0.02)
    assert "chosen on the same rows" in model.summary()


@pytest.mark.parametrize("name", ["model-v1.json", "model-v1-poisson.json"])
def test_a_model_of_version_1_has_values_without_errors(name):
    from kanbench.formulas.lowering import Draft, printed_network
    from kanbench.models.formula.parser import read_formula

    model = kanbench.load(Path(__file__).parents[1] / "equation" / name)
    table, rows = model.constants_, np.array(model.certificate.box).T
    assert len(table) and table["std_error"].isna().all()
    formula = read_formula(model.formula_, table, model.preparation, model.output_names)
    for k, expression in enumerate(formula.expressions):
        network = printed_network(Draft(expression, formula.starts, {}, rows.shape[1]))
        np.testing.assert_allclose(network.predict(rows)[:, 0], model.network.predict(rows)[:, k], rtol=1e-12)


def test_the_equation_is_printed_as_it_was_written_and_is_the_model():
    model = KANRegressor(formula="C[rig] * (Re/10)**m * T**0.1 / 2 - 0.25 + b", constants=["C", "m", "b"])
    model.fit(X, Y["Nu"])
    text, (*_, m, b) = model.model_.text(legend=False), model.constants_["value"]
    assert f"Nu = rig_factor*(Re/10)**{m}*T**0.1/2 - 0.25 {'+' if b > 0 else '-'} {abs(b)}\n" in text
    assert list(model.constants_.index) == ["C[A]", "C[B]", "C[C]", "m", "b"]
    for (Re, T, rig), predicted in zip(X.to_numpy()[:5], model.predict(X), strict=False):
        exec(text, names := {"Re": Re, "T": T, "rig": rig})
        assert names["Nu"] == pytest.approx(predicted, rel=1e-13)


def test_new_rows_may_lack_a_level_and_bring_another():
    first = KANRegressor(formula="C[rig] * Re**m", constants=["C", "m"]).fit(X, Y["Nu"])
    with pytest.warns(UserWarning, match="level 'C' of 'rig', which no fitted row has"):
        again = KANRegressor(formula=first.formula_, constants=first.constants_).fit(
            X.replace("C", "D"), Y["Nu"]
        )
    np.testing.assert_allclose(again.constants_.loc["C[D]"], first.constants_.loc["C[C]"], rtol=1e-6)


def test_damaged_errors_are_refused(found, tmp_path):
    found.save(path := tmp_path / "model.json")
    saved = json.loads(path.read_text())
    saved["ladder"]["rungs"][-1]["form"]["estimates"][0]["values"].pop()
    path.write_text(json.dumps(saved))
    with pytest.raises(ValueError, match="damaged"):
        kanbench.load(path)


def test_a_dimensionless_equation_has_errors_and_keeps_its_groups():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 3, (80, 3)), columns=["u [m/s]", "D [m]", "nu [m^2/s]"])
    u, D, nu = table.to_numpy().T
    y = pd.Series(0.3 * (u * D / nu) ** -0.25 * u**2 * (1 + 0.01 * NOISE[:80]), name="e [J/kg]")
    model = KANRegressor(dimensionless=True, effort=0.2, n_jobs=1).fit(table, y)
    assert model.formula_.startswith("Re = ") and (model.constants_["std_error"] > 0).all()
    again = KANRegressor(formula=model.formula_, constants=model.constants_).fit(table, y)
    assert again.model_.text(legend=False).startswith("Re = ")
    np.testing.assert_allclose(again.predict(table), model.predict(table), rtol=0.02)
