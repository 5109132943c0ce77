import io

import numpy as np
import pandas as pd
import pytest

from kanbench import KANRegressor
from kanbench.pipeline.cli.main import main

X = np.random.default_rng(0).uniform(1, 5, (40, 3)).round(3)


def predicted(capsys, *words):
    assert main(["predict", *map(str, words)]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))["y"]


def test_a_file_without_names_gives_the_numbers_of_an_array(tmp_path, capsys):
    model = KANRegressor(effort=0.1, n_jobs=1).fit(X, 10 * X[:, 1])
    model.save(tmp_path / "model.json")
    np.savetxt(tmp_path / "rows.csv", X, delimiter=",")
    files = (tmp_path / "model.json", tmp_path / "rows.csv")
    np.testing.assert_allclose(predicted(capsys, *files), model.predict(X))
    np.savetxt(tmp_path / "rows.csv", np.column_stack([X[:, 0], X]), delimiter=",")
    assert main(["predict", *map(str, files)]) != 0
    np.testing.assert_allclose(
        predicted(capsys, *files, "--columns", "B-D", "--rows", "3-9"), model.predict(X[2:9])
    )


def test_a_last_row_of_the_level_average_is_predicted(tmp_path, capsys):
    table = pd.DataFrame({"grade": ["Poor", "Average", "Good", "Good"] * 10, "x": X[:, 0]})
    model = KANRegressor(effort=0.1, n_jobs=1).fit(table, table.x + (table.grade == "Average"))
    model.save(tmp_path / "model.json")
    (tmp_path / "rows.csv").write_text("grade,x\nPoor,2\nGood,4\nAverage,3\n")
    assert predicted(capsys, tmp_path / "model.json", tmp_path / "rows.csv").tolist() == pytest.approx(
        [2, 4, 4]
    )


def test_fit_takes_the_place_of_its_table_and_the_meaning_of_a_mark(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{i} {-999 if i < 4 else a} {b}" for i, (a, b, _) in enumerate(X)]
    (tmp_path / "log.txt").write_text(
        "\n".join(["Columns: Größe y", *rows, "end of the log"]), encoding="utf-8"
    )
    words = ["fit", "log.txt", "--target", "y", "--rows", "2-41", "--columns", "2-3", "--names", "Größe,y"]
    words += ["model=linear", "baselines=[]", "shap.models=[]", "tracking.enabled=false", "workers=1"]
    assert main(words) != 0
    assert "'Größe' holds -999 in 4 rows" in capsys.readouterr().err
    assert main([*words, "dataset.real_values=[-999]", "--out", "real"]) == 0
    assert "the 40 rows" in "".join(capsys.readouterr())
