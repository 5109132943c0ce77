import numpy as np
import pytest
import sympy

from kanbench.errors import InputError
from kanbench.models.base.scaling import Scaling
from scripts.bench import tables
from scripts.bench.formulas import Formulas, parse
from scripts.bench.problems import Law

X = sympy.Symbol("x")


def test_names_that_sympy_knows_are_plain_inputs():
    assert (
        parse("1/(gamma - 1)^2*arcsin(I)/pi", {"gamma": X, "I": X}) == sympy.asin(X) / (X - 1) ** 2 / sympy.pi
    )


@pytest.mark.parametrize("text", ["x.real", "open(x)", "y + 1", "'x'", "x +"])
def test_anything_but_arithmetic_is_refused(text):
    with pytest.raises(InputError, match="Cannot read"):
        parse(text, {"x": X})


def test_a_change_of_units_counts_only_when_there_is_one():
    plain, scaled = (Scaling(np.array([offset]), np.array([span]), (0,)) for offset, span in ((0, 1), (3, 7)))
    formulas = Formulas([sympy.sin(X)], [X], scaled, scaled)
    assert formulas.sizes(scaled, scaled) == [2]
    assert formulas.sizes(plain, plain) == [10]  # 3 + 7*sin(x/7 - 3/7)


@pytest.mark.parametrize(
    ("candidate", "exact"),
    [
        (lambda a, b: np.exp(np.log(a) - b), True),
        (lambda a, b: 1.001 * a * np.exp(-b), True),
        (lambda a, b: 2 * a * np.exp(-b), False),
        (lambda a, b: a**1.0001 * np.exp(-b), False),
        (lambda a, b: a * np.exp(-b) + 1e-5 * b, False),
        (lambda a, b: np.minimum(a, 2) * np.exp(-b), False),  # right on the training range only
        (lambda a, b: a * np.exp(-b) * np.sqrt(b - 1) / np.sqrt(b - 1), False),
    ],
)
def test_only_the_law_itself_counts_as_exact(candidate, exact):
    law = Law.of("a*exp(-b)", {"a": (1, 2), "b": (1, 2)})
    assert law.is_recovered_by(lambda rows: candidate(*rows.T)) is exact


def test_the_paper_suite_reports_both_rungs_beside_a_peer():
    def measured(method, r2, size, **more):
        job = {"case": "heat", "method": method, "problem": {"spec": "heat"}}
        scores = {"r2": r2, "undefined_rows": 0, "sizes": [size], "scaled_sizes": [size + 1]}
        return {"job": job, **scores, "cpu_seconds": 2.0, "peak_mb": 300.0, **more}

    results = [measured("kan", 0.5, 20, best=measured("kan", 1.0, 90)), measured("pykan", 0.75, 60)]
    report = "\n".join(tables.paper(tables.collect(results), None))
    assert "| heat | kan, readable | 0.500000 | 0 | 20 | 21 |" in report
    assert "| heat | kan, best | 1.000000 | 0 | 90 | 91 |" in report
    assert "readable rung is above the paper's symbolic R² on 0 of 1" in report
    assert "best rung is above the paper's symbolic R² on 1 of 1" in report
    assert "Median size: readable 20, best 90, pykan's 60." in report
