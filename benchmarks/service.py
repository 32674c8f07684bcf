"""The service's own overhead, the command line, and a second worker."""

import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.harness import Row, cached, cancelling, duration, service, speedup, within
from benchmarks.timing import take_turns, timed
from tests.support.commands import EXAMPLES, fityard
from tests.support.processes import Serve, until
from tests.support.samples import classes, libsvm_text


def _median(times: int, run: Callable[[], object]) -> float:
    return statistics.median(timed(run).seconds for _ in range(times))


def census_file() -> Path:
    """Return the file a9a, or else one of generated rows of its size."""
    real = Path(os.environ.get("FITYARD_TEST_DATA", "")) / "libsvm" / "a9a.gz"
    if real.exists():
        return real
    X, y = classes(rows=32_561, features=123, density=0.11)
    return cached("like-a9a.svm", lambda path: path.write_text(libsvm_text(1 * (X != 0), y)))


def _command_line(serve: Serve, repeats: int) -> Iterator[Row]:
    train = ["train", "ipm_pa", census_file()]

    def afresh() -> float:
        seconds = timed(fityard, *train, url=serve.url).seconds
        serve.api.delete(f"/datasets/{serve.api.get('/datasets').json()['items'][0]['id']}")
        return seconds

    yield within("`fityard --help`", _median(repeats, partial(fityard, "--help")), 0.3)
    what = f"`fityard train` on {census_file().name}"
    yield within(f"{what}, with its upload", statistics.median(afresh() for _ in range(repeats)), 1)
    yield within(f"{what}, `--local`", _median(repeats, partial(fityard, *train, "--local")), 5)


def _queue(workers: int, jobs: int) -> float:
    """Return the seconds in which some workers finish a queue of jobs, as the best of two."""
    with service("--workers", str(workers)) as serve:
        api, dataset = serve.api, serve.api.upload(libsvm_text(*classes(rows=8000)))
        until(lambda: len(api.get("/workers").json()["items"]) == workers, 300)
        fields = {"params": {"epochs": 100, "degree": 2}, "threads": 1}

        def work_through() -> None:
            for job in [api.submit("ipm_pa", dataset, **fields).json() for _ in range(jobs)]:
                assert api.job(job, wait=280)["state"] == "succeeded"

        [fastest] = take_turns(2, partial(timed, work_through))
        return fastest.seconds


def _first_result(algorithm: str, *arguments: object) -> float:
    """Time `train --local` with no compiled kernel, as after an install."""
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        return timed(fityard, "train", algorithm, *arguments, "--local").seconds


def run(quick: bool) -> Iterator[Row]:
    repeats, jobs = (1, 6) if quick else (5, 30)
    with service() as serve:
        dataset = serve.api.upload(libsvm_text(*classes(rows=270, features=13, density=1)))
        tiny = _median(200, partial(serve.api.train, "ipm_pa", dataset))
        yield within("a 270-row job, submit to done", tiny, 0.012)
        yield cancelling(serve, serve.api.start("ipm_pa", dataset, params={"epochs": 10**6}))
        yield from _command_line(serve, repeats)
        starts = []
        for _ in range(repeats):
            serve.stop()
            starts.append(timed(serve.start).seconds)
        yield within("a second `serve`, to ready", statistics.median(starts), 3)
    first = _first_result("ipm_pa", EXAMPLES / "classes.svm")
    yield within("the first result after an install, of `ipm_pa`", first, 15)
    first = _first_result("gam", EXAMPLES / "readings.csv", "--target", "yield")
    yield Row("the same of `gam`", duration(first), "", "", "", None)
    what = f"{jobs} one-thread jobs on two workers"
    yield speedup(what, _queue(2, jobs), "one worker", _queue(1, jobs), 1.8)
