import subprocess
import sys

import pytest

from knockon.modelling.candidates import candidates
from knockon.modelling.catalogue import (
    MODELS,
    check_model_name,
    model_class,
    spec_of,
    specs,
)
from knockon.modelling.study import Recipe, Study
from knockon.modelling.tasks import dataset_of
from knockon.portfolio.errors import InputError
from tests.plugins import FOREST, install
from tests.tabular.portfolios import planted


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for module in tmp_path.glob("*.py"):
        sys.modules.pop(module.stem, None)


def declaring(arguments):
    return f"from knockon.models import ModelSpec\nSPEC = ModelSpec({arguments})"


def test_specs_need_no_pandas_and_models_no_more_than_they_declare():
    program = """
import sys
from knockon.modelling.catalogue import model_class, specs
every = specs()
print(*{"pandas", "torch", "dgl"} & set(sys.modules))
for needs in [(False, False), (True, False)]:
    [model_class(name) for name, s in every.items() if (s.needs_torch, s.needs_dgl) == needs]
    print(*{"torch", "dgl"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n\ntorch\n"


def tried(firms=240, relations=False, **recipe):
    dataset = dataset_of(planted(firms, relations=relations), Study(bagged=True))
    return list(candidates(Recipe(**recipe), dataset))


def test_auto_tries_what_suits_the_data_in_turn():
    few, many, connected = tried(60), tried(), tried(relations=True)
    assert few[0] == many[0] == "gbdt"
    assert set(few) < set(many) < set(connected)
    assert "gbdt-own" in connected
    assert not any(MODELS[name].needs_torch for name in few)


def test_a_plugin_joins_the_catalogue_and_joins_auto_only_if_it_asks(site):
    install(site, "acme_forest", FOREST, "forest = acme_forest:SPEC")
    eager = declaring("'acme_forest:Forest', auto=('firms',), turn=0")
    install(site, "acme_eager", eager, "eager = acme_eager:SPEC")
    assert list(specs()) == [*MODELS, "eager", "forest"]
    assert model_class("forest")({"trees": 3}).settings.trees == 3
    assert tried()[:2] == ["gbdt", "eager"]
    assert "forest" not in tried()


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        ("mine", "import no_such_library", "cannot be loaded.*no_such_library"),
        ("mine", "raise SystemExit(3)", "cannot be loaded"),
        ("mine", "SPEC = 1", "acme:SPEC is not a ModelSpec"),
        ("My:Model", declaring("'acme:Mine'"), "name it with a-z"),
        ("features", declaring("'acme:Mine'"), "Knockon uses that name"),
        ("gbdt-1", declaring("'acme:Mine'"), "Knockon uses that name"),
    ],
)
def test_a_faulty_plugin_is_named_and_stops_nothing_else(site, caplog, name, source, cause):
    install(site, "acme", source, f"{name} = acme:SPEC")
    with pytest.raises(InputError, match=f"{name}' of acme .*{cause}|of acme {cause}"):
        check_model_name(name)
    check_model_name("gbdt")
    assert f"{name!r} of acme" in caplog.text
    assert specs() == MODELS


def test_a_plugin_cannot_replace_one_of_knockons_models(site, caplog):
    install(site, "acme_forest", FOREST, "gbdt = acme_forest:SPEC")
    check_model_name("gbdt")
    assert "'gbdt' of acme_forest is left out" in caplog.text
    assert spec_of("gbdt") is MODELS["gbdt"]


def test_two_plugins_of_one_name_are_both_refused(site):
    for package in ("acme_one", "acme_two"):
        install(site, package, FOREST, f"forest = {package}:SPEC")
    with pytest.raises(InputError, match="of acme_one and acme_two is left out: they clash"):
        check_model_name("forest")


@pytest.mark.parametrize(
    ("path", "cause"), [("acme:Nothing", "cannot be imported"), ("json:loads", "not a knockon")]
)
def test_a_spec_must_lead_to_a_model(site, path, cause):
    install(site, "acme", declaring(repr(path)), "mine = acme:SPEC")
    with pytest.raises(InputError, match=cause):
        model_class("mine")
