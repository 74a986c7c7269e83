"""Names for ids in a load: what is merged, what is held apart, and what is still refused."""

import io

import numpy as np
import pandas as pd
import pytest

from knockon.portfolio.files import InvalidInput, Stored, read_tables
from knockon.portfolio.matching.known import Alias, Known
from knockon.portfolio.matching.spelling import parse

FIRMS = "id,staff\nMüller Castings GmbH,1\nHeineken NV,2\nRio Tinto,3\n"
IDS = ["Heineken NV", "Müller Castings GmbH", "Rio Tinto"]


def read(stored=(), aliases=(), append=False, **texts):
    entities = pd.DataFrame({"id": stored}, dtype="str")
    frames = {name: pd.read_csv(io.StringIO(text), dtype="str") for name, text in texts.items()}
    return read_tables(
        frames,
        stored=Stored(pd.Index(entities["id"]), {}) if append else None,
        known=Known(entities, {alias.name: alias for alias in aliases}),
    )


def supplies(*sources, to="Heineken NV"):
    return "source,target,type,amount\n" + "".join(f"{name},{to},supplies,5\n" for name in sources)


def decided(name, id, decision="match"):
    return Alias(name, id, decision, "decided", by="Ann")


def outcomes(reading):
    return {alias.name: (alias.decision, alias.id) for alias in reading.matches.aliases}


def ids(reading):
    return sorted(reading.tables.entities["id"])


def test_certain_matches_are_applied_and_close_calls_are_held_apart_and_said():
    relations = supplies("MUELLER CASTINGS G.M.B.H.", "Heineken Holding NV", to="ACME")
    reading = read(entities=FIRMS, relations=relations)
    assert reading.tables.relations["source"].tolist() == [IDS[1], "Heineken Holding NV"]
    assert ids(reading) == ["ACME", "Heineken Holding NV", *IDS]
    said = str(reading.summary)
    assert "Matched 1 name: 'MUELLER CASTINGS G.M.B.H.' is 'Müller Castings GmbH'" in said
    assert "'Heineken Holding NV' may be 'Heineken NV' (one name adds 'holding')" in said
    assert "Added 1 firm that no entities table lists: 'ACME'" in said


def test_names_find_entities_that_have_codes():
    entities = "id,name\nF0001,Vega AG\nF0002,Apex Ltd\n"
    reading = read(entities=entities, relations=supplies("VEGA AG", to="Apex Limited"))
    assert reading.tables.relations[["source", "target"]].to_numpy().tolist() == [
        ["F0001", "F0002"]
    ]


@pytest.mark.parametrize(
    "tables",
    [
        {"entities": "id\nF0001\nF0003\n", "relations": supplies("F0002", to="F0001")},
        {"entities": "id\n007\n008\n", "relations": supplies("7", to="008")},
        {"entities": FIRMS, "relations": supplies("F0002")},
        {"entities": FIRMS, "events": "id,type,date\nZenith Optics,default,2020-01-31\n"},
    ],
)
def test_an_unknown_code_and_a_default_of_an_unknown_name_are_refused(tables):
    with pytest.raises(InvalidInput, match="is not in the entities table"):
        read(**tables)


def test_without_entities_a_firm_goes_by_its_fullest_spelling_in_any_order():
    names = ["VEGA", "Vega GmbH", "VEGA GMBH", "Rio Tinto", "Rio Tinto plc", "Rio Tinto Ltd"]
    for order in (names, names[::-1]):
        reading = read(relations=supplies(*order))
        assert ids(reading) == ["Heineken NV", *sorted(names[3:]), "Vega GmbH"]
        assert reading.tables.relations["amount"].sum() == 30
        assert [outcomes(reading)[name][0] for name in names[3:5]] == ["review", "review"]


def test_a_later_load_keeps_the_stored_ids():
    entities = "id,staff\nMÜLLER CASTINGS GMBH,4\nHeineken N.V.,5\n"
    quarter = read(IDS, entities=entities, relations=supplies("Mueller Castings GmbH"))
    assert ids(quarter) == IDS[:2]
    assert quarter.tables.relations["source"].tolist() == [IDS[1]]
    appended = read(IDS, append=True, relations=supplies("Muller Castings", "Müller Casting GmbH"))
    assert appended.tables.relations["source"].tolist() == [IDS[1], "Müller Casting GmbH"]
    assert ids(appended) == ["Müller Casting GmbH"]


