"""The job that runs a scenario, and stores what it does to each firm."""

from typing import Any

from knockon.contagion.network import Network
from knockon.graphstore.results.models import outdated
from knockon.modelling.scenarios.running import Run
from knockon.modelling.scenarios.scenario import Scenario
from knockon.modelling.scenarios.summary import result_of
from knockon.modelling.scorer import Scorer
from knockon.modelling.scoring import Scoring
from knockon.workers.operations.contagion.jobs import StoredNetwork
from knockon.workers.operations.scenarios.options import RunScenarioOptions
from knockon.workers.operations.scenarios.orders import DEFINITION
from knockon.workers.operations.train.hosting import JobHost, pull_for
from knockon.workers.runtime.running import RunningJob


def run_scenario(job: RunningJob) -> dict[str, Any]:
    request, host = RunScenarioOptions.model_validate(job.request), JobHost(job, keep=False)
    scenario = Scenario.model_validate_json(job.inputs.read(DEFINITION))
    portfolio, record = host.portfolio, host.record(request.model)
    run = _run(host, scenario, request, portfolio.revision)
    result = result_of(run)
    if outdated(job.store, portfolio, record.model_id):
        result.summary["notices"].append(
            "The stored PDs are older than the data. This run begins from fresh ones, so its"
            " figures before the scenario may differ from the overview's. Score again to match."
        )
    findings = {
        "ScenarioPd": result.main.drop(columns=["industry", "region"]),
        "Migration": result.tables["migration"],
    }
    stored = StoredNetwork(job, portfolio, run.network, None)
    return stored.finish(result, findings, pds=record.model_id, unvalidated=record.unvalidated)


def run_by_default(job: RunningJob, scenario: Scenario, revision: int) -> Run:
    """With the active model, and the rule and settings that nobody has to name."""
    request = RunScenarioOptions(name=scenario.name, device="cpu")
    return _run(JobHost(job, keep=False), scenario, request, revision)


def _run(host: JobHost, scenario: Scenario, request: RunScenarioOptions, revision: int) -> Run:
    scorer = Scorer.load(host.folder(host.record(request.model).model_id), request.device)
    snapshot = pull_for(host.job, scorer.saved.study, revision)
    network = Network.of(snapshot.recorded or snapshot, capital_ratio=request.capital_ratio)
    scoring = Scoring.of(scorer, snapshot, host=host)
    return Run.of(scenario, scoring, network, request.rule_for(network), host)
