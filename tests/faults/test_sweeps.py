"""Sweeps without an API, in a backup, and under retention."""

import zipfile
from datetime import timedelta

import pytest

from fityard.local.redis_server import private_redis
from fityard.maintenance import backup
from fityard.maintenance.restore import restore
from fityard.maintenance.retention import expire
from fityard.schemas.base import Notice
from fityard.schemas.datasets import ReadOptions
from fityard.schemas.jobs import Outcome, Progress
from fityard.schemas.sweeps import SweepRequest
from fityard.services.datasets import DatasetService, Upload
from fityard.services.jobs import JobService
from fityard.services.sweeps import SweepService
from fityard.settings import Settings
from fityard.store.jobs.attempts import Lease
from fityard.store.redis import keys
from fityard.store.store import Store
from fityard.store.store_identity import paired
from tests.support.failover import answers
from tests.support.processes import until
from tests.support.samples import classes, libsvm_text
from tests.support.sweeps import course_of, post_sweep, run_sweep, sweep_of, trials_of

ROWS = libsvm_text(*classes())
SPACE = {"C": [0.01, 0.1, 1]}


class Sweeps:
    """Sweeps on a store with no API and no worker, whose jobs the test ends."""

    def __init__(self, store):
        self.store, self._datasets = store, DatasetService(store)
        self.service = SweepService(store, JobService(store, self._datasets, 10))

    def start(self, folder, parallel):
        with (folder / "rows").open("w+b") as file:
            file.write(ROWS.encode())
            dataset, _ = self._datasets.ingest(Upload(file, ReadOptions()))
        job = {"algorithm": "ipm_pa", "dataset": dataset.id}
        return self.service.submit(SweepRequest(job=job, space=SPACE, parallel=parallel))

    def jobs(self, sweep):
        names = self.store.redis.zrange(keys.index("job", "sweep", sweep.id), 0, -1)
        return [self.store.jobs.find(name.decode()) for name in names]

    def end(self, job, value):
        lease = Lease(job.id, self.store.attempts.claim(job.id, "worker", "cpu").attempt)
        if value is None:
            self.store.attempts.fail(lease, Notice(code="diverged", detail="It diverged."), [])
            return
        progress = Progress(done=1, total=1, unit="epoch", eta_seconds=0)
        fields = {"metrics": {"val_auc": value}, "warnings": [], "timings": {}}
        outcome = Outcome(progress=progress, stop_reason="completed", **fields)
        self.store.attempts.succeed(lease, outcome, [], None)


@pytest.fixture
def sweeps(bench):
    return Sweeps(bench.store)


def test_a_trial_that_ends_during_a_look_is_not_missed(sweeps, tmp_path):
    sweep = sweeps.start(tmp_path, parallel=2)
    first, second = sweeps.jobs(sweep)
    looks = []

    def decide(change):
        if not looks:
            sweeps.end(first, 0.7)
        looks.append(change.sweep.trials.running)
        change.commit()

    sweeps.store.sweeps.change(sweep.id, decide)
    assert looks == [2, 2]
    sweeps.end(second, None)
    assert sweeps.store.sweeps.due(float("inf")) == [sweep.id]
    for _ in range(2):  # a second look changes nothing
        counts = sweeps.service.driver.advance(sweep.id).trials
        assert (counts.done, counts.failed, counts.running) == (1, 1, 1)
    assert [job.params["C"] for job in sweeps.jobs(sweep)] == SPACE["C"]


def test_a_sweep_is_cancelled_and_deleted_on_a_full_redis(sweeps, tmp_path):
    sweep = sweeps.start(tmp_path, parallel=2)
    sweeps.store.redis.config_set("maxmemory", 1)
    assert sweeps.service.cancel(sweep.id).trials.cancelled == 2
    sweeps.service.delete(sweep.id)
    assert sweeps.jobs(sweep) == [] and not sweeps.store.redis.keys(f"*{sweep.id}*")


def test_a_backup_of_a_moving_sweep_loses_and_doubles_no_trial(sweeps, tmp_path, monkeypatch):
    sweep = sweeps.start(tmp_path, parallel=1)
    read_jobs = backup._Writer._jobs_with_history

    def after_another_trial(writer):
        sweeps.end(sweeps.jobs(sweep)[0], 0.7)
        sweeps.service.driver.advance(sweep.id)
        return read_jobs(writer)

    monkeypatch.setattr(backup._Writer, "_jobs_with_history", after_another_trial)
    assert paired(sweeps.store)
    assert backup.back_up(sweeps.store, tmp_path / "backup.zip").counts["sweep"] == 1
    assert "sweep.jsonl" in zipfile.ZipFile(tmp_path / "backup.zip").namelist()
    with private_redis(tmp_path / "second", Settings()) as (_, url):
        store = Store(Settings(redis_url=url, data_dir=tmp_path / "restored"))
        until(lambda: answers(store.redis))
        restore(store, tmp_path / "backup.zip")
        restored = Sweeps(store)
        assert store.sweeps.due(1) == [sweep.id]
        for value in (0.9, 0.8, 0.85):
            restored.service.driver.advance(sweep.id)
            restored.end(restored.jobs(sweep)[-1], value)
        assert restored.service.driver.advance(sweep.id).state == "succeeded"
        assert [job.params["C"] for job in restored.jobs(sweep)] == [*SPACE["C"], 0.1]


def test_retention_takes_a_sweep_only_once_it_has_ended(sweeps, tmp_path):
    sweep, store = sweeps.start(tmp_path, parallel=1), sweeps.store
    sweeps.end(sweeps.jobs(sweep)[0], 0.7)
    expire(store, timedelta(0))  # between two trials, no job holds the dataset
    assert sweeps.service.driver.advance(sweep.id).trials.running == 1
    sweeps.service.cancel(sweep.id)
    expire(store, timedelta(hours=1))
    assert store.sweeps.get(sweep.id).state == "cancelled"
    expire(store, timedelta(0))
    assert not store.redis.keys(f"*{sweep.id}*") + store.redis.keys(f"*{sweep.dataset}*")


def test_workers_carry_a_sweep_on_while_the_api_is_away(serve):
    api = serve.api
    dataset, fields = api.upload(ROWS), {"space": {"C": [0.1, 1]}, "parallel": 1}
    job = {"params": {"epochs": 3000}}
    quiet = run_sweep(api, "ipm_pa", dataset, job, **fields)
    sweep = post_sweep(api, "ipm_pa", dataset, job, **fields).json()
    (process,) = serve.find("api")
    process.suspend()
    try:
        started = serve.log.count(" starts")
        until(lambda: serve.log.count(" starts") > started + 1, 60, "the workers to go on")
    finally:
        process.resume()
    assert sweep_of(api, sweep, wait=60)["final"]["metrics"] == quiet["final"]["metrics"]
    assert course_of(api, sweep) == course_of(api, quiet) and len(trials_of(api, sweep)) == 2