def test_a_party_that_no_table_lists_keeps_its_id_and_its_rejection():
    rejected = decided("Heineken Holding NV", "Heineken NV", "new")
    relations = supplies("HEINEKEN HOLDING N.V.", to="Acme")
    reading = read([*IDS, "ACME", rejected.name], [rejected], entities=FIRMS, relations=relations)
    assert ids(reading) == ["ACME", rejected.name, *IDS]
    assert "close call" not in str(reading.summary)


def test_time_makes_no_merge_transitive():
    earlier = Alias("Rio Tinto plc", "Rio Tinto", "match", "the same name")
    reading = read(IDS, [earlier], append=True, relations=supplies("Rio Tinto Ltd", earlier.name))
    assert reading.tables.relations["source"].tolist() == ["Rio Tinto Ltd", "Rio Tinto"]
    reading = read(IDS, entities="id\nRio Tinto plc\n", relations=supplies("Rio Tinto Ltd"))
    assert ids(reading) == ["Heineken NV", "Rio Tinto", "Rio Tinto Ltd"]


def test_decisions_are_reused_and_overrule_the_matcher():
    aliases = [
        decided("Old Foundry", "Foundry Werke"),
        decided("Foundry Werke", IDS[1]),
        decided("RIO TINTO", "Rio Tinto", "new"),
    ]
    relations = supplies("Old Foundry", "FOUNDRY WERKE", "RIO TINTO")
    for more in ({"entities": FIRMS}, {"append": True}, {}):
        reading = read(IDS, aliases, relations=relations, **more)
        assert reading.tables.relations["source"].tolist() == [IDS[1], IDS[1], "RIO TINTO"]


def test_rows_that_contradict_a_match_make_it_a_close_call():
    looped = read(entities=FIRMS, relations=supplies("Heineken"))
    assert "a relation runs between them" in str(looped.summary)
    assert len(looped.tables.relations) == 1
    rows = "id,date,revenue,cash\nVega AG,2020-12-31,1,\nVEGA AG,2020-12-31,{},7\n"
    differing, agreeing = (read(statements=rows.format(revenue)) for revenue in (2, 1))
    assert outcomes(differing) == {"VEGA AG": ("review", "Vega AG")}
    assert len(differing.tables.statements) == 2
    assert agreeing.tables.statements[["id", "revenue", "cash"]].to_numpy().tolist() == [
        ["Vega AG", 1, 7]
    ]
    twins = read(entities="id\nVega AG\nVEGA AG\n")
    assert (ids(twins), outcomes(twins)) == (["VEGA AG", "Vega AG"], outcomes(differing))


def test_rows_that_meet_by_a_decision_are_joined_or_refused():
    aliases = [decided("Heineken BV", "Heineken NV")]
    entities = "id,region,staff\nHeineken BV,South,{}\nHeineken NV,North,\n"
    reading = read((), aliases, entities=entities.format(9), relations=supplies("Heineken BV"))
    assert reading.tables.entities[["id", "region", "staff"]].to_numpy().tolist() == [
        ["Heineken NV", "North", 9]
    ]
    assert reading.tables.relations.empty
    assert "Left out 1 row between names of one firm" in str(reading.summary)
    with pytest.raises(InvalidInput, match="their labels differ in `label`"):
        read((), aliases, labels="id,label\nHeineken BV,1\nHeineken NV,0\n")


def test_no_amount_is_lost_and_no_firm_has_two_legal_forms_whatever_the_names():
    random = np.random.default_rng(0)
    stems = ["Müller Werke", "MUELLER WERKE", "Muller Werke", "Vega Holding", "vega", "Apex II"]
    names = [f"{stem}{form}" for stem in stems for form in ("", " AG", " A.G.", " Ltd", " GmbH")]
    for _ in range(8):
        stored, listed, sources = (random.choice(names, n, replace=False) for n in (4, 3, 12))
        entities = {"entities": "\n".join(["id", *listed])} if random.integers(2) else {}
        append = bool(random.integers(2))
        reading = read(stored, (), append, relations=supplies(*sources), **entities)
        relations, firms = reading.tables.relations, {*ids(reading), *(stored if append else ())}
        assert relations["amount"].sum() == 60
        assert set(relations["source"]) <= firms
        pairs = pd.DataFrame({"id": relations["source"], "name": sources})
        for id, spellings in pairs.groupby("id")["name"]:
            assert len({parse(name).form for name in (id, *spellings)} - {()}) <= 1
            assert len({"Holding" in name for name in (id, *spellings)}) == 1
