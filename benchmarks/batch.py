"""Predict jobs on a large table beside polars, which only reads it, and what `explain` adds."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.harness import Row, at_most, megabytes, peak_growth, service, upload
from benchmarks.table_memory import table_file
from benchmarks.timing import Run, take_turns, timed
from tests.support.processes import Serve

MOST_BYTES = 1e9
TRAINING_ROWS, EXPLAINED_ROWS = 100_000, 200_000
# Each algorithm's parameters, and whether it learns classes.
MODELS: dict[str, tuple[dict[str, Any], bool]] = {
    "lasso": ({"alpha": 0.001}, False),
    "ipm_pa": ({"epochs": 2}, True),
    "gam": ({}, False),
}


def _trained(serve: Serve, algorithm: str) -> str:
    params, classes = MODELS[algorithm]
    dataset = upload(serve, table_file(TRAINING_ROWS, classes=classes))
    return str(serve.api.train(algorithm, dataset, target="y", params=params)["model"])


def _job(serve: Serve, model: str, dataset: dict[str, Any], **fields: Any) -> Run:
    """Time a job from its request to its end. It is then deleted, with its output."""
    path, body = f"/models/{model}/predictions?require=pass", {"dataset": dataset["id"], **fields}
    seconds, reply = timed(serve.api.post, path, json=body)
    job = reply.raise_for_status().json()
    serve.api.delete(f"/jobs/{job['id']}").raise_for_status()
    return Run(seconds, job["output"])


def _jobs(serve: Serve, models: dict[str, str], path: Path) -> Iterator[Row]:
    dataset, engine = upload(serve, path), serve.engines()[0]
    for algorithm, keep in ("lasso", []), ("lasso", ["day", "c0"]), ("ipm_pa", []):
        job = partial(_job, serve, models[algorithm], dataset, keep=keep)
        before = engine.memory_info().rss
        rise, _ = peak_growth(engine, job)
        ours, theirs = take_turns(3, job, partial(timed, lambda: len(pl.read_csv(path))))
        assert ours.result["rows"] == theirs.result
        what = f"a predict job, `{algorithm}`, {theirs.result:,} rows"
        what += ", keeping two columns" if keep else ""
        written = f"{megabytes(ours.result['bytes']['csv'])} of CSV, and Parquet"
        yield at_most(what, ours.seconds, "polars reading", theirs.seconds, 2.5, written)
        peak = before + rise  # the whole engine, with the mapped pages of the dataset
        result = f"{peak / MOST_BYTES:.2f}× the target"
        yield Row("the same: memory", megabytes(peak), "", result, "1 GB", peak < MOST_BYTES)


def _explained(serve: Serve, models: dict[str, str], rows: int) -> Iterator[Row]:
    dataset = upload(serve, table_file(rows))

    def predict(model: str, accept: str, **query: int) -> None:
        body, headers = {"dataset": dataset["id"]}, {"Accept": accept}
        path = f"/models/{model}/predict"
        serve.api.post(path, json=body, headers=headers, params=query).raise_for_status()

    for algorithm, model in models.items():
        for name, accept in ("JSON", "application/json"), ("CSV", "text/csv"):
            plain = partial(timed, predict, model, accept)
            ours, theirs = take_turns(5, partial(plain, explain=3), plain)
            what = f"`explain=3`, `{algorithm}`, {rows:,} stored rows as {name}"
            yield at_most(what, ours.seconds, "a plain predict", theirs.seconds, 3)


def run(quick: bool) -> Iterator[Row]:
    with service() as serve:
        models = {algorithm: _trained(serve, algorithm) for algorithm in MODELS}

        yield from _jobs(serve, models, table_file(1_000_000 if quick else 10_000_000))
        yield from _explained(serve, models, EXPLAINED_ROWS)
