"""`fityard api` and `fityard worker`, on a Redis of their own with a password."""

import json
import re
import signal
import subprocess
from contextlib import ExitStack

import psutil
import pytest
import redis

from fityard.local.redis_server import private_redis
from fityard.settings import Settings
from tests.support.commands import FITYARD, fityard
from tests.support.processes import START_SECONDS, Api, Serve, environment, until
from tests.support.samples import classes, libsvm_text

ROWS, ENDLESS = libsvm_text(*classes(rows=4000)), {"epochs": 10**6}


class Deployment:
    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        _, url = stack.enter_context(private_redis(folder / "redis", Settings()))
        until((folder / "redis" / "redis.sock").exists)
        with redis.from_url(url) as connection:
            connection.config_set("requirepass", "redis-secret")
        self.settings = {"redis_url": url.replace("//", "//:redis-secret@"), "data_dir": folder}
        self._start("api", "--port", "0")
        url = until(lambda: re.search(r"listens at (\S+)", self.log))[1]
        self.api = stack.enter_context(Api(url))
        self.dataset = self.api.upload(ROWS)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def _start(self, *arguments):
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                [*FITYARD, *arguments], stdout=log, stderr=log, env=environment(**self.settings)
            )
        self._stack.callback(process.wait, 30)
        self._stack.callback(process.terminate)
        return process

    def add_workers(self, count):
        wanted = len(self.workers()) + count
        added = [self._start("worker", "--backends", "cpu", "--threads", "1") for _ in range(count)]
        until(lambda: len(self.workers()) == wanted, START_SECONDS)
        return added

    def workers(self):
        return self.api.get("/workers").json()["items"]


@pytest.fixture
def deployment(tmp_path):
    with ExitStack() as stack:
        yield Deployment(tmp_path, stack)


def test_workers_share_the_queue_and_one_that_stops_hands_its_job_over(deployment):
    api, dataset = deployment.api, deployment.dataset
    workers = deployment.add_workers(2)
    first, second = (api.start("ipm_pa", dataset, params=ENDLESS) for _ in range(2))
    assert {worker["job"] for worker in deployment.workers()} == {first["id"], second["id"]}

    for worker in workers:
        worker.send_signal(signal.SIGTERM)
    assert [worker.wait(30) for worker in workers] == [0, 0]
    left = api.job(first)
    assert (left["state"], deployment.workers()) == ("queued", [])
    assert (deployment.folder / "snapshots" / f"{first['id']}.1.npz").exists()  # none was due

    api.post(f"/jobs/{second['id']}/cancel")
    (worker,) = deployment.add_workers(1)
    until(lambda: api.job(first)["progress"] != left["progress"])
    assert api.job(first)["progress"]["done"] > left["progress"]["done"]

    # An engine that dies while it warms up is replaced too.
    api.post(f"/jobs/{first['id']}/cancel")
    seen = set()
    waiting = api.submit("ipm_pa", dataset, params=ENDLESS).json()
    until(lambda: api.job(waiting)["progress"])
    for _ in range(2):
        (engine,) = until(lambda: set(psutil.Process(worker.pid).children()) - seen)
        seen.add(engine)
        engine.kill()
    until(lambda: api.job(waiting)["attempt"] == 2)
    assert "redis-secret" not in deployment.log


def test_logs_are_json_with_request_and_job_ids_and_a_traceback(deployment):
    api = deployment.api
    deployment.add_workers(1)
    (deployment.folder / "datasets" / deployment.dataset["id"] / "indptr.npy").write_bytes(b"?")
    body = {"algorithm": "ipm_pa", "dataset": deployment.dataset["id"]}
    reply = api.post("/jobs?wait=60", json=body, headers={"X-Request-ID": "build-7"})
    job, broken = reply.json(), api.get(f"/datasets/{deployment.dataset['id']}/preview")
    assert (reply.headers["x-request-id"], job["error"]["code"]) == ("build-7", "internal_error")
    assert "Traceback" not in job["error"]["detail"] + broken.text
    assert broken.headers["x-request-id"] in broken.json()["detail"]

    until(lambda: deployment.log.count("Traceback") >= 2 and '"end"' in deployment.log)
    lines = [json.loads(line) for line in deployment.log.splitlines()[1:]]
    assert all({"time", "level", "role", "message"} <= line.keys() for line in lines)
    of_job = {line.get("action"): line for line in lines if line.get("job_id") == job["id"]}
    assert set(of_job) == {"accept", "start", None, "end"}
    assert (of_job["accept"]["request_id"], of_job[None]["role"]) == ("build-7", "engine")
    assert "Traceback" in of_job[None]["traceback"]
    of_request = [
        line for line in lines if line.get("request_id") == broken.headers["x-request-id"]
    ]
    assert "Traceback" in of_request[-1]["traceback"]


def test_a_wrong_redis_password_gets_one_line(deployment):
    wrong = deployment.settings["redis_url"].replace("secret", "guess")
    for role in (["api", "--port", 0], ["worker"]):
        result = fityard(*role, status=2, **deployment.settings | {"redis_url": wrong})
        assert result.stderr == "Redis refuses the password. Correct FITYARD_REDIS_URL.\n"


def test_a_worker_in_the_wrong_folder_takes_no_job(deployment):
    job = deployment.api.submit("ipm_pa", deployment.dataset).json()
    elsewhere = deployment.settings | {"data_dir": deployment.folder / "other"}
    assert "API's data folder" in fityard("worker", status=2, **elsewhere).stderr
    assert deployment.api.job(job)["state"] == "queued"


def test_the_log_names_a_redis_that_may_lose_records_and_an_outage_once(tmp_path):
    with Serve(tmp_path, tidy_seconds=0.2) as serve:
        assert "appendonly" not in serve.log
        with redis.from_url(f"unix://{serve.data_dir}/redis/redis.sock") as connection:
            connection.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
            connection.config_set("appendonly", "no")
            until(lambda: "noeviction" in serve.log and "appendonly yes" in serve.log)
        address = serve.data_dir / "redis" / "redis.sock"
        address.rename(address.with_name("away"))
        with redis.from_url(f"unix://{address.with_name('away')}") as connection:
            connection.client_kill_filter(skipme=True)
        until(lambda: serve.log.count("Waiting for Redis:") == 2)  # the API and the worker
        address.with_name("away").rename(address)
        until(lambda: serve.log.count("Redis works again") == 2)
        assert (serve.log.count("Waiting for Redis:"), "Traceback" in serve.log) == (2, False)
