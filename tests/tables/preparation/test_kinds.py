import numpy as np
import pandas as pd
import pytest

from kanbench.tables.preparation import Preparation

MEASURED = np.random.default_rng(0).choice(np.arange(200, 3000), 40, replace=False)


def left_out(name, values, units=()):
    frame = pd.DataFrame({name: values, "x": np.linspace(0, 1, len(values))})
    frame.attrs["units"] = dict(units)
    return name in Preparation.fit(frame).left_out


@pytest.mark.parametrize("name", ["ID", "ID (mm)", "pipe_id", "ID_mm", "NO", "Index", "Nr", "Unnamed 3"])
def test_a_quantity_named_like_an_identifier_is_an_input(name):
    assert not left_out(name, MEASURED)


@pytest.mark.parametrize("name", ["ID", "pipe_id", "No.", "Index", "Unnamed 1"])
def test_a_count_of_the_rows_is_an_identifier(name):
    assert left_out(name, np.arange(40)[::-1] + 101)


def test_long_numbers_and_plain_names_make_an_identifier():
    assert left_out("customerId", MEASURED * 137) and left_out("sample number", MEASURED)


def test_a_column_with_a_unit_is_no_identifier():
    assert not left_out("ID [mm]", np.arange(40)) and not left_out("ID", np.arange(40), {"ID": "mm"})


def test_a_date_saved_as_its_serial_number_is_still_a_date():
    assert left_out("Test date", 45_300 + np.arange(40) // 3)
    assert not left_out("load", 45_300 + np.arange(40)) and not left_out("date", 1950 + np.arange(40))
