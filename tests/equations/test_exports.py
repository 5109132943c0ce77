"""Each export is run by the real tool and compared with `predict`, on doubtful rows too."""

import re
import runpy
import shutil
import subprocess
import warnings
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest

from kanbench import KANRegressor
from kanbench.errors import InputError
from kanbench.network.graph import Network, Node, Shape, Term

BITS = [1, 2, 4, 8, 16]
C_MAIN = """
#include <stdio.h>
#include "m.c"
int main(void) {
    double x[INPUTS], y[OUTPUTS];
    while (1) {
        for (int j = 0; j < INPUTS; j++) if (scanf("%lf", x + j) != 1) return 0;
        printf("%d %d", !m_predict(x, y), m_flags(x));
        for (int i = 0; i < OUTPUTS; i++) printf(" %.17g", y[i]);
#ifdef GRADIENT
        double dy[OUTPUTS][INPUTS];
        m_gradient(x, y, dy);
        for (int i = 0; i < OUTPUTS; i++) for (int j = 0; j < INPUTS; j++) printf(" %.17g", dy[i][j]);
#endif
        printf("\\n");
    }
}
"""
FORTRAN_MAIN = """
program main
  use kanbench_m
  implicit none
  double precision :: x({inputs}), y({outputs}), dy({outputs}, {inputs})
  logical :: valid
  integer :: status
  do
    read (*, *, iostat=status) x
    if (status /= 0) exit
    call m_predict(x, y, valid)
    {call}
    write (*, '(i1, i3, *(es26.16e3))') merge(1, 0, valid), m_flags(x), y{printed}
  end do
end program main
"""


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def run(folder, *command, stdin=None):
    result = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, text=True, timeout=180)
    assert result.returncode == 0, result.stderr
    return result.stdout


def expected(model, rows, gradient=False):
    """For each row: whether it is valid, its flags as bits, the outputs, and the flattened gradient."""
    flags = model.flags(rows)
    parts = [~flags.any(axis=1), flags.to_numpy() @ BITS, model.predict(rows, warn=False)]
    if gradient:
        parts.append(model.gradient(rows, warn=False).reshape(len(rows), -1))
    return np.column_stack(parts)


def with_narrow_targets(model):
    return replace(model, domain=replace(model.domain, targets=((29.0, 31.0),)))


def run_compiled(folder, model, rows):
    prepared = model.preparation.transform(rows)
    X = np.where(prepared.imputed, np.nan, np.where(prepared.unseen, 99, prepared.X))
    X[rows.isna().to_numpy()] = np.nan  # also where that is a level
    stdin = "".join(" ".join(map(repr, row)) + "\n" for row in X.tolist())
    return np.loadtxt(run(folder, folder / "main", stdin=stdin).splitlines())


# With named parts, numbers that stand alone, and comparisons that no number multiplies
FORMULA = """h = x/0.3333333333333333 - 2*pi*z/12; H = x*z
    y = -(x > 1.5)*z + exp(z < x) + a*h**2/(-2)**2 + 10**(-z)*log10(H) + min(x, z)*sqrt(2)*a - 0.25"""
CASES = ("awkward", "awkward with gradient", "large", "constant", "undefined under a ramp")


@pytest.fixture(params=[*CASES, "learned", "narrow targets", "version 1", "formula"])
def case(request, awkward, rows, large, build, learned):
    if request.param == "formula":
        table = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (20, 2)), columns=["x", "z"])
        return (
            KANRegressor(formula=FORMULA, constants={"a": 1.0}).fit(table, table.x.rename("y")).model_,
            table,
            True,
        )
    if request.param == "learned":
        return *learned, True
    if request.param == "narrow targets":
        return with_narrow_targets(learned[0]), learned[1], False
    if request.param == "version 1":
        return replace(awkward, domain=None), rows, False
    if request.param == "large":
        columns = [[0.7, 1.9, 3.0], [1.1, 0.6, 1.0], ["s0", "s999", "s500"]]
        return large, pd.DataFrame(dict(zip(large.preparation.names, columns, strict=True))), True
    if request.param.startswith("awkward"):
        return awkward, rows, request.param != "awkward"
    nodes = (Node(2.5),)
    if request.param != "constant":
        nodes = (Node(1.0, (Term(1.0, (Shape(0, "log"),)),)), Node(0.0, (Term(1.0, (Shape(1, "ramp"),)),)))
    return build(Network(1, nodes, (len(nodes),))), pd.DataFrame({"x0": [1.0, 3.0, -1.0]}), True


