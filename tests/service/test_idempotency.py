import json
from concurrent.futures import ThreadPoolExecutor
from secrets import token_hex

import pytest

from tests.support.samples import assert_problem, classes, libsvm_text

TEXT = libsvm_text(*classes(seed=11))


@pytest.fixture
def key():
    return {"Idempotency-Key": token_hex(8)}


def test_requests_that_race_make_one_job(api, key):
    label = token_hex(4)
    job = json.dumps({"algorithm": "ipm_pa", "labels": {"race": label}})

    def post(_):
        files = {"file": ("race.svm", TEXT + f"# {label}\n")}
        return api.post("/jobs", data={"job": job}, files=files, headers=key).json()["id"]

    with ThreadPoolExecutor(16) as pool:
        names = set(pool.map(post, range(32)))
    assert names == {job["id"] for job in api.get(f"/jobs?label=race:{label}").json()["items"]}
    assert len(names) == 1


def test_the_same_meaning_gives_the_same_job_and_another_is_refused(api, key):
    dataset, other = api.upload(TEXT, name="same.svm"), api.upload(TEXT + "1 1:1\n")
    body = {"algorithm": "ipm_pa", "dataset": dataset["id"], "params": {"C": 2}}
    job = api.post("/jobs?wait=60", json=body, headers=key).json()

    respelt = {"seed": 0, "params": {"epochs": 10, "C": 2.0}, "algorithm": "ipm_pa"}
    parts = {"data": {"job": json.dumps(respelt)}, "files": {"file": ("same.svm", TEXT)}}
    again = api.post("/jobs", headers=key, **parts)
    assert (again.status_code, again.json()) == (200, job)
    for change in ({"seed": 1}, {"params": {"C": 3}}, {"dataset": other["id"]}, {"name": "x"}):
        reply = api.post("/jobs", json=body | change, headers=key)
        assert_problem(reply, 422, "idempotency_key_reused", job["id"])

    api.delete(f"/datasets/{dataset['id']}").raise_for_status()
    assert api.post("/jobs", json=body, headers=key).json() == job
    api.delete(f"/jobs/{job['id']}").raise_for_status()
    assert_problem(api.post("/jobs", json=body, headers=key), 410, "job_deleted")


def test_a_refused_request_does_not_use_up_its_key(api, key):
    body = {"algorithm": "ipm_pa", "dataset": api.upload(TEXT)["id"]}
    assert api.post("/jobs", json=body | {"target": "y"}, headers=key).status_code == 422
    assert api.post("/jobs?wait=60", json=body, headers=key).status_code == 200
