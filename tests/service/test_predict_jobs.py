"""Predict jobs, `keep` and `explain` through the API, the client and the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from fityard import Client, NotPassed, ServiceError
from tests.support.commands import fityard
from tests.support.samples import assert_problem, classes, libsvm_text

PARQUET = "application/vnd.apache.parquet"


def customers(rows, seed, older=0):
    random = np.random.default_rng(seed)
    age, plan = random.normal(45 + older, 10, rows).round(1), random.choice(["a", "b", "c"], rows)
    left = age / 5 + 2 * (plan == "c") + random.normal(size=rows) > 9.7
    columns = {"id": [f"{k:05}" for k in range(rows)], "age": age, "plan": plan}
    return pd.DataFrame(columns | {"churn": np.where(left, "left", "=stayed")})


NEW = customers(300, 1, older=15).to_csv(index=False)


@pytest.fixture(scope="module")
def trained(api):
    dataset = api.upload(customers(600, 0).to_csv(index=False), name="customers.csv")
    return api.train("ipm_pa", dataset, target="churn", features=["age", "plan"])


@pytest.fixture(scope="module")
def new(api):
    return api.upload(NEW, name="new.csv")


@pytest.fixture(scope="module")
def client(service):
    with Client(service.url) as client:
        yield client


def submit(api, trained, params=None, **body):
    path = f"/models/{trained['model']}/predictions"
    return api.post(path, json=body, params={"require": "pass"} if params is None else params)


@pytest.fixture(scope="module")
def job(api, trained, new):
    body = {"keep": ["ID", "age"], "explain": 1, "name": "march", "labels": {"batch": "march"}}
    reply = submit(api, trained, dataset=new["id"], **body)
    assert reply.headers["location"] == f"/jobs/{reply.json()['id']}", reply.text
    return reply.raise_for_status().json()


def test_a_job_gives_what_the_route_gives_in_every_format(api, client, trained, new, job):
    def route(accept):
        path, headers = f"/models/{trained['model']}/predict", {"Accept": accept}
        return api.post(
            f"{path}?keep=id,age&explain=1", json={"dataset": new["id"]}, headers=headers
        )

    text = api.get(f"/jobs/{job['id']}/output")
    assert text.content == route("text/csv").content
    stored = api.get(f"/jobs/{job['id']}/output?format=parquet")
    table = pd.read_parquet(io.BytesIO(stored.content))
    frame = client.predict(trained["model"], new["id"], keep="id,age", explain=1).to_pandas()
    pd.testing.assert_frame_equal(table, frame)
    pd.testing.assert_frame_equal(table, pd.read_parquet(io.BytesIO(route(PARQUET).content)))
    from_csv = pd.read_csv(io.StringIO(text.text), dtype={"id": str})
    pd.testing.assert_frame_equal(from_csv.replace("'=stayed", "=stayed"), table, rtol=1e-12)
    assert table["id"].tolist() == customers(300, 1)["id"].tolist()
    sizes = {"csv": len(text.content), "parquet": len(stored.content)}
    assert job["output"] == {"rows": 300, "columns": list(table), "bytes": sizes}
    assert (job["kind"], job["model"], job["keep"]) == ("predict", trained["model"], ["id", "age"])
    assert (job["progress"]["done"], job["progress"]["unit"]) == (300, "row")


def test_all_effects_add_up_to_the_score(api, trained, new):
    path, body = f"/models/{trained['model']}/predict", {"dataset": new["id"]}
    answer = api.post(f"{path}?explain=all", json=body).json()
    sums = [sum(one["effect"] for one in row) for row in answer["explanations"]]
    np.testing.assert_allclose(np.add(sums, answer["base"]), np.array(answer["scores"])[:, 1])
    largest = api.post(f"{path}?explain=1", json=body).json()["explanations"]
    assert largest == [row[:1] for row in answer["explanations"]]
    for bad in ("0", "-1", "some", ""):
        assert_problem(api.post(f"{path}?explain={bad}", json=body), 422, "invalid_field", '"all"')


def test_a_job_and_evaluate_report_drift(service, client, trained, new, job):
    assert [one["column"] for one in job["drift"]] == ["age"]
    assert "drift" in [warning["code"] for warning in job["warnings"]]
    scored = client.evaluate(trained["model"], new["id"])
    assert [one.model_dump() for one in scored.drift] == job["drift"]
    printed = fityard("evaluate", trained["model"], new["id"], url=service.url).stdout
    assert "shifted since training:\n  age (PSI" in printed


def test_an_output_can_be_cached_and_taken_in_parts(api, job):
    path = f"/jobs/{job['id']}/output"
    whole = api.get(path)
    assert api.get(path, headers={"If-None-Match": whole.headers["etag"]}).status_code == 304
    assert api.get(path, headers={"Range": "bytes=10-"}).content == whole.content[10:]
    head = api.head(f"{path}?format=parquet")
    assert int(head.headers["content-length"]) == job["output"]["bytes"]["parquet"]
    assert head.headers["etag"] != whole.headers["etag"]


def test_a_jobs_file_is_read_as_the_route_reads_it(api, client, trained):
    file = b"id,age,plan\n9007199254740993,1.50,a\n,,\n2,NA,NA\n"
    job = client.predict_job(trained["model"], file, keep=["id", "age"])
    client.download_output(job, rows := io.BytesIO())
    assert rows.getvalue() == client.predict_csv(trained["model"], file, keep="id,age").encode()
    starts = [line.split(b",")[:2] for line in rows.getvalue().splitlines()[1:]]
    assert starts == [[b"9007199254740993", b"1.50"], [b"", b""], [b"2", b"NA"]]
    assert client.upload(file).rows == 2  # a plain upload is another dataset
    alone = api.post(f"/models/{trained['model']}/predictions?wait=60", files={"file": file})
    assert alone.json()["output"]["rows"] == 3


def test_the_client_keeps_a_files_spelling_although_the_service_has_it(client):
    file = "".join(f'{{"x": {k}.50, "y": {k}}}\n' for k in range(30)).encode()
    job = client.train("lasso", file, target="y")
    assert client.predict_csv(job, file, keep="x").splitlines()[1].startswith("0.50,")


def test_lists_and_feeds_hold_one_kind(api, trained, new, job):
    def ids(**query):
        return [item["id"] for item in api.get("/jobs", params=query).json()["items"]]

    cursors = {
        kind: api.get("/jobs", params={"changed_since": "now", "kind": kind}).json()["next"]
        for kind in ("train", "predict")
    }
    passing = submit(api, trained, dataset=new["id"]).json()
    assert ids(changed_since=cursors["predict"], kind="predict") == [passing["id"]]
    assert api.delete(f"/jobs/{passing['id']}").status_code == 204
    assert ids(changed_since=cursors["train"]) == []
    assert ids(changed_since=cursors["predict"], kind="predict") == [passing["id"]]
    for query in ({}, {"state": "succeeded"}, {"algorithm": "ipm_pa"}):
        training, predicting = ids(**query), ids(**query, kind="predict")
        assert trained["id"] in training and job["id"] in predicting
        assert not set(training) & set(predicting)
    assert (ids(label="batch:march"), ids(label="batch:march", kind="predict")) == ([], [job["id"]])


def test_a_key_gives_the_same_job_after_its_alias_has_moved(api, client, trained, new):
    client.set_alias("batch", trained["model"])
    first = client.predict_job("batch", new["id"], idempotency_key="march")
    client.set_alias("batch", client.train("ipm_pa", trained["dataset"], target="churn", seed=1))
    again = client.submit_predictions("batch", new["id"], idempotency_key="march")
    assert (again.id, again.model) == (first.id, trained["model"])
    with pytest.raises(ServiceError, match="idempotency_key_reused"):
        client.submit_predictions("batch", new["id"], keep="id", idempotency_key="march")
    client.delete_alias("batch")


def test_what_cannot_work_is_refused_at_once(api, trained, new, job):
    matrix, lacking = api.upload(libsvm_text(*classes())), api.upload("id,age\n1,2\n")
    numbered = api.train("ipm_pa", matrix)
    resumed = api.post("/jobs", json={"algorithm": "ipm_pa", "resume": job["id"]})
    for reply, *problem in [
        (submit(api, trained, dataset=new["id"], keep=["plna"]), 422, "unknown_column", "'plan'?"),
        (submit(api, trained, dataset=lacking["id"]), 422, "missing_column", "'plan'"),
        (submit(api, trained, dataset=matrix["id"]), 422, "wrong_dataset_kind"),
        (submit(api, numbered, dataset=matrix["id"], keep=["1"]), 422, "invalid_field", "matrix"),
        (submit(api, trained, dataset=new["id"], explain=0), 422, "invalid_field", "explain"),
        (submit(api, trained, dataset="ds_0"), 422, "dataset_not_found"),
        (submit(api, trained), 422, "invalid_field", "dataset"),
        (submit(api, {"model": "mdl_0"}, dataset=new["id"]), 404, "model_not_found"),
        (api.get(f"/jobs/{trained['id']}/output"), 409, "no_output", "export"),
        (api.get(f"/jobs/{job['id']}/plot.svg"), 409, "no_history", "/output"),
        (resumed, 422, "cannot_resume", "predict job"),
    ]:
        assert_problem(reply, *problem)


def test_a_fault_in_a_late_row_fails_the_job_and_names_the_row(api, client, trained):
    text = "age,plan\n" + "40,a\n" * 50 + "old,b\n"
    dataset = api.upload(text, types="age:category")
    with pytest.raises(NotPassed, match="'old'") as failure:
        client.predict_job(trained["model"], dataset["id"])
    assert_problem(api.get(f"/jobs/{failure.value.job.id}/output"), 409, "job_failed", "'old'")


def test_a_queued_job_holds_its_model_and_dataset_until_it_is_cancelled(api):
    dataset, rows = api.upload(libsvm_text(*classes(rows=60))), api.upload("1 1:1\n0 3:1")
    model = api.train("ipm_pa", dataset)
    blocker = api.start("ipm_pa", dataset, params={"epochs": 10**6})
    job = submit(api, model, {}, dataset=rows["id"]).json()
    held = f"/models/{model['model']}", f"/datasets/{rows['id']}"
    assert [api.delete(path).status_code for path in held] == [409, 409]
    assert_problem(api.get(f"/jobs/{job['id']}/output"), 409, "not_finished", "queued")
    for one in (job, blocker):
        assert api.post(f"/jobs/{one['id']}/cancel").json()["state"] == "cancelled"
    assert [api.delete(path).status_code for path in held] == [204, 204]


def test_deleting_a_job_frees_its_output(api, service, trained, new):
    def stored_bytes():
        [line] = [x for x in api.get("/metrics").text.splitlines() if x.startswith("fityard_outp")]
        files = (service.data_dir / "outputs").glob("*/*")
        size = sum(file.stat().st_size for file in files)
        assert float(line.split()[1]) == size
        return size

    before = stored_bytes()
    job = submit(api, trained, dataset=new["id"]).json()
    assert stored_bytes() == before + sum(job["output"]["bytes"].values())
    api.delete(f"/jobs/{job['id']}").raise_for_status()
    assert stored_bytes() == before


def test_the_read_token_keeps_columns_and_downloads_but_starts_no_job(guarded):
    flats = {"area": list(range(30)), "rent": list(range(30))}
    with (
        Client(guarded.url, "writer-secret") as writer,
        Client(guarded.url, "reader-secret") as reader,
    ):
        job = writer.predict_job(writer.train("lasso", flats, target="rent"), flats)
        assert reader.predict(job, flats, keep="rent").kept == {"rent": flats["rent"]}
        reader.download_output(job, rows := io.BytesIO())
        assert rows.getvalue().count(b"\n") == 31
        with pytest.raises(ServiceError, match="forbidden"):
            reader.submit_predictions(job, job.dataset)


def test_the_command_line_uses_a_job_only_when_asked(api, service, trained, tmp_path):
    def run(*arguments, **options):
        return fityard(*arguments, url=service.url, **options)

    (file := tmp_path / "new.csv").write_text(NEW)
    predict = "predict", trained["model"], file, "--keep", "id,age", "--explain", "2"
    jobs = api.get("/jobs?kind=predict").json()
    run(*predict, "-o", tmp_path / "route.parquet")
    assert api.get("/jobs?kind=predict").json() == jobs
    result = run(*predict, "--job", "--name", "april", "--json", "-o", tmp_path / "job.parquet")
    job, frame = json.loads(result.stdout), pd.read_parquet(tmp_path / "job.parquet")
    pd.testing.assert_frame_equal(frame, pd.read_parquet(tmp_path / "route.parquet"))
    assert "age (PSI" in result.stderr
    listed = run("jobs", "--kind", "predict", "--limit", "1").stdout.splitlines()[1].split()
    assert {job["id"], "300", "april"} <= set(listed)
    assert run("jobs", "output", job["id"]).stdout.splitlines()[0].split(",") == list(frame)
    assert "CSV or Parquet" in run(*predict, "--job", "-o", "x.json", status=2).stderr