def test_c(case, tmp_path):
    model, rows, gradient = case
    model.export(tmp_path / "m.c", "c", gradient)
    (tmp_path / "main.c").write_text("#define GRADIENT\n" * gradient + C_MAIN)
    strict = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror")
    run(tmp_path, tool("gcc"), *strict, "main.c", "-lm", "-o", "main")
    np.testing.assert_allclose(run_compiled(tmp_path, model, rows), expected(*case), rtol=1e-9)


def test_fortran(case, tmp_path):
    model, rows, gradient = case
    model.export(tmp_path / "m.f90", "fortran", gradient)
    main = FORTRAN_MAIN.format(
        inputs=model.network.n_inputs,
        outputs=len(model.outputs),
        call="call m_gradient(x, y, dy)" * gradient,
        printed=", transpose(dy)" * gradient,
    )
    (tmp_path / "main.f90").write_text(main)
    strict = ("-std=f2008", "-pedantic", "-Wall", "-Wextra", "-Werror", "-Wno-unused-dummy-argument")
    run(tmp_path, tool("gfortran"), *strict, "-c", "m.f90")
    run(tmp_path, tool("gfortran"), "m.o", "main.f90", "-o", "main")
    np.testing.assert_allclose(run_compiled(tmp_path, model, rows), expected(*case), rtol=1e-9)


def test_python(case, tmp_path):
    model, rows, gradient = case
    model.export(tmp_path / "m.py", "python", gradient)
    module = runpy.run_path(str(tmp_path / "m.py"))
    assert module["INPUTS"] == list(model.preparation.names)
    unnamed = rows.set_axis(range(rows.shape[1]), axis="columns")
    for data in (rows[rows.columns[::-1]], rows.to_dict("list"), rows.to_numpy(), unnamed):
        flags = pd.DataFrame(module["flags"](data))
        assert list(flags) == list(model.flags(rows))
        with warnings.catch_warnings(record=True, action="always") as caught:
            parts = [module["in_range"](data), flags.to_numpy() @ BITS, module["predict"](data)]
            parts += [module["gradient"](data).reshape(len(rows), -1)] if gradient else []
        np.testing.assert_allclose(np.column_stack(parts), expected(*case), rtol=1e-9)
        assert bool(caught) == flags.any(axis=None)


def test_python_finds_a_column_as_predict_does(learned, tmp_path):
    model, rows = learned[0], learned[1][:20]
    model.export(tmp_path / "m.py", "python")
    predict = runpy.run_path(str(tmp_path / "m.py"))["predict"]
    for name in ("flow\nrate", "Flow\r\n rate "):
        renamed = rows.rename(columns={"flow rate": name})
        np.testing.assert_allclose(predict(renamed), model.predict(renamed), rtol=1e-12)
    with pytest.raises(KeyError, match="needs a column 'flow rate'"):
        predict(rows.drop(columns="flow rate"))


def test_python_takes_whole_numbers_without_overflow(build, tmp_path):
    build(Network(1, (Node(0.0, (Term(1.0, (Shape(0, exponent=5),)),)),), (1,))).export(
        tmp_path / "m.py", "python"
    )
    with pytest.warns(UserWarning):
        assert runpy.run_path(str(tmp_path / "m.py"))["predict"]({"x0": 10**6}) == pytest.approx([1e30])


def recalculated(path):
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    run(
        path.parent,
        tool("soffice"),
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        "out",
        path.name,
    )
    return list(openpyxl.load_workbook(path.parent / "out" / path.name, data_only=True)["Predict"].values)


@pytest.mark.parametrize("case", ["awkward", "learned", "narrow targets", "formula"], indirect=True)
def test_excel(case, tmp_path):
    model, rows, _ = case
    model.export(tmp_path / "m.xlsx", "excel")
    book = openpyxl.load_workbook(tmp_path / "m.xlsx")
    assert all(cell.data_type == "s" for cell in book["Predict"][1])
    assert not any(cell.data_type == "f" for sheet in book.worksheets[1:] for row in sheet for cell in row)
    for i, row in enumerate(rows.itertuples(index=False), 2):
        for j, value in enumerate(row, 1):
            cell = book["Predict"].cell(i, j)
            cell.value = None if pd.isna(value) else value
            if isinstance(value, str):
                cell.data_type = "s"
    book.save(tmp_path / "filled.xlsx")
    header, *table = recalculated(tmp_path / "filled.xlsx")
    first, last = rows.shape[1], rows.shape[1] + len(model.outputs)
    assert header[: last + 6] == (
        *model.preparation.names,
        *model.output_names,
        "In range",
        *model.flags(rows),
    )
    results = [
        (row[last], np.dot(row[last + 1 : last + 6], BITS), *row[first:last]) for row in table[: len(rows)]
    ]
    np.testing.assert_allclose(np.array(results, dtype=float), expected(model, rows), rtol=1e-9)
    assert not any(table[len(rows)][first:last])


