from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from kanbench.errors import InputError
from kanbench.tables.datasets.dataset import load_dataset
from kanbench.tables.datasets.microreactor import reflect
from kanbench.tables.datasets.spec import dataset_names, parse_spec, read_spec_file
from kanbench.tables.preparation.matrix import Preparation
from kanbench.tables.resources import resource

# inputs, outputs, training rows, test rows, and the mean of the first output over the test rows
PAPER = {
    "chf": (6, 1, 2000, 500, 1743.452668),
    "fp": (13, 4, 280, 120, 3.091e-05),
    "lwr": (9, 5, 1400, 600, 0.93368667),
    "heat": (7, 1, 700, 300, 1298.760746),
    "microreactor": (8, 4, 2100, 904, 0.25),
    "pc": (6, 22, 700, 300, 25853.069398),
    "pc_a": (6, 1, 700, 300, 25853.069398),
    "pc_b": (6, 6, 700, 300, 22746.419086),
    "pc_c": (6, 15, 700, 300, 18002.624028),
    "ns": (4, 4, 1400, 600, 253.074473),
    "nxs": (8, 1, 700, 300, 1.25178196),
}


@pytest.mark.parametrize("name", PAPER)
def test_the_papers_splits(name):
    data = load_dataset(name)
    assert (data.X.shape[1], data.y.shape[1], len(data.X_train), len(data.X_test)) == PAPER[name][:4]
    assert data.y_test.iloc[:, 0].mean() == pytest.approx(PAPER[name][4], rel=1e-8)
    assert bool(data.spec.caveat) == (name == "chf")
    published = pd.read_csv(resource("data") / "published" / "tables5to14.csv")
    assert set(published.output[published.dataset == name]) <= set(data.y)


def test_no_image_of_a_test_simulation_is_trained_on():
    data = load_dataset("microreactor")
    assert data.X_test["theta1"].mean() == pytest.approx(3.212603, abs=1e-6)
    for split in (data, data.with_split(1)):
        assert not set(split.groups[split.train]) & set(split.groups[split.test])
    shares = pd.DataFrame(np.sort(data.y.to_numpy(), axis=1)).groupby(data.groups)
    assert (shares.size() == 4).all() and (shares.nunique() == 1).all(axis=None)


def test_the_half_turn_is_the_two_mirrors_in_turn():
    names = [f"theta{i}" for i in range(1, 9)] + [f"fluxQ{i}" for i in range(1, 5)]
    rows = reflect(pd.DataFrame(np.random.default_rng(0).random((1, 12)), columns=names)).to_numpy()
    _, horizontal, _, half_turn = rows
    np.testing.assert_allclose(half_turn[:12], [*(2 * np.pi - horizontal[7::-1]), *horizontal[11:7:-1]])


@pytest.mark.parametrize("name", dataset_names())
def test_every_shipped_config_is_valid(name):
    spec = parse_spec(read_spec_file(name))
    assert spec.name == name and parse_spec(spec.to_dict()) == spec


@pytest.fixture
def policies(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "IDpol": np.arange(40),
            "Claims": rng.poisson(2, 40),
            "Exposure": rng.uniform(0.1, 1.5, 40),
            "Age": rng.integers(18, 80, 40),
            "Zone": rng.integers(1, 4, 40),
            "Agent": rng.choice(list("abcdefgh"), 40),
            "Start": pd.date_range("2020-01-05", periods=20, freq="9D").repeat(2).strftime("%d/%m/%Y"),
        }
    )
    frame.to_csv(tmp_path / "policies.csv", index=False)
    return frame, {"path": str(tmp_path / "policies.csv"), "targets": "claims"}


