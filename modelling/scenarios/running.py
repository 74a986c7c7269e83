"""Running a scenario: change the accounts, spread the losses, and let the model score each step."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Mask, Numbers, Positions, totals
from knockon.contagion.gaps import Gap
from knockon.contagion.network import Network
from knockon.contagion.rules.contract import Rule
from knockon.evaluation.grades import grade
from knockon.gnn.temporal.peers import PeerPanel
from knockon.modelling.host import IN_PROCESS, Host
from knockon.modelling.scenarios import reach
from knockon.modelling.scenarios.accounts import ITEMS, VARIABLE_COSTS, follow
from knockon.modelling.scenarios.scenario import Scenario
from knockon.modelling.scenarios.sheets import Sheets
from knockon.modelling.scenarios.spreading import Spread, Stage, spread
from knockon.modelling.scoring import Scoring
from knockon.portfolio.exposure import DEFAULT_LGD, pds_in_use
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.spend import supplied
from knockon.portfolio.standing import DEFAULT, PERFORMING, STALE
from knockon.portfolio.tables import for_each
from knockon.portfolio.unrated import UNRATED
from knockon.tabular.features.signs import sign_of_figure
from knockon.tabular.panel import Floats

EXPECTED_LOSS, SPEND_AT_RISK = "expected loss", "spend at risk"
ROUNDING = 1e-5
"""A PD that moves by less than this share of itself has gone against no sign."""


@dataclass(frozen=True, eq=False)
class Run:
    """Arrays run over the network's entities. A PD is the one in use: 1 for a failed firm."""

    scenario: Scenario
    rule: Rule | None
    network: Network
    scoring: Scoring
    spread: Spread
    before: Numbers
    direct: Numbers
    after: Numbers
    """After the accounts and the network, and before any factor."""
    beyond_model: Mask
    against_sign: Mask
    gaps: list[Gap]

    @classmethod
    def of(
        cls,
        scenario: Scenario,
        scoring: Scoring,
        network: Network,
        rule: Rule | None,
        host: Host = IN_PROCESS,
    ) -> Self:
        snapshot = scoring.snapshot
        reach.check(scenario, snapshot)
        model = _Model(scoring, network)
        old = model.sheets.read([each.item for each in scenario.changes])
        stated, gaps = reach.stated_changes(scenario, snapshot, old, network.claims)
        in_play = _in_play(network)
        stated = stated.where(pd.Series(in_play), axis="index")
        named = network.ids.isin(scenario.failing)
        host.progress("Spreading the losses")
        steps = spread(network, rule, old, follow(old, stated), named & network.can_default)

        host.progress("Scoring the changed accounts")
        before = model.before
        pds, beyond = model.pds(steps.direct.moved, before)
        # A graph model also moves a firm with its neighbours' accounts. That is the network's part.
        direct = np.where(steps.direct.moved.any(axis="columns"), pds, before)
        if not steps.final.moved.equals(steps.direct.moved):
            pds, beyond = model.pds(steps.final.moved, direct)
        survives = ~steps.final.failed
        gaps = [
            *(
                Gap(gap.name, gap.treatment, _among(gap, in_play & ~network.column("person")))
                for gap in gaps
            ),
            Gap(
                "no cost of goods sold",
                f"{VARIABLE_COSTS:.0%} of its operating costs are taken to move with its revenue.",
                np.flatnonzero(
                    old["cost_of_goods_sold"].isna() & (steps.final.moved["revenue"] != 0)
                ),
            ),
            Gap(
                "already in default or exited",
                "The scenario makes it fail, but it is past that, so nothing changes.",
                np.flatnonzero(named & ~network.can_default),
            ),
            *(steps.gaps if scenario.moves_accounts else []),
        ]
        return cls(
            scenario=scenario,
            rule=rule,
            network=network,
            scoring=scoring,
            spread=steps,
            before=before,
            direct=np.where(steps.direct.failed, 1, direct),
            after=np.where(survives, pds, 1),
            beyond_model=beyond & survives,
            against_sign=survives & (_news(stated, steps.final) * (pds / before - 1) < -ROUNDING),
            gaps=gaps,
        )

    @cached_property
    def measure(self) -> str | None:
        """Where nothing is owed, what is at stake with a supplier is the spend."""
        if self.network.book["amount"].sum() > 0:
            return EXPECTED_LOSS
        return SPEND_AT_RISK if len(supplied(self.network.snapshot)) else None

    @cached_property
    def firms(self) -> pd.DataFrame:
        """A row for each entity. Its `loss` is `loss_before`, `direct` and `network` together.

        That is PD times LGD times exposure for a survivor, and what is left unpaid for a firm that
        fails. So no claim has both. A survivor without a PD has none, and is totalled apart.
        """
        network, steps = self.network, self.spread
        direct, after = (self.scenario.conditioned(pds, 1) for pds in (self.direct, self.after))
        usual = self._at_stake(DEFAULT_LGD)

        def loss(pds: Numbers, stage: Stage) -> Numbers:
            return np.where(stage.failed, self._at_stake(stage.unpaid), np.nan_to_num(pds) * usual)

        before = np.nan_to_num(self.before) * usual
        own = loss(direct, steps.direct) - before
        passed_on = loss(after, steps.final) - loss(direct, steps.direct)
        losses = pd.DataFrame({"loss_before": before, "direct": own, "network": passed_on})
        losses["loss"] = before + own + passed_on
        equity, moved = network.column("equity"), steps.final.moved["equity"]
        failure = pd.Series(index=losses.index, dtype="str").case_when(
            [(steps.direct.failed, "direct"), (steps.final.failed, "network")]
        )
        return pd.DataFrame(
            {
                **network.entities[["id", "name", "industry", "region"]],
                "pd_before": self.before,
                "pd_direct": direct,
                "pd": after,
                "grade_before": self._grades(self.before, np.zeros(network.size, bool)),
                "grade": self._grades(after, steps.final.failed),
                "fails": failure,
                "exposure": self._exposure,
                **losses.where(pd.Series(~np.isnan(after)), axis="index"),
                "equity_before": equity,
                "equity": equity + moved,
                "direct_equity_change": steps.direct.moved["equity"],
                "network_equity_change": moved - steps.direct.moved["equity"],
                "caused_by": network.ids_at(steps.caused_by),
                "lender": network.column("lender"),
                "beyond_model": self.beyond_model,
                "against_sign": self.against_sign,
                "note": network.notes(self.gaps),
            }
        )

    @cached_property
    def _exposure(self) -> Numbers:
        network = self.network
        if self.measure == SPEND_AT_RISK:
            spend = for_each(network.entities, supplied(network.snapshot)["spend"])
            return spend.fillna(0).to_numpy()
        return totals(network.book["debtor"], network.book["amount"], network.size)

    def _at_stake(self, unpaid: Numbers | float) -> Numbers:
        """What each firm's failure costs, if claims without an LGD lose this share."""
        if self.measure == SPEND_AT_RISK:
            return self._exposure
        book, size = self.network.book, self.network.size
        by_rule = np.broadcast_to(unpaid, size)[book["debtor"]]
        lgd = np.where(book["lgd"].isna(), by_rule, book["lgd"])
        return totals(book["debtor"], book["amount"] * lgd, size)

    def _grades(self, pds: Numbers, failed: Mask) -> pd.Series:
        """The model's grade, or else why there is none."""
        standings, scale = self.network.entities["standing"], self.scoring.scorer.saved.rating.scale
        return pd.Series(grade(np.nan_to_num(pds), scale), dtype="str").case_when(
            [(failed, DEFAULT), (~standings.isin(PERFORMING), standings), (np.isnan(pds), UNRATED)]
        )


