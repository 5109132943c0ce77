"""The model-v1 files were saved by kanbench 0.1.0. They must always load, and predict these numbers."""

import json
import subprocess
import sys
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kanbench import load
from kanbench.errors import InputError
from kanbench.models.equation.domain import version_1_validity
from kanbench.network.graph import Network, Node
from kanbench.network.ladder import Certificate

SAVED = Path(__file__).with_name("model-v1.json")
SAVED_RATES = SAVED.with_name("model-v1-poisson.json")
ROWS = pd.DataFrame(
    {"T (°C)": [25, 80, None], "lambda": [1.5, 2.5, 2], "grade": ["cast", "rolled", "forged"]}
)
FIRST_FACTOR = ("ladder", "rungs", 1, "network", "nodes", 0, "terms", 0, "factors", 0)


@pytest.mark.filterwarnings("ignore:1 of 3 rows have a gap")
def test_version_1_still_predicts_the_same():
    model = load(SAVED)
    predicted = [
        [5.5581797119027, 0.1435945457235],
        [8.96, -0.9593486889922],
        [5.8859790741267, -0.7568024953079],
    ]
    np.testing.assert_allclose(model.predict(ROWS), predicted, rtol=1e-11)
    np.testing.assert_allclose(
        model.predict_interval(ROWS)[1][0], [5.9097657306551, 0.1720063638447], rtol=1e-11
    )
    spline = model.predict_spline(ROWS.assign(spare=0.5))
    np.testing.assert_allclose(spline[0], [5.5905531535505, 0.1446240960493], rtol=1e-11)


def test_version_1_with_an_exposure_and_a_constraint_still_predicts_the_same():
    model = load(SAVED_RATES)
    rows = pd.DataFrame({"age": [25, None, 300], "power (kW)": [50, 120, 90], "zone": ["city", "01", "west"]})
    for predicted, released in (
        (model.predict(rows, warn=False), [7.669105612192506, 4.003624196379304, 0.023218637088981725]),
        (
            model.with_rung(0).predict(rows, warn=False),
            [11.53631631519722, 3.840106113723534, 0.02587443146513324],
        ),
        (model.predict_spline(rows), [7.382544410448531, 3.979604553062022, 0.04116929860086527]),
    ):
        np.testing.assert_allclose(predicted[:, 0], released, rtol=1e-12)
    assert (model.loss, model.exposure, model.certificate.monotone) == ("poisson", "years", (-1, 0, 0))


@pytest.mark.parametrize("path", [SAVED, SAVED_RATES], ids=lambda path: path.stem)
def test_saving_keeps_everything(path, tmp_path):
    load(path).save(tmp_path / "again.json")
    assert load(tmp_path / "again.json") == load(path)


def test_a_file_that_an_editor_saved_again(tmp_path):
    text = json.dumps(json.loads(SAVED.read_text()), indent=2, ensure_ascii=False)
    (tmp_path / "model.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load(tmp_path / "model.json") == load(SAVED)


def changed(folder, place, value, path=SAVED):
    saved = json.loads(path.read_text())
    reduce(getitem, place[:-1], saved)[place[-1]] = value
    (folder / "model.json").write_text(json.dumps(saved))
    return folder / "model.json"


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("format_version",), 3, "newer kanbench"),
        (("format",), "other", "not a kanbench model"),
        (("rung",), 9, "not on the ladder"),
        (("outputs",), [], "does not match the outputs"),
        (("spline", "nodes", 0, "bias"), float("nan"), "at spline.nodes.0.bias: .*finite"),
        ((*FIRST_FACTOR, "source"), 50, "not before it"),
        ((*FIRST_FACTOR, "values"), [1.0], "does not match the categories"),
        (("ladder", "rungs", 0, "box", 0), [2, 1], "ends before it starts"),
        (("ladder", "rungs", 0, "gaps"), [[9, 0, 1]], "not an interval within the box"),
        (("calibration", "errors"), [], "does not match the ladder"),
        (("preparation", "inputs", 2, "fill"), 7, "at preparation.inputs.2: 7 cannot fill"),
        (("preparation", "inputs", 0, "unit"), None, "at preparation.inputs.0.unit"),
    ],
)
def test_damage_is_named(tmp_path, place, value, message):
    with pytest.raises(InputError, match=message):
        load(changed(tmp_path, place, value))


@pytest.mark.parametrize(
    "content", [b"", SAVED.read_bytes()[:999], b"\x80\x04\x95", b"[]", b"[" * 10**5], ids=len
)
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(InputError, match="model.json is"):
        load(tmp_path / "model.json")


def places(part, place=()):
    """Every number, text and truth value, with the keys that lead to it."""
    if isinstance(part, dict | list):
        for key in part if isinstance(part, dict) else range(len(part)):
            yield from places(part[key], (*place, key))
    elif part is not None:
        yield place, part


