"""What Prometheus is told: of this server's requests, and of the cluster's jobs and workers."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from knockon.graphstore.jobs import records
from knockon.portfolio.errors import Unavailable
from knockon.workers.runtime.broker import CPU_QUEUE, GPU_QUEUE, QUICK_QUEUE
from knockon.workers.runtime.cluster import Cluster

REQUEST_SECONDS = Histogram(
    "knockon_http_request_seconds", "Time to answer.", ["method", "route", "status"], registry=None
)


class _ClusterCollector(Collector):
    """A service that is down shows as such, and takes only its own figures with it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def collect(self) -> Iterator[Metric]:
        up = GaugeMetricFamily("knockon_up", "Whether a service answers.", labels=["service"])
        for service, figures in (("neo4j", self._of_jobs), ("broker", self._of_queues)):
            try:
                yield from figures()
                up.add_metric([service], 1)
            except Unavailable:
                up.add_metric([service], 0)
        yield up

    def _of_jobs(self) -> list[Metric]:
        counts = GaugeMetricFamily("knockon_jobs", "Jobs on record.", labels=["kind", "state"])
        for kind, state, count in records.counts(self._cluster.store):
            counts.add_metric([kind, state], count)
        return [counts]

    def _of_queues(self) -> list[Metric]:
        broker = self._cluster.broker
        workers = GaugeMetricFamily("knockon_workers", "Live workers.", labels=["queue"])
        waiting = GaugeMetricFamily("knockon_queue_length", "Waiting messages.", labels=["queue"])
        for queue in (CPU_QUEUE, GPU_QUEUE, QUICK_QUEUE):
            workers.add_metric([queue], broker.workers(queue))
            waiting.add_metric([queue], len(broker.waiting(queue)))
        return [workers, waiting] if self._cluster.store.scope is None else [workers]


def exposition(cluster: Cluster) -> bytes:
    """Whoever sees only some portfolios is told of no work on the others."""
    registry = CollectorRegistry()
    if cluster.store.scope is None:
        registry.register(REQUEST_SECONDS)
    registry.register(_ClusterCollector(cluster))
    return generate_latest(registry)
