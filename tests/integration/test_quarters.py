"""A small bank, from its first load through four quarters. The figures are worked out by hand."""

import numpy as np
import pandas as pd
import pytest

LOANS = "source,target,type,key,amount,lgd,start,end"


def history():
    """400 firms that filed from 2015 to 2023, of which the indebted failed, and five borrowers."""
    random = np.random.default_rng(0)
    statements, events = [], []
    for firm in [*(f"F{number}" for number in range(400)), *"ABCDE"]:
        for year in range(2015, 2024):
            leverage = 0.5 if len(firm) == 1 else random.uniform(0.2, 1)
            statements.append((firm, f"{year}-12-31", 1000, round(1000 * leverage), 800))
            if year < 2023 and len(firm) > 1 and random.random() < 0.4 * leverage**6:
                events.append((firm, "default", f"{year + 1}-09-15"))
                break
    columns = ["id", "date", "total_assets", "total_liabilities", "revenue"]
    return pd.DataFrame(statements, columns=columns), pd.DataFrame(
        events, columns=["id", "type", "date"]
    )


class Bank:
    def __init__(self, knockon, http, name, folder):
        self.knockon, self.http, self.name, self.folder = knockon, http, name, folder

    def load(self, quarter, *options, **tables):
        (self.folder / quarter).mkdir()
        for table, text in tables.items():
            (self.folder / quarter / f"{table}.csv").write_text(text.replace(" ", ""))
        return self.knockon("load", self.folder / quarter, "-p", self.name, *options)

    def get(self, path=""):
        return self.http.json(f"/portfolios/{self.name}{path}")

    def borrowers(self):
        rows = self.knockon.json(
            *("cypher", "-p", self.name),
            "MATCH (e:Entity {portfolio: $portfolio}) WHERE e.exposure > 0 "
            "RETURN e.id AS id, [e.standing, e.exposure] AS position",
        )
        return {row["id"]: tuple(row["position"]) for row in rows}

    def check(self, losses_if_default, defaulted=(0, 0), unrated=0):
        """The page's totals, before and after scoring, and those of `score` and its file."""
        self._check_overview(losses_if_default, defaulted, unrated)
        scored = self.knockon.json("score", "-p", self.name, "--out", self.folder)
        parts = self._check_overview(losses_if_default, defaulted, unrated)
        assert self.get()["outdated"] is None
        assert scored["book"] == [pytest.approx(part) for part in parts]
        table = pd.read_csv(self.folder / "scores.csv")
        assert table["expected_loss"].sum() == pytest.approx(
            self.get("/overview")["book"]["expected_loss"]
        )
        assert table["exposure"].sum() == sum(part["exposure"] for part in parts)

    def _check_overview(self, losses_if_default, defaulted, unrated):
        overview = self.get("/overview")
        parts = {part["name"]: part for part in overview["parts"]}
        expected = sum(
            loss * self.get(f"/firms/{firm}")["pd"] for firm, loss in losses_if_default.items()
        )
        assert parts["performing"]["expected_loss"] == pytest.approx(expected)
        assert (parts["default"]["exposure"], parts["default"]["expected_loss"]) == defaulted
        assert parts["unrated"]["exposure"] == unrated
        assert overview["book"]["expected_loss"] == pytest.approx(expected + defaulted[1])
        return overview["parts"]


