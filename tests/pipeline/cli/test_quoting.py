import pytest
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser

from kanbench.pipeline.cli.quoting import for_hydra


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Größe", "Größe"),
        ("l'été (2), a=b #1", "l'été (2), a=b #1"),
        ("[Température]", ["Température"]),
        ("[é, 3, 'ö,x', CHF (kW/m²), f(a,b), T: °C]", ["é", 3, "ö,x", "CHF (kW/m²)", "f(a,b)", "T: °C"]),
        ("[{column: Größe, values: [süß, 2]}]", [{"column": "Größe", "values": ["süß", 2]}]),
        ("[温度,${seed}]", ["温度", "${seed}"]),
        ("[1,[2,3]]", [1, [2, 3]]),
    ],
)
def test_text_reaches_hydra_as_typed(typed, meant):
    [override] = OverridesParser.create().parse_overrides([for_hydra(f"+key={typed}", sweeps=False)])
    assert override.value() == meant


def test_a_sweep_stays_a_sweep():
    [override] = OverridesParser.create().parse_overrides([for_hydra("name=Größe,Öl", sweeps=True)])
    assert list(override.sweep_string_iterator()) == ["'Größe'", "'Öl'"]


def test_names_and_addresses_need_no_quotes(kanbench, table):
    uri = "postgresql://me:a,b@db/runs?sslmode=require&x=(1)"
    words = ["name=Größe", "dataset.targets=[Température]", f"tracking.uri={uri}", "tracking.experiment=1e3"]
    config = yaml.safe_load(kanbench(*words, "--cfg", "job").out)
    assert (config["name"], config["dataset"]["targets"]) == ("Größe", ["Température"])
    assert (config["tracking"]["uri"], config["tracking"]["experiment"]) == (uri, "1e3")


@pytest.mark.parametrize(
    ("word", "advice"),
    [
        ("dataset.targets=[T [°C]]", "single quotes around each name"),
        ("dataset.targets=[a", "Close each bracket"),
        ("name='open", "Close each bracket"),
        ("+dataset.Größe=1", "YAML file"),
        ("Größe", "is not KEY=VALUE"),
    ],
)
def test_what_cannot_be_read_says_how_to_write_it(kanbench, table, word, advice):
    assert advice in kanbench("model=linear", word, status=2).err