def test_excel_formulas_stay_short_enough_when_filled_down(large, tmp_path):
    large.export(tmp_path / "m.xlsx", "excel")
    formulas = [
        cell.value for cell in openpyxl.load_workbook(tmp_path / "m.xlsx")["Predict"][3] if cell.value
    ]
    assert max(len(re.sub(r"(?<=[A-Z])3\b", "1000000", formula)) for formula in formulas) < 8192


def test_excel_shows_its_example_row_on_opening(build, tmp_path):
    build(Network(1, (Node(2.0, (Term(3.0, (Shape(0),)),)),), (1,))).export(tmp_path / "m.xlsx", "excel")
    assert recalculated(tmp_path / "m.xlsx")[1][:3] == (1, 5, True)


def test_a_refused_export_names_the_cause_and_keeps_the_old_file(awkward, tmp_path):
    path = tmp_path / "old"
    path.write_text("kept")
    with pytest.raises(InputError, match="choose from python"):
        awkward.export(path, "rust")
    with pytest.raises(InputError, match="no gradient"):
        awkward.export(path, "latex", gradient=True)
    with pytest.raises(InputError, match="Cannot write"):
        awkward.export(path / "m.c", "c")
    assert path.read_text() == "kept"


@pytest.fixture(params=["squared_error", "relative_error"])
def limited(request, build):
    """Two outputs, one of them negative, with their limits at x = 1.5: the lower ones, then the upper."""
    nodes = tuple(Node(bias, (Term(2.0, (Shape(0),)),)) for bias in (1.0, -9.0))
    model, rng = replace(build(Network(1, nodes, (1, 2))), loss=request.param), np.random.default_rng(0)
    X = rng.uniform(1, 2, (100, 1))
    model = model.calibrate(X, model.predict(X) + rng.normal(0, 0.1, (100, 2)))
    return model, np.concatenate([model.tolerance_limit([[1.5]], side)[0] for side in ("lower", "upper")])


def test_the_code_carries_the_tolerance_limits(limited, tmp_path):
    model, limits = limited
    for name, format in (("m.py", "python"), ("m.c", "c"), ("m.f90", "fortran")):
        model.export(tmp_path / name, format)
    limit = runpy.run_path(str(tmp_path / "m.py"))["tolerance_limit"]
    assert [*limit([[1.5]])[0], *limit([[1.5]], "upper")[0]] == pytest.approx(limits, rel=1e-12)
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "m.c"\nint main(void) { double x = 1.5, l[4];\n'
        'm_tolerance_limits(&x, l, l + 2); for (int i = 0; i < 4; i++) printf("%.17g ", l[i]); }'
    )
    (tmp_path / "main.f90").write_text(
        "use kanbench_m\ndouble precision :: l(2), u(2)\n"
        "call m_tolerance_limits([1.5d0], l, u)\nprint *, l, u\nend"
    )
    for compiler, *sources in (("gcc", "main.c", "-lm"), ("gfortran", "m.f90", "main.f90")):
        run(tmp_path, tool(compiler), "-Wall", "-Werror", *sources, "-o", "main")
        assert list(map(float, run(tmp_path, tmp_path / "main").split())) == pytest.approx(limits, rel=1e-12)
    model.export(tmp_path / "m.tex", "latex", limit=(0.9, 0.99))
    assert "90/99 lower limit" in (tmp_path / "m.tex").read_text() and "% " not in model.latex().replace(
        r"\%", ""
    )


@pytest.mark.parametrize("limited", ["relative_error"], indirect=True)
def test_the_workbook_carries_the_tolerance_limits(limited, tmp_path):
    model, limits = limited
    model.export(tmp_path / "m.xlsx", "excel")
    book = openpyxl.load_workbook(tmp_path / "m.xlsx")
    book["Predict"]["A2"] = 1.5
    book.save(tmp_path / "filled.xlsx")
    cells = dict(zip(*recalculated(tmp_path / "filled.xlsx")[:2], strict=True))
    found = [
        cells[f"{name}: 95/95 {side} limit"] for side in ("lower", "upper") for name in model.output_names
    ]
    assert found == pytest.approx(limits) and cells["In range"]
