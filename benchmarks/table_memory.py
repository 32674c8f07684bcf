"""The engine's memory on tables: beside the stored table, and on one far above its limit."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.generators.table import LEVELS, write_table
from benchmarks.harness import (
    Row,
    cached,
    duration,
    growth,
    megabytes,
    peak_growth,
    service,
    upload,
)
from fityard.data.table import CELLS_FILE
from tests.support.processes import Serve

FIVE_CATEGORIES = (10, 10, 100, 100, 1000)
LIMIT = 512 << 20
# Each algorithm's headline metric, and its parameters.
JOBS: dict[str, tuple[str, dict[str, Any]]] = {
    "ipm_pa": ("val_accuracy", {"epochs": 2}),
    "lasso": ("val_r2", {}),
    "gam": ("val_r2", {}),
    "mlp": ("val_r2", {"epochs": 1, "hidden": [32], "batch_size": 512}),
}


def table_file(
    rows: int, numbers: int = 18, levels: Sequence[int] = LEVELS, classes: bool = False
) -> Path:
    """Return a CSV file of `generators.table`."""
    name = "-".join(map(str, ["mixed", rows, numbers, *levels, classes]))
    write = partial(write_table, rows=rows, numbers=numbers, levels=levels, classes=classes)
    return cached(f"{name}.csv", write)


def _stored_bytes(serve: Serve) -> int:
    """Return the size of the service's only table."""
    [cells] = serve.data_dir.rglob(CELLS_FILE)
    return cells.stat().st_size


def _train(serve: Serve, algorithm: str, dataset: dict[str, Any]) -> dict[str, Any]:
    return serve.api.train(algorithm, dataset, target="y", params=JOBS[algorithm][1])


def _quality(algorithm: str, job: dict[str, Any]) -> str:
    metric = JOBS[algorithm][0]
    return f"{metric} {job['metrics'][metric]:.4f}"


def _peak(algorithm: str, rows: int) -> tuple[int, int, dict[str, Any]]:
    """Return a fresh engine's rise with mapped files, the stored table's size, and the job."""
    path = table_file(rows, 8, FIVE_CATEGORIES, classes=algorithm == "ipm_pa")
    with service() as serve:
        dataset = upload(serve, path)
        peak, job = peak_growth(serve.engines()[0], partial(_train, serve, algorithm, dataset))
        return peak, _stored_bytes(serve), job


def _beside_the_table(rows: int) -> Iterator[Row]:
    for algorithm in JOBS:
        peak, stored, job = _peak(algorithm, rows)
        what = f"`{algorithm}`, {rows:,} rows with five categories: memory"
        sizes, ratio = (megabytes(peak), f"the table {megabytes(stored)}"), peak / stored
        yield Row(what, *sizes, f"{ratio:.2f}×", "1.5×", ratio <= 1.5, _quality(algorithm, job))
        yield growth(what, peak, _peak(algorithm, rows // 10)[0], megabytes)


def _out_of_core(rows: int, algorithms: list[str], classes: bool) -> Iterator[Row]:
    """Train under the limit, which counts the whole engine, but no mapped file."""
    with service(max_job_bytes=LIMIT) as serve:
        dataset = upload(serve, table_file(rows, classes=classes))
        stored, engine = _stored_bytes(serve), serve.engines()[0]
        for algorithm in algorithms:
            memory = engine.memory_info()
            train = partial(_train, serve, algorithm, dataset)
            rise, job = peak_growth(engine, train, mapped=False)
            peak = memory.rss - memory.shared + rise
            yield Row(
                f"`{algorithm}` on a table of {megabytes(stored)}: memory",
                megabytes(peak),
                "",
                f"{peak / LIMIT:.2f}× the limit",
                "512 MiB",
                peak < LIMIT,
                f"{_quality(algorithm, job)}, in {duration(job['timings']['train'])}",
            )


def run(quick: bool) -> Iterator[Row]:
    scale = 10 if quick else 1
    yield from _beside_the_table(2_000_000 // scale)
    yield from _out_of_core(10_000_000 // scale, ["ipm_pa"], classes=True)
    yield from _out_of_core(10_000_000 // scale, ["lasso", "mlp"], classes=False)
