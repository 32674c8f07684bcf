"""Processes that die or freeze in the middle of a job."""

import pytest

from tests.support.processes import running, until
from tests.support.samples import assert_problem, classes, libsvm_text

SECONDS_LONG = {"epochs": 1000, "degree": 2}


@pytest.fixture(scope="module")
def dataset(serve):
    return serve.api.upload(libsvm_text(*classes(rows=8000)))


@pytest.fixture(scope="module")
def undisturbed(serve, dataset):
    return serve.api.train("ipm_pa", dataset, params=SECONDS_LONG)


def assert_ends_like(api, job, undisturbed):
    job = api.job(job, wait=120)
    assert job["state"] == "succeeded"
    assert api.export(job) == api.export(undisturbed)
    ours, theirs = ([e | {"elapsed": 0} for e in api.history(j)] for j in (job, undisturbed))
    assert ours == theirs
    models = api.get("/models").json()["items"]
    assert [model["id"] for model in models if model["job"] == job["id"]] == [job["model"]]
    return job


def test_a_killed_workers_job_runs_again(serve, dataset, undisturbed):
    job = serve.api.start("ipm_pa", dataset, params=SECONDS_LONG)
    (worker,), (engine,) = serve.workers(), serve.engines()
    worker.kill()
    until(lambda: not running(engine), what="the engine to follow its worker")
    assert assert_ends_like(serve.api, job, undisturbed)["attempt"] == 2


def test_a_frozen_worker_that_wakes_finishes_nothing_twice(serve, dataset, undisturbed):
    job = serve.api.start("ipm_pa", dataset, params=SECONDS_LONG)
    (worker,) = serve.workers()
    worker.suspend()
    try:
        until(lambda: serve.api.job(job)["waiting_for"], what="the lease to run out")
    finally:
        worker.resume()
    assert assert_ends_like(serve.api, job, undisturbed)["attempt"] == 2


def test_a_job_rides_out_the_death_of_redis(serve, dataset, undisturbed):
    job = serve.api.start("ipm_pa", dataset, params=SECONDS_LONG)
    (redis,) = serve.find("redis-server")
    supervisor = redis.parent()
    supervisor.suspend()  # or it would restart Redis before we look
    try:
        redis.kill()
        reply = serve.api.get(f"/jobs/{job['id']}")
        assert_problem(reply, 503, "redis_unavailable")
        assert reply.headers["retry-after"]
        assert serve.api.get("/healthz").status_code == 200
    finally:
        supervisor.resume()
    until(lambda: serve.api.get("/readyz").status_code == 200)
    assert_ends_like(serve.api, job, undisturbed)


def test_a_step_longer_than_the_lease_is_not_taken_for_death(serve, dataset, undisturbed):
    job = serve.api.start("ipm_pa", dataset, params=SECONDS_LONG)
    (engine,) = serve.engines()
    engine.suspend()  # to the worker, this is one very long kernel
    try:
        assert serve.api.job(job, wait=4)["state"] == "running"
    finally:
        engine.resume()
    assert assert_ends_like(serve.api, job, undisturbed)["attempt"] == 1


def test_cancel_replaces_an_engine_that_does_not_stop(serve, dataset):
    job = serve.api.start("ipm_pa", dataset, params={"epochs": 10**6})
    (engine,) = serve.engines()
    engine.suspend()
    serve.api.post(f"/jobs/{job['id']}/cancel")
    serve.api.train("ipm_pa", dataset)
    assert not running(engine)


def test_a_job_that_keeps_killing_its_engine_fails_and_the_queue_moves_on(serve, dataset):
    job = serve.api.start("ipm_pa", dataset, params={"epochs": 10**6})
    behind = serve.api.submit("ipm_pa", dataset).json()
    for attempt in (1, 2, 3):
        until(lambda n=attempt: serve.api.job(job)["attempt"] == n)
        serve.engines()[0].kill()
    job = serve.api.job(job, wait=30)
    assert (job["state"], job["error"]["code"]) == ("failed", "worker_crashed")
    assert "SIGKILL" in job["error"]["detail"]
    assert serve.api.job(behind, wait=30)["state"] == "succeeded"
