import json

import pytest

from tests.support.samples import assert_problem, classes, libsvm_text

TEXT = libsvm_text(*classes())
ENDLESS = {"epochs": 10**6}


@pytest.fixture(scope="module")
def dataset(api):
    return api.upload(TEXT)


def test_one_call_uploads_trains_and_gives_metrics(api):
    reply = api.post(
        "/jobs?wait=60",
        data={"job": json.dumps({"algorithm": "ipm_pa"})},
        files={"file": ("a", TEXT), "validation_file": ("b", libsvm_text(*classes(90, seed=1)))},
    )
    job = reply.json()
    assert (reply.status_code, job["state"], job["attempt"]) == (200, "succeeded", 1)
    assert job["metrics"]["val_accuracy"] > 0.85 > job["metrics"]["baseline_accuracy"]
    assert sum(map(sum, api.summary(job)["confusion"]["counts"])) == 90
    assert api.get(reply.headers["location"]).json() == job


def test_a_job_can_be_followed_and_a_queued_one_cancelled(api, dataset):
    running = api.start("ipm_pa", dataset, params=ENDLESS)
    assert running["progress"]["eta_seconds"] > 0
    assert api.history(running)[0]["step"] == 1
    assert [worker["job"] for worker in api.get("/workers").json()["items"]] == [running["id"]]
    assert api.get("/readyz").status_code == 200
    assert_problem(api.delete(f"/jobs/{running['id']}"), 409, "job_not_finished", "cancel")

    queued = api.submit("ipm_pa", dataset, wait=0.1)
    assert (queued.status_code, queued.json()["state"]) == (202, "queued")
    assert api.post(f"/jobs/{queued.json()['id']}/cancel").json()["state"] == "cancelled"
    impatient = api.submit("ipm_pa", dataset, wait=30, queue_timeout=0.1).json()
    assert (impatient["state"], impatient["error"]["code"]) == ("failed", "no_worker")

    api.post(f"/jobs/{running['id']}/cancel")
    finished = api.train("ipm_pa", dataset)
    assert api.job(queued.json())["attempt"] == 0
    assert api.post(f"/jobs/{finished['id']}/cancel").json() == finished


def test_history_comes_in_pages(api, dataset):
    path = f"/jobs/{api.train('ipm_pa', dataset)['id']}/metrics"
    page = api.get(path, params={"after": 2, "limit": 3}).json()
    assert ([entry["step"] for entry in page["items"]], page["next"]) == ([3, 4, 5], "5")
    assert set(page["items"][0]) >= {"elapsed", "loss", "updates", "val_loss", "val_accuracy"}
    assert api.get(path, params={"after": 10}).json() == {"items": [], "next": None}


def test_lists_filter_page_and_forget_deleted_jobs(api, dataset):
    jobs = [
        api.train("ipm_pa", dataset, labels={"suite": "list", "odd": str(n % 2)}) for n in range(5)
    ]
    ids = [job["id"] for job in reversed(jobs)]

    def listed(**query):
        page = api.get("/jobs", params={"label": "suite:list"} | query).json()
        return [job["id"] for job in page["items"]], page["next"]

    first, cursor = listed(limit=3)
    assert (first, listed(after=cursor)) == (ids[:3], (ids[3:], None))
    assert (
        listed(label=["suite:list", "odd:1"], state="succeeded", algorithm="ipm_pa")[0] == ids[1::2]
    )
    assert listed(state="failed")[0] == []
    assert api.delete(f"/jobs/{ids[0]}").status_code == 204
    assert listed()[0] == ids[1:]
    assert_problem(api.get(f"/jobs/{ids[0]}/metrics"), 404, "job_not_found")
    assert api.get(f"/models/{jobs[-1]['model']}").status_code == 200


