import numpy as np
import pandas as pd
import pytest
import sympy

from kanbench.errors import InputError
from scripts.bench import printed


@pytest.mark.parametrize(
    "expression",
    [
        "2.5",
        "a - b/c",
        "1.5 + 2.0*(3.0*a*(0.5*b))",
        "2.0*(a + b + 1.5)",
        "3.0*exp(0.1*(a - 20))*sqrt(2.0*b)",
        "tanh(2.0*a + 1)**2 - atan(b)*abs(c - pi)",
    ],
)
def test_size_is_sympys_count(expression):
    assert printed.size(f"y = {expression}") == len(list(sympy.preorder_traversal(sympy.sympify(expression))))


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("y = (a > 3.5)", 3),
        ("y = 2*(a > -3.5)*(b <= 1)", 8),
        ("y = 1*(a > 0) + cosh(b)", 6),
        ("y = maximum(a - 1, 0)", 5),
        ("h = a + b\ny = (\n    sin(h)\n    + 1\n)", 6),  # as sin(a + b) + 1
        ("h = a + b\ny = h*sin(h)", 3 + 4),
        ("g = a*b\nh = g + 1\ny = h*sin(h)", 5 + 4),
    ],
)
def test_indicators_and_named_nodes(text, size):
    assert printed.size(text) == size


def test_each_output_counts_only_what_it_reads():
    text = "g = a*b\nh = a + b\nu = g*sin(g) + h\nv = exp(h)"
    assert (printed.size(text, "u"), printed.size(text, "v")) == (3 + 7, 4)


def test_values_are_those_of_the_text():
    a, b = np.array([1999.0, 2000.0, 2001.0]), np.array([-1.0, 2.0, 3.0])
    text = "h = exp(a - 2000.0)\ny = h*tanh(h) + (a > 1999) + (b > 0) - (b > 2) + maximum(b, 0)*log(b)"
    h = np.exp(a - 2000)
    expected = h * np.tanh(h) + [np.nan, 2, 1] + b * np.log(np.abs(b))
    np.testing.assert_allclose(printed.values(text, pd.DataFrame({"a": a, "b": b})), expected)


def test_anything_but_arithmetic_is_refused():
    with pytest.raises(InputError, match="Cannot read"):
        printed.size("y = tanh(open(a))")
