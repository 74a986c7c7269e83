"""Balance sheets whose "total liabilities" are the whole of their side, equity included."""

from knockon.portfolio.files.problems import counted, quote
from knockon.portfolio.files.table import Table
from knockon.portfolio.money import EQUITY
from knockon.portfolio.tables import Kind

ROUNDING = 0.001
MOST = 0.9


def without_equity_in_liabilities(table: Table) -> Table:
    """Liabilities that equal the assets, beside an equity that is not nil, include that equity."""
    if any(table.kinds.get(n) is not Kind.NUMBER for n in ("total_assets", "total_liabilities")):
        return table
    assets, liabilities = table["total_assets"], table["total_liabilities"]
    gap = (assets - liabilities).abs()[assets > 0].dropna()
    equal = gap <= ROUNDING * assets[gap.index]
    is_the_rule = len(gap) > 1 and equal.mean() >= MOST
    rows = gap.index[equal if is_the_rule else gap == 0]
    if is_the_rule:
        rows = rows.union(assets.index[assets.isna() & liabilities.notna()])
    name = next((name for name in EQUITY if table.kinds.get(name) is Kind.NUMBER), None)
    header = table.headers["total_liabilities"]
    if name is None:
        if is_the_rule:
            table.problems.add(
                table.origin,
                "equals the total assets, so it seems to include equity, and every firm would "
                "count as insolvent. Name the column of equity with --map equity=HEADER, or give "
                "the liabilities without it.",
                header,
            )
        return table
    equity = table[name][rows]
    rows = rows[
        (equity.abs() > 2 * gap.reindex(rows, fill_value=0)) | (equity.isna() & is_the_rule)
    ]
    if rows.empty:
        return table
    table.notes.append(
        f"Column {quote(header)} equals the total assets in {counted(len(rows), 'row')}, so it "
        f"includes equity. Took {quote(table.headers[name])} out of it."
    )
    included = liabilities.index.isin(rows)
    debts = assets.fillna(liabilities) - table[name]
    return table.with_values("total_liabilities", liabilities.mask(included, debts))
