"""Telling banks, insurers and other financial firms from the rest."""

import re

import pandas as pd

from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind, among

_INSTITUTION = (
    r"\b(banks?|banken|banking|bancorp\w*|bankshares|banque|banca|banco|\w*sparkasse\w*|"
    r"(re)?insur\w+|life assurance|assurances|\w*versicherung\w*|assicurazion\w|seguros|"
    r"ubezpiecz\w+|credit unions?|building societ\w+)\b|银行|銀行|保险|保険|은행|보험"
)
_SECTOR = re.compile(
    rf"{_INSTITUTION}|\b(financ(e|ials?)|finanzdienst\w+|nbfcs?|capital markets|broker.dealers?|"
    r"(credit|depository) institutions?|monetary intermediation)\b|金融|금융|^k ?6[45]",
    re.IGNORECASE,
)
_OTHER_SECTOR = re.compile(
    r"non.?financ|非金融|software|technolog|consult|publish|equipment|(food|blood) bank",
    re.IGNORECASE,
)
_SECTOR_COLUMN = re.compile(r"(.+_)?(industry|sector)(_.+)?")
_CODES = {"sic": r"6[0-3]\d\d", "naics": r"52\d*", "nace": r"[kl]? ?6[45].*"}
"""By the column's name: the codes of banks, brokers and insurers."""
_ITEMS = (
    *("tier1_capital", "risk_weighted_assets", "customer_deposits", "total_deposits"),
    *("net_premiums_earned", "gross_written_premiums"),
)


def is_financial(snapshot: Snapshot) -> pd.Series:
    """For each of `snapshot.entities`: by its type, its sector, or items that only they report."""
    entities = snapshot.entities
    found = entities["type"].str.startswith("lender")
    for column in entities:
        if code := _CODES.get(column.removesuffix("_code")):
            written = entities[column].astype("str").str.removesuffix(".0")
            found |= written.str.fullmatch(code, case=False)
        elif _SECTOR_COLUMN.fullmatch(column):
            sectors = entities[column].dropna().unique()
            found |= entities[column].isin([name for name in sectors if _is_sector(str(name))])
    for table in ("entities", "statements"):
        rows, kinds = getattr(snapshot, table), snapshot.features(table)
        items = rows[[item for item in _ITEMS if kinds.get(item) is Kind.NUMBER]]
        found |= among(entities["id"], rows["id"][(items > 0).any(axis="columns")])
    return found


def is_named_like_one(entities: pd.DataFrame) -> pd.Series:
    """Those of no stated industry. A name alone proves little: think of Bank Street Bakery."""
    names = entities["name"].fillna(entities["id"]).astype(object)
    pattern = re.compile(_INSTITUTION, re.IGNORECASE)
    return entities["industry"].isna() & names.map(pattern.search).notna()


def _is_sector(name: str) -> bool:
    return bool(_SECTOR.search(name)) and not _OTHER_SECTOR.search(name)
