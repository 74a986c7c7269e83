"""What a worker does for each contagion analysis, from the stored network to its findings."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial, reduce
from typing import Any, Generic, Self, TypeVar

import pandas as pd
from scipy.special import ndtr

from knockon.contagion.describing import settings_in_words, shock_in_words, with_names
from knockon.contagion.groups.connected import groups
from knockon.contagion.network import Network
from knockon.contagion.result import Result
from knockon.contagion.roster import Roster
from knockon.contagion.rules import Supply
from knockon.contagion.simulation.histogram import histogram
from knockon.contagion.simulation.output import (
    OutputPlan,
    OutputTally,
    simulate_buyer,
    simulate_output,
)
from knockon.contagion.simulation.shards import BLOCKS, Plan, Shareable, Tally
from knockon.contagion.simulation.simulate import simulate
from knockon.contagion.stress import stress
from knockon.contagion.suppliers.buyer import suppliers_of
from knockon.contagion.suppliers.ranking import rank_suppliers
from knockon.contagion.systemic import systemic
from knockon.graphstore.facts.cached import Facts
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.findings import add_analysis
from knockon.graphstore.results.models import outdated, unvalidated
from knockon.graphstore.results.publication import Publication
from knockon.modelling.origin import CAUTION, NOT_VALIDATED
from knockon.portfolio.errors import InputError
from knockon.workers.operations.analyses.keeping import keep_tables
from knockon.workers.operations.contagion.inputs import are_knockons, are_stored, newest_pds
from knockon.workers.operations.contagion.networks import finder_of, network_of, pds_of
from knockon.workers.operations.contagion.options import (
    SHOCK_TABLE,
    GroupsOptions,
    PathsOptions,
    RuleOptions,
    ShardRequest,
    SimulateRequest,
    StressRequest,
    SystemicRequest,
)
from knockon.workers.runtime.broker import CPU_QUEUE
from knockon.workers.runtime.running import RunningJob

R = TypeVar("R", bound=Roster)

Origin = dict[str, str | None]
"""Whose `pds` an analysis used, and a notice if they are `outdated` or `unvalidated`."""

LARGE_EXPOSURE = 0.1
"""The share of capital from which an exposure to a lone client is stored too."""
DEFAULTS_PER_SHARD = 5_000_000
"""About as much work as starting a job costs."""
STOPPAGE = 30
"""The defaults that cost as much to follow as one firm's lost output."""
SHARDS_PER_SLOT = 4


@dataclass(frozen=True, eq=False)
class Stored(Generic[R]):
    """`as_of` is the day that the user asked for. Without one, all that is stored counts."""

    job: RunningJob
    portfolio: Portfolio
    network: R
    as_of: pd.Timestamp | None

    def pds(self) -> pd.Series | None:
        """The active model's newest PDs as of that day, if it had given any by then."""
        return pds_of(self.network, self.job.store, self.portfolio, self.as_of)

    def pds_in_use(self) -> tuple[pd.Series | None, Origin]:
        """Those that standing leaves in use, and what a summary says of them."""
        pds = self.pds()
        if pds is None:
            return None, _unremarked(None)
        return self.network.in_use(pds), self.origin()

    def given_pds(self, table: pd.DataFrame) -> tuple[pd.Series, Origin, bool]:
        """Likewise from a user's table, and whether they are Knockon's. Others all stay in use."""
        pds, stored = newest_pds(table, self.as_of and self.as_of.date()), self.pds()
        if not are_knockons(table, pds, stored):
            return pds, _unremarked("as given"), False
        unknown = _unremarked("Knockon's, as given")
        if table[CAUTION].eq(NOT_VALIDATED).any():
            unknown["unvalidated"] = f"{NOT_VALIDATED}."
        return (
            self.network.in_use(pds),
            self.origin() if are_stored(pds, stored) else unknown,
            True,
        )

    def asked_pds(self) -> tuple[pd.Series | None, Origin, bool]:
        """Likewise from the job's table of PDs if it has one, and else the stored ones."""
        if "pds" in self.job.inputs.frame_names():
            return self.given_pds(self.job.inputs.read_frame("pds"))
        return *self.pds_in_use(), True

    def origin(self) -> Origin:
        return {
            "pds": self.portfolio.active_model,
            "outdated": outdated(self.job.store, self.portfolio),
            "unvalidated": unvalidated(self.job.store, self.portfolio),
        }

    @cached_property
    def names(self) -> pd.Series:
        return self.network.entities["name"].set_axis(self.network.ids)

    def finish(
        self, result: Result, findings: Mapping[str, pd.DataFrame] | None, **inputs: Any
    ) -> dict[str, Any]:
        """Hand the tables back, and store the findings, if there are any, under their labels."""
        job, portfolio = self.job, self.portfolio
        result = with_names(result, self.names)
        for name, table in result.tables.items():
            job.files.write_frame(name, table)
        summary = {**result.summary, **inputs, "synthetic": self.network.synthetic}
        said = [summary.get("shock"), settings_in_words(summary, job.request.get("as_of"))]
        summary["description"] = " ".join(each for each in said if isinstance(each, str)) or None

        def outcome(analysis: str | None) -> dict[str, Any]:
            origin = {"portfolio": portfolio.name, "revision": portfolio.revision}
            whole = {"analysis": analysis, **origin, **summary}
            return {"summary": whole, "tables": list(result.tables)}

        if findings is None:
            return outcome(None)
        nameless = {
            key: rows.drop(columns="name", errors="ignore") for key, rows in findings.items()
        }

        def write(publication: Publication) -> dict[str, Any]:
            analysis = add_analysis(
                publication,
                job.record.kind,
                revision=portfolio.revision,
                as_of=self.network.moment,
                summary=summary,
                findings=nameless,
                request=job.request,
                folder=keep_tables(publication, job.cluster.files, result.tables),
            )
            return outcome(analysis)

        job.progress("Writing results to Neo4j")
        return job.publish(portfolio, write)