def test_a_users_yaml_file(policies, tmp_path):
    frame, settings = policies
    (tmp_path / "motor.yaml").write_text(
        f"path: {settings['path']}\ntargets: [claims]\nexposure: exposure\ncategorical: [Zone]\n"
        "drop: [Agent]\ntime: Start\nincreasing: [age]\ncaps: [{column: Exposure, max: 1}]\n"
        "filters: [{column: Age, min: 25}]\nunits: [{column: Age, unit: years}]\n"
    )
    data, kept = load_dataset(tmp_path / "motor.yaml", seed=3), frame[frame.Age >= 25]
    np.testing.assert_array_equal(data.exposure, kept.Exposure.clip(upper=1))
    np.testing.assert_array_equal(
        data.y_test.Claims, train_test_split(kept.Claims, test_size=0.3, random_state=3)[1]
    )
    assert (data.spec.name, data.monotone) == ("motor", {"Age": 1})
    inputs = Preparation.fit(data.X_train).inputs
    assert [column[:3] for column in inputs] == [("Age", "years", ()), ("Zone", "", ("1", "2", "3"))]


def test_splits(policies):
    frame, settings = policies
    assert load_dataset(settings, split="systematic", test_size=0.1).test.tolist() == [9, 19, 29, 39]
    by_time = load_dataset(settings, split="time", time="Start", test_size=0.27)
    assert by_time.time[by_time.train].max() < by_time.time[by_time.test].min()
    by_group = load_dataset(settings, split="group", group="Agent")
    assert not set(frame.Agent[by_group.train]) & set(frame.Agent[by_group.test])


def test_numeric_keeps_a_column_named_like_an_identifier(policies):
    assert "IDpol" in Preparation.fit(load_dataset(policies[1], numeric="IDpol").X_train).names


def test_rows_without_a_target_are_dropped_and_counted(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,1\n2,\n3,NA\n4,4\n5,5\n")
    data = load_dataset({}, path=tmp_path / "t.csv", targets="y")
    assert data.X.x.to_dict() == {2: 1, 5: 4, 6: 5}
    assert data.notes == ["Rows dropped for want of a target: 2."]


def test_a_join_matches_pandas(policies, tmp_path):
    frame, settings = policies
    claims = pd.DataFrame({"IDpol": [3, 99, 3, 0, 17], "Amount": [1.0, 2, 3, 4, 5]})
    claims.to_csv(tmp_path / "claims.csv", index=False)
    join = {"key": "IDpol", "path": settings["path"]}
    data = load_dataset({}, path=tmp_path / "claims.csv", targets="Amount", inputs="Age", join=join)
    expected = claims.merge(frame, on="IDpol")
    assert (data.X.Age.tolist(), data.y.Amount.tolist()) == (expected.Age.tolist(), expected.Amount.tolist())


def test_openml_frames_lose_their_quotation_marks(monkeypatch):
    frame = pd.DataFrame({"VehGas": pd.Categorical(["'Diesel'", "'Regular'"] * 5), "y": np.arange(10.0)})
    monkeypatch.setattr("sklearn.datasets.fetch_openml", lambda **_: SimpleNamespace(frame=frame))
    assert set(load_dataset({"openml": 1, "targets": "y"}).X.VehGas) == {"Diesel", "Regular"}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"targts": "x"}, "dataset.targts is not a setting. Closest: 'targets'"),
        ({"read": {"shet": 1}}, "dataset.read.shet is not a setting. Closest: 'sheet'"),
        ({"test_size": 3}, "dataset.test_size is 3"),
        ({"loss": "poison"}, "'poisson'"),
        ({"targets": "Clams"}, "Closest: 'Claims'"),
        ({"targets": "Agent"}, "'Agent', row 2 holds"),
        ({"exposure": "IDpol"}, "row 2 is 0. An exposure must be above zero"),
        ({"inputs": ["Claims"]}, "both targets and inputs"),
        ({"drop": "Age", "increasing": "Age"}, "not an input"),
        ({"split": "group"}, "needs a column under dataset.group"),
        ({"filters": [{"column": "Age", "min": 200}]}, "No row of the 40 is left"),
        ({"caps": [{"column": "Age", "max": 70}]}, "'Age' is an input, so it cannot be under dataset.caps"),
        ({"path": None}, "set dataset.path"),
    ],
)
def test_bad_settings_name_their_cause(policies, overrides, message):
    with pytest.raises(InputError, match=message):
        load_dataset(policies[1], **overrides)


