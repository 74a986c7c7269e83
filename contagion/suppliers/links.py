"""The `supplies` relations as inputs: which are essential or sole sources, and their buffers."""

import numpy as np
import pandas as pd

from knockon.contagion.flags import flagged
from knockon.contagion.gaps import Gap, listed
from knockon.contagion.network import Network
from knockon.contagion.suppliers.buffers import RECOVERY, STOCK, YEAR


def supply_links(network: Network, essential_share: float) -> pd.DataFrame:
    """A row for each relation, with or without an `amount`, from a `seller` to a `buyer`.

    `input` numbers what is sold: the seller's industry, unless it has none or is a stated sole
    source. `essential` is `assumed` where the relation does not say. `sole_source` is missing
    where nobody can tell, and `stock_days` and `recovery_days` where they are not given.
    One that has `ended` did so after the day of the result, but before the latest load.
    """
    supplies = network.of_type("supplies").reset_index(drop=True)
    seller, buyer = supplies["source"].to_numpy(), supplies["target"].to_numpy()
    industry, industries = pd.factorize(network.entities["industry"])
    classified = industry[seller] >= 0
    stated = supplies["sole_source"]
    is_sole = flagged(stated, False, "relations")
    product = np.where(classified & ~is_sole, industry[seller], len(industries) + seller)
    bought = supplies["amount"].groupby([buyer, product]).transform("sum").to_numpy()
    large = classified & (bought >= essential_share * network.purchases[buyer] * (1 - 1e-12))
    rivals = supplies["source"].groupby([buyer, industry[seller]]).transform("nunique") - 1
    recovery = RECOVERY.days(network.snapshot.entities, "entities").to_numpy()[seller]
    return pd.DataFrame(
        {
            "seller": seller,
            "buyer": buyer,
            "amount": supplies["amount"],
            "input": product,
            "essential": flagged(supplies["essential"], large | is_sole, "relations"),
            "assumed": supplies["essential"].isna() & ~is_sole,
            "sole_source": pd.arrays.BooleanArray(
                np.where(stated.notna(), is_sole, rivals == 0),
                ~classified & stated.isna().to_numpy(),
            ),
            "stock_days": STOCK.days(supplies, "relations"),
            "recovery_days": RECOVERY.days(supplies, "relations").fillna(pd.Series(recovery)),
            "ended": supplies["end"] <= network.snapshot.loaded,
        }
    )


def link_gaps(network: Network, links: pd.DataFrame, essential_share: float) -> list[Gap]:
    """What had to be assumed of these links."""
    sized, unsized = links[links["amount"] > 0], links[links["amount"].isna()]
    misplaced = [name for name in STOCK.columns_of(network.snapshot.entities) if "_" in name]
    unread = f" Columns of entities, here {listed(misplaced)}, do not say who holds it."
    alone = sized.groupby(["buyer", "input"])["seller"].transform("nunique") == 1
    has_rival = ~sized["sole_source"].fillna(True)
    return [
        Gap(
            "contract has ended",
            "It still counts as a source, since it ended after the day of this result. For the"
            " chain as it is now, give today's date as --as-of.",
            sized["seller"][sized["ended"]],
        ),
        Gap(
            "other sources not listed",
            "It is no sole source, but no other supplier of its `industry` is listed with an"
            " amount, so all of that essential input is lost with it. List the others.",
            sized["seller"][sized["essential"] & has_rival & alone],
        ),
        Gap(
            "supply without an amount",
            "The relation is left out, so the loss of both parties may be understated.",
            np.concatenate([unsized["seller"], unsized["buyer"]]),
        ),
        Gap(
            "no industry",
            "Nobody can tell who else sells its goods, so they are essential, and it a sole source,"
            " only where the relation says so.",
            sized["seller"][sized["sole_source"].isna()],
        ),
        Gap(
            "no stock given",
            "Its customers are taken to hold none of its goods, which overstates their loss. Give"
            f" relations the column `{STOCK.column}`.{unread if misplaced else ''}",
            sized["seller"][sized["stock_days"].isna()],
        ),
        Gap(
            "no time to recover",
            f"If it stops, its deliveries are taken to be lost for all {YEAR} days of the year."
            f" Give relations or entities the column `{RECOVERY.column}`.",
            sized["seller"][sized["recovery_days"].isna()],
        ),
        Gap(
            "not marked essential or not",
            f"Its goods count as essential only if its industry makes up {100 * essential_share:g}%"
            " of the customer's costs. Otherwise the loss follows the spend, which understates a"
            " cheap part that stops the line. Give relations the column `essential`.",
            sized["seller"][sized["assumed"]],
        ),
    ]
