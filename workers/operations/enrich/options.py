"""What a user can say about enriching."""

from typing import Literal

from knockon.workers.operations.options import Options, Table, option


class DecisionRow(Options, frozen=True):
    id: str
    source: Literal["sec", "gleif"]
    identifier: str
    decision: Literal["match", "review", "new"]


class EnrichOptions(Options, frozen=True):
    """Add firms' accounts from the SEC's files, and their parents from GLEIF's."""

    decisions: Table[DecisionRow] | None = option(
        None, "An earlier run's matches, with each close call changed to match or new."
    )
    add: bool = option(False, "Take the SEC filers that match no firm as new firms.")
    unit: str | None = option(
        None, "What the portfolio's amounts are in, if it does not say: 'USD thousands'."
    )
    dry_run: bool = option(False, "Match and compare, but write nothing.")