def test_categories_spelled_nearly_alike_are_pointed_out(tmp_path):
    alloys = ["SS 316", "SS-316", "ss 316", "A+", "A-", "1-2", "12", "tin"] * 3
    pd.DataFrame({"alloy": alloys, "y": range(24)}).to_csv(tmp_path / "alloys.csv", index=False)
    data = load_dataset({"path": str(tmp_path / "alloys.csv"), "targets": ["y"]})
    assert data.notes == ["Kept apart in 'alloy', though spelled nearly alike: 'SS 316', 'SS-316'."]


def test_other_test_rows_are_not_compared_with_the_paper():
    assert load_dataset("heat", test_size=0.1).spec.caveat.endswith("because of dataset.test_size.")


def test_copies_of_a_row_stay_on_one_side(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 2)), columns=["x", "y"])
    pd.concat([frame, frame]).assign(id=range(60)).to_csv(tmp_path / "twice.csv", index=False)
    data = load_dataset({}, path=tmp_path / "twice.csv", targets="y")
    for split in (data, data.with_split(1)):
        assert len(split.test) == 18 and not set(split.X_train.x) & set(split.X_test.x)
    assert data.notes == ["Rows that repeat another's inputs, and stay beside it in a random split: 30."]


def test_a_corrected_copy_leaves_the_others_together(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 2)), columns=["x", "y"])
    pd.concat([frame, frame, frame[:1].assign(y=2.0)]).to_csv(tmp_path / "twice.csv", index=False)
    data = load_dataset({}, path=tmp_path / "twice.csv", targets="y")
    assert not set(data.X_train.x) & set(data.X_test.x)


@pytest.mark.parametrize("draw", ["normal", "poisson"])
def test_repeated_measurements_are_no_copies(tmp_path, draw):
    """Most of these counts are zero, so equal inputs mostly have equal targets."""
    y = getattr(np.random.default_rng(0), draw)(0.1, size=3000)
    pd.DataFrame({"x": np.arange(3000) // 3 / 7, "y": y}).to_csv(tmp_path / "thrice.csv", index=False)
    assert load_dataset({}, path=tmp_path / "thrice.csv", targets="y").notes == []


def test_a_filter_keeps_every_spelling_of_a_level(tmp_path):
    (tmp_path / "t.csv").write_text("alloy,y\nSteel,1\nsteel,2\ntin,3\nSTEEL,4\nsteel,5\n")
    filters = [{"column": "alloy", "values": ["steel"]}]
    assert load_dataset({}, path=tmp_path / "t.csv", targets="y", filters=filters).y.y.tolist() == [
        1,
        2,
        4,
        5,
    ]


def test_a_test_file_in_another_unit_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("m,y\n1 kg,1\n2 kg,2\n")
    (tmp_path / "b.csv").write_text("m,y\n1000 g,1\n2000 g,2\n")
    with pytest.raises(InputError, match="'m' is in kg, but in the test file it is in g"):
        load_dataset({}, path=tmp_path / "a.csv", test_path=tmp_path / "b.csv", targets="y")


def test_a_file_of_settings_is_read_as_the_command_line_reads_it(tmp_path):
    path = tmp_path / "own.yaml"
    path.write_text("targets: ['\\${x}']\ntitle: ${path}\npath: a.csv\nfnn: {learning_rate: 1e-3}\n")
    spec = parse_spec(read_spec_file(path))
    assert (spec.name, spec.targets, spec.title) == ("own", ("${x}",), "a.csv")
    assert spec.fnn == {"learning_rate": 0.001}


@pytest.mark.parametrize(
    ("typed", "rows"), [("010", [0, 6]), ("8", [1, 7]), ("1.10", [3, 9]), ("NO", [5, 11])]
)
def test_a_filters_values_are_text_as_typed(tmp_path, typed, rows):
    codes = ["010", "8", "10", "1.10", "1.1", "NO" if typed == "NO" else "3"] * 2
    pd.DataFrame({"code": codes, "x": np.arange(12) / 7, "y": range(12)}).to_csv(
        tmp_path / "t.csv", index=False
    )
    (tmp_path / "own.yaml").write_text(
        f"targets: y\ninputs: x\nfilters: [{{column: code, values: [{typed}]}}]\n"
    )
    assert load_dataset(tmp_path / "own.yaml", path=tmp_path / "t.csv").y.y.tolist() == rows
