"""The whole shape of KDD Cup 2010 algebra, generated: from the file to a model over HTTP."""

from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Row, duration, peak_growth, service, upload
from benchmarks.ipm_pa import sparse_file
from benchmarks.timing import timed


def run(quick: bool) -> Iterator[Row]:
    rows, features = (840_000, 2_000_000) if quick else (8_400_000, 20_000_000)
    path = sparse_file(rows, features)
    with service() as serve:
        read = partial(timed, upload, serve, path)
        api_peak, (reading, dataset) = peak_growth(serve.find("api")[0], read)
        train = partial(timed, serve.api.train, "ipm_pa", dataset)
        engine_peak, (training, job) = peak_growth(serve.engines()[0], train)
    shape = f"{rows:,} rows, {dataset['features']:,} distinct ids up to {features:,}"
    scores = (
        f"{job['metrics']['val_accuracy']:.2%}; baseline {job['metrics']['baseline_accuracy']:.2%}"
    )
    for what, seconds, peak, quality in [
        (f"upload and parse {path.stat().st_size / 1e9:.2f} GB: {shape}", reading, api_peak, ""),
        (f"10 epochs, shards: {job['params']['shards']}", training, engine_peak, scores),
    ]:
        yield Row(
            what, duration(seconds), "", f"peak memory {peak / 1e9:.2f} GB", "", None, quality
        )
    yield Row("file to model", duration(reading + training), "", "", "", None, scores)