def test_four_quarters(knockon, http, name, tmp_path):
    bank = Bank(knockon, http, name, tmp_path)
    statements, events = history()
    firms = "\n".join(f"{firm},enterprise" for firm in statements["id"].unique())
    bank.load(
        "first",
        *("--unit", "EUR k"),
        entities=f"id,type\nbank,lender\n{firms}",
        statements=statements.to_csv(index=False),
        events=events.to_csv(index=False),
        relations=f"""{LOANS}
            bank,A,lends_to,LA,100,0.4,2023-01-10,
            bank,B,lends_to,LB,200,,2023-01-10,
            bank,C,lends_to,LC,300,0.2,2023-01-10,2028-01-10
            bank,D,lends_to,LD,400,0.5,2023-01-10,""",
    )
    assert "Amounts are in EUR thousands" in knockon("train", "-p", name, "--model", "gbdt").stdout
    assert bank.get()["unit"] == "EUR thousands"
    bank.check({"A": 40, "B": 90, "C": 60, "D": 200})

    # B defaults, and A pays 20 down.
    loaded = bank.load(
        "q1",
        "--append",
        events="id,type,date\nB,default,2024-05-10",
        relations=f"{LOANS}\nbank,A,lends_to,LA,80,,2024-06-30,",
    )
    assert "PDs are of revision 1" in loaded.stdout
    b = bank.get("/firms/B")
    assert (b["standing"], b["final_grade"], b["expected_loss"]) == ("default", "default", 90)
    assert "revision 2" in b["outdated"]
    assert bank.get("/firms")["outdated"] == b["outdated"]
    assert b["outdated"] in knockon("cypher", "-p", name, "MATCH (e {id: 'B'}) RETURN e.pd").stderr
    bank.check({"A": 32, "C": 60, "D": 200}, defaulted=(200, 90))

    # C repays early, and nothing else happens.
    bank.load("q2", "--append", relations=f"{LOANS}\nbank,C,lends_to,LC,,,2023-01-10,2024-09-01")
    assert bank.borrowers() == {"A": ("live", 80), "B": ("default", 200), "D": ("live", 400)}
    bank.check({"A": 32, "D": 200}, defaulted=(200, 90))

    # B is cured and D defaults. E borrows, and so does N, of whom nothing is known.
    bank.load(
        "q3",
        "--append",
        entities="id,type\nN,enterprise",
        events="id,type,date\nB,cure,2024-12-01\nD,default,2024-11-20",
        relations=f"{LOANS}\nbank,E,lends_to,LE,50,0.1,2024-12-15,\n"
        "bank,N,lends_to,LN,70,,2024-12-20,\nbank,A,lends_to,LA2,999,,2150-01-01,",
    )
    assert bank.borrowers() == {
        "A": ("live", 80),
        "B": ("cured", 200),
        "D": ("default", 400),
        "E": ("live", 50),
        "N": ("live", 70),
    }
    bank.check({"A": 32, "B": 90, "E": 5}, defaulted=(400, 200), unrated=70)
    assert bank.get("/overview")["starting_later"] == 999
    assert bank.get("/firms/B")["final_grade"] != "default"

    # The year's statements come in, N's first among them, and D's loan is written off.
    filed = statements[statements["date"] == "2023-12-31"].assign(date="2024-12-31")
    bank.load(
        "q4",
        "--append",
        statements=filed.to_csv(index=False) + "N,2024-12-31,1000,500,800",
        relations=f"{LOANS}\nbank,D,lends_to,LD,,,2023-01-10,2025-03-01",
    )
    assert "Debts of 400.00 of firms in default" in knockon("score", "-p", name).stdout
    bank.check({"A": 32, "B": 90, "E": 5, "N": 31.5})
    assert bank.get("/firms/D")["final_grade"] == "default"
    assert bank.get("/overview")["ended_in_default"] == 400
    assert (bank.get()["as_of"], bank.get()["revision"]) == ("2025-03-31", 5)

    earlier = knockon("score", "-p", name, "--as-of", "2017-06-30", "--out", tmp_path)
    assert "This is no backtest" in earlier.stdout
    assert pd.read_csv(tmp_path / "scores.csv")["trained_on"].all()
    assert "backtest" not in knockon("score", "-p", name, "--as-of", "2025-03-31").stdout

    thin = {
        "entity": {"id": "new"},
        "statements": statements[:1].drop(columns="id").to_dict("records"),
    }
    loan = {"source": "bank", "target": "new", "type": "lends_to", "start": "2026-01-01"}
    for applicant in (thin, thin | {"relations": [loan]}):
        assessed = http.done(f"/portfolios/{name}/applicants", json=applicant)["result"]
        assert assessed["as_of"] == "2025-03-31"


def test_two_stakes_between_one_pair_add_up(knockon, http, name, tmp_path):
    bank = Bank(knockon, http, name, tmp_path)
    bank.load("stakes", relations="source,target,type,share\nH,S,owns,0.3\nH,S,owns,0.3")
    assert bank.get("/firms/S/neighbourhood")["items"][0]["relations"][0]["share"] == 0.6


def test_an_input_column_named_like_an_output_is_kept(knockon, http, name, tmp_path):
    bank = Bank(knockon, http, name, tmp_path)
    bank.load("first", entities="id,standing,exposure\nA,good,5\nB,poor,")
    bank.load("then", "--append", entities="id,standing\nA,fair")
    a = bank.get("/firms/A")
    assert (a["standing"], a["exposure"], a["attributes"]["input_standing"]) == ("live", 5, "fair")
    knockon("export", "-p", name, "--out", tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/entities.csv")["standing"].tolist() == ["fair", "poor"]
