import runpy

import numpy as np
import pandas as pd
import pytest
import sympy

import kanbench
from kanbench import KANRegressor
from kanbench.dimensions import trials
from kanbench.errors import InputError
from kanbench.network.size import total_size

pytestmark = pytest.mark.filterwarnings("ignore::kanbench.models.equation.model.RangeWarning")

PIPE = {
    "v": (1, 5, "m/s"),
    "D": (0.02, 0.1, "m"),
    "rho": (700, 1200, "kg/m³"),
    "mu": (3e-4, 2e-3, "Pa s"),
    "cp": (2000, 4500, "J/kg/K"),
    "k": (0.15, 0.7, "W/m·K"),
}


def draw(columns, target_unit, rows=120, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.uniform(low, high, rows) for name, (low, high, _) in columns.items()})
    X.attrs["units"] = {name: unit for name, (*_, unit) in columns.items()} | {"y": target_unit}
    return X


def noisy(y, share=0.02):
    return y * (1 + share * np.random.default_rng(1).normal(size=len(y)))


def fit(X, y, **settings):
    return KANRegressor(**{"dimensionless": True, "effort": 0.2, "n_jobs": 1} | settings).fit(X, y)


def pipe(X):
    return 0.023 * (X.rho * X.v * X.D / X.mu) ** 0.8 * (X.cp * X.mu / X.k) ** 0.4 * X.k / X.D


@pytest.fixture(scope="module")
def heated():
    X = draw(PIPE, "W/m²K")
    return X, fit(X, noisy(pipe(X)))


def test_a_heated_pipe_gives_nusselt_from_reynolds_and_prandtl(heated):
    _, model = heated
    v, D, rho, mu, cp, k, Re, Pr = sympy.symbols("v D rho mu cp k Re Pr")
    assert model.groups_["Re"].doit() == rho * v * D / mu
    assert model.groups_["Pr"].doit() == cp * mu / k
    assert model.groups_["Nu"].free_symbols == {Re, Pr}
    assert "y = Nu*k/D" in model.summary() and "Re: the Reynolds number" in model.summary()
    fresh = draw(PIPE, "", seed=5)
    assert np.std(model.predict(fresh) / pipe(fresh)) < 0.01


def test_every_rung_is_dimensionally_consistent(heated):
    """Under new units of length, mass, time and temperature, the prediction changes as its unit does."""
    X, model = heated
    L, M, T, K = 1.3, 0.7, 1.9, 1.1
    factors = [L / T, L, M / L**3, M / L / T, L**2 / T**2 / K, M * L / T**3 / K]
    for rung in range(len(model.ladder_table())):
        own = model.model_.with_rung(rung)
        np.testing.assert_allclose(own.predict(X * factors), own.predict(X) * M / T**3 / K, rtol=1e-10)


def test_other_units_give_the_same_law(heated):
    X, model = heated
    other = X / [0.3048, 1e-3, 1e3, 1e-3, 1e3, 1]
    other.columns = ["v [ft/s]", "D (mm)", "rho [g/cm3]", "mu [cP]", "cp [kJ/kg°C]", "k [W/mK]"]
    other.attrs = {}
    again = fit(other, (noisy(pipe(X)) / 1e3).rename("h [kW/m2-K]"))
    assert again.groups_["Nu"] == model.groups_["Nu"]
    np.testing.assert_allclose(1e3 * again.predict(other), model.predict(X), rtol=1e-10)


def test_the_stated_error_is_that_of_the_target(heated):
    X, model = heated
    y = noisy(pipe(X))
    weights = 1 / y**2
    left = weights @ (y - model.predict(X)) ** 2 / (weights @ (y - np.average(y, weights=weights)) ** 2)
    assert 0.6 < model.ladder_table().query("chosen")["validation_error"].item() / left < 1.8


def test_the_groups_are_saved_printed_and_exported(heated, tmp_path):
    X, model = heated
    model.save(tmp_path / "model.json")
    loaded = kanbench.load(tmp_path / "model.json")
    assert loaded.text() == model.model_.text()
    printed = {**vars(np), **X}
    exec(loaded.text(), printed)
    np.testing.assert_allclose(printed["y"], model.predict(X), rtol=1e-12)
    loaded.export(tmp_path / "m.py", "python")
    exported = runpy.run_path(str(tmp_path / "m.py"))["predict"](X)
    np.testing.assert_allclose(np.ravel(exported), model.predict(X), rtol=1e-12)
    assert "the Prandtl number" in loaded.latex()
    assert np.std(loaded.predict_spline(X) / pipe(X)) < 0.1


def test_one_group_replaces_several_and_a_constant_column_takes_part():
    columns = {"Tw": (60, 90, "°C"), "Tinf": (50, 80, "°F"), "L": (0.1, 1, "m"), "g": (9.81, 9.81, "m/s2")}
    columns |= {"beta": (2e-4, 3e-3, "1/K"), "nu": (1e-6, 2e-5, "m2/s"), "alpha": (1e-7, 2e-5, "m2/s")}
    X = draw(columns | {"k": (0.03, 0.6, "W/m/K")}, "W/m2/K")
    rayleigh = X.g * X.beta * (X.Tw - (X.Tinf - 32) / 1.8) * X.L**3 / X.nu / X.alpha
    model = fit(X, noisy(0.59 * rayleigh**0.25 * X.k / X.L))
    assert list(model.groups_) == ["Ra", "Nu"]
    values = sympy.lambdify(list(X), model.groups_["Ra"])(*X.to_numpy().T)
    np.testing.assert_allclose(values, rayleigh, rtol=1e-9)


