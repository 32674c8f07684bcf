"""Settings that change what the API accepts. None affects another, so one service has them all."""

import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.commands import fityard
from tests.support.processes import Serve
from tests.support.samples import assert_problem

SETTINGS = {
    "max_upload_bytes": 1000,
    "max_unpacked_bytes": 5000,
    "max_queued_jobs": 1,
    "allowed_hosts": "Train.example",
    "cors_origins": "https://board.example",
}


@pytest.fixture(scope="module")
def restricted(tmp_path_factory):
    with Serve(tmp_path_factory.mktemp("restricted"), "--allow-anonymous", **SETTINGS) as serve:
        yield serve


@pytest.fixture
def serve(restricted):
    """Each test finds the queue empty and no dataset stored."""
    yield restricted
    api = restricted.api
    api.cancel_all()
    for dataset in api.get("/datasets").json()["items"]:
        api.delete(f"/datasets/{dataset['id']}").raise_for_status()


def test_limits(serve):
    api, large = serve.api, b"1 1:1\n" * 200
    for body in ({"content": large}, {"content": iter([large])}, {"files": {"file": large}}):
        assert_problem(api.post("/datasets", **body), 413, "too_large", "MAX_UPLOAD_BYTES")
    dataset = api.upload("1 1:1\n0 2:1")
    api.start("ipm_pa", dataset, params={"epochs": 10**6})
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: api.submit("ipm_pa", dataset), range(8)))
    accepted, *refused = sorted(replies, key=lambda reply: reply.status_code)
    assert accepted.status_code == 202
    for full in refused:
        assert_problem(full, 429, "queue_full")
        assert full.headers["retry-after"]
    assert "queue_full" in fityard("train", "ipm_pa", dataset["id"], url=serve.url, status=3).stderr
    assert_problem(api.get("/jobs/x?wait=86401"), 422, "invalid_field", "wait")


def test_the_unpacked_size_has_a_setting(serve):
    reply = serve.api.post("/datasets", content=gzip.compress(b"1,2\n" * 2000))
    assert_problem(reply, 413, "too_large", "FITYARD_MAX_UNPACKED_BYTES")
    assert not list(serve.data_dir.glob("*/ds_*"))


def test_listed_hosts_and_origins_are_served(serve):
    for headers, status in [
        ({"Host": "train.example:8000"}, 200),
        ({"Host": "192.0.2.1:8000"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Origin": "https://board.example"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Referer": "https://board.example/plots"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Referer": "https://other.example/"}, 403),
    ]:
        assert serve.api.get("/jobs", headers=headers).status_code == status