class StoredNetwork(Stored[Network]):
    @classmethod
    def pull(
        cls, job: RunningJob, day: date | None, *, textbook: bool = False, capital_ratio: float = 0
    ) -> Self:
        job.progress("Pulling the graph from Neo4j")
        facts, as_of = Facts.of(job.store, job.portfolio), _moment(day)
        network = replace(network_of(facts, as_of), textbook=textbook, capital_ratio=capital_ratio)
        return cls(job, facts.portfolio, network, as_of)

    @classmethod
    def under(cls, job: RunningJob, request: RuleOptions) -> Self:
        """The network as the request's options see it."""
        return cls.pull(
            job, request.as_of, textbook=request.textbook, capital_ratio=request.capital_ratio
        )


def _moment(day: date | None) -> pd.Timestamp | None:
    return None if day is None else pd.Timestamp(day)


def _unremarked(pds: str | None) -> Origin:
    return {"pds": pds, "outdated": None, "unvalidated": None}


def find_paths(job: RunningJob, *, keep: bool = True) -> dict[str, Any]:
    request = PathsOptions.model_validate(job.request)
    facts = Facts.of(job.store, job.portfolio)
    finder = finder_of(job.store, facts, request, job.progress)
    stored = Stored(job, facts.portfolio, finder.routes, _moment(request.as_of))
    origin = stored.origin() if finder.has_pds else _unremarked(None)
    result = finder.paths(request.query())
    hops = result.main.drop(columns=["sender_name", "receiver_name"])
    findings = {"Hop": hops.assign(id=hops["receiver"])} if keep else None
    return stored.finish(result, findings, **origin)


def trace_paths(job: RunningJob) -> dict[str, Any]:
    return find_paths(job, keep=False)


def find_groups(job: RunningJob) -> dict[str, Any]:
    request = GroupsOptions.model_validate(job.request)
    stored = StoredNetwork.pull(job, request.as_of)
    job.progress("Finding groups")
    result = groups(stored.network, request.thresholds())
    members, exposures, links, circles = result.tables.values()
    notable = (
        (exposures["group_size"] > 1)
        | (exposures["share_of_capital"] >= LARGE_EXPOSURE)
        | exposures["breach"].fillna(False)
    )
    findings = {
        "GroupMember": members,
        "GroupExposure": exposures[notable].rename(columns={"lender": "id"}),
        "GroupLink": links,
        "GuaranteeCircle": circles,
    }
    return stored.finish(result, findings)


