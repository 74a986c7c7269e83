"""From a scenario's own changes to those that the network adds, and the firms that fail."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Mask, Numbers, Positions, Records, strongest, totals
from knockon.contagion.gaps import Gap
from knockon.contagion.kernel import STANDING
from knockon.contagion.ledger import ledger_of, require_debts, tie
from knockon.contagion.network import Network
from knockon.contagion.rules import CreditRule
from knockon.contagion.rules.contract import Rule
from knockon.contagion.stress import main_causes
from knockon.contagion.valuation import CLEARING
from knockon.modelling.scenarios.accounts import follow, written_off
from knockon.portfolio.exposure import DEFAULT_LGD

LAST_STRAW = 0.1
"""The share of its assets whose loss fails a firm that has been trading without equity."""


@dataclass(frozen=True, eq=False)
class Stage:
    """How things stand once the scenario has struck, or once its losses have spread too."""

    moved: pd.DataFrame
    """What has been added to each item of each firm's accounts."""
    failed: Mask
    unpaid: Numbers | float = DEFAULT_LGD
    """The share that a claim on a failed firm loses, where the claim states none."""


@dataclass(frozen=True, eq=False)
class Spread:
    direct: Stage
    final: Stage
    caused_by: Positions
    """The firm that passed each one most of its loss, or -1."""
    gaps: list[Gap]


def spread(
    network: Network, rule: Rule | None, old: pd.DataFrame, moved: pd.DataFrame, failing: Mask
) -> Spread:
    """`moved` is the scenario's own effect on the accounts `old`. With no rule, that is all."""
    if isinstance(rule, CreditRule):
        return _through_debts(network, rule, old, moved, failing)
    fatal, beyond = _lines(network, ledger_of(network).firms[:-1])
    direct = Stage(moved, failing | (-moved["equity"].to_numpy() >= fatal))
    gaps = [_beyond_gap(beyond, moved)]
    if rule is None:
        return Spread(direct, direct, np.full(network.size, -1), gaps)

    output, now = np.nan_to_num(rule.exposed(network)), old + moved
    fallen = (-moved["revenue"] / old["revenue"].where(old["revenue"] > 0)).fillna(0).clip(0, 1)
    outcome = rule.apply(network, np.where(direct.failed, 1, fallen) * output, direct.failed)
    share = outcome.knock_on / np.where(output > 0, output, np.inf)
    lost = (share * old["revenue"]).where((share > 0) & network.can_default)
    moved = moved + follow(now, pd.DataFrame({"revenue": -lost}))
    final = Stage(moved, direct.failed | (-moved["equity"].to_numpy() >= fatal))
    gaps = [_beyond_gap(beyond, moved), *_but_no_equity(outcome.gaps)]
    return Spread(direct, final, main_causes(outcome, network.size)[0], gaps)


def _through_debts(
    network: Network, rule: CreditRule, old: pd.DataFrame, moved: pd.DataFrame, failing: Mask
) -> Spread:
    """Under clearing, a firm that only just fails would pay nearly all, and so cost less than its
    expected loss did. As in a simulation, its creditors lose at least the default LGD.
    """
    require_debts(network)
    cascade = rule.cascade(network, failure_forces=rule.valuation.kind == CLEARING)
    firms, before = cascade.ledger.firms[:-1], cascade.baseline
    (fatal, beyond), gain = _lines(network, firms), moved["equity"].to_numpy().clip(min=0)
    firms["equity"] += gain
    firms["fatal"] = np.where(network.column("in_default"), firms["fatal"], fatal + gain)
    cascade.take(-moved["equity"].to_numpy().clip(max=0))
    cascade.force(failing)

    def stage(moved: pd.DataFrame) -> Stage:
        accounts = cascade.state.accounts[:-1]
        failed = (accounts["failed_in"] != STANDING) & ~cascade.failed_before
        unpaid = np.maximum(accounts["writeoff"], DEFAULT_LGD * accounts["forced"])
        return Stage(moved, failed, unpaid)

    next(cascade.play(stride=1), None)
    direct = stage(moved)
    cascade.finish()

    debts, guarantees, after = cascade.ledger.debts, cascade.ledger.guarantees, cascade.state
    sender = np.concatenate([debts["debtor"], guarantees["debtor"]], dtype=np.int64)
    receiver = np.concatenate([debts["creditor"], guarantees["guarantor"]], dtype=np.int64)
    losses = np.concatenate([after.debt_losses - before.debt_losses, after.calls - before.calls])
    parties = network.size + 1
    lost = pd.Series(totals(receiver, losses, parties)[:-1].clip(min=0) * network.can_default)
    now = old + moved
    moved = moved + follow(now, written_off(now, lost))
    gaps = [_beyond_gap(beyond, moved), *_but_no_equity(cascade.gaps(network))]
    return Spread(direct, stage(moved), strongest(receiver, losses, sender, parties)[:-1], gaps)


def _lines(network: Network, firms: Records) -> tuple[Numbers, Mask]:
    """The loss that fails each firm, and the firms that start beyond the line of failure.

    Those have shown that the line does not fell them, and a slight scenario must have a slight
    effect. So each has a further line: zero equity, or else the `LAST_STRAW`.
    """
    lost = firms["absorbed"] + 2 * tie(network)
    beyond = network.can_default & (firms["fatal"] <= lost)
    last_straw = firms["absorbed"] + LAST_STRAW * network.column("assets")
    further = np.where(firms["equity"] > lost, firms["equity"], last_straw) - tie(network)
    fatal = np.where(beyond, np.maximum(further, np.nextafter(lost, np.inf)), firms["fatal"])
    return np.where(network.can_default, fatal, np.inf), beyond


def _beyond_gap(beyond: Mask, moved: pd.DataFrame) -> Gap:
    return Gap(
        "starts beyond the line of failure",
        "It trades on all the same, so a slight loss only moves its PD. It fails once its equity is"
        f" gone or, if it has none, once it loses {LAST_STRAW:.0%} of its assets.",
        np.flatnonzero(beyond & (moved["equity"] < 0)),
    )


def _but_no_equity(gaps: list[Gap]) -> list[Gap]:
    """A stress test says of such firms that any loss brings them down, which is not so here."""
    return [gap for gap in gaps if gap.name not in ("no equity", "below the capital ratio")]