def test_celsius_is_absolute_in_a_gas_law():
    X = draw({"p": (1, 9, "bar"), "T": (-40, 300, "°C"), "R": (287, 287, "J/kg/K")}, "kg/m3")
    model = fit(X, 1e5 * X.p / (287 * (X["T"] + 273.15)))
    assert model.model_.text(legend=False) == "y = 100000*p/((T + 273.15)*R)\n"


def test_a_temperature_is_predicted_from_another():
    X = draw(
        {"T0": (150, 300, "°C"), "Tair": (-5, 30, "°C"), "t": (1, 20, "min"), "tau": (300, 900, "s")}, "°F"
    )
    y = 32 + 1.8 * (X.Tair + (X.T0 - X.Tair) * np.exp(-60 * X.t / X.tau))
    model = fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, rtol=1e-9)
    assert model.ladder_table().query("chosen")["size"].item() < 30


def test_categories_gaps_zeros_and_several_outputs():
    X = draw({"v": (1, 9, "m/s"), "D": (0.1, 1, "m"), "rho": (1, 9, "kg/m3"), "mu": (1, 2, "Pa s")}, "N")
    X["shape"] = np.resize(["disc", "ball"], len(X))
    drag = X.rho * X.v**2 * X.D**2 * X["shape"].map({"disc": 1.1, "ball": 0.5}) + 9 * X.mu * X.v * X.D
    Y = pd.DataFrame({"F [N]": drag, "P [W]": drag * X.v})
    X.loc[:3, "mu"], X.loc[4:5, "v"], Y.loc[4:5] = np.nan, 0.0, 0.0
    model = fit(X, Y, effort=0.5)
    np.testing.assert_allclose(model.predict(X)[4:], Y[4:], rtol=0.02)
    assert len([name for name in model.groups_ if name.startswith("Re")]) == 1
    assert all(sum(rung.sizes) == total_size(rung.network) for rung in model.model_.ladder.rungs)


def test_signed_columns_may_enter_by_their_size():
    X = draw({"m": (-3, 3, "kg"), "ax": (1, 3, "m/s2"), "ay": (1, 3, "m/s2")}, "N")
    X[["ax", "ay"]] *= np.random.default_rng(3).choice([-1, 1], (len(X), 2))
    y = X.m * np.hypot(X.ax, X.ay)
    np.testing.assert_allclose(fit(X, y).predict(X), y, rtol=1e-9)


def test_noise_of_one_size_keeps_the_squared_error():
    X = draw({"k": (1, 100, "N/m"), "x": (0.01, 1, "m")}, "J")
    law = X.k * X.x**2
    y = 0.5 * law + np.random.default_rng(2).normal(0, 0.3, len(X))
    np.testing.assert_allclose(fit(X, y).predict(X) / law, law @ y / (law @ law), rtol=0.005)


@pytest.mark.parametrize("power", [0, 1])
def test_rows_are_weighted_by_the_noise_of_the_targets_group(power, monkeypatch):
    X = draw({"ratio": (1, 9, "-"), "length": (1, 8, "m")}, "m", rows=400)
    group, search, weighings = 4 + X.ratio, trials.find_equations, []

    def recorded(groups, Y, settings, weights, **more):
        weighings.append(weights * Y[:, 0] ** (2 * power))
        return search(groups, Y, settings, weights, **more)

    monkeypatch.setattr(trials, "find_equations", recorded)
    noise = 0.02 * group**power * np.random.default_rng(1).normal(size=len(X))
    fit(X, X.length * (group + noise), effort=0.05)
    assert weighings[-1] == pytest.approx(weighings[-1].mean(), rel=0.01)


def test_other_settings_hold_on_the_columns():
    X = draw(PIPE, "W/m²K")
    model = fit(X, noisy(pipe(X)), loss="gamma", max_size=30, monotonic_cst={"v": 1}, effort=0.1)
    assert model.ladder_table()["size"].max() <= 30
    assert model.model_.certificate.monotone[0] == 1
    assert np.std(model.predict(X) / pipe(X)) < 0.03


@pytest.mark.parametrize(
    ("name", "found"), [("kinematic viscosity", "Re"), ("thermal diffusivity", "Pe"), ("mixing", "Pi1")]
)
def test_a_group_is_named_only_when_its_columns_leave_no_doubt(name, found):
    X = draw({"v": (1, 2, "m/s"), "L": (1, 2, "m"), name: (1, 2, "m2/s")}, "-", rows=40)
    assert list(fit(X, X.v * X.L / X[name] + 1).groups_) == [found]


def test_a_missing_constant_is_refused_by_its_dimension():
    X = draw({"m0": (1, 5, "kg"), "v": (1e7, 2e8, "m/s")}, "kg")
    y = X.m0 / np.sqrt(1 - (X.v / 3e8) ** 2)
    with pytest.raises(InputError, match=r"depends on 'v' \(length / time\)"):
        fit(X, y)
    X["c [m/s]"] = 3e8
    np.testing.assert_allclose(fit(X, y, effort=0.5).predict(X), y, rtol=1e-9)


@pytest.mark.parametrize(
    ("columns", "unit", "message"),
    [
        ({"L": (1, 2, "m")}, "s", "has the dimension time, .* no input has time in its unit"),
        ({"F": (1, 2, "N"), "L": (1, 2, "m")}, "kg", "has the dimension mass, which no product"),
        ({"L": (1, 2, None)}, "m", "needs the unit of 'L'"),
        ({"a": (-1, 1, "m"), "b": (-1, 1, "m")}, "m", r"reaches zero or below: 'a' \(length\)"),
    ],
)
def test_tables_without_a_consistent_form_are_refused(columns, unit, message):
    X = draw(columns, unit)
    with pytest.raises(InputError, match=message):
        fit(X, X.sum(axis=1))