def run_stress(job: RunningJob) -> dict[str, Any]:
    request = StressRequest.model_validate(job.request)
    stored = StoredNetwork.under(job, request)
    job.progress("Spreading the shock")
    shock = job.inputs.read_frame("shock")
    result = stress(stored.network, shock, request.stress_rule())
    shock = shock.assign(name=stored.names.reindex(shock["id"]).array)
    return stored.finish(
        Result({**result.tables, SHOCK_TABLE: shock}, result.summary),
        {"Stress": result.main} if request.keep else None,
        shock=shock_in_words(shock, result.summary),
        name=(request.name or "").strip() or None,
    )


def run_systemic(job: RunningJob) -> dict[str, Any]:
    request = SystemicRequest.model_validate(job.request)
    stored = StoredNetwork.under(job, request)
    pds, origin, _ = stored.asked_pds()
    network, rule, label = stored.network, request.stress_rule(), "Systemic"
    progress = partial(job.progress, "Failing each firm in turn")
    progress()
    if not isinstance(rule, Supply):
        result = systemic(network, request.credit_rule(), pds, progress)
    elif request.buyer is None:
        result = rank_suppliers(network, rule, pds, progress, request.tolerance)
    else:
        result = suppliers_of(network, rule, request.buyer, pds, progress, request.tolerance)
        label = "SupplierRisk"
    return stored.finish(result, {label: result.main}, **origin)


def run_simulation(job: RunningJob) -> dict[str, Any]:
    request = SimulateRequest.model_validate(job.request)
    stored = StoredNetwork.under(job, request)
    pds, origin, knockons = stored.asked_pds()
    if pds is None:
        by_then = f" as of {request.as_of}" if request.as_of else ""
        raise InputError(
            f"{job.portfolio} has no stored PDs{by_then}. Train a model with `knockon train`, or"
            " give --pd FILE with the columns `id` and `pd`."
        )
    simulation = request.simulation(knockons=knockons)
    play = partial(_play, job, request.shards)
    network, rule = stored.network, request.stress_rule()
    if not isinstance(rule, Supply):
        result = simulate(network, pds, request.credit_rule(), simulation, play)
        findings = {"LenderLoss": result.main, "AdjustedPd": result.tables["entities"]}
        return stored.finish(_binned(result), findings, **origin)
    if request.buyer is None:
        result = simulate_output(network, pds, rule, simulation, play)
    else:
        result = simulate_buyer(network, pds, rule, simulation, request.buyer, play)
    return stored.finish(_binned(result), {"OutputLoss": result.main}, **origin)


def _binned(result: Result) -> Result:
    bins = histogram(result.tables["scenarios"])
    return Result({**result.tables, "histogram": bins}, result.summary)


def run_shard(job: RunningJob) -> dict[str, Any]:
    request = ShardRequest.model_validate(job.request)
    plan = (OutputPlan if request.supply else Plan).load(job.shared.read(request.plan))
    stage = _stage(plan) + f", shard {request.shard + 1} of {request.shards}"
    tally = plan.play(request.shard, request.shards, partial(job.progress, stage))
    job.files.write("tally.npz", tally.save())
    return {"scenarios": len(tally.totals)}


def _play(job: RunningJob, shards: int | None, plan: Plan | OutputPlan) -> Any:
    """Share the plan among the workers. They get its arrays, and so never pull the graph."""
    job.progress(_stage(plan))
    supply = isinstance(plan, OutputPlan)
    if shards is None:
        work = plan.scenarios * ndtr(plan.copula.thresholds).sum() * (STOPPAGE if supply else 1)
        worth = math.ceil(work / DEFAULTS_PER_SHARD)
        shards = min(worth, SHARDS_PER_SLOT * job.cluster.broker.slots(CPU_QUEUE), BLOCKS)
    if shards <= 1:
        return plan.play(progress=partial(job.progress, _stage(plan)))
    # Named by its content, so that a resumed job keeps only the shards of this very plan.
    content = plan.save()
    name = f"{hashlib.sha256(content).hexdigest()}.npz"
    job.shared.replace(name, content)
    requests = [
        ShardRequest(plan=name, shard=n, shards=shards, supply=supply) for n in range(shards)
    ]
    finished = job.fan_out("scenarios", requests)
    kind: Any = OutputTally if supply else Tally
    return reduce(kind.then, (kind.load(shard.files.read("tally.npz")) for shard in finished))


def _stage(plan: Shareable) -> str:
    return "Taking contagion out of the PDs" if plan.key[1] else "Playing scenarios"
