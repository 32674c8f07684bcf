"""Running out of disk, of Redis's memory and of a job's memory, each under a small cap."""

import socket
from contextlib import contextmanager

import psutil
import pytest
import redis

from tests.support.processes import Serve, until
from tests.support.samples import assert_problem, classes, libsvm_text, themed_text

JOB_BYTES = 600 << 20
ROWS = libsvm_text(*classes(rows=3000))


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    with Serve(tmp_path_factory.mktemp("exhaustion"), max_job_bytes=JOB_BYTES) as serve:
        yield serve
    assert "Traceback" not in serve.log, serve.log


@pytest.fixture(scope="module")
def dataset(serve):
    return serve.api.upload(ROWS)


@contextmanager
def files_of_at_most(size, process):
    before = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, before)


@contextmanager
def redis_with_room(serve, share_used):
    with redis.Redis(unix_socket_path=str(serve.data_dir / "redis" / "redis.sock")) as connection:
        # For a moment after it sends a model, a worker has a buffer of 1 MiB in Redis.
        until(lambda: all(int(client["tot-mem"]) < 100_000 for client in connection.client_list()))
        memory = connection.info("memory")
        used = memory["used_memory"] - memory["mem_not_counted_for_evict"]
        connection.config_set("maxmemory", int(used / share_used))
        try:
            yield
        finally:
            connection.config_set("maxmemory", 0)


def stored(serve):
    files = [*serve.data_dir.glob("datasets/*"), *serve.data_dir.glob("scratch/*")]
    return serve.api.get("/datasets").json(), sorted(files)


def test_an_upload_that_is_cut_short_stores_nothing(serve, dataset):
    before, body = stored(serve), ROWS.encode()
    part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="x"\r\n\r\n'
    for count, (headers, start) in enumerate(
        [
            (b"Content-Length: %d" % (2 * len(body)), b""),
            (b"Transfer-Encoding: chunked", b"%x\r\n" % len(body)),
            (b"Content-Length: 9999999\r\nContent-Type: multipart/form-data; boundary=b", part),
        ]
    ):
        with socket.create_connection(("127.0.0.1", serve.api.base_url.port)) as connection:
            head = b"POST /datasets HTTP/1.1\r\nHost: localhost\r\n%b\r\n\r\n" % headers
            connection.sendall(head + start + body)
        until(lambda count=count: serve.log.count("POST /datasets 400") > count)
    # A proxy may pass on what it got as a whole request, which lacks only the closing boundary.
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    assert serve.api.post("/datasets", content=part + body, headers=headers).status_code == 422
    assert stored(serve) == before


def test_a_full_disk_refuses_an_upload_and_stores_nothing(serve, dataset):
    before, more = stored(serve), ROWS * 8
    with files_of_at_most(200_000, serve.find("api")[0]):
        for body in ({"content": more}, {"files": {"file": more}}, {"files": {"file": ROWS * 3}}):
            assert_problem(serve.api.post("/datasets", **body), 507, "no_room", "disk")
    assert stored(serve) == before
    assert serve.api.upload(more)["rows"] == 24_000


def test_a_full_disk_costs_a_snapshot_and_not_the_job(serve, dataset):
    wide = {"hidden": [300, 300], "epochs": 2}
    serve.api.train("mlp", dataset, params=wide)
    with files_of_at_most(200_000, serve.engines()[0]):
        job = serve.api.train("mlp", dataset, params=wide, snapshot_every=1e-3)
    assert [warning["code"] for warning in job["warnings"]] == ["snapshot_skipped"]
    assert not list(serve.data_dir.glob(f"snapshots/{job['id']}*"))
    again = serve.api.submit("mlp", dataset, resume=job["id"], params={"epochs": 3})
    assert_problem(again, 422, "cannot_resume")


def test_a_model_that_finds_no_room_on_the_disk_fails_its_job(serve):
    notes = serve.api.upload(themed_text(3000), name="notes.text")
    with files_of_at_most(200_000, serve.workers()[0]):
        job = serve.api.submit("lda", notes, wait=120, params={"sweeps": 2}).json()
    assert (job["state"], job["error"]["code"], job["model"]) == ("failed", "no_room", None)
    assert not list(serve.data_dir.glob("models/*"))