class _Model:
    """Scores the performing firms' newest rows again, with other accounts."""

    def __init__(self, scoring: Scoring, network: Network) -> None:
        self._scorer, self._standings = scoring.scorer, network.entities["standing"]
        self._rows = scoring.rows[scoring.rows["latest"]].reset_index(drop=True)
        self._firms = scoring.snapshot.positions(self._rows["id"])
        moments = self._rows.set_index("id")["moment"]
        self.sheets = Sheets(scoring.snapshot, moments, self._scorer.encoder.numbers.special)
        self._unchanged: Floats | None = None
        pds, unrated = self._scored(scoring.snapshot)
        self.before = pds_in_use(self._standings, pd.Series(pds).mask(unrated)).to_numpy()

    def pds(self, moved: pd.DataFrame, earlier: Numbers) -> tuple[Numbers, Mask]:
        """The PDs in use, and the firms that the changes take beyond what the model can rate.

        These keep a PD, or the worst hit would drop out of the totals: the model's reading of
        them, or the `earlier` one if that is higher.
        """
        rated = self._standings.isin(PERFORMING).to_numpy() & ~np.isnan(self.before)
        if not moved.any(axis=None):
            return self.before, np.zeros(len(rated), bool)
        pds, unrated = self._scored(self.sheets.adding(moved))
        pds = np.where(unrated, np.fmax(pds, earlier), pds)
        return np.where(rated, pds, self.before), rated & unrated

    def _scored(self, snapshot: Snapshot) -> tuple[Numbers, Mask]:
        scorer, size = self._scorer, len(self._standings)
        pds, unrated = np.full(size, np.nan), np.ones(size, bool)
        if len(self._rows):
            panel = scorer.panel(snapshot, self._rows)
            if isinstance(panel, PeerPanel):
                # A firm that merely resembles another passes no shock on to it.
                self._unchanged = panel.values if self._unchanged is None else self._unchanged
                panel = panel.hearing(self._unchanged)
            pds[self._firms] = scorer.saved.rating.pds(scorer.log_odds(panel))
            unrated[self._firms] = scorer.domain.causes(panel).notna()
        return pds, unrated


def _in_play(network: Network) -> Mask:
    """Those whose accounts change. A stale firm's matter only while something is at stake on it."""
    parties = [network.relations["source"], network.relations["target"], network.book["debtor"]]
    involved = np.bincount(np.concatenate(parties), minlength=network.size) > 0
    return network.can_default & (involved | (network.entities["standing"] != STALE).to_numpy())


def _among(gap: Gap, firms: Mask) -> Positions:
    rows = np.asarray(gap.rows, np.int64)
    return rows[firms[rows]]


def _news(stated: pd.DataFrame, stage: Stage) -> Numbers:
    """1 for a firm whose news is all bad, -1 if it is all good, and else 0."""
    apart = [item for item in stated if item not in ITEMS or item == "market_value"]
    signed = [-stage.moved["equity"], *(sign_of_figure(item) * stated[item] for item in apart)]
    news = pd.concat(signed, axis="columns")
    return (news > 0).any(axis="columns").to_numpy(float) - (news < 0).any(
        axis="columns"
    ).to_numpy()
