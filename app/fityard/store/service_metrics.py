"""Counts and histograms for monitoring. They are in Redis, so every API process gives the same."""

import json
from bisect import bisect_left
from collections import defaultdict
from threading import Lock
from typing import NamedTuple, get_args

from fityard.schemas.jobs import Job, State
from fityard.store.redis import keys
from fityard.store.redis.clients import Pipeline, Redis
from fityard.store.redis.when_full import transact_when_full

Labels = tuple[str, ...]


class Histogram(NamedTuple):
    """A Redis hash of counts by labels and bucket. `bounds` are the buckets' upper limits."""

    key: str
    bounds: tuple[float, ...]

    def increments(self, labels: Labels, seconds: float) -> dict[tuple[Labels, int], float]:
        """Return what one observation adds: 1 to its bucket, and `seconds` to the sum at -1."""
        return {(labels, bisect_left(self.bounds, seconds)): 1, (labels, -1): seconds}

    def add(self, pipe: Pipeline, increments: dict[tuple[Labels, int], float]) -> None:
        """Apply increments in the caller's transaction."""
        for field, amount in increments.items():
            pipe.hincrbyfloat(self.key, json.dumps(field), amount)


JOB_BOUNDS = (0.01, 0.1, 1, 10, 60, 600, 3600, 21_600)
RUNS, WAITS = (Histogram(keys.histogram(name), JOB_BOUNDS) for name in ("runs", "waits"))
PREDICTIONS = Histogram(keys.histogram("predictions"), JOB_BOUNDS)
REQUESTS = Histogram(keys.histogram("requests"), (0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 30))


def count_end(pipe: Pipeline, job: Job) -> None:
    """Record how long a finished job waited and ran, in the transaction that ends it."""
    assert job.finished_at is not None
    started = job.started_at or job.finished_at
    WAITS.add(
        pipe, WAITS.increments((job.backend,), max((started - job.created_at).total_seconds(), 0))
    )
    labels = job.algorithm, job.state
    runs = PREDICTIONS if job.kind == "predict" else RUNS
    runs.add(pipe, runs.increments(labels, max((job.finished_at - started).total_seconds(), 0)))
    if job.output:
        pipe.hincrby(keys.OUTPUT_TOTALS, "rows", job.output.rows)
        pipe.hincrby(keys.OUTPUT_TOTALS, "bytes", sum(job.output.bytes.values()))


def count_deletion(pipe: Pipeline, job: Job) -> None:
    """Take a job's output from the stored bytes, in the transaction that deletes it."""
    if job.output:
        pipe.hincrby(keys.OUTPUT_TOTALS, "bytes", -sum(job.output.bytes.values()))


class ServiceMetrics:
    """Reads the figures for /metrics, and counts this process's requests."""

    def __init__(self, redis: Redis) -> None:
        self._redis, self._lock = redis, Lock()
        self._requests: defaultdict[tuple[Labels, int], float] = defaultdict(float)

    def count_request(self, labels: Labels, seconds: float) -> None:
        """Count a request in memory, so that it costs no visit to Redis."""
        with self._lock:
            for field, amount in REQUESTS.increments(labels, seconds).items():
                self._requests[field] += amount

    def flush(self) -> None:
        """Add the requests counted since the last call to the totals in Redis."""
        with self._lock:
            pending, self._requests = self._requests, defaultdict(float)
        transact_when_full(self._redis, lambda pipe: REQUESTS.add(pipe, pending))

    def read(self, histogram: Histogram) -> dict[Labels, dict[int, float]]:
        """Return each bucket's count for each set of labels. Bucket -1 holds the sum."""
        series: dict[Labels, dict[int, float]] = defaultdict(dict)
        for field, amount in self._redis.hgetall(histogram.key).items():
            labels, bucket = json.loads(field)
            series[tuple(labels)][bucket] = float(amount)
        return series

    def output_totals(self) -> tuple[int, int]:
        """Return the rows that predict jobs have written so far, and the bytes still stored."""
        rows, size = self._redis.hmget(keys.OUTPUT_TOTALS, "rows", "bytes")
        return int(rows or 0), int(size or 0)

    def by_state(self, kind: keys.Kind) -> dict[State, int]:
        """Return how many stored jobs, or sweeps, are in each state."""
        return {s: self._redis.zcard(keys.index(kind, "state", s)) for s in get_args(State)}
