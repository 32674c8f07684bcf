"""What dashboards poll."""

import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from fityard.store.redis.connection import connect
from tests.support.processes import Api, Serve, environment, until
from tests.support.samples import assert_problem, classes, libsvm_text


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    """These tests list every job and count the requests to some routes, so they share no store."""
    with Serve(tmp_path_factory.mktemp("feed"), cors_origins="https://board.example") as serve:
        yield serve


@pytest.fixture(scope="module")
def dataset(serve):
    return serve.api.upload(libsvm_text(*classes()))


def redis_url(serve):
    return serve.workers()[0].environ()["FITYARD_REDIS_URL"]


def test_an_etag_holds_until_the_job_changes(serve, dataset):
    api = serve.api
    job = api.start("ipm_pa", dataset, params={"epochs": 10**6})
    paths = [f"/jobs/{job['id']}?fields=id,state", "/jobs?fields=state"]
    assert api.get(paths[0]).json() == {"id": job["id"], "state": "running"}
    held = [{"If-None-Match": f"W/{api.get(path).headers['etag']}"} for path in paths]
    replies = [api.get(path, headers=tag) for path, tag in zip(paths, held, strict=True)]
    assert [(reply.status_code, reply.content) for reply in replies] == [(304, b"")] * 2
    api.post(f"/jobs/{job['id']}/cancel")
    assert [api.get(p, headers=tag).status_code for p, tag in zip(paths, held, strict=True)] == [
        200
    ] * 2


@pytest.mark.parametrize(
    ("query", "status", "code", "mention"),
    [
        ("fields=id,stat", 422, "unknown_field", "Did you mean 'state'"),
        ("changed_since=0&state=running", 422, "invalid_field", "`state`"),
        ("changed_since=yesterday", 422, "invalid_field", "`next`"),
        ("changed_since=1-1-abc", 410, "cursor_too_old", "from 0"),
        ("wait=1", 422, "invalid_field", "changed_since"),
    ],
)
def test_a_bad_poll_says_what_to_do(serve, query, status, code, mention):
    assert_problem(serve.api.get(f"/jobs?{query}"), status, code, mention)


def events_of(api, job, **headers):
    with api.stream("GET", f"/jobs/{job['id']}/events", headers=headers) as reply:
        assert reply.headers["content-type"].startswith("text/event-stream")
        event = {}
        for line in reply.iter_lines():
            if line and not line.startswith(":"):
                event.update([line.split(": ", 1)])
            elif event:
                yield event
                event = {}


def test_events_follow_a_running_job_and_resume(serve, dataset):
    api = serve.api
    job = api.submit("ipm_pa", dataset, params={"epochs": 10**6}, time_limit=1).json()
    stream = events_of(api, job)
    first = [next(stream) for _ in range(5)]
    stream.close()
    assert api.job(job)["state"] == "running"
    *rest, end = events_of(api, job, **{"Last-Event-ID": first[-1]["id"]})
    assert [json.loads(event["data"]) for event in first + rest] == api.history(job)
    assert (end["event"], json.loads(end["data"])) == ("end", api.job(job))


@pytest.mark.parametrize("label", [None, "writer:1"])
def test_a_follower_holds_the_true_state_under_concurrent_writes(serve, dataset, label):
    def write(number):
        draw = random.Random(number)
        with Api(serve.url) as api:
            for _ in range(15):
                job = api.submit("ipm_pa", dataset, labels={"writer": str(number)}).json()
                if draw.random() < 0.4:
                    api.post(f"/jobs/{job['id']}/cancel")
                api.job(job, wait=30)
                if draw.random() < 0.4:
                    api.delete(f"/jobs/{job['id']}").raise_for_status()

    held, cursor, only = {}, "0", {"label": label} if label else {}
    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(write, number) for number in range(3)]
        while True:
            quiet = all(writer.done() for writer in writers)
            query = {"changed_since": cursor, "wait": 0.2, "limit": 3} | only
            page = serve.api.get("/jobs", params=query).json()
            for job in page["items"]:
                held[job["id"]] = job
            cursor = page["next"]
            if quiet and not page["items"]:
                break
        assert [writer.result() for writer in writers] == [None] * 3
    truth = serve.api.get("/jobs", params={"limit": 1000} | only).json()["items"]
    assert any(job.get("deleted") for job in held.values())
    assert {k: job for k, job in held.items() if not job.get("deleted")} == {
        j["id"]: j for j in truth
    }


def test_many_long_polls_share_a_few_connections_and_all_wake(serve, dataset):
    cursor = serve.api.get("/jobs?changed_since=now").json()["next"]
    with ThreadPoolExecutor(90) as pool, Api(serve.url) as api:
        polls = [
            pool.submit(api.get, f"/jobs?changed_since={cursor}&wait=100&fields=state")
            for _ in range(90)
        ]
        (process,) = serve.find("api")
        until(lambda: len(process.net_connections("tcp")) > 90)
        assert len(connect(redis_url(serve)).client_list()) < 50
        job = serve.api.submit("ipm_pa", dataset).json()
        assert {poll.result().json()["items"][0]["id"] for poll in polls} == {job["id"]}
    serve.api.job(job, wait=30)


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        (s.name.removeprefix("fityard_"), *sorted(s.labels.values())): s.value
        for f in families
        for s in f.samples
    }


def test_metrics_are_the_whole_services_from_any_api_process(serve, dataset):
    settings = environment(redis_url=redis_url(serve), data_dir=serve.data_dir)
    command = [sys.executable, "-m", "fityard", "api", "--port", "0"]
    second = subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True)
    try:
        with Api(second.stdout.readline().split()[-1]) as other:
            before = samples(serve.api)
            other.train("ipm_pa", dataset)
            for client in (serve.api, other, other):
                client.get("/algorithms")
            key = ("request_duration_seconds_count", "/algorithms", "200", "GET", "false")
            until(lambda: samples(serve.api).get(key) == samples(other).get(key) == 3)
            after = samples(other)
    finally:
        second.terminate()
        second.communicate()
    for key in (
        ("jobs", "succeeded"),
        ("job_duration_seconds_bucket", "+Inf", "ipm_pa", "succeeded"),
    ):
        assert after[key] == before.get(key, 0) + 1
    assert (
        after["queue_depth", "cpu"],
        after["workers", "idle"],
        after["backend_workers", "cpu"],
    ) == (0, 1, 1)


def test_only_the_set_origins_may_call(serve, api):
    def allowed(client, origin):
        return client.get("/jobs", headers={"Origin": origin}).headers.get(
            "access-control-allow-origin"
        )

    assert allowed(serve.api, "https://board.example") == "https://board.example"
    assert allowed(serve.api, "https://other.example") is None
    assert allowed(api, "https://board.example") is None


def test_a_poll_is_timed_under_its_route_with_or_without_a_query(serve):
    plain, narrowed = (serve.api.get(f"/jobs/none{query}") for query in ("", "?fields=id"))
    assert plain.json() == narrowed.json()
    labels = 'held="false",method="GET",route="/jobs/{id}",status="404"'
    assert f"duration_seconds_count{{{labels}}} 2.0" in serve.api.get("/metrics").text
