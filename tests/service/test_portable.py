"""Models as files: downloads of exports, imports, and gates against an imported model."""

import io
import json
import shutil
from hashlib import sha256

import numpy as np
import pandas as pd
import pytest

from fityard import Client, load
from tests.support.cases import CASES
from tests.support.commands import fityard
from tests.support.onnx_graphs import exported, run, session_of
from tests.support.processes import PROVENANCE, Api
from tests.support.samples import arrays_of, assert_problem, classes, csv_text, npz

X, Y = classes(rows=500, features=6)
TABLE = csv_text([*"abcdef", "y"], np.c_[X.astype(str), np.where(Y, "stays", "leaves")])
ROWS = [dict(zip("abcdef", row, strict=True)) for row in X[:20].tolist()]
DECIDING = {"target": "y", "positive": "leaves", "threshold": 0.3}


@pytest.fixture(scope="module")
def job(api):
    return api.train("ipm_pa", api.upload(TABLE, name="churn.csv"), **DECIDING)


@pytest.fixture(scope="module")
def other(guarded):
    """A second service, which knows nothing of the first."""
    with Api(guarded.url) as api:
        api.headers["Authorization"] = "Bearer writer-secret"
        yield api


def imported(api, export):
    reply = api.import_model(export)
    assert reply.status_code in (200, 201), reply.text
    return reply.json() | {"model": reply.json()["id"]}


def codes(document):
    return [warning["code"] for warning in document["warnings"]]


@pytest.mark.parametrize("format", ["npz", "json", "onnx"])
def test_an_export_can_be_cached_and_resumed(api, job, format):
    path = f"/models/{job['model']}/export?format={format}"
    whole = api.get(path)
    tag, size = whole.headers["etag"], len(whole.content)
    head = api.head(path)
    assert (head.content, head.headers["content-length"]) == (b"", str(size))
    assert (head.headers["etag"], head.headers["accept-ranges"]) == (tag, "bytes")
    assert api.get(path, headers={"If-None-Match": f'"x", {tag}'}).status_code == 304
    rest = api.get(path, headers={"Range": "bytes=100-", "If-Range": tag})
    assert (rest.status_code, rest.content) == (206, whole.content[100:])
    assert rest.headers["content-range"] == f"bytes 100-{size - 1}/{size}"
    for headers in ({"Range": "bytes=9-", "If-Range": '"older"'}, {"Range": "lines=1-2"}):
        again = api.get(path, headers=headers)
        assert (again.status_code, again.content) == (200, whole.content)
    beyond = api.get(path, headers={"Range": f"bytes={size}-"})
    assert_problem(beyond, 416, "bad_range", str(size))
    assert beyond.headers["content-range"] == f"bytes */{size}"


def test_an_etag_follows_the_model_and_not_the_alias(api, job):
    def tag(name, format="npz"):
        return api.head(f"/models/{name}/export?format={format}").headers["etag"]

    later = api.train("ipm_pa", {"id": job["dataset"]}, target="y", seed=1)
    for one in (job, later):
        api.put("/aliases/moving", json={"model": one["model"]}).raise_for_status()
        assert tag("moving") == tag(one["model"])
    assert len({tag(job["model"]), tag(job["model"], "json"), tag(later["model"])}) == 3
    api.delete("/aliases/moving")


def test_the_header_says_where_the_model_came_from(api, job):
    header = arrays_of(api.export(job))["header"]
    assert (header["model"], header["job"]) == (job["model"], job["id"])
    assert header["dataset_sha256"] == sha256(TABLE.encode()).hexdigest()
    assert (header["metrics"], header["summary"]) == (job["metrics"], api.summary(job))
    assert (header["record"]["positive"], header["record"]["threshold"]) == ("leaves", 0.3)
    assert header.keys() - arrays_of(api.export(job).stored)["header"].keys() == PROVENANCE