@pytest.mark.parametrize(
    ("fields", "code", "mention"),
    [
        ({"algorithm": "ipm-pa"}, "unknown_algorithm", "Did you mean 'ipm_pa'"),
        ({"parms": {}}, "unknown_field", "Did you mean 'params'"),
        ({"params": {"c": 1}}, "unknown_field", "Did you mean 'C'"),
        ({"params": {"C": float("nan")}}, "invalid_json", "NaN"),
        ({"params": {"epochs": True}}, "invalid_field", "params.epochs"),
        ({"params": {"shards": 401}}, "invalid_field", "400 rows"),
        ({"dataset": "ds_0"}, "dataset_not_found", "dataset: "),
        ({"dataset": None}, "invalid_field", "`file`"),
        ({"validation": "ds_0"}, "dataset_not_found", "validation: "),
        ({"validation": 1}, "invalid_field", "share"),
        ({"backend": "cuda"}, "unsupported_backend", "cpu"),
        ({"target": "y"}, "invalid_field", "matrix"),
        ({"seed": -1}, "invalid_field", "seed"),
        ({"name": "\ud800"}, "invalid_json", ""),
    ],
)
def test_a_bad_job_is_refused_at_once(api, dataset, fields, code, mention):
    body = json.dumps({"algorithm": "ipm_pa", "dataset": dataset["id"]} | fields)
    assert_problem(api.post("/jobs", content=body), 422, code, mention)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("1 1:1\n1 2:1", "one_class"),
        ("1:1\n2:1", "no_labels"),
        ("".join(f"{n / 7} 1:1\n" for n in range(1001)), "too_many_classes"),
    ],
    ids=["one", "none", "measurements"],
)
def test_labels_that_cannot_be_learnt_are_refused(api, text, code):
    assert_problem(api.submit("ipm_pa", api.upload(text)), 422, code)


def test_validation_labels_are_compared_with_the_training_labels(api, dataset):
    recoded = api.submit("ipm_pa", dataset, validation=api.upload("-1 1:1\n1 2:1")["id"])
    assert_problem(recoded, 422, "labels_differ", "[0, 1]", "[-1, 1]")
    job = api.train("ipm_pa", dataset, validation=api.upload("0 1:1\n1 2:1\n7 2:1")["id"])
    assert [warning["code"] for warning in job["warnings"]] == [
        "unknown_labels",
        "no_better_than_baseline",
    ]


def test_no_validation_gives_no_held_out_metrics(api, dataset):
    job = api.train("ipm_pa", dataset, validation=0)
    assert (set(job["metrics"]), job["warnings"]) == ({"loss", "updates"}, [])


def test_a_diverged_run_fails_and_stores_no_model(api):
    dataset = api.upload("1 1:1e-150\n0 2:1e-150\n" * 5)
    job = api.submit("ipm_pa", dataset, wait=60, params={"C": 1e300, "fit_intercept": False}).json()
    assert (job["state"], job["error"]["code"], job["model"]) == ("failed", "diverged", None)


def test_every_error_is_a_problem(api):
    assert_problem(api.get("/job"), 404, "no_such_route")
    assert_problem(api.put("/jobs"), 405, "method_not_allowed")
    assert_problem(api.get("/jobs?state=done"), 422, "invalid_field", "succeeded")
    assert_problem(api.get("/jobs/x?wait=nan"), 422, "invalid_field", "wait")
    assert_problem(api.post("/jobs", content="[" * 9999), 422, "invalid_json")
    assert_problem(api.post("/jobs?format=libsvm", content="{}"), 422, "invalid_field", "format")


def test_a_filter_that_is_repeated_is_refused_since_only_one_would_count(api):
    reply = api.get("/jobs?state=queued&state=running")
    assert "with commas" in reply.json()["detail"]
    assert_problem(reply, 422, "invalid_field")
    assert "each value" in api.get("/jobs?owner=a&owner=b").json()["detail"]
    assert api.get("/jobs?state=queued&state=queued").status_code == 200
    reply = api.post("/datasets?types=a:category&types=b:category", content="a,b\n1,2\n")
    assert "with commas" in reply.json()["detail"]


def test_monitors_may_ask_with_head(api):
    assert [api.head(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    assert api.head("/healthz?t=1").status_code == api.get("/healthz?t=1").status_code
