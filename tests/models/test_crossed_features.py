"""The engineer's losses and two classes, under each source of a form, with the other features on and off."""

import ctypes
import runpy
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import r2_score

from kanbench import KANClassifier, KANRegressor, load
from kanbench.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FEATURES = ("categories", "gaps", "weights", "outputs", "monotone", "bounds", "ranges", "tolerance", "limits")
LOSSES = ("relative_error", "max_relative_error", "absolute_error", "quantile", "gamma", "classes")
FORMS = ("search", "formula", "learn", "units")
# Two neighbouring losses share a draw, one taking the features that the other leaves.
DRAWS = np.random.default_rng(0).random((len(FORMS), len(LOSSES) // 2, len(FEATURES))) < 0.5
CASES = (
    [
        (loss, form, tuple(np.array(FEATURES)[DRAWS[i, j // 2] == j % 2].tolist()))
        for i, form in enumerate(FORMS)
        for j, loss in enumerate(LOSSES)
    ]
    + [(loss, "units", FEATURES) for loss in ("squared_error", "classes")]
    + [("max_error", "learn", FEATURES)]
)
UNITS = {"v": "m/s", "Δp": "kPa", "L": "m", "D": "ft", "q": "kg/m2/s", "r": "mm"}
BOUNDS, LENGTHS = (0.3, 16), (0.5, 3)


def draw(rows, loss, features, rng):
    """The inputs, the true means, and noisy targets."""
    X = pd.DataFrame(rng.uniform([1, 1, 1, 0.5], [4, 3, 2, 1], (rows, 4)), columns=["v", "Δp", "L", "D"])
    shape = 1 + (X.L / X.D) ** 0.7
    if "categories" in features:
        X["zone"] = rng.choice(["north", "Süd", "01"], rows)
        shape *= np.where(X.zone == "01", 1.3, 1)
    X.attrs["units"] = UNITS
    if loss == "classes":
        means = expit(20 * np.log(shape / 2.8))
        return X, means, pd.Series(np.where(rng.random(rows) < means, "fail", "pass"), name="q")
    means = (shape * X["Δp"] / X.v).rename("q")
    if "outputs" in features:
        means = pd.DataFrame({"q": means, "r": 3 * X.L * np.sqrt(X.L / X.D)})
    return X, means, means * rng.normal(1, 0.02, means.shape)


def formula(loss, form, features):
    shape = "C[zone]" if "categories" in features else "C"
    shape += "*(1 + (L/D)**m)" if form == "formula" else "*L**m*learn(L, D)"
    if loss == "classes":
        return {"formula": f"1/(1 + ({shape})**-20)", "constants": {"C": 0.4, "m": 0.5}}
    text, names = f"q = {shape}*`Δp`/v", "Cm"
    if "outputs" in features:
        text, names = f"{text}; r = K*L*(L/D)**n", "CmKn"
    return {"formula": text, "constants": dict.fromkeys(names)}


def estimator(loss, form, features):
    settings = {
        "effort": 0.1,
        "n_jobs": 1,
        "dimensionless": form == "units",
        "monotonic_cst": {"L": 1} if "monotone" in features and "outputs" not in features else None,
        "ranges": {"L": LENGTHS} if "ranges" in features else None,
    } | (formula(loss, form, features) if form in ("formula", "learn") else {})
    if loss == "classes":
        return KANClassifier(pos_label="fail", **settings)
    return KANRegressor(
        loss=loss,
        quantile=0.2 if loss == "quantile" else 0.5,
        bounds=BOUNDS if "bounds" in features else None,
        tolerance=0.1 if "tolerance" in features and "relative" in loss else None,
        calibration_fraction=0.3 * ("limits" in features),
        **settings,
    )


def compiled_predictions(model, X, folder):
    model.export(folder / "m.c", "c")
    subprocess.run(["gcc", "-shared", "-fPIC", "m.c", "-lm", "-o", "m.so"], cwd=folder, check=True)
    predict, Y = ctypes.CDLL(str(folder / "m.so")).m_predict, np.zeros((len(X), len(model.outputs)))
    for row, outputs in zip(np.ascontiguousarray(model.preparation.transform(X).X), Y, strict=True):
        predict(row.ctypes, outputs.ctypes)
    return Y


@pytest.mark.parametrize(("loss", "form", "features"), CASES, ids=["-".join([*c[:2], *c[2]]) for c in CASES])
def test_features_work_together(loss, form, features, tmp_path):
    rng = np.random.default_rng(0)
    (X, _, y), (fresh, means, targets) = (draw(rows, loss, features, rng) for rows in (300, 400))
    weights = None
    if "weights" in features:
        weights = rng.choice([0, 1, 2], len(X), p=[0.1, 0.6, 0.3])
        X.loc[weights == 0, "Δp"] = -50
    if "gaps" in features:
        X = X.mask(rng.random(X.shape) < 0.01)
    fitted = estimator(loss, form, features).fit(X, y, weights)
    model, settings = fitted.model_, fitted.get_params()
    assert r2_score(means, model.predict(fresh)) > (0.85 if loss == "classes" else 0.95)
    if settings.get("tolerance"):
        assert model.ladder_table().query("chosen")["error"].item() <= settings["tolerance"]
    if settings.get("calibration_fraction"):
        assert np.mean(targets.to_numpy() >= fitted.tolerance_limit(fresh)) > 0.93

    wide = fresh.assign(L=rng.uniform(*LENGTHS, len(fresh))) if settings["ranges"] else fresh
    low, high = (0, 1) if loss == "classes" else settings["bounds"] or (-np.inf, np.inf)
    for rung in (0, -1):
        model.with_rung(rung).save(tmp_path / "m.json")
        loaded = load(tmp_path / "m.json")
        assert loaded == model.with_rung(rung)
        predicted, flags = loaded.predict(wide), loaded.flags(wide)
        assert flags["out_of_range"].mean() < 0.1 and not flags["undefined"].any()
        assert ((low <= predicted) & (predicted <= high)).all()
        if settings["monotonic_cst"]:
            assert (loaded.predict(wide.assign(L=wide.L + 0.01)) >= predicted).all()
        loaded.export(tmp_path / "m.py", "python")
        np.testing.assert_allclose(runpy.run_path(str(tmp_path / "m.py"))["predict"](wide), predicted, 1e-9)
    if shutil.which("gcc"):
        np.testing.assert_allclose(
            compiled_predictions(loaded, wide, tmp_path).ravel(), predicted.ravel(), 1e-9
        )

    found = {"formula": model.formula_, "constants": model.constants_, "dimensionless": False}
    refitted = clone(fitted).set_params(**found).fit(X, y, weights)
    assert r2_score(model.predict(fresh), refitted.model_.predict(fresh)) > 0.97


@pytest.mark.parametrize("loss", ["squared_error", "relative_error"])
def test_shared_nodes_keep_directions_and_ranges_through_gaps_and_weights(loss, tmp_path):
    def law(X):
        common = np.exp(-0.4 * X.v * X.D / X.L)
        return pd.DataFrame({"q": np.where(X.zone == "01", 3, 2) * common, "r": common / X["Δp"]})

    rng = np.random.default_rng(0)
    X, fresh = (draw(rows, loss, ["categories"], rng)[0] for rows in (300, 200))
    fitted = estimator(loss, "search", ["monotone", "ranges"]).set_params(effort=0.5)
    fitted.fit(X.mask(rng.random(X.shape) < 0.01), law(X), rng.integers(3, size=len(X))).save(
        tmp_path / "m.json"
    )
    model, wide = load(tmp_path / "m.json"), fresh.assign(L=rng.uniform(*LENGTHS, len(fresh)))
    assert model.network.shared_nodes and model.certificate.monotone[2] == 1
    assert model.flags(wide)["out_of_range"].mean() < 0.1
    np.testing.assert_allclose(model.predict(wide), law(wide), rtol=1e-6)
    if shutil.which("gcc"):
        np.testing.assert_allclose(compiled_predictions(model, wide, tmp_path), law(wide), rtol=1e-6)


@pytest.mark.parametrize(
    ("loss", "form", "settings", "message"),
    [
        ("max_error", "units", {}, "only as a share"),
        ("absolute_error", "units", {"tolerance": 0.5}, "only as a share"),
        ("quantile", "learn", {"tolerance": 0.5}, "does not apply to the quantile loss"),
        ("gamma", "search", {"bounds": BOUNDS, "symbolic": False}, "need symbolic=True"),
        ("gamma", "formula", {"dimensionless": True}, "takes no formula"),
        ("classes", "search", {"formula": "L/D"}, "must stay strictly between 0 and 1"),
    ],
)
def test_what_does_not_go_together_is_refused(loss, form, settings, message):
    X, _, y = draw(50, loss, (), np.random.default_rng(0))
    with pytest.raises(InputError, match=message):
        estimator(loss, form, ()).set_params(**settings).fit(X, y)
