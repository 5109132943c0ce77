"""Each loss with each of the other features, from the fit to the saved and the exported equation."""

import pickle
import runpy

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from kanbench import KANRegressor, load

ROWS = 300
FEATURES = ("categories", "gaps", "weights", "outputs", "monotone", "mask", "capped", "wrapped")
# A row and its complement give a loss every feature, on and off. Across the rows, so does each pair.
HALVES = {"squared_error": "11111111", "poisson": "11110000", "gamma": "11001100", "tweedie": "10101010"}
CASES = [
    (loss, tuple(feature for feature, bit in zip(FEATURES, bits, strict=True) if bit == side))
    for loss, bits in HALVES.items()
    for side in "01"
]


def table(loss, features):
    """X, y, the arguments of `fit`, and the true means of the rows that nothing has spoiled."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age (years)": rng.uniform(18, 80, ROWS), "Δp": rng.uniform(0.5, 3, ROWS)})
    mean = 5 * np.exp(0.02 * X["age (years)"]) * X["Δp"] ** 0.7
    if "categories" in features:
        X["zone"] = rng.choice(["north", "Süd", "01"], ROWS)
        mean *= np.where(X["zone"] == "01", 1.5, 1)
    means = pd.DataFrame({"cost": mean, "count": 3 * np.sqrt(mean)}) if "outputs" in features else mean
    y, arguments, sound = means * rng.gamma(400, 1 / 400, means.shape), {}, np.ones(ROWS, dtype=bool)
    if "weights" in features:
        arguments["sample_weight"] = rng.integers(4, size=ROWS)
        sound = arguments["sample_weight"] > 0
        y[~sound], X.loc[~sound, "Δp"] = -1e6, -50
    if "gaps" in features:
        X = X.mask(rng.random(X.shape) < 0.01)
    if "mask" in features:
        arguments["validation_mask"] = np.arange(ROWS) % 5 == 0
    return X, y, arguments, means[sound & X.notna().all(axis=1)]


def fit(loss, features, X, y, arguments):
    model = KANRegressor(
        effort=0.1,
        loss=loss,
        monotonic_cst={"Δp": 1} if "monotone" in features else None,
        max_size=15 if "capped" in features else None,
        calibration_fraction=0.2 * (loss in ("squared_error", "gamma")),
        n_jobs=1,
    )
    if "wrapped" not in features:
        return model.fit(X, y, **arguments)
    pipeline = make_pipeline(FunctionTransformer(), model)
    search = GridSearchCV(pipeline, {"kanregressor__parsimony": [1.0]}, cv=2, error_score="raise")
    search.fit(X, y, **{f"kanregressor__{name}": value for name, value in arguments.items()})
    return search.best_estimator_[-1]


def doubtful(rows):
    rows = rows[:6].reset_index(drop=True).astype(object)
    rows.loc[:2, "Δp"] = [None, -4, 9]
    if "zone" in rows:
        rows.loc[3:, "zone"] = ["west", 1, None]
    return rows


@pytest.mark.filterwarnings("ignore:.*rows (are outside|have a new)")
@pytest.mark.parametrize(("loss", "features"), CASES, ids=["-".join([loss, *on]) for loss, on in CASES])
def test_features_work_together(loss, features, tmp_path):
    X, y, arguments, means = table(loss, features)
    fitted, sound = fit(loss, features, X, y, arguments), X.loc[means.index]
    assert r2_score(means, fitted.predict(sound)) > 0.9
    assert fitted.model_.certificate.box[1][0] > 0
    if "capped" in features:
        assert max(max(rung.sizes) for rung in fitted.model_.ladder.rungs) <= 15
    if fitted.calibration_fraction:
        lower, upper = fitted.predict_interval(sound)
        actual = y.loc[means.index].to_numpy()
        assert np.mean((lower <= actual) & (actual <= upper)) > 0.75

    rows = doubtful(sound)
    for rung in (0, -1):
        fitted.choose_rung(rung).save(tmp_path / "model.json")
        fitted.export(tmp_path / "model.py", "python", gradient=True)
        loaded, exported = load(tmp_path / "model.json"), runpy.run_path(str(tmp_path / "model.py"))
        assert loaded == pickle.loads(pickle.dumps(fitted)).model_ == fitted.model_
        assert np.isfinite(loaded.predict(rows)).all()
        np.testing.assert_allclose(exported["predict"](rows), fitted.predict(rows), rtol=1e-9)
        np.testing.assert_allclose(exported["gradient"](rows), fitted.gradient(rows), rtol=1e-9)
        if "monotone" in features:
            assert loaded.certificate.monotone[1] == 1 and (fitted.gradient(sound)[..., 1] >= 0).all()
