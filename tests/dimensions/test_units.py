"""Sizes are checked against SciPy's constants."""

import pytest
from scipy import constants as si

from kanbench.dimensions.units import dimension_text, read_unit
from kanbench.errors import InputError

CONDUCTIVITY = "length mass / (temperature time^3)"
VISCOSITY = "mass / (length time)"
HEAT_TRANSFER = "mass / (temperature time^3)"
BTU_PER_HOUR_FT2_F = si.Btu / si.hour / si.foot**2 / si.degree_Fahrenheit


@pytest.mark.parametrize(
    ("texts", "dimension", "factor"),
    [
        ("W/m/K|W/(m K)|W/m·K|W/m-K|W/mK|W/m.K|W m-1 K-1|W·m⁻¹·K⁻¹|W/m°C|W/(m*degC)", CONDUCTIVITY, 1),
        ("kW/m²K|kW/m2-K|kW/(m^2 K)|kW/m**2/K|kW/m2C|[kW/m2 deg C]|KW/m2K", HEAT_TRANSFER, 1e3),
        ("Btu/hr-ft2-F|BTU/(h·ft²·°F)", HEAT_TRANSFER, BTU_PER_HOUR_FT2_F),
        ("Pa s|Pa·s|Pa.s|Pas|kg/m-s|kg/ms|Ns/m2|N s m^-2", VISCOSITY, 1),
        ("cP|mPa s|mPas|1e-3 Pa s|10^-3 Pa s|10⁻³ Pa s", VISCOSITY, 1e-3),
        ("kg/m2-s|kg/m²s|kg/s/m2|(kg/s)/m2", "mass / (length^2 time)", 1),
        ("kJ/kgK|kJ/kg°C|kJ/kg/K|J/(g K)", "length^2 / (temperature time^2)", 1e3),
        ("Nm|N·m|J", "length^2 mass / time^2", 1),
        ("µm|μm|um", "length", 1e-6),
        ("ms", "time", 1e-3),
        ("1/K|K-1|/K|1/°C|1/C", "1 / temperature", 1),
        ("gpm", "length^3 / time", si.gallon / si.minute),
        ("psia", "mass / (length time^2)", si.psi),
        ("MPa m^0.5|MPa·m^(1/2)", "mass / (length^1/2 time^2)", 1e6),
        ("J/C|V", "length^2 mass / (current time^3)", 1),
        ("-|[-]|1||dimensionless|mm/mm|rad", "1", 1),
        ("%|wt%|percent", "1", 0.01),
        ("°|deg", "1", si.degree),
    ],
)
def test_units_are_read_as_people_type_them(texts, dimension, factor):
    for text in texts.split("|"):
        unit = read_unit(text)
        assert (dimension_text(unit.dimension), unit.zero) == (dimension, 0), text
        assert unit.factor == pytest.approx(factor, rel=1e-6), text


@pytest.mark.parametrize(
    ("text", "scale"),
    [("°C", "C"), ("℃", "C"), ("deg C", "C"), ("ºF", "F"), ("C", "C"), ("K", "K"), ("°R", "R")],
)
def test_a_temperature_is_absolute_unless_its_name_says_difference(text, scale):
    for name in ("T_wall", "inlet temperature", "Tb"):
        unit = read_unit(text, name)
        assert unit.is_temperature
        assert unit.factor * (50 - unit.zero) == pytest.approx(si.convert_temperature(50, scale, "K"))
    for name in ("ΔT", "dT", "dTsub", "delta_T", "Tw - Tb", "temperature rise", "wall superheat"):
        unit = read_unit(text, name)
        assert (unit.is_temperature, unit.zero) == (False, 0)


def test_a_bare_c_is_a_coulomb_for_a_charge():
    assert dimension_text(read_unit("C", "charge").dimension) == "current time"
    assert read_unit("delta_degC", "approach").zero == 0


@pytest.mark.parametrize(
    "text",
    [
        "USD",
        "barg",
        "dB",
        "C",
        "m^",
        "m//s",
        "(m",
        "9**9**9",
        "m 2",
        "km^9999",
        "0 m",
        "nan",
        "m " * 60,
        "os.x()",
    ],
)
def test_what_cannot_be_read_is_refused_with_its_column(text):
    with pytest.raises(InputError, match="of column 'level' cannot be used"):
        read_unit(text, "level")
