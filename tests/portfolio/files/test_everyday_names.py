import pytest

from knockon.portfolio.exposure import book
from knockon.portfolio.files import InvalidInput, read_tables
from knockon.portfolio.snapshot import Snapshot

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
    with pytest.raises(InvalidInput, match="--relation-type lends_to"):
        read(tmp_path, firms=FIRMS, loans="Lender,Borrower,Type\nbank,007,mortgage\n")


def test_a_lone_table_of_loans_stays_a_flat_table(tmp_path):
    tables = read(tmp_path, loans="id,Lender,Borrower,label\n1,bank,007,0\n")
    assert (len(tables.relations), len(tables.labels)) == (0, 1)


@pytest.mark.parametrize(
    "table",
    [
        {"entities": "id,Exposure,Unit,lgd\na,100000,EUR,0.015"},
        {"entities": "id,Exposure (EUR),LGD (%)\na,100000,1.5"},
        {"entities": "id,EAD EUR m,Loss given default\na,0.1,1.5%"},
        {"statements": "id,date,Assets (EUR k),Exposure (EUR k),LGD %\na,2023,900,100,1.5"},
        {"loans": "Lender,Borrower,Outstanding balance (EUR),Loss given default\nb,a,1e5,1.5%"},
        {"relations": "Supplier,Customer,Balance (EUR k),lgd\nb,a,100,0.015"},
    ],
)
def test_exposure_and_lgd_are_known_by_their_usual_names_and_units(tmp_path, table):
    files = {"statements": "id,date,Total assets (EUR k)\na,2023,900"} | table
    tables = read(tmp_path, **files, **{} if "entities" in files else {"firms": "id\na\nb"})
    claims = book(Snapshot.from_tables(tables))
    assert claims[["debtor", "amount", "lgd"]].to_numpy().tolist() == [["a", 100, 0.015]]


def test_two_columns_that_may_be_the_amount_are_not_guessed_at(tmp_path):
    with pytest.raises(InvalidInput, match=r"--map relations\.amount=Outstanding"):
        read(tmp_path, loans="Lender,Borrower,Loan amount,Outstanding\nbank,007,50,20\n")


def test_an_insolvency_is_a_default_and_what_counts_for_nothing_is_named(tmp_path):
    events = "id,type\n007,Insolvency\n007,Liquidation"
    tables = read(tmp_path, events=events, loans="Lender,Borrower,Saldo\nbank,007,5")
    assert tables.events["type"].tolist() == ["default", "liquidation"]
    summary = str(read_tables(tmp_path).summary.to_dict())
    assert "standing changes with 'liquidation'" in summary
    assert "If 'Saldo' is the amount, give --map relations.amount=Saldo" in summary


def test_an_exposure_of_no_stated_scale_is_not_taken_to_be_in_thousands(tmp_path):
    statements = "id,date,Total assets (EUR k)\na,2023,900"
    with pytest.raises(InvalidInput, match=r"'Exposure' of entities\.csv states no unit"):
        read(tmp_path, entities="id,Exposure,Currency\na,100000,EUR", statements=statements)
