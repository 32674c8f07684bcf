"""/metrics, for Prometheus, and the timing of requests."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import accumulate
from threading import Event
from typing import Any, get_args

import redis
from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fityard.api.context import App
from fityard.schemas.aliases import Alias
from fityard.schemas.base import now
from fityard.schemas.jobs import Backend
from fityard.schemas.models import ModelInfo
from fityard.store.redis.records import document, every
from fityard.store.service_metrics import (
    PREDICTIONS,
    REQUESTS,
    RUNS,
    WAITS,
    Histogram,
    ServiceMetrics,
)
from fityard.store.store import Store

FLUSH_SECONDS = 1.0
router = APIRouter(tags=["service"])


class RequestTimer:
    """Times each request until its answer starts. A long poll is labelled as held."""

    def __init__(self, app: ASGIApp, metrics: ServiceMetrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                # Only known routes and methods become labels, so that their number is bounded.
                route = scope.get("route")
                known = scope["method"] in (getattr(route, "methods", None) or ())
                name = (scope["method"], route.path) if route and known else ("other", "other")
                query = scope["query_string"]
                held = str(b"wait=" in query or b"require=" in query).lower()
                labels = (*name, str(message["status"]), held)
                self._metrics.count_request(labels, time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, timed)


def keep_flushing(metrics: ServiceMetrics, stopping: Event) -> None:
    """Send this process's request counts to Redis every second, until `stopping` is set."""
    while not stopping.wait(FLUSH_SECONDS):
        with suppress(redis.RedisError):
            metrics.flush()


class _StoreCollector(Collector):
    """Gives the figures in the store the form that Prometheus reads."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        metrics, workers = self._store.metrics, self._store.workers.with_jobs()
        depths = self._store.jobs.queues.depths()
        offered = {b: sum(b in worker.backends for worker in workers) for b in get_args(Backend)}
        busy = sum(worker.job is not None for worker in workers)
        yield _gauge("jobs", "Stored jobs.", "state", metrics.by_state("job"))
        yield _gauge("sweeps", "Stored sweeps.", "state", metrics.by_state("sweep"))
        yield _gauge("queue_depth", "Jobs that wait for a worker.", "backend", depths)
        queued: Counter[str] = Counter()
        for backend in get_args(Backend):
            queued.update({one.owner: one.length for one in self._store.jobs.queues.lines(backend)})
        yield _gauge("owner_queued_jobs", "Queued jobs, also those held by a cap.", "owner", queued)
        yield GaugeMetricFamily(
            "fityard_webhooks_pending", "Messages not yet delivered.", self._store.outbox.count()
        )
        yield from self._aliases()
        yield _gauge(
            "workers", "Live workers.", "state", {"busy": busy, "idle": len(workers) - busy}
        )
        yield _gauge("backend_workers", "Live workers that offer a back end.", "backend", offered)
        yield self._histogram(
            "job_duration", "From a training job's start to its end.", RUNS, "algorithm state"
        )
        yield self._histogram(
            "predict_job_duration", "The same for a predict job.", PREDICTIONS, "algorithm state"
        )
        rows, size = metrics.output_totals()
        yield CounterMetricFamily("fityard_predicted_rows", "Rows that predict jobs wrote.", rows)
        yield GaugeMetricFamily("fityard_output_bytes", "Stored outputs of predict jobs.", size)
        yield self._histogram("job_wait", "From a job's submission to its start.", WAITS, "backend")
        labels = "method route status held"
        yield self._histogram("request_duration", "Until the answer starts.", REQUESTS, labels)

    def _aliases(self) -> Iterator[Metric]:
        scores = GaugeMetricFamily(
            "fityard_alias_metric", "A metric of an alias's model.", labels=["alias", "metric"]
        )
        moved, trained, present = {}, {}, now()
        for fields in every(self._store.redis, "alias"):
            alias = Alias.model_validate_json(fields["doc"])
            if doc := document(self._store.redis, "model", alias.model):
                model = ModelInfo.model_validate_json(doc)
                moved[alias.name] = (present - alias.updated_at).total_seconds()
                trained[alias.name] = (present - model.created_at).total_seconds()
                for name, value in model.metrics.items():
                    if value is not None:
                        scores.add_metric([alias.name, name], value)
        yield scores
        yield _gauge("alias_age_seconds", "Since an alias was last set.", "alias", moved)
        yield _gauge("alias_model_age_seconds", "Since its model was stored.", "alias", trained)

    def _histogram(self, name: str, text: str, histogram: Histogram, labels: str) -> Metric:
        family = HistogramMetricFamily(f"fityard_{name}_seconds", text, labels=labels.split())
        bounds = [*(str(float(bound)) for bound in histogram.bounds), "+Inf"]
        for values, counts in sorted(self._store.metrics.read(histogram).items()):
            totals = accumulate(counts.get(bucket, 0) for bucket in range(len(bounds)))
            family.add_metric(values, list(zip(bounds, totals, strict=True)), counts[-1])
        return family


def _gauge(name: str, text: str, label: str, values: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"fityard_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def prometheus_metrics(app: App) -> Response:
    """Give the whole service's metrics. Scrape any one API process."""
    app.store.metrics.flush()
    return Response(generate_latest(_StoreCollector(app.store)), media_type=CONTENT_TYPE_LATEST)
