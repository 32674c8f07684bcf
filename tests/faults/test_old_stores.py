"""The data folders that earlier releases wrote open whole, and a newer one stays untouched."""

import json
import tarfile

import numpy as np
import pytest

from fityard import Client, ServiceError, __version__, load
from fityard.algorithms.registry import ALGORITHMS
from tests.support.commands import fityard
from tests.support.processes import Serve, until
from tests.support.samples import arrays_of
from tests.support.stores import STORES, TOKEN, team_views, views


def assert_holds(now, then, place="views"):
    """A later release may add members, and another CPU may round otherwise."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, f"{place}.{key}")
    elif isinstance(then, list):
        for ours, theirs in zip(now, then, strict=True):
            assert_holds(ours, theirs, place)
    else:
        assert now == (pytest.approx(then, 1e-6) if isinstance(then, float) else then), place


def assert_can_move(api, view):
    """A model can be imported from today's export, and from the one that its release gave."""
    export = api.export(view["job"])
    for content in (export, export.stored):
        reply = api.import_model(content)
        assert reply.status_code == 201, reply.text
        copy = {"model": reply.json()["id"]}
        assert api.export(copy) == export
        if view["rows"]:
            assert_holds(api.predict(copy, rows=view["rows"]), view["predicted"])
            loaded = load(content).predict(view["rows"])
            assert_holds(loaded.model_dump(), view["predicted"])
        if content is export:
            assert_holds(api.summary(copy), view["model"]["summary"])
            assert reply.json()["metrics"] == view["model"]["metrics"]


def assert_scores_with_what_it_has(client, view):
    """A model without a profile reports no drift and no importance, and still explains its rows."""
    job, rows = view["job"], view["rows"]
    info = client.model(job["model"])
    has_profile = "profile" in arrays_of(client.export(info.id))["header"]
    assert has_profile or "importance" not in info.summary
    batch = client.conclude(client.wait(client.submit_predictions(info.id, job["dataset"]), 60))
    assert batch.output.rows == view["dataset"]["rows"]
    assert not batch.drift and (has_profile or batch.drift is None)
    if job["algorithm"] == "lda":
        with pytest.raises(ServiceError, match="no effects"):
            client.predict(info.id, rows, explain=1)
        return
    answer = client.predict(info.id, rows, explain="all")
    sums = [sum(one.effect for one in row) for row in answer.explanations] + np.array(answer.base)
    scores = answer.predictions
    if answer.classes:
        scores = [row[1] if len(row) == 2 else max(row) for row in answer.scores]
    assert sums == pytest.approx(scores, abs=1e-5)  # an mlp predicts in float32


def test_this_release_has_a_store():
    assert (STORES / f"{__version__}.tar.xz").exists()


@pytest.mark.parametrize("path", sorted(STORES.iterdir()), ids=lambda path: path.name)
def test_a_released_store_opens_whole(path, tmp_path):
    with tarfile.open(path) as archive:
        archive.extractall(tmp_path, filter="data")
    expected = json.loads((tmp_path / "expected.json").read_text())
    jobs = [view["job"] for view in expected["views"]]
    rows = {view["job"]["algorithm"]: view["rows"] for view in expected["views"]}
    with Serve(tmp_path) as serve, Client(serve.url) as client:
        api = serve.api
        assert_holds(views(api, jobs, rows), expected["views"])
        assert {job["kind"] for job in api.get("/jobs").json()["items"]} == {"train"}
        assert api.job(jobs[0])["kind"] == "train"
        for route in ("jobs", "datasets", "models", "aliases"):
            assert {one["owner"] for one in api.get(f"/{route}").json()["items"]} <= {"admin"}
        assert {job["id"] for job in jobs} <= {
            j.id for j in client.jobs(owner="admin", passed=True)
        }
        assert (
            client.count_jobs() == len(list(client.jobs(owner="admin"))) == len(list(client.jobs()))
        )
        assert next(client.models("lda", owner="admin")).algorithm == "lda"
        for job in expected["promoted"]:
            assert_holds(api.job(job), job)
            assert client.model("prod").id == job["model"]
            (move,) = client.alias_history("prod")
            assert (move.model, move.metrics) == (job["model"], job["metrics"])
            client.set_alias("prod", jobs[0]["model"])
            assert client.rollback("prod").model == job["model"]

        for job in jobs:
            if any(name.startswith("val_") for name in job["metrics"]):
                scored = client.evaluate(job["model"], job["dataset"])
                assert {name for name in job["metrics"] if "val_" in name} <= scored.metrics.keys()
                assert [w.code for w in scored.warnings][-1] == "evaluated_on_training_data"

        for view in expected["views"]:
            assert_can_move(api, view)
            if view["rows"]:
                assert client.model(view["job"]["model"]).inputs

        interrupted = expected["interrupted"]
        until(lambda: api.job(interrupted)["attempt"] == 2)
        stood = api.job(interrupted)["progress"]["done"]
        until(lambda: api.job(interrupted)["progress"]["done"] > stood)
        client.cancel(interrupted["id"])
        assert client.wait(expected["queued"]["id"]).state == "succeeded"
        for view in expected["views"]:  # only now is the worker free for predict jobs
            if view["rows"]:
                assert_scores_with_what_it_has(client, view)
        for job in jobs:
            if length := ALGORITHMS[job["algorithm"]].length:
                gate = {
                    name: {"no_worse_than": job["model"], "by": 1e9}
                    for name in job["metrics"]
                    if "val_" in name
                }
                params = {length: job["params"][length] + 1}
                client.train(job["algorithm"], resume=job["id"], params=params, gate=gate)
            if ALGORITHMS[job["algorithm"]].warm_starts:
                same = {"dataset": job["dataset"], "target": job["target"], "seed": job["seed"]}
                warm = client.train(job["algorithm"], init=job["model"], **same)
                assert (warm.state, warm.init_model) == ("succeeded", job["model"])
        fityard("backup", tmp_path / "backup.zip", data_dir=serve.data_dir)
    assert (serve.data_dir / "store.json").exists()
    if team := expected.get("team"):
        with Serve(tmp_path, token=TOKEN) as serve:
            assert_holds(team_views(serve, team["made"]), team["views"])


def test_a_newer_store_is_refused_untouched(tmp_path):
    (tmp_path / "store.json").write_text('{"format": 99, "id": "x"}')
    outside = {"redis_url": f"unix://{tmp_path}/none"}
    for command, settings in [
        (["serve", "--port", 0], {}),
        (["api", "--port", 0], outside),
        (["worker"], outside),
        (["backup", tmp_path / "b.zip"], {}),
    ]:
        assert (
            "Upgrade fityard" in fityard(*command, status=2, data_dir=tmp_path, **settings).stderr
        )
    assert [path.name for path in tmp_path.iterdir()] == ["store.json"]