def test_every_edit_of_version_2_is_refused(learned, tmp_path):
    learned[0].save(path := tmp_path / "saved.json")
    for place, value in places(json.loads(path.read_text())):
        if place[-1] in (0, "weight") or len(place) < 7:  # not each entry of each matrix
            edited = not value if isinstance(value, bool) else value + ("x" if isinstance(value, str) else 1)
            with pytest.raises(InputError):
                load(changed(tmp_path, place, edited, path))
    with pytest.raises(InputError, match="was changed after it was saved"):
        load(changed(tmp_path, ("ladder", "rungs", 0, "validation_errors", 0), 0.001, path))
    with pytest.raises(InputError, match="keys that version 1 lacks"):
        load(changed(tmp_path, ("format_version",), 1, path))


def test_version_2_may_be_laid_out_anew(learned, tmp_path):
    learned[0].save(path := tmp_path / "model.json")
    text = json.dumps(json.loads(path.read_text()), indent=1, sort_keys=True).replace(".0,", ",")
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load(path) == learned[0]


@pytest.mark.parametrize("path", [SAVED, SAVED_RATES], ids=lambda path: path.stem)
def test_a_flipped_sign_in_version_1_is_refused(path, tmp_path):
    saved = json.loads(path.read_text())
    nodes = ("ladder", "rungs", saved["rung"], "network", "nodes")
    weight = (*nodes, 0, "terms", 0, "weight")
    with pytest.raises(InputError, match=f"rung {saved['rung']} does not meet its certificate"):
        load(changed(tmp_path, weight, -reduce(getitem, weight, saved), path))


def test_version_1_may_state_wider_bounds_than_can_be_proved(tmp_path):
    assert load(changed(tmp_path, ("ladder", "rungs", 0, "bounds", 0), [-1e6, 1e6])).summary()


def test_version_1_says_what_it_cannot_flag():
    model = load(SAVED)
    assert "No row is flagged as far_from_data" in model.summary()
    rows = ROWS[:1].assign(**{"T (°C)": model.certificate.box[0][1]})
    assert model.flags(rows).iloc[0].to_dict() == dict.fromkeys(model.flags(rows), False) | {
        "out_of_range": True
    }


@pytest.mark.parametrize(
    ("rows", "box"),
    [
        ((293, 610), (261.3, 641.7)),
        ((1, 101), (0.5, 111)),
        ((0, 10), (0, 11)),
        ((-5, 5), (-6, 6)),
        ((3, 3), (3, 3)),
    ],
)
def test_the_rows_ranges_come_back_from_a_box_of_version_1(rows, box):
    validity = version_1_validity(Network(1, (Node(0.0),), (1,)), Certificate((box,), (), ()))
    [(low, high)] = validity.ranges
    assert (low, high) == pytest.approx(rows, rel=1e-9) and low <= rows[0] and rows[1] <= high
    assert validity.fallback == (box,)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        load(tmp_path / "model.json")


def test_a_run_folder_in_place_of_its_model(tmp_path):
    (tmp_path / "table/kan").mkdir(parents=True)
    (tmp_path / "table/kan/model.json").touch()
    with pytest.raises(InputError, match="is a folder.*table.kan.model.json"):
        load(tmp_path)


def test_random_damage_is_refused_or_leaves_a_model_that_works(tmp_path):
    rng, saved, refused = np.random.default_rng(0), json.loads(SAVED.read_text()), 0
    for _ in range(300):
        place, part = [], saved
        while isinstance(part, dict | list) and part and (not place or rng.random() < 0.9):
            keys = list(part) if isinstance(part, dict) else range(len(part))
            place.append(keys[rng.integers(len(keys))])
            part = part[place[-1]]
        try:
            model = load(changed(tmp_path, place, [None, -1, 10**400, "x", [], {}, [[]]][rng.integers(7)]))
            assert model.predict(ROWS, warn=False).shape == (3, 2) and model.summary()
        except InputError:
            refused += 1
    assert refused > 200


@pytest.mark.parametrize("version", [1, 2])
def test_loading_and_predicting_import_nothing_heavy(version, tmp_path):
    """Version 1 is proved again when it is loaded, which must not need the compiled proof."""
    load(SAVED).save(tmp_path / "model.json")
    path = SAVED if version == 1 else tmp_path / "model.json"
    assert json.loads(path.read_text())["format_version"] == version
    code = "import sys, kanbench as k; k.load(sys.argv[1]).predict([[30, 2, 'cast', 1]]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=True)
    assert not {"sklearn", "numba", "sympy", "scipy", "torch"} & set(loaded.stdout.split())
