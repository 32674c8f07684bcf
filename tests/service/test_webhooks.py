"""Webhooks, to a receiver that checks their signatures."""

from itertools import pairwise

import pytest

from fityard.errors import BadInput, CannotStart
from fityard.services.webhooks import Receivers, retry_time
from fityard.settings import load_settings
from tests.support.commands import EXAMPLES, fityard
from tests.support.processes import until
from tests.support.samples import assert_problem, classes, libsvm_text

ROWS = libsvm_text(*classes(rows=100)).encode()


def delivery_of(read, record, state):
    return until(lambda: (now := read(record).delivery) and now.state == state and now)


def test_every_kind_of_end_is_told(guarded, admin, receiver):
    notify = f"{receiver.prefix}/a b/?run=1"
    job = admin.train("ipm_pa", ROWS, notify=notify, name="größe")
    message = receiver.message_about(job.id)
    assert message["type"] == "job.finished"
    assert message["data"] | {"delivery": None} == job.model_dump(mode="json") | {"delivery": None}
    delivery = delivery_of(admin.job, job, "delivered")
    assert receiver.requests[job.id] == [("/hooks/a%20b/?run=1", delivery.id, message)]

    cancelled = admin.cancel(admin.submit("mlp", ROWS, backend="cuda", notify=notify))
    assert receiver.message_about(cancelled.id)["data"]["state"] == "cancelled"
    batch = admin.predict_job(job, ROWS, notify=notify)
    assert receiver.message_about(batch.id)["data"]["output"]["rows"] == 100
    sweep = admin.tune("ipm_pa", ROWS, space={"C": [0.1, 1]}, notify=notify, quiet=True)
    message = receiver.message_about(sweep.id)
    assert (message["type"], message["data"]["passed"]) == ("sweep.finished", True)
    assert delivery_of(admin.sweep, sweep, "delivered").attempts == 1
    assert not {job.id for job in admin.jobs(sweep=sweep)} & receiver.requests.keys()

    train = ["train", "ipm_pa", EXAMPLES / "classes.svm", "--gate", "val_accuracy>=2"]
    flags = ["--notify", notify, "--priority", "3"]
    said = fityard(*train, *flags, status=1, url=guarded.url, token="writer-secret").stdout
    data = receiver.message_about(said.split()[0])["data"]
    assert (data["state"], data["passed"], data["priority"]) == ("succeeded", False, 3)


def test_a_refused_message_comes_again_unchanged_even_if_its_job_is_deleted(
    admin, receiver, monkeypatch
):
    monkeypatch.setattr(receiver, "status", 503)
    job = admin.train("ipm_pa", ROWS, notify=receiver.prefix)
    until(lambda: admin.job(job).delivery.attempts)
    delivery = admin.job(job).delivery
    assert (delivery.state, delivery.last_error) == ("pending", "The receiver answered 503.")
    assert delivery.next_attempt_at > job.finished_at
    admin.delete_job(job)
    receiver.status = 204
    receiver.message_about(job.id)
    first, *others = receiver.requests[job.id]
    assert others and all(other == first for other in others)


def test_a_redirect_is_not_followed(admin, receiver):
    job = admin.train("ipm_pa", ROWS, notify=f"{receiver.prefix}/moved")
    assert "not followed" in until(lambda: admin.job(job).delivery.last_error)
    assert {path for path, *_ in receiver.requests[job.id]} == {"/hooks/moved"}


def test_a_slow_receiver_holds_up_no_job_and_no_other_receiver(admin, receiver):
    slow = [admin.train("ipm_pa", ROWS, notify=f"{receiver.prefix}/slow") for _ in range(10)]
    receiver.message_about(admin.train("ipm_pa", ROWS, notify=receiver.prefix).id)
    assert not {job.id for job in slow} & receiver.taken.keys()
    receiver.released.set()
    for job in slow:
        receiver.message_about(job.id)


@pytest.mark.parametrize(
    "url",
    [
        "https://ci.example/hooksmith",
        "https://ci.example/hooks/../admin",
        "https://ci.example/hooks/%2e%2e/admin",
        "https://ci.example.other.example/hooks",
        "https://ci.example@other.example/hooks",
        "https://ci.example:8443/hooks",
        "http://ci.example/hooks",
        "https://ci.example/hooks\r\nHost: other.example",
        "",
    ],
)
def test_only_the_operators_prefixes_are_allowed(url):
    receivers = Receivers("https://ci.example/hooks")
    assert receivers.allowed("HTTPS://CI.example:443/hooks/x#y") == "https://ci.example/hooks/x"
    with pytest.raises(BadInput, match=r"^notify: "):
        receivers.require_allowed(url)


def test_each_route_checks_its_address(api, receiver):
    job = {"algorithm": "ipm_pa", "dataset": api.upload(ROWS)["id"]}
    notify = {"notify": receiver.prefix}
    for path, body in [
        ("/jobs", job | notify),
        ("/sweeps", {"job": job} | notify),
        ("/sweeps", {"job": job | notify}),
        ("/models/any/predictions", {"dataset": job["dataset"]} | notify),
    ]:
        assert_problem(api.post(path, json=body), 422, "url_not_allowed", "FITYARD_NOTIFY_PREFIXES")


def test_the_pauses_grow_and_end_after_a_day():
    times = [0.0]
    while (again := retry_time(0.0, times[-1])) is not None:
        times.append(again)
    pauses = [later - earlier for earlier, later in pairwise(times)]
    assert (pauses[0], round(max(pauses)), len(times) < 70) == (1, 3600, True)
    assert 86_400 <= times[-1] < 90_000


@pytest.mark.parametrize(("name", "value"), [("SECRET", "whsec_"), ("PREFIXES", "s3://bucket")])
def test_bad_settings_are_named(monkeypatch, name, value):
    monkeypatch.setenv(f"FITYARD_NOTIFY_{name}", value)
    with pytest.raises(CannotStart, match=f"FITYARD_NOTIFY_{name}: Give"):
        load_settings(needs_redis=False)
