"""Each algorithm at one size and at ten times that: time, peak memory and quality."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.generators.regression import make_regression
from benchmarks.harness import (
    LINEAR,
    Row,
    cached,
    duration,
    growth,
    megabytes,
    peak_growth,
    service,
    training,
    upload,
)
from benchmarks.ipm_pa import sparse_file
from benchmarks.lda import corpus_file
from benchmarks.timing import Run
from benchmarks.trend_filter import square_wave


def _dense(rows: int) -> Path:
    def write(path: Path) -> None:
        X, y, _ = make_regression(rows, 100)
        np.savez(path, X=X, y=y)

    return cached(f"dense-{rows}-100.npz", write)


def _signal(points: int) -> Path:
    write = partial(np.savez, X=np.empty((points, 0)), y=square_wave(points))
    return cached(f"signal-{points}.npz", write)


class Workload(NamedTuple):
    """An algorithm's job. `size` counts the units of `what`, and `file` makes data of any size."""

    what: str
    size: int
    file: Callable[[int], Path]
    params: dict[str, Any]
    metric: str
    time_target: float = LINEAR


WORKLOADS = {
    "ipm_pa": Workload(
        "rows, 2.5 features a row",
        1_000_000,
        lambda rows: sparse_file(rows, rows * 5 // 2),
        {"shards": 1},
        "val_accuracy",
    ),
    "lasso": Workload("rows × 100, with CV", 500_000, _dense, {}, "val_r2"),
    "generalized_lasso": Workload("rows × 100", 500_000, _dense, {"alpha": 0.01}, "val_r2"),
    "trend_filter": Workload(
        "points, order 1", 1_000_000, _signal, {"order": 1, "lam": 1e3}, "knots", time_target=12
    ),
    "lda": Workload(
        "tokens, 16 topics, 10 sweeps",
        20_000_000,
        corpus_file,
        {"topics": 16, "sweeps": 10},
        "perplexity",
    ),
    "gam": Workload("rows × 100", 500_000, _dense, {}, "val_r2"),
    "mlp": Workload(
        "rows × 100, 3 epochs", 500_000, _dense, {"epochs": 3, "batch_size": 256}, "val_r2"
    ),
}


def _measure(algorithm: str, size: int, repeats: int) -> tuple[int, Run]:
    """Return the rise of a fresh engine's memory in its first job, and the fastest of its jobs."""
    workload = WORKLOADS[algorithm]
    with service() as serve:
        dataset = upload(serve, workload.file(size))
        train = partial(training, serve, algorithm, dataset, params=workload.params)
        peak, first = peak_growth(serve.engines()[0], train)
        runs = [first, *(train() for _ in range(repeats - 1))]
    return peak, min(runs, key=lambda run: run.seconds)


def run(quick: bool) -> Iterator[Row]:
    scale, repeats = (10, 1) if quick else (1, 3)
    for algorithm, workload in WORKLOADS.items():
        size = workload.size // scale
        tenth_peak, tenth = _measure(algorithm, size // 10, repeats)
        whole_peak, whole = _measure(algorithm, size, repeats)
        scores = [run.result["metrics"][workload.metric] for run in (whole, tenth)]
        quality = f"{workload.metric} {scores[0]:.4g}; a tenth {scores[1]:.4g}"
        what = f"`{algorithm}`, {size:,} {workload.what}"
        times = whole.seconds, tenth.seconds
        yield growth(f"{what}: time", *times, duration, quality, workload.time_target)
        yield growth(f"{what}: memory", whole_peak, tenth_peak, megabytes)
