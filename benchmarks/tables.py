"""A CSV file from upload to a Lasso model, beside pandas merely reading it."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.generators.regression import make_regression
from benchmarks.harness import Row, best_of, cached, duration, peak_growth, service, upload, within
from tests.support.processes import Api


def _write(path: Path, rows: int, digits: str | None) -> None:
    X, y, _ = make_regression(rows, 100)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(path, index=False, float_format=digits)


def run(quick: bool) -> Iterator[Row]:
    rows = 10_000 if quick else 100_000
    for what, digits in (("17 digits", None), ("6 digits", "%.6g")):
        path = cached(
            f"table-{rows}-{what[:2].strip()}.csv", partial(_write, rows=rows, digits=digits)
        )
        with service() as serve, Api(serve.url) as poller, ThreadPoolExecutor(1) as pool:
            peak = peak_growth(serve.find("api")[0], partial(upload, serve, path), mapped=False)
            datasets, polls = [upload(serve, path)], []
            job = serve.api.train("lasso", datasets[0], target="y")
            ours = theirs = float("inf")
            for _ in range(5):
                serve.api.delete(f"/datasets/{datasets[-1]['id']}")
                started = time.perf_counter()
                datasets.append(upload(serve, path))
                serve.api.train("lasso", datasets[-1], target="y")
                ours = min(ours, time.perf_counter() - started)
                theirs = min(theirs, best_of(1, partial(pd.read_csv, path))[0])
            ingest = pool.submit(upload, serve, path, name="again.csv")
            while not ingest.done():
                polls.append(best_of(1, partial(poller.job, job))[0])
                time.sleep(0.002)
        size, ratio = f"{rows:,}×100 with {what}", ours / theirs
        times = duration(ours), f"pandas reading {duration(theirs)}", f"{ratio:.2f}× the time"
        yield Row(
            f"{size}, upload to cross-validated model",
            *times,
            "1.5×",
            ratio < 1.5,
            f"val_r2 {job['metrics']['val_r2']:.3f}; the best possible 0.75",
        )
        ratio, arrays = peak / (rows * 808), f"its arrays {rows * 808 / 1e6:.0f} MB"
        yield Row(
            f"{size}, ingest memory",
            f"{peak / 1e6:.0f} MB",
            arrays,
            f"{ratio:.2f}×",
            "2×",
            ratio < 2,
        )
        slowest = float(np.quantile(polls, 0.99))
        yield within(f"{size}, p99 of polls during ingest", slowest, 0.05)
