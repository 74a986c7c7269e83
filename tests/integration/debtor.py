"""A small book: one debtor, the ten thin suppliers that its failure fells, and its large bank.

When the debtor fails, each claim on it loses 45%: the bank 2,250, and each supplier 22.5 of its
equity of 10. The mill only trades, with a shop.
"""

THIN = [f"S{n}" for n in range(10)]
_FIRMS = [
    ("D", "Dürr <b>& Co</b>", "enterprise", 6_000, 5_600, 9_000),
    ("B", "Harbour Bank", "lender", 50_000, 40_000, 3_000),
    ("M", "The Mill", "enterprise", 900, 300, 1_000),
    ("R", "The Shop", "enterprise", 800, 300, 2_000),
    *((id, f"Thin {id}", "enterprise", 200, 190, 400) for id in THIN),
]
_TABLES = {
    "entities": [("id", "name", "type"), *(firm[:3] for firm in _FIRMS)],
    "statements": [
        ("id", "date", "total_assets", "total_liabilities", "revenue", "ebit", "net_income"),
        *((id, "2024-12-31", *sheet, 20, 10) for id, _, _, *sheet in _FIRMS),
    ],
    "relations": [
        ("source", "target", "type", "amount", "receivable"),
        ("B", "D", "lends_to", 5_000, ""),
        ("M", "R", "supplies", 800, ""),
        *((id, "D", "supplies", 300, 50) for id in THIN),
    ],
}


def upload(http, portfolio):
    """Gives the portfolio's path."""
    files = [
        ("files", (f"{table}.csv", "\n".join(",".join(map(str, row)) for row in rows)))
        for table, rows in _TABLES.items()
    ]
    http.done(f"/portfolios/{portfolio}/uploads", files=files)
    return f"/portfolios/{portfolio}"
