"""A credit memo as one page, complete in itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import PercentFormatter

from knockon.contagion.network import Network
from knockon.contagion.result import records
from knockon.evaluation.reports import plots
from knockon.evaluation.reports.pages import percent, render
from knockon.modelling.explain import story
from knockon.modelling.explain.reasons.wording import label
from knockon.modelling.memo import parts
from knockon.portfolio import exposure, spend
from knockon.portfolio.standing import DEFAULT, PERFORMING
from knockon.portfolio.timeline.days import days_of

PAGE = Path(__file__).parent / "page.html"
MOST_SCORES = 6


@dataclass(frozen=True, eq=False, kw_only=True)
class Memo:
    network: Network
    firm: str
    model: str | None = None
    explanation: story.Explanation | None = None
    history: pd.DataFrame | None = None
    """The firm's stored scores, with `as_of`, `pd` and `grade`."""
    pds: pd.Series | None = None
    """Every firm's PD in use, by id."""
    provisions: Sequence[dict[str, Any]] = ()
    """Its facilities in the last run of provisions."""
    cautions: list[str | None] | None = None
    """What to say where there is no explanation, which has its own notices."""

    @cached_property
    def notices(self) -> list[str]:
        if self.explanation:
            return story.notices(self.explanation)
        in_default = "The firm is in default. It counts at a PD of 100%."
        said = [in_default] if self._position["standing"] == DEFAULT else []
        return [*said, *filter(None, self.cautions or [])]

    def page(self) -> str:
        network, firm, found = self.network, self.firm, self.explanation
        snapshot, names = network.snapshot, network.entities.set_index("id")["name"]
        history, pds = self._history, pd.Series(dtype=float) if self.pds is None else self.pds
        return render(
            PAGE,
            firm=records(snapshot.entities.loc[[self._row], ["id", "name", "industry", "region"]])[
                0
            ],
            snapshot=snapshot,
            days=days_of(snapshot).as_text(),
            written=pd.Timestamp.today(),
            model=self.model,
            notices=self.notices,
            found=found,
            position=self._position,
            sections=story.sections(found) if found else [],
            history=records(history.tail(MOST_SCORES)[::-1]),
            chart=_chart(history) if history["pd"].count() > 1 else None,
            accounts=parts.accounts(snapshot, firm),
            facilities=parts.facilities(network, self._row),
            provisions=parts.provisions(self.provisions, snapshot),
            group=parts.group(network, firm, pds),
            paths=parts.strongest_paths(network, firm, self.pds),
            costs=parts.failure(network, self._row),
            named=lambda id: id if pd.isna(names[id]) else names[id],
            pd=lambda value: percent(value, 3 if value and value < 0.001 else 2),
            known_pd=pds.get,
            label=label,
            default_lgd=exposure.DEFAULT_LGD,
        )

    @cached_property
    def _row(self) -> int:
        return int(self.network.rows_of([self.firm], "The memo")[0])

    @cached_property
    def _position(self) -> dict[str, Any]:
        """Its `standing`, its `pd` in use, and what is at stake with it."""
        snapshot = self.network.snapshot
        own = exposure.positions(snapshot).loc[[self._row]].join(spend.supplied(snapshot), on="id")
        own["pd"] = pd.Series(self.explanation and self.explanation["pd"], own.index, float)
        own = own.assign(
            expected_loss=exposure.expected_losses(own),
            spend_at_risk=spend.at_risk(own)["spend_at_risk"],
            pd=exposure.pds_in_use(own["standing"], own["pd"]),
            performing=own["standing"].isin(PERFORMING),
        )
        return records(own)[0]

    @property
    def _history(self) -> pd.DataFrame:
        scores = pd.DataFrame() if self.history is None else self.history
        scores = scores.reindex(columns=["as_of", "date", "pd", "grade"]).dropna(subset="as_of")
        return scores.sort_values(["as_of", "date"]).drop_duplicates("as_of", keep="last")


def _chart(history: pd.DataFrame) -> Markup:
    figure, axes = plots.chart("", "PD", (4.6, 2.0))
    axes.plot(history["as_of"], history["pd"], marker="o", markersize=3.5, clip_on=False)
    axes.set_ylim(0, 1.15 * history["pd"].max())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    locator = AutoDateLocator(minticks=2, maxticks=7)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return plots.svg(figure)