def test_a_nearly_full_redis_refuses_new_work_and_finishes_the_old(serve, dataset):
    api, large = serve.api, {"hidden": [2000, 2000], "epochs": 1, "batch_size": 3000}
    ballast = api.train("mlp", dataset, params=large)
    blocker = api.start("ipm_pa", dataset, params={"epochs": 10**6})
    big, small = (
        api.submit("mlp", dataset, params=large).json(),
        api.submit("ipm_pa", dataset).json(),
    )
    with redis_with_room(serve, 0.92):
        assert api.job(blocker, wait=1.1)["state"] == "running"  # until the limit is noticed
        assert_problem(api.submit("ipm_pa", dataset), 507, "no_room", "maxmemory")
        assert_problem(api.post("/datasets", content="1 9:1"), 507, "no_room")
        api.post(f"/jobs/{blocker['id']}/cancel").raise_for_status()
        assert api.job(big, wait=60)["error"]["code"] == "no_room"
        assert api.job(small, wait=60)["state"] == "succeeded"
        api.delete(f"/models/{ballast['model']}").raise_for_status()
        until(lambda: api.submit("ipm_pa", dataset, wait=60).status_code == 200)


def test_a_job_waits_out_a_redis_that_is_quite_full(serve, dataset):
    api = serve.api
    ballast = api.train(
        "mlp", dataset, params={"hidden": [1500, 1500], "epochs": 1, "batch_size": 3000}
    )
    (engine,) = serve.engines()
    job = api.start("ipm_pa", dataset, params={"epochs": 10**6}, time_limit=1.5)
    engine.suspend()  # or the job might end before the cap is set
    with redis_with_room(serve, 1.2):
        engine.resume()
        assert_problem(api.submit("ipm_pa", dataset), 507, "no_room")
        assert api.job(job, wait=2.5)["state"] == "running"
        api.delete(f"/models/{ballast['model']}").raise_for_status()
        job = api.job(job, wait=30)
    assert (job["state"], job["attempt"]) == ("succeeded", 1)


def test_a_job_that_plainly_cannot_fit_is_refused_with_the_estimate(serve, dataset):
    reply = serve.api.submit("mlp", dataset, params={"hidden": [7000, 7000]})
    assert_problem(reply, 422, "too_large_to_train", "at least 750.", "has 600.0 MiB")


def test_a_job_that_outgrows_its_memory_fails_at_once_and_the_queue_moves_on(serve, dataset):
    greedy = {"hidden": [5000, 5000], "epochs": 100, "batch_size": 3000}
    job = serve.api.submit("mlp", dataset, wait=120, params=greedy).json()
    assert (job["error"]["code"], job["attempt"]) == ("out_of_memory", 1)
    assert "600.0 MiB" in job["error"]["detail"]
    serve.api.train("ipm_pa", dataset)


def test_a_full_redis_can_be_emptied_and_watched(serve, dataset):
    api = serve.api
    spare = api.upload("1 1:1\n0 77:1")
    done = api.train("ipm_pa", spare, promote="spare", labels={"kind": "spare"})
    running = api.start("ipm_pa", dataset, params={"epochs": 10**6})
    queued = api.submit("ipm_pa", dataset).json()
    cursor = api.get("/jobs?changed_since=now").json()["next"]
    with redis_with_room(serve, 3):
        assert_problem(api.submit("ipm_pa", dataset), 507, "no_room")
        assert 'fityard_jobs{state="queued"} 1' in api.get("/metrics").raise_for_status().text
        assert api.get("/readyz").status_code == 200
        for job in (queued, running):
            assert api.post(f"/jobs/{job['id']}/cancel").json()["state"] == "cancelled"
        for path in (
            f"/jobs/{done['id']}",
            "/aliases/spare",
            f"/models/{done['model']}",
            f"/datasets/{spare['id']}",
        ):
            assert (api.delete(path).status_code, api.get(path).status_code) == (204, 404)
        changes = api.get("/jobs", params={"changed_since": cursor, "fields": "state"}).json()
        assert changes["items"] == [
            {"id": queued["id"], "state": "cancelled"},
            {"id": running["id"], "state": "cancelled"},
            {"id": done["id"], "deleted": True},
        ]
        assert api.get("/jobs?label=kind:spare").json()["items"] == []
    api.train("ipm_pa", dataset)
