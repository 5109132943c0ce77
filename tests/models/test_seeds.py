"""Earlier fits as starts."""

import numpy as np
import pandas as pd
import pytest

from kanbench import KANRegressor
from kanbench.errors import InputError
from kanbench.models.equation.seeds import Seed

X = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (300, 4)), columns=list("abcd"))
HARD = "sin(9*a*b/c + 2*d**2)"  # which no brief search finds
Y = np.sin(9 * X.a * X.b / X.c + 2 * X.d**2)


@pytest.fixture(scope="module")
def known():
    return KANRegressor(formula=f"C * {HARD}", constants={"C": 1}).fit(X, Y).model_


def brief(**settings):
    return KANRegressor(effort=0.05, n_jobs=1, **settings)


def test_a_seed_gives_what_the_search_alone_misses_and_is_refitted(known):
    assert brief().fit(X, 3 * Y).score(X, 3 * Y) < 0.5
    stored = Seed.model_validate_json(Seed.of(known).model_dump_json())
    seeded = brief().fit(X, 3 * Y, seeds=[stored])
    np.testing.assert_allclose(seeded.predict(X), 3 * Y, atol=1e-9)
    assert [trace.start for trace in seeded.trace_.values()] == ["earlier fit"]


def test_a_seed_is_read_behind_its_log_link():
    rates = np.exp(Y)
    known = KANRegressor(formula=f"exp(C * {HARD})", constants={"C": 1}, loss="gamma").fit(X, rates).model_
    np.testing.assert_allclose(brief(loss="gamma").fit(X, rates, seeds=[known]).predict(X), rates, rtol=1e-6)


def test_a_seed_with_other_columns_or_forbidden_functions_is_passed_over(known):
    other = X[list("bacd")]
    assert brief().fit(other, Y, seeds=[known]).formula_ == brief().fit(other, Y).formula_
    assert "sin" not in brief(library="smooth").fit(X, Y, seeds=[known]).formula_
    with pytest.raises(InputError, match="seeds must be models"):
        brief().fit(X, Y, seeds=["a + b"])
