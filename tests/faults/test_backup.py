"""`fityard backup` and `fityard restore`."""

import json
import shutil
import subprocess
import zipfile
from functools import partial

import pytest

from fityard.algorithms.registry import ALGORITHMS
from fityard.local.redis_server import private_redis
from fityard.maintenance.restore import restore
from fityard.settings import Settings
from fityard.store.store import Store
from tests.support.commands import FITYARD, fityard
from tests.support.processes import Serve, environment, until
from tests.support.stores import fill, views


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A backup that was taken while a job ran and another waited."""
    folder = tmp_path_factory.mktemp("backup") / ("too long for a socket, " * 5)
    folder.mkdir()
    with Serve(folder) as serve:
        api, jobs = serve.api, fill(serve.api)
        for job in (jobs[1], jobs[0]):
            api.put("/aliases/prod", json={"model": job["model"]}).raise_for_status()
        dataset = api.upload("1 1:1\n0 2:1\n" * 50)
        running = api.start("ipm_pa", dataset, params={"epochs": 10**6}, snapshot_every=0.01)
        queued = api.submit("ipm_pa", dataset).json()
        result = fityard("backup", folder / "backup.zip", data_dir=serve.data_dir)
        assert f"job {len(ALGORITHMS) + 2}, alias 1" in result.stdout
        return folder, jobs, views(api, jobs), running, queued


def test_a_backup_restores_into_an_empty_install(saved, tmp_path):
    folder, jobs, before, running, queued = saved
    fityard("restore", folder / "backup.zip", "--data-dir", tmp_path / "data")
    with Serve(tmp_path) as serve:
        api = serve.api
        assert views(api, jobs) == before
        assert bytes(api.export({"model": "prod"})) == bytes(api.export(jobs[0]))
        assert api.delete(f"/models/{jobs[0]['model']}").status_code == 409
        moves = api.get("/aliases/prod/history").json()["items"]
        assert [move["metrics"] for move in moves] == [job["metrics"] for job in jobs[:2]]
        assert api.post("/aliases/prod/rollback").json()["model"] == jobs[1]["model"]
        listed = [job["id"] for job in api.get("/jobs").json()["items"]]
        assert listed[::-1] == [job["id"] for job in (*jobs, running, queued)]
        assert api.upload("1 1:1\n0 2:1\n" * 50)["id"] == running["dataset"]

        steps = len(api.history(running))
        until(lambda: len(api.history(running)) > steps)
        assert api.post(f"/jobs/{running['id']}/cancel").json()["attempt"] == 2
        assert api.job(queued, wait=60)["state"] == "succeeded"
        body = {"algorithm": "ipm_pa", "resume": jobs[0]["id"], "params": {"epochs": 11}}
        assert api.post("/jobs?require=pass", json=body).status_code == 200

        again = fityard("restore", folder / "backup.zip", data_dir=serve.data_dir, status=2)
        assert "holds records" in again.stderr


def test_a_stopped_service_is_backed_up_too(saved, tmp_path):
    result = fityard("backup", tmp_path / "b.zip", data_dir=saved[0] / "data")
    assert f"model {len(ALGORITHMS)}" in result.stdout
    assert (
        "holds no store"
        in fityard("backup", tmp_path / "c.zip", data_dir=tmp_path, status=2).stderr
    )


def test_a_backup_through_a_pipe_restores(saved, tmp_path):
    command = [*FITYARD, "backup", "-", "--data-dir", saved[0] / "data"]
    (tmp_path / "b.zip").write_bytes(subprocess.check_output(command, env=environment()))
    result = fityard("restore", tmp_path / "b.zip", data_dir=tmp_path / "data")
    assert f"model {len(ALGORITHMS)}" in result.stdout


def test_an_alias_that_was_backed_up_without_a_history_gets_one(saved, tmp_path):
    with (
        zipfile.ZipFile(saved[0] / "backup.zip") as ours,
        zipfile.ZipFile(tmp_path / "old.zip", "w") as old,
    ):
        alias = json.loads(ours.read("alias.jsonl"))
        del alias["history"]
        for name in ours.namelist():
            old.writestr(name, json.dumps(alias) if name == "alias.jsonl" else ours.read(name))
    with private_redis(tmp_path / "redis", Settings()) as (_, url):
        store = Store(Settings(redis_url=url, data_dir=tmp_path / "data"))
        restore(store, tmp_path / "old.zip")
        (stored,) = store.aliases.history("prod")
    assert (stored.move.kind, stored.move.metrics) == ("unknown", saved[1][0]["metrics"])


def test_a_damaged_or_newer_backup_is_refused_before_anything_is_stored(saved, tmp_path):
    whole, path = (saved[0] / "backup.zip").read_bytes(), tmp_path / "bad.zip"
    flipped = bytearray(whole)
    flipped[whole.rindex(b"\x93NUMPY") + 130] ^= 1

    def with_member(name, text):
        with zipfile.ZipFile(saved[0] / "backup.zip") as old, zipfile.ZipFile(path, "w") as new:
            for member, content in (
                {n: old.read(n) for n in old.namelist()} | {name: text}
            ).items():
                new.writestr(member, content)
        return path.read_bytes()

    for content, mention in [
        (whole[:-100], "no whole backup"),
        (flipped, "not as it was written"),
        (with_member("snapshots/../x.npz", ""), "not as it was written"),
        (with_member("backup.json", json.dumps({"formats": {"job": 99}})), "Upgrade"),
    ]:
        path.write_bytes(content)
        assert mention in fityard("restore", path, data_dir=tmp_path / "data", status=2).stderr
        assert not list((tmp_path / "data" / "datasets").iterdir())


def test_a_backup_refuses_the_wrong_redis_and_names_what_is_lost(tmp_path):
    with Serve(tmp_path) as serve:
        lost, _ = (serve.api.upload(f"1 {n}:1") for n in (1, 2))
        backup = partial(fityard, "backup", tmp_path / "b.zip", data_dir=serve.data_dir)
        wrong = f"unix://{serve.data_dir}/redis/redis.sock?db=1"
        assert "another Redis" in backup(redis_url=wrong, status=2).stderr
        assert not (tmp_path / "b.zip").exists()
        shutil.rmtree(serve.data_dir / "datasets" / lost["id"])
        result = backup(status=1)
        assert ("dataset 1" in result.stdout, lost["id"] in result.stderr) == (True, True)
        onto = {"data_dir": serve.data_dir, "redis_url": wrong}
        assert "new data folder" in fityard("restore", tmp_path / "b.zip", status=2, **onto).stderr
