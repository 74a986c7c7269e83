import pytest

from knockon.portfolio.files import InvalidInput, read_tables

FIRMS = "id,Company Name,Sector\n007,Acme,retail\nbank,Hausbank,banking\n"
LOANS = "Lender,Borrower,Amount\nbank,007,50\n"


def read(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.csv").write_text(text)
    return read_tables(folder).tables


def test_firms_and_loans_are_entities_and_relations(tmp_path):
    tables = read(tmp_path, Firms=FIRMS, Loans=LOANS)
    assert tables.entities[["name", "industry"]].iloc[0].tolist() == ["Acme", "retail"]
    assert tables.features("entities") == tables.features("relations") == {}
    loan = tables.relations[["source", "type", "target", "amount"]].iloc[0]
    assert loan.tolist() == ["bank", "lends_to", "007", 50]


def test_knockons_own_names_come_first(tmp_path):
    tables = read(tmp_path, firms=FIRMS, entities="id,industry,Sector\n1,retail,private\n")
    assert tables.entities[["id", "industry", "sector"]].iloc[0].tolist() == [
        "1",
        "retail",
        "private",
    ]


def test_roles_beside_a_type_of_another_meaning_are_not_guessed_at(tmp_path):
    with pytest.raises(InvalidInput, match="no 'source' column"):
        read(tmp_path, firms=FIRMS, loans="Lender,Borrower,Type\nbank,007,mortgage\n")


def test_a_lone_table_of_loans_stays_a_flat_table(tmp_path):
    tables = read(tmp_path, loans="id,Lender,Borrower,label\n1,bank,007,0\n")
    assert (len(tables.relations), len(tables.labels)) == (0, 1)
