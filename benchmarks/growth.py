"""Each algorithm at one size and at ten times that: time, peak memory and quality."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.generators.regression import make_regression
from benchmarks.harness import Row, cached, duration, peak_growth, service, upload
from benchmarks.ipm_pa import sparse_file
from benchmarks.lda import corpus_file
from benchmarks.trend_filter import square_wave

LINEAR = 12.5  # the most that ten times the size may cost and still count as linear


def _dense(rows: int) -> Path:
    def write(path: Path) -> None:
        X, y, _ = make_regression(rows, 100)
        np.savez(path, X=X, y=y)

    return cached(f"dense-{rows}-100.npz", write)


def _signal(points: int) -> Path:
    write = partial(np.savez, X=np.empty((points, 0)), y=square_wave(points))
    return cached(f"signal-{points}.npz", write)


class Problem(NamedTuple):
    what: str
    size: int
    file: Callable[[int], Path]
    params: dict[str, Any]
    metric: str
    has_target: bool = False


PROBLEMS = {
    "ipm_pa": Problem(
        "rows, 2.5 features a row",
        1_000_000,
        lambda rows: sparse_file(rows, rows * 5 // 2),
        {"shards": 1},
        "val_accuracy",
        True,
    ),
    "lasso": Problem("rows × 100, with CV", 500_000, _dense, {}, "val_r2"),
    "generalized_lasso": Problem("rows × 100", 500_000, _dense, {"alpha": 0.01}, "val_r2"),
    "trend_filter": Problem(
        "points, order 1", 1_000_000, _signal, {"order": 1, "lam": 1e3}, "knots"
    ),
    "lda": Problem(
        "tokens, 16 topics, 10 sweeps",
        20_000_000,
        corpus_file,
        {"topics": 16, "sweeps": 10},
        "perplexity",
        True,
    ),
    "mlp": Problem(
        "rows × 100, 3 epochs", 500_000, _dense, {"epochs": 3, "batch_size": 256}, "val_r2"
    ),
}


def _measure(algorithm: str, size: int, repeats: int) -> tuple[float, int, float]:
    """Return the training time, the rise of a fresh engine's memory, and the metric."""
    problem, jobs = PROBLEMS[algorithm], []
    with service() as serve:
        dataset = upload(serve, problem.file(size))

        def train() -> None:
            jobs.append(serve.api.train(algorithm, dataset, params=problem.params))

        peak = peak_growth(serve.engines()[0], train)
        for _ in range(repeats):
            train()
    return min(job["timings"]["train"] for job in jobs), peak, jobs[0]["metrics"][problem.metric]


def run(quick: bool) -> Iterator[Row]:
    for algorithm, problem in PROBLEMS.items():
        if quick and not problem.has_target:
            continue
        size = problem.size // (10 if quick else 1)
        small, large = (_measure(algorithm, n, 0 if quick else 2) for n in (size // 10, size))
        quality = f"{problem.metric} {large[2]:.4g}; a tenth {small[2]:.4g}"
        for k, (measure, show) in enumerate([("time", duration), ("memory", _megabytes)]):
            what = f"`{algorithm}`, {size:,} {problem.what}: {measure}"
            ratio, values = (
                large[k] / max(small[k], 1e-9),
                (show(large[k]), f"a tenth {show(small[k])}"),
            )
            goal = (f"under {LINEAR}×", ratio < LINEAR) if problem.has_target else ("", None)
            yield Row(what, *values, f"{ratio:.1f}×", *goal, "" if k else quality)


def _megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"
