"""A service on a bucket beside one on a folder. The S3 server shares their cores and their disk."""

from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Row, at_most, duration, service, upload
from benchmarks.table_memory import table_file
from benchmarks.timing import Run, take_turns, timed
from fityard.store.files.s3 import S3
from tests.support.processes import Serve
from tests.support.s3_server import S3Server

REPEATS = 5


def run(quick: bool) -> Iterator[Row]:
    rows = 100_000 if quick else 1_000_000
    path = table_file(rows)

    def uploading(serve: Serve) -> Run:
        """It is then deleted, or the service would recognise the file next time."""
        run = timed(upload, serve, path)
        serve.api.delete(f"/datasets/{run.result['id']}").raise_for_status()
        return run

    with (
        S3Server() as s3,
        s3.in_environment(),
        service(store_url=s3.new_url()) as on_bucket,
        service() as on_folder,
    ):
        both = on_bucket, on_folder
        ours, theirs = take_turns(REPEATS, *(partial(uploading, serve) for serve in both))
        what = f"upload of {rows:,} rows, {path.stat().st_size / 1e6:.0f} MB"
        yield at_most(what, ours.seconds, "folder", theirs.seconds, 1.5)

        datasets = [upload(serve, path) for serve in both]
        (cached,) = (on_bucket.data_dir / "cache" / "entries").iterdir()
        files = {f"alone/{file.name}": file for file in [*cached.iterdir(), path]}
        (run,) = take_turns(REPEATS, partial(timed, S3(s3.new_url(), 60).upload, files))
        size = sum(file.stat().st_size for file in files.values())
        yield Row(
            f"the server alone, taking its {size / 1e6:.0f} MB",
            "",
            duration(run.seconds),
            "",
            "",
            None,
        )

        for algorithm in ("lasso", "gam"):
            sides = (
                partial(timed, serve.api.train, algorithm, dataset, target="y")
                for serve, dataset in zip(both, datasets, strict=True)
            )
            ours, theirs = take_turns(REPEATS, *sides)
            is_same = ours.result["metrics"] == theirs.result["metrics"]
            quality = "equal metrics" if is_same else "other metrics"
            what = f"`{algorithm}` on the cached dataset, from request to answer"
            yield at_most(what, ours.seconds, "folder", theirs.seconds, 1.05, quality)
