"""The whole shape of KDD Cup 2010 algebra, generated: from the file to a model over HTTP."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.harness import Row, best_of, duration, peak_growth, service, upload
from benchmarks.ipm_pa import sparse_file


def run(quick: bool) -> Iterator[Row]:
    rows, features = (840_000, 2_000_000) if quick else (8_400_000, 20_000_000)
    path = sparse_file(rows, features)
    with service() as serve:

        def phase(process: Any, work: Any) -> tuple[float, Any, str]:
            results = []
            peak = peak_growth(process, lambda: results.append(best_of(1, work)))
            return *results[0], f"{peak / 1e9:.2f} GB"

        reading, dataset, api_peak = phase(serve.find("api")[0], partial(upload, serve, path))
        train = partial(serve.api.train, "ipm_pa", dataset)
        training, job, engine_peak = phase(serve.engines()[0], train)
    shape = f"{rows:,} rows, {dataset['features']:,} distinct ids up to {features:,}"
    scores = (
        f"{job['metrics']['val_accuracy']:.2%}; baseline {job['metrics']['baseline_accuracy']:.2%}"
    )
    for what, seconds, peak, quality in [
        (f"upload and parse {path.stat().st_size / 1e9:.2f} GB: {shape}", reading, api_peak, ""),
        (f"10 epochs, shards: {job['params']['shards']}", training, engine_peak, scores),
    ]:
        yield Row(what, duration(seconds), "", f"peak memory {peak}", "", None, quality)
    yield Row("file to model", duration(reading + training), "", "", "", None, scores)
