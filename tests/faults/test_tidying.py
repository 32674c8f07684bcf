"""Orphans and retention."""

import errno
import io
import os
import time
from datetime import timedelta
from zipfile import ZipFile

import pytest

from fityard.maintenance.backup import back_up
from fityard.maintenance.janitor import Janitor
from fityard.maintenance.retention import expire
from fityard.services.imports import import_model
from fityard.settings import Settings
from fityard.store.redis import keys
from fityard.store.store import Store
from fityard.store.store_identity import paired
from tests.support.processes import Serve, until
from tests.support.samples import classes, libsvm_text, themed_text

NOBODY = "0123456789abcdef"


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    with Serve(tmp_path_factory.mktemp("tidying")) as serve:
        yield serve


@pytest.fixture(scope="module")
def settings(serve):
    return Settings(redis_url=f"unix://{serve.data_dir}/redis/redis.sock", data_dir=serve.data_dir)


def files(serve):
    return {
        path
        for name in ("datasets", "models", "snapshots", "scratch")
        for path in (serve.data_dir / name).iterdir()
    }


def age(paths):
    for path in paths:
        os.utime(path, (time.time() - 7200,) * 2)


def exists(api, kind, name):
    return api.get(f"/{kind}/{name}").status_code == 200


def test_only_old_files_without_an_owner_are_swept(serve, settings):
    root, store = serve.data_dir, Store(settings)
    job = serve.api.train(
        "lda", serve.api.upload(themed_text(), name="a.text"), params={"sweeps": 2}
    )
    (root / "models" / "notes.txt").touch()
    with store.folder.staging():  # as by an upload that is still being read
        kept = files(serve)
        (root / "datasets" / f"ds_{NOBODY}").mkdir()
        (root / "scratch" / "tmpleft").mkdir()
        for name in (
            f"models/mdl_{NOBODY}.npz",
            f"snapshots/job_{NOBODY}.1.npz",
            f"snapshots/{job['id']}.1.partial",
        ):
            (root / name).touch()
        everything = files(serve)
        Janitor(store, settings).tidy()
        assert files(serve) == everything  # their records may be about to come
        age(everything)
        Janitor(store, settings).tidy()
        assert files(serve) == kept
    assert serve.api.export(job)


@pytest.mark.parametrize("marked", [True, False])
def test_another_redis_sweeps_nothing(serve, settings, marked, caplog):
    serve.api.upload("1 1:1\n0 2:1")
    marker, before = serve.data_dir / "store.json", files(serve)
    content = marker.read_text()
    age(before)
    if not marked:
        marker.unlink()
    wrong = settings.model_copy(update={"redis_url": f"{settings.redis_url}?db=1"})
    Janitor(Store(wrong), wrong).tidy()
    assert (files(serve), "another Redis" in caplog.text) == (before, True)
    Janitor(Store(settings), settings).tidy()
    assert marker.read_text() == content


def test_retention_spares_what_is_young_aliased_or_referred_to(serve, settings):
    api, store = serve.api, Store(settings)
    data = [api.upload(libsvm_text(*classes(seed=seed))) for seed in range(5)]
    plain, aliased, baseline = (api.train("ipm_pa", dataset) for dataset in data[:3])
    api.put("/aliases/prod", json={"model": aliased["model"]})
    waiting = api.submit(
        "mlp", data[3], backend="cuda", gate={"val_f1": {"no_worse_than": baseline["model"]}}
    ).json()
    expire(store, timedelta(hours=1))
    assert exists(api, "jobs", plain["id"]) and exists(api, "datasets", data[4]["id"])

    offered = api.upload("1 8:1")
    Store(settings.model_copy(update={"retention_days": 1})).datasets.renew(offered["sha256"])
    expire(store, timedelta(0))
    assert exists(api, "datasets", offered["id"])
    jobs = (plain, aliased, baseline)
    assert [exists(api, "jobs", job["id"]) for job in (*jobs, waiting)] == [False] * 3 + [True]
    assert [exists(api, "models", job["model"]) for job in jobs] == [False, True, True]
    assert [exists(api, "datasets", d["id"]) for d in data] == [False, True, True, True, False]
    assert not store.redis.exists(keys.history(plain["id"]), keys.model_chunks(plain["model"]))


def test_retention_counts_from_a_models_latest_import(serve, settings):
    api = serve.api
    dataset = api.upload(libsvm_text(*classes()))
    exports = [api.export(api.train("ipm_pa", dataset, seed=seed)) for seed in range(3)]
    plain, aliased, again = (api.import_model(export).json()["id"] for export in exports)
    api.put("/aliases/arrived", json={"model": aliased})
    keeping = Store(settings.model_copy(update={"retention_days": 1}))
    assert not import_model(keeping, io.BytesIO(exports[2]), 1 << 20)[1]
    expire(Store(settings), timedelta(0))
    assert [exists(api, "models", name) for name in (plain, aliased, again)] == [False, True, True]
    api.delete("/aliases/arrived")


def test_retention_spares_the_recent_models_of_an_alias(serve, settings):
    api = serve.api
    dataset = api.upload(libsvm_text(*classes()))
    jobs = [api.train("ipm_pa", dataset, promote="nightly") for _ in range(11)]
    expire(Store(settings), timedelta(0))
    assert [exists(api, "models", job["model"]) for job in jobs] == [False] + [True] * 10
    assert len(api.get("/aliases/nightly/history").json()["items"]) == 11
    api.delete("/aliases/nightly")
    expire(Store(settings), timedelta(0))
    assert not any(exists(api, "models", job["model"]) for job in jobs)


def test_the_service_applies_its_retention_unaided(tmp_path):
    with Serve(tmp_path, retention_days=1 / 86_400, tidy_seconds=0.1) as serve:
        serve.api.train("ipm_pa", serve.api.upload(libsvm_text(*classes())))
        until(lambda: not files(serve))
        assert [serve.api.get(kind).json()["items"] for kind in ("/jobs", "/models")] == [[], []]


def test_a_folder_in_scratch_without_a_lock_may_be_in_use(bench):
    busy = bench.store.folder.scratch / "tmpbusy"
    busy.mkdir()
    os.utime(busy, (time.time() - 600,) * 2)
    bench.store.folder.clear_scratch()
    assert busy.exists()


def test_files_that_nfs_keeps_stop_neither_tidying_nor_a_backup(bench, tmp_path, monkeypatch):
    folder, unlink = bench.store.folder, os.unlink
    kept = [folder.scratch / ".nfs01", folder.root / "datasets" / bench.job.dataset / ".nfs02"]
    kept.append(folder.root / "models" / f"mdl_{NOBODY}.npz")
    orphans = [folder.scratch / "tmpleft", folder.root / "snapshots" / f"job_{NOBODY}.1.npz"]
    assert paired(bench.store)
    for path in kept + orphans:
        path.touch()
    age(kept + orphans)

    def refuse_open_files(path, **options):
        if path in kept:
            raise OSError(errno.EBUSY, "Device or resource busy")
        unlink(path, **options)

    monkeypatch.setattr(os, "unlink", refuse_open_files)
    Janitor(bench.store, Settings()).tidy()
    assert [path.exists() for path in kept + orphans] == [True] * 3 + [False] * 2
    back_up(bench.store, tmp_path / "all.zip")
    assert not [name for name in ZipFile(tmp_path / "all.zip").namelist() if ".nfs" in name]
