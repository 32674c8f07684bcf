"""A CSV file of numbers from upload to a Lasso model, beside pandas merely reading it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.generators.regression import make_regression
from benchmarks.harness import (
    Row,
    cached,
    duration,
    latencies_during,
    memory_within,
    peak_growth,
    service,
    upload,
    within,
)
from benchmarks.timing import Run, take_turns, timed
from tests.support.processes import Serve

FEATURES = 100


def _write(path: Path, rows: int, float_format: str | None) -> None:
    X, y, _ = make_regression(rows, FEATURES)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(path, index=False, float_format=float_format)


def _measure(serve: Serve, path: Path, rows: int, what: str) -> Iterator[Row]:
    peak, dataset = peak_growth(serve.find("api")[0], partial(upload, serve, path), mapped=False)

    def file_to_model() -> dict[str, Any]:
        nonlocal dataset
        dataset = upload(serve, path)
        return serve.api.train("lasso", dataset, target="y")

    def afresh() -> Run:
        # The service would recognise a file that it still has, and skip the parsing.
        serve.api.delete(f"/datasets/{dataset['id']}").raise_for_status()
        return timed(file_to_model)

    ours, theirs = take_turns(5, afresh, partial(timed, pd.read_csv, path))
    job = ours.result
    ratio = ours.seconds / theirs.seconds
    yield Row(
        f"{what}, upload to cross-validated model",
        duration(ours.seconds),
        f"pandas reading {duration(theirs.seconds)}",
        f"{ratio:.2f}× the time",
        "1.5×",
        ratio < 1.5,
        f"val_r2 {job['metrics']['val_r2']:.3f}; the best possible 0.75",
    )
    yield memory_within(f"{what}, ingest memory", peak, "its arrays", rows * (FEATURES + 1) * 8, 2)

    ingest = partial(upload, serve, path, name="again.csv")
    latencies, _ = latencies_during(ingest, serve, f"/jobs/{job['id']}?wait=0", 0.002)
    yield within(f"{what}, p99 of polls during ingest", float(np.quantile(latencies, 0.99)), 0.05)


def run(quick: bool) -> Iterator[Row]:
    rows = 10_000 if quick else 100_000
    for digits, float_format in ((17, None), (6, "%.6g")):
        write = partial(_write, rows=rows, float_format=float_format)
        path = cached(f"table-{rows}-{digits}.csv", write)
        with service() as serve:
            yield from _measure(serve, path, rows, f"{rows:,}×{FEATURES} with {digits} digits")
