"""Predict jobs that are cut off or cancelled, and their outputs in backups and under tidying."""

import io
import os
from contextlib import ExitStack
from datetime import timedelta

import httpx
import pandas as pd
import pytest

from fityard import Client
from fityard.client.connection import Connection
from fityard.client.downloads import download
from fityard.local.redis_server import private_redis
from fityard.maintenance.backup import back_up
from fityard.maintenance.janitor import Janitor
from fityard.maintenance.restore import restore
from fityard.maintenance.retention import expire
from fityard.schemas.jobs import Output, PredictOutcome
from fityard.settings import Settings
from fityard.store.files.outputs import file_name
from fityard.store.jobs.attempts import Lease
from fityard.store.jobs.job_store import Draft
from fityard.store.store import Store
from fityard.store.store_identity import paired
from tests.support.processes import until
from tests.support.samples import classes, libsvm_text


@pytest.fixture(scope="module")
def slow(serve):
    """A client, and a model and a dataset for which predicting takes a second or so."""
    with Client(serve.url) as client:
        text = libsvm_text(*classes(rows=500)).encode()
        model = client.train("mlp", text, params={"hidden": [600, 600], "epochs": 1})
        yield client, model, client.upload(text * 200)


def under_way(client, model, dataset):
    job = client.submit_predictions(model, dataset)
    progress = until(lambda: client.job(job).progress)
    assert 0 < progress.done < progress.total == dataset.rows
    return job


def test_a_job_whose_engine_is_killed_gives_the_same_rows(serve, slow):
    client, model, dataset = slow
    job = under_way(*slow)
    serve.engines()[0].kill()
    job = client.wait(job, 120)
    assert (job.state, job.attempt) == ("succeeded", 2)
    client.download_output(job, rows := io.BytesIO())
    ours = pd.read_csv(io.BytesIO(rows.getvalue()))
    # BLAS may round float32 otherwise with another number of threads.
    pd.testing.assert_frame_equal(ours, client.predict(model, dataset).to_pandas(), atol=1e-5)


def test_a_cancelled_job_stops_and_stores_nothing(serve, slow):
    client, model, _ = slow
    job = under_way(*slow)
    assert client.cancel(job).state == "cancelled"
    assert client.predict_job(model, b"1 1:1").output.rows == 1
    assert not list(serve.data_dir.glob(f"outputs/{job.id}*"))


@pytest.fixture
def queued(bench):
    """The bench's job, as a predict job that waits."""
    bench.jobs.cancel(bench.name)
    template = bench.job
    bench.jobs.delete(bench.name)
    fields = {"kind": "predict", "state": "queued", "finished_at": None}
    needs = [bench.store.datasets.get(template.dataset)]
    bench.jobs.create(Draft(template.model_copy(update=fields), needs, False, "admin"), 10, None)
    assert paired(bench.store)
    return bench


def store_output(bench, lease, text):
    with bench.store.folder.staging() as staged:
        for format in ("csv", "parquet"):
            (staged.path / file_name(format)).write_text(text)
        bench.jobs.outputs.put(bench.job.model_copy(update={"attempt": lease.attempt}), staged)


def deliver(bench, lease, text):
    store_output(bench, lease, text)
    output = Output(rows=2, columns=["prediction"], bytes={"csv": len(text), "parquet": len(text)})
    bench.attempts.deliver(lease, PredictOutcome(output=output, drift=[], warnings=[], timings={}))


def outputs(store):
    return [artifact.name for artifact in store.folder.artifacts.list("outputs")]


def test_only_the_attempt_that_succeeded_keeps_its_output(queued, tmp_path):
    first = queued.claim()
    queued.attempts.release(first, "it was taken for dead")
    deliver(queued, queued.claim(), "second")
    deliver(queued, first, "first")
    assert outputs(queued.store) == [f"{queued.name}-2"]
    assert queued.jobs.outputs.open(queued.job, "csv", ExitStack()).read_text() == "second"

    # These were stored by workers that died before they could tidy.
    store_output(queued, first, "first")
    (tmp_path / "outputs" / "job_0123456789abcdef-1").mkdir()
    for path in (tmp_path / "outputs").iterdir():
        os.utime(path, (0, 0))
    Janitor(queued.store, Settings()).tidy()
    assert outputs(queued.store) == [f"{queued.name}-2"]
    expire(queued.store, timedelta(0))
    assert (queued.jobs.find(queued.name), outputs(queued.store)) == (None, [])


def test_an_output_is_backed_up_and_restored(queued, tmp_path):
    deliver(queued, queued.claim(), "rows")
    assert back_up(queued.store, tmp_path / "backup.zip").lost == []
    with private_redis(tmp_path / "redis2", Settings()) as (_, url):
        store = Store(Settings(redis_url=url, data_dir=tmp_path / "other"))
        until(lambda: (tmp_path / "redis2" / "redis.sock").exists())
        restore(store, tmp_path / "backup.zip")
        assert (job := store.jobs.find(queued.name)) == queued.job
        assert store.jobs.outputs.open(job, "parquet", ExitStack()).read_text() == "rows"
        assert store.metrics.output_totals() == (2, 8)
    queued.jobs.outputs.remove(*Lease(queued.name, 1))
    [lost] = back_up(queued.store, tmp_path / "backup.zip").lost
    assert f"The output of {queued.name}" in lost


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_download_that_breaks_off_goes_on(tmp_path, takes_ranges):
    content, asked = bytes(range(100)), []

    def answer(request):
        asked.append(request.headers.get("range"))
        start = int(asked[-1][6:-1]) if takes_ranges and asked[-1] else 0

        def pieces():
            yield content[start : 40 * len(asked)]
            if len(asked) < 3:
                raise httpx.ReadError("cut")

        return httpx.Response(206 if start else 200, headers={"ETag": '"1"'}, content=pieces())

    connection = Connection("http://127.0.0.1", None, 5)
    connection._http = httpx.Client(base_url=connection.url, transport=httpx.MockTransport(answer))
    download(connection, "/rows", {}, tmp_path / "rows.csv")
    assert asked == [None, "bytes=40-", "bytes=80-"]
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [
        ("rows.csv", content)
    ]