def test_an_imported_model_is_like_any_other(api, other, guarded, job):
    export = api.export(job)
    first, second = other.import_model(export), other.import_model(export)
    assert (first.status_code, second.status_code) == (201, 200)
    assert first.json() == second.json()
    assert first.json() | {"aliases": []} in other.get("/models").json()["items"]
    copy, path = {"model": first.json()["id"]}, first.headers["location"]
    ours, theirs = other.get(path).json(), api.get(f"/models/{job['model']}").json()
    assert (ours["imported"], ours["imported_from"]) == (True, job["model"])
    differing = {name for name in theirs if ours[name] != theirs[name]}
    assert differing == {"id", "created_at", "imported", "imported_from"}
    assert other.predict(copy, rows=ROWS) == api.predict(job, rows=ROWS)
    assert other.export(copy) == export
    file = {"files": {"file": ("churn.csv", TABLE)}}
    scored = other.post(f"{path}/evaluate", **file).json()
    assert scored == api.post(f"/models/{job['model']}/evaluate", **file).json()
    assert "evaluated_on_training_data" in codes(scored)

    reader = {"Authorization": "Bearer reader-secret"}
    assert other.import_model(export, headers=reader).status_code == 403
    assert other.head(f"{path}/export", headers=reader).status_code == 200
    assert guarded.api.head(f"{path}/export").status_code == 401
    assert other.delete(path).status_code == 204
    assert other.import_model(export).status_code == 201


def test_gates_and_aliases_know_what_an_imported_model_has_seen(api, other, job):
    model = imported(other, api.export(job))["id"]
    other.put("/aliases/shipped", json={"model": model}).raise_for_status()
    dataset = other.upload(TABLE, name="again.csv")
    gate = {"val_auc": {"no_worse_than": "shipped", "by": 0.5}}

    same = other.train("ipm_pa", dataset, gate=gate, **DECIDING)
    assert same["gate"]["checks"][0]["baseline_value"] == pytest.approx(job["metrics"]["val_auc"])
    assert "baseline_may_have_seen_rows" not in codes(same)
    resplit = other.train("ipm_pa", dataset, gate=gate, seed=1, **DECIDING)
    assert "leaves rows out for both" in json.dumps(resplit["warnings"])
    grown = other.upload(TABLE + "1,1,1,1,1,1,stays\n", name="grown.csv")
    assert "baseline_may_have_seen_rows" in codes(
        other.train("ipm_pa", grown, gate=gate, **DECIDING)
    )
    warm = other.train("ipm_pa", dataset, init="shipped", target="y", seed=1)
    assert warm["init_model"] == model and "init_may_have_seen_rows" in codes(warm)

    poor = api.train("ipm_pa", {"id": job["dataset"]}, features=["f"], **DECIDING)
    moved = other.put("/aliases/shipped", json={"model": imported(other, api.export(poor))["id"]})
    assert codes(moved.json()) == ["promoted_worse_model"]
    other.delete("/aliases/shipped")


def test_a_file_without_provenance_is_a_model_of_unknown_origin(api, other, job):
    copy = imported(other, api.export(job).stored)
    assert (copy["job"], copy["dataset"], copy["metrics"]) == ("unknown", "unknown", {})
    assert (copy["target"], copy["positive"], copy["threshold"]) == ("y", "leaves", 0.3)
    assert other.summary(copy) == {"kind": "none"}
    assert imported(other, other.export(copy))["imported_from"] == copy["id"]
    gate = {"val_auc": {"no_worse_than": copy["id"], "by": 0.5}}
    compared = other.train("ipm_pa", other.upload(TABLE, name="again.csv"), gate=gate, **DECIDING)
    assert compared["gate"]["passed"] and "baseline_may_have_seen_rows" in codes(compared)


def test_large_and_small_imports_are_backed_up_and_deleted(api, service, job, tmp_path):
    case = CASES["mlp"]
    params = {"hidden": [400, 400], "epochs": 1}
    wide = api.train("mlp", api.upload(case.file[1], name=case.file[0]), params=params)
    large, small = (imported(api, api.export(one)) for one in (wide, job))
    file = service.data_dir / "models" / f"{large['id']}.npz"
    assert file.read_bytes() == api.export(wide).stored
    assert api.predict(large, rows=case.rows) == api.predict(wide, rows=case.rows)
    fityard("backup", tmp_path / "b.zip", data_dir=service.data_dir)
    shutil.unpack_archive(tmp_path / "b.zip", tmp_path)
    for copy, source in ((large, wide), (small, job)):
        assert (tmp_path / f"models/{copy['id']}.npz").read_bytes() == api.export(source).stored
        api.delete(f"/models/{copy['id']}").raise_for_status()
    assert not file.exists()


