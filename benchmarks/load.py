"""The service under load: a backlog, a large prediction, and many uploads at once."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import (
    Row,
    cached,
    duration,
    latencies_during,
    megabytes,
    peak_growth,
    service,
    upload,
    within,
)
from benchmarks.timing import timed
from tests.support.processes import Serve, until
from tests.support.samples import classes, libsvm_text

LEASE = 3  # seconds
PAUSE = 0.01  # seconds between the requests whose latency is measured


def _cpu_seconds(serve: Serve) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in serve.descendants())


def _backlog(count: int) -> Iterator[Row]:
    with service(lease_seconds=LEASE, max_queued_jobs=count + 1) as serve:
        api = serve.api
        dataset = api.upload(libsvm_text(*classes()))
        for _ in range(count):
            api.submit("mlp", dataset, backend="cuda").raise_for_status()
        time.sleep(2)
        before = _cpu_seconds(serve)
        time.sleep(10)
        share = (_cpu_seconds(serve) - before) / 10
        what = f"{count:,} jobs wait for `cuda`"
        yield Row(f"{what}: the idle service", f"{share:.1%} of a core", "", "", "5%", share < 0.05)

        job = api.start("ipm_pa", dataset, params={"epochs": 10**6})
        serve.workers()[0].kill()

        def recovered() -> bool:
            current = api.job(job)
            return current["state"] == "queued" or current["attempt"] > 1

        seconds = timed(until, recovered, 120).seconds
        yield within(f"{what}: a killed worker's job is queued again", seconds, 2 * LEASE)


def _write_table(path: Path, rows: int) -> None:
    X = np.random.default_rng(0).normal(size=(rows, 5))
    table = np.column_stack([X, X[:, 0] > X[:, 1]])
    np.savetxt(path, table, "%.4g", ",", header="a,b,c,d,e,y", comments="")


def _table(rows: int) -> Path:
    return cached(f"five-numbers-{rows}.csv", partial(_write_table, rows=rows))


def _predicting(serve: Serve, rows: int) -> Iterator[Row]:
    model = serve.api.train("ipm_pa", upload(serve, _table(1000)), target="y")["model"]
    as_json = np.random.default_rng(0).normal(size=(rows // 4, 5)).round(4).tolist()
    for what, body in [
        (f"{rows:,} stored rows", json.dumps({"dataset": upload(serve, _table(rows))["id"]})),
        (f"{rows // 4:,} rows in JSON", json.dumps({"rows": as_json})),
    ]:

        def predict(body: str = body) -> None:
            with serve.api.stream("POST", f"/models/{model}/predict", content=body) as reply:
                for _ in reply.raise_for_status().iter_raw():
                    pass

        probing = partial(latencies_during, predict, serve, "/healthz", PAUSE)
        peak, (latencies, seconds) = peak_growth(serve.find("api")[0], probing, mapped=False)
        cost = f"they take {duration(seconds)} and {megabytes(peak)}"
        yield within(
            f"the slowest `/healthz` while {what} are predicted", max(latencies), 0.25, cost
        )


def _uploading(serve: Serve, count: int, rows: int) -> Row:
    file = _table(rows)

    def upload_all() -> None:
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(lambda k: upload(serve, file, name=f"{k}.csv"), range(count)))

    latencies, seconds = latencies_during(upload_all, serve, "/workers", PAUSE)
    what = f"the slowest `/workers` during {count} uploads of {megabytes(file.stat().st_size)}"
    return within(what, max(latencies), 1, f"they take {duration(seconds)}")


def run(quick: bool) -> Iterator[Row]:
    scale = 10 if quick else 1
    yield from _backlog(10_000 // scale)
    with service() as serve:
        yield from _predicting(serve, 2_000_000 // scale)
        yield _uploading(serve, 100, 300_000 // scale)
