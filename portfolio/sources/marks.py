"""Telling the user's own rows from those that a register added."""

import pandas as pd

from knockon.portfolio.tables import FROM_REGISTER


def own_rows(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows[FROM_REGISTER].isna()] if FROM_REGISTER in rows else rows


def added_parents(entities: pd.DataFrame) -> pd.Series:
    """The ids of the firms that are in the portfolio only because they own one that is."""
    ids = entities["id"]
    return ids[entities[FROM_REGISTER] == "gleif"] if FROM_REGISTER in entities else ids[:0]
