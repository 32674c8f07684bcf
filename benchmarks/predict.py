"""Predictions for a table: JSON rows beside `/healthz`, and a whole file beside polars."""

import json
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.generators.table import write_wide_table
from benchmarks.harness import Row, at_most, cached, duration, service, upload, within
from benchmarks.table_memory import table_file
from benchmarks.timing import take_turns, timed
from tests.support.processes import Serve

REQUESTS_A_TURN = 10
WIDE_ROWS, WIDE_SECONDS = 100, 0.2


def _medians(turns: int, *sides: Callable[[], object]) -> list[float]:
    """Return each side's median time. They take turns, and the first turn only warms them up.

    A turn has several requests, since `/healthz` is slower right after a prediction.
    """
    times: list[list[float]] = [[] for _ in sides]
    for _ in range(turns + 1):
        for side, own in zip(sides, times, strict=True):
            own += [timed(side).seconds for _ in range(REQUESTS_A_TURN)]
    return [statistics.median(own[REQUESTS_A_TURN:]) for own in times]


def _json_rows(serve: Serve, model: str, path: Path, count: int, target: float) -> Row:
    """Time a request with the file's first rows, as objects. Its body is written beforehand."""
    body = json.dumps({"rows": pl.read_csv(path, n_rows=count).drop("y").to_dicts()}).encode()

    def predict() -> None:
        serve.api.post(f"/models/{model}/predict", content=body).raise_for_status()

    def health() -> None:
        serve.api.get("/healthz").raise_for_status()

    ours, theirs = _medians(50 if count == 1 else 10, predict, health)
    what = "predict one row" if count == 1 else f"predict {count:,} rows as JSON"
    return at_most(what, ours, "`/healthz`", theirs, target)


def _predict_file(serve: Serve, model: str, path: Path) -> int:
    """Send a file, receive the whole answer as CSV, and return how many rows that has."""
    with path.open("rb") as file:
        reply = serve.api.post(
            f"/models/{model}/predict", files={"file": file}, headers={"Accept": "text/csv"}
        )
    return int(reply.raise_for_status().content.count(b"\n")) - 1


def predictions(serve: Serve, model: str, path: Path) -> Iterator[Row]:
    """Yield the rows for a `model` that was trained on a CSV file of `write_table`."""
    yield _json_rows(serve, model, path, 1, 2.5)
    yield _json_rows(serve, model, path, 1000, 15)
    ours, theirs = take_turns(
        5,
        partial(timed, _predict_file, serve, model, path),
        partial(timed, lambda: len(pl.read_csv(path))),
    )
    assert ours.result == theirs.result
    what = f"predict all {ours.result:,} rows, CSV to CSV"
    yield at_most(what, ours.seconds, "polars reading", theirs.seconds, 2.5)


def wide_predictions(serve: Serve, columns: int) -> Iterator[Row]:
    """Yield the rows for a table of 100 rows and very many columns of numbers."""
    write = partial(write_wide_table, rows=WIDE_ROWS, columns=columns)
    path = cached(f"wide-{WIDE_ROWS}-{columns}.csv", write)
    dataset = upload(serve, path)
    job = serve.api.train("lasso", dataset, target="y", params={"alpha": 0.5})
    row = pl.read_csv(path, n_rows=1).drop("y").to_dicts()
    for what, body in [("one JSON row", {"rows": row}), ("all rows", {"dataset": dataset["id"]})]:
        [fastest] = take_turns(5, partial(timed, serve.api.predict, job, **body))
        what = f"predict {what} of a stored {WIDE_ROWS} × {columns:,} table"
        yield within(what, fastest.seconds, WIDE_SECONDS)
    [fastest] = take_turns(3, partial(timed, _predict_file, serve, job["model"], path))
    yield Row("the same rows as a file", duration(fastest.seconds), "", "", "", None)


def run(quick: bool) -> Iterator[Row]:
    path = table_file(100_000 if quick else 1_000_000)
    with service() as serve:
        job = serve.api.train("lasso", upload(serve, path), target="y")
        yield from predictions(serve, job["model"], path)
        yield from wide_predictions(serve, 5000 if quick else 50_000)
