import pytest

from kanbench.errors import InputError
from kanbench.tables.preparation import Preparation
from kanbench.tables.reading import ReadOptions, read_table


def test_points_beside_bare_hundreds_may_part_thousands(saved):
    path = saved("n\ty", "1.250\t3", "980\t4", "12.400\t5")
    with pytest.raises(InputError, match="'1.250'.*decimal=comma"):
        read_table(path)
    assert read_table(path, ReadOptions(decimal="comma"))["n"].tolist() == [1250, 980, 12400]
    assert read_table(saved("n\ty", "1.250\t3", "980.000\t400"))["n"].tolist() == [1.25, 980]


@pytest.mark.parametrize("unit", ["kPa", "m/s", "m3", "µm"])
def test_a_unit_needs_no_space(saved, unit):
    table = read_table(saved("v,y", *(f"{7.5 * i}{unit},{i}" for i in range(20))))
    assert (table["v"].tolist(), table.attrs["units"]) == ([7.5 * i for i in range(20)], {"v": unit})
    assert read_table(saved("v,y", f"3{unit},1"), wanted=["v"])["v"].tolist() == [3]


def test_a_few_codes_that_end_alike_stay_labels(saved):
    assert read_table(saved("steel,y", *["304L,1", "316L,2"] * 10))["steel"].nunique() == 2
    assert read_table(saved("steel,y", *["304L,1", "316L,2"] * 10))["steel"].iloc[0] == "304L"


def test_numbers_in_mixed_units_are_no_identifier(saved):
    table = read_table(saved("f,y", *(f"{i}{'kHz' if i % 3 else 'Hz'},{i}" for i in range(1, 30))))
    with pytest.raises(InputError, match="'f', row 2 holds '1kHz' where a number is expected"):
        Preparation.fit(table)
