"""Portfolios with awkward calendars, and futures that must not matter."""

import numpy as np
import pandas as pd

from knockon.portfolio.timeline.asof import as_of, usable_from
from tests.tabular.portfolios import changed, snapshot_of

CUTS = [pd.Timestamp(day) for day in ("2016-07-15", "2018-03-31", "2019-11-02")]


def mixed_calendars(firms=60):
    """Even firms are sound and odd ones weak. By number modulo 3, they report in December, in
    June, or quarterly. They enter, leave and skip, and a few numbers are missing."""
    random = np.random.default_rng(0)
    rows = []
    for firm in range(firms):
        dates = pd.date_range("2015", "2021", freq=("YE-DEC", "YE-JUN", "QE")[firm % 3])
        enters, leaves = random.integers(0, len(dates) // 3, 2)
        rows += [
            (f"F{firm:03}", date, firm % 2) for date in dates[enters : len(dates) - 2 * leaves]
        ]
    filed = pd.DataFrame(rows, columns=["id", "date", "weak"]).sample(frac=0.9, random_state=0)
    weak, noise = filed.pop("weak"), random.normal(size=(4, len(filed)))
    filed["total_assets"] = np.exp(noise[0] - 3 * weak)
    filed["total_liabilities"] = filed["total_assets"] * (0.4 + 0.4 * weak + 0.06 * noise[1])
    filed["ebit"] = (filed["total_assets"] * (0.1 - 0.2 * weak + 0.03 * noise[2])).mask(
        noise[3] > 2
    )
    return snapshot_of(statements=filed)


def other_future(snapshot, cut):
    """The same past. After it, half the firms vanish, the rest report other numbers and a new
    column, a firm that sorts first appears, and no event happens."""
    statements = snapshot.statements
    later = statements[usable_from(statements) > cut]
    later = later[later["id"].isin(later["id"].unique()[::2])]
    later = later.assign(ebit=-5 * later["ebit"], revenue=np.arange(len(later), dtype=float))
    newcomer = later.drop_duplicates("date").assign(id="A new firm")
    past = as_of(snapshot, cut)
    return changed(
        past,
        entities=pd.concat([snapshot.entities, snapshot.entities[:1].assign(id="A new firm")]),
        statements=pd.concat([past.statements, later, newcomer]),
    )
