"""Rescoring a portfolio at set times. Celery beat has every worker look for those that are due."""

import logging
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from celery.schedules import ParseException, crontab

from knockon.graphstore import portfolios
from knockon.graphstore.connection import Store
from knockon.graphstore.jobs import records
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.models import model_record
from knockon.portfolio.errors import InputError, KnockonError
from knockon.workers.operations.score.options import ScoreOptions
from knockon.workers.operations.table import SCORE
from knockon.workers.runtime.cluster import Cluster, Once
from knockon.workers.runtime.files import models_of

logger = logging.getLogger(__name__)


def set_schedule(store: Store, name: str | None, schedule: str | None) -> dict[str, Any]:
    """Rescore with the active model at the times of a crontab line, or with None, never."""
    portfolio = portfolios.find(store, name)
    if schedule is not None:
        schedule = " ".join(schedule.split())
        next_time(schedule, store.now())
        model_record(store, portfolio, None)
    portfolios.set_schedule(store, portfolio, schedule)
    return schedule_of(portfolios.find(store, portfolio.name))


def schedule_of(portfolio: Portfolio) -> dict[str, Any]:
    due = portfolio.schedule and next_time(portfolio.schedule, portfolio.schedule_checked)
    return {"portfolio": portfolio.name, "schedule": portfolio.schedule, "next": due}


def next_time(schedule: str, after: int) -> datetime:
    """The first time of a crontab line that follows so many milliseconds since 1970."""
    start = datetime.fromtimestamp(after // 60_000 * 60, UTC)
    try:
        times = crontab.from_string(schedule)
        times.nowfun = lambda: start
        return start + max(times.remaining_estimate(start), timedelta(minutes=1))
    except (ValueError, ParseException, RuntimeError):
        raise InputError(
            f"{schedule!r} is not a schedule. Give the minute, hour, day of the month, month and "
            "day of the week, in UTC: '30 5 * * mon-fri' is 05:30 on working days."
        ) from None


def submit_due(cluster: Cluster) -> None:
    """Times that passed while none could start are made up for by one job, whoever notices."""
    now = cluster.store.now()
    for portfolio in portfolios.heads(cluster.store):
        due = schedule_of(portfolio)["next"]
        series = f"schedule {portfolio.owner}"
        if not due or due.timestamp() * 1000 > now or records.has_open(cluster.store, series):
            continue
        if models_of(cluster.files, portfolio).has(str(portfolio.active_model)):  # else not ours
            try:
                order = SCORE.order(cluster, portfolio.name, ScoreOptions())
                cluster.submit(replace(order, series=series), Once(f"{series} {due}"))
                portfolios.mark_schedule_served(cluster.store, portfolio, now)
            except KnockonError as error:
                logger.warning("%s cannot be rescored yet: %s", portfolio.name, error)
