"""Prometheus metrics. Those of the queue come from the database, and so cover every worker."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from biasvar.store.activity import queue_statistics
from biasvar.store.broker import Broker
from biasvar.store.database import Database, UnavailableError
from biasvar.store.outbox import count_undelivered

MEDIA_TYPE = "text/plain; version=0.0.4"


class Metrics:
    def __init__(self, database: Database, broker: Broker) -> None:
        self._database = database
        self._broker = broker
        self._registry = CollectorRegistry()
        self._registry.register(self)
        self._requests = Histogram(
            "biasvar_http_request_seconds",
            "Time to answer a request in this process, waiting included.",
            ["operation", "status"],
            buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
            registry=self._registry,
        )

    def observe_request(self, operation: str, status: int, seconds: float) -> None:
        self._requests.labels(operation, status).observe(seconds)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        try:
            stored = list(self._stored())
        except UnavailableError:
            stored = []
        yield _gauge("database_up", "1 if the database answers.", bool(stored))
        yield _gauge("broker_up", "1 if the broker answers.", self._broker.is_up())
        yield from stored

    def _stored(self) -> Iterator[Metric]:
        with self._database.read() as connection:
            queue = queue_statistics(connection)
        yield _gauge("queued_experiments", "Experiments that are not final.", queue.experiments)
        yield _gauge("queue_depth", "Shards that wait for a worker.", queue.queued_shards)
        yield _gauge("running_shards", "Shards that are being computed.", queue.running_shards)
        yield _gauge("live_workers", "Workers with a recent heartbeat.", queue.workers)
        yield _gauge("worker_processes", "The processes of those workers.", queue.processes)
        yield HistogramMetricFamily(
            "biasvar_shard_seconds",
            "Time to compute a shard.",
            buckets=[
                (str(bound).replace("inf", "+Inf"), count) for bound, count in queue.shard_seconds
            ],
            sum_value=queue.shard_seconds_sum,
        )
        yield CounterMetricFamily(
            "biasvar_shard_failures", "Attempts lost with their process.", queue.lost_shards
        )
        finished = CounterMetricFamily(
            "biasvar_finished_experiments", "Experiments by final status.", labels=["status"]
        )
        for status, count in queue.finished.items():
            finished.add_metric([status], count)
        yield finished
        pending, abandoned = count_undelivered(self._database)
        yield _gauge("pending_webhooks", "Webhook calls that are still to be tried.", pending)
        yield _gauge("abandoned_webhooks", "Webhook calls that were given up.", abandoned)


def _gauge(name: str, description: str, value: float) -> Metric:
    return GaugeMetricFamily(f"biasvar_{name}", description, value)