def test_a_gam_of_ames_predicts_alike_everywhere(api, service, guarded, real):
    path = real / "tables" / "ames.csv"
    cells = pd.read_csv(path, dtype=str, keep_default_na=False)
    with Client(service.url) as staging, Client(guarded.url, "writer-secret") as production:
        job = staging.train("gam", path, target=cells.columns[-1])
        route = staging.predict(job, path).predictions
        assert len(route) == len(cells) and job.metrics["val_r2"] > 0.85

        batch = staging.wait(staging.submit_predictions(job, path))
        staging.download_output(batch, output := io.BytesIO())
        assert [float(line) for line in output.getvalue().split()[1:]] == route

        export = staging.export(job)
        assert load(export).predict(path).predictions == route

        copy = production.import_model(export)
        assert production.predict(copy, path).predictions == route
        batch = production.wait(production.submit_predictions(copy, path))
        production.download_output(batch, again := io.BytesIO())
        assert again.getvalue() == output.getvalue()

    session, feed = session_of(exported(api, {"model": job.model})), {}
    for declared in session.get_inputs():
        column = cells[declared.name]
        if declared.type == "tensor(double)":
            column = pd.to_numeric(column, errors="coerce").astype(float)
        feed[declared.name] = column.to_numpy().reshape(-1, 1)
    # The graph adds the same doubles in another order.
    np.testing.assert_allclose(run(session, feed)["prediction"], route, rtol=1e-9)


def test_what_is_no_export_is_refused(api, job):
    export = api.export(job)
    as_json = api.get(f"/models/{job['model']}/export?format=json").content
    for content in (b"", TABLE.encode(), export[:-30], as_json):
        assert_problem(api.import_model(content), 422, "invalid_model", "fityard export")
    assert_problem(api.import_model(npz(X=X, y=Y)), 422, "invalid_model", "as a dataset")
    assert_problem(api.post("/models", content=bytes(export)), 422, "invalid_part", "-F file=")
    assert_problem(api.post("/models", files={"model": export}), 422, "invalid_part", "file")


def test_the_client_and_the_command_import(api, service, job, tmp_path):
    (file := tmp_path / "model.npz").write_bytes(api.export(job))
    with Client(service.url) as client:
        model = client.import_model(file)
        printed = fityard("import", file, "--alias", "arrived", url=service.url).stdout
        assert printed.strip() == model.id == client.model("arrived").id
        client.delete_alias("arrived")


def test_a_local_job_is_gated_against_a_file(api, job, tmp_path):
    (model := tmp_path / "prod.npz").write_bytes(api.export(job))
    (data := tmp_path / "churn.csv").write_text(TABLE)
    poor = "train", "ipm_pa", data, "--target", "y", "--features", "f", "--json"
    rule = "val_auc no_worse_than prod if_missing pass"
    done = fityard(*poor, "--local", "--baseline", model, "--gate", rule, status=1)
    (check,) = json.loads(done.stdout)["gate"]["checks"]
    assert check["baseline_value"] == pytest.approx(job["metrics"]["val_auc"])
    assert "no aliases" not in done.stderr


def test_a_baseline_without_a_comparison_adds_one(api, service, job, tmp_path):
    (model := tmp_path / "prod.npz").write_bytes(api.export(job))
    train = "train", "ipm_pa", job["dataset"], "--target", "y", "--baseline", model, "--json"
    rule = {"no_worse_than": imported(api, api.export(job))["id"]}

    def rules(*flags, status=0):
        done = fityard(*train, *flags, status=status, url=service.url)
        gate = json.loads(done.stdout)["gate"]["rules"]
        return {m: {k: v for k, v in r.items() if v is not None} for m, r in gate.items()}

    assert rules("--features", "f", status=1) == {"val_auc": rule}
    assert rules("--gate", "val_auc>=0.6") == {"val_auc": rule | {"min": 0.6}}
    two = "--gate", "val_auc no_worse_than one", "--gate", "val_f1 no_worse_than two"
    assert "--baseline" in fityard(*train, *two, status=2, url=service.url).stderr
