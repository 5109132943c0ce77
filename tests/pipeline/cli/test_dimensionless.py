from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def drag(table):
    frame = pd.DataFrame(
        {"v [m/s]": table["a"], "D": 100 * table["b"], "nu (cSt)": table["a"][::-1].to_numpy()}
    )
    frame["f [-]"] = 0.316 * (1e3 * frame["v [m/s]"] * frame["D"] / frame["nu (cSt)"]) ** -0.25
    frame.to_csv("drag.csv", index=False)
    return frame


def test_fit_reads_units_from_names_and_options(kanbench, drag, lean):
    words = ["drag.csv", "--target", "f [-]", "--dimensionless", "--out", "run", "baselines=[]", *lean]
    assert "needs the unit of 'D'" in kanbench("fit", *words, status=2).err
    assert "COL=UNIT" in kanbench("fit", *words, "--unit", "mm", status=2).err
    shown = kanbench("fit", *words, "--unit", "D=mm").out
    assert "Re = 1000*v*D/nu" in shown and "Re: the Reynolds number" in shown
    kanbench("predict", next(Path("run").rglob("model.json")), "drag.csv", "--out", "predicted.csv")
    np.testing.assert_allclose(pd.read_csv("predicted.csv")["f [-]"], drag["f [-]"], rtol=1e-9)
