"""The sweep's care of queued jobs, on a real Redis with no worker to interfere."""

import json
import time

import pytest

from fityard.maintenance.upgrade import WAITING_OF_0_2
from fityard.schemas.base import now
from fityard.schemas.jobs import JobRequest, Progress
from fityard.schemas.service import WorkerInfo
from fityard.services.jobs import JobService
from fityard.store.jobs.attempts import Lease
from fityard.store.redis import keys

CUDA = "a worker with the cuda back end"


def offer(bench, *backends):
    info = WorkerInfo(id="worker", backends=list(backends), threads=1, started_at=now())
    bench.store.workers.announce(info, None)


def submit(bench, count=1, **fields):
    request = JobRequest(algorithm="mlp", dataset=bench.job.dataset, **fields)
    service = JobService(bench.store, None, 10_000)
    return [service.submit(request).id for _ in range(count)]


def bytes_sent_for_a_sweep(bench):
    before = bench.redis.info("stats")["total_net_output_bytes"]
    bench.reaper.reap()
    return bench.redis.info("stats")["total_net_output_bytes"] - before


def sweep_until(bench, condition):
    for _ in range(100):
        bench.reaper.reap()
        if condition():
            return
    pytest.fail("100 sweeps were not enough")


def reasons(bench, names):
    return {bench.jobs.find(name).waiting_for for name in names}


@pytest.mark.parametrize("fields", [{}, {"queue_timeout": 3600.0}])
def test_a_sweep_reads_nothing_of_the_jobs_that_only_wait(bench, fields):
    offer(bench, "cpu")
    submit(bench, backend="cuda", **fields)
    bench.reaper.reap()
    few = bytes_sent_for_a_sweep(bench)
    submit(bench, 200, backend="cuda", **fields)
    submit(bench, 200, backend="cpu", **fields)
    bench.redis.hset(keys.ABSENT, "cuda", time.time() - 9 * 86_400)  # as where no GPU ever was
    assert bytes_sent_for_a_sweep(bench) < few + 400  # less than a byte for each


def test_waiting_for_follows_the_workers(bench):
    offer(bench, "cpu", "cuda")
    names = submit(bench, 30, backend="cuda")
    assert reasons(bench, names) == {None}
    offer(bench, "cpu")
    sweep_until(bench, lambda: reasons(bench, names) == {CUDA})
    offer(bench, "cuda")
    sweep_until(bench, lambda: reasons(bench, names) == {None})
    assert bench.jobs.queues["cuda"].count == 30


def test_a_lost_queue_entry_is_found_behind_a_backlog(bench):
    offer(bench, "cpu")
    submit(bench, 50, backend="cuda")
    bench.redis.lpop(bench.jobs.queues["cpu"].key)
    bench.reaper.reap()
    assert [bench.jobs.queues[backend].count for backend in ("cpu", "cuda")] == [1, 50]


def test_a_job_that_release_0_2_left_waiting_joins_the_admins_line(bench):
    offer(bench, "cpu")
    (name,) = submit(bench, backend="cuda")
    record, queue = keys.record("job", name), bench.jobs.queues["cuda"]
    bench.redis.delete(keys.waiting("cuda"), keys.lines("cuda"), queue.key)
    entry = queue.enqueue("fityard_workers.run", name, job_id=f"{name}-0")
    metadata = json.loads(bench.redis.hget(record, "custody")) | {"ticket": entry.id, "place": None}
    bench.redis.hset(record, "custody", json.dumps(metadata))
    bench.redis.sadd(WAITING_OF_0_2, name)
    offer(bench, "cpu", "cuda")
    bench.reaper.reap()
    assert (reasons(bench, [name]), bench.redis.exists(WAITING_OF_0_2, entry.key)) == ({None}, 0)
    assert (queue.count, bench.attempts.claim_next("worker", "cuda").id) == (1, name)


def requeued(bench, name, backend):
    lease = Lease(name, bench.attempts.claim(name, "worker", backend).attempt)
    progress = Progress(done=7, total=9, unit="iteration", eta_seconds=None)
    bench.attempts.report(lease, progress, {"gap": 1.0}, [{"step": 7, "elapsed": 0.1, "gap": 1.0}])
    bench.attempts.release(lease, "its worker stopped answering")


@pytest.mark.parametrize(("timeout", "seconds"), [(0.01, 11), (None, 86_401)])
def test_a_requeued_job_times_out_once_its_back_end_has_long_been_gone(bench, timeout, seconds):
    offer(bench, "cpu", "cuda")
    (name,) = submit(bench, backend="cuda", queue_timeout=timeout)

    def backdate(change):
        change.job.created_at = change.job.created_at.replace(year=2020)
        change.commit()

    requeued(bench, name, "cuda")
    bench.jobs.change(name, backdate)
    for backends in (["cpu", "cuda"], ["cpu"], ["cpu"]):  # busy workers, or one that restarts
        offer(bench, *backends)
        time.sleep(0.02)
        bench.reaper.reap()
        assert bench.jobs.find(name).state == "queued"
    bench.redis.hset(keys.ABSENT, "cuda", time.time() - seconds)
    time.sleep(0.02)
    bench.reaper.reap()
    job = bench.jobs.find(name)
    assert (job.error.code, "cut off" in job.error.detail) == ("no_worker", True)
    bench.jobs.cancel(bench.name)
    bench.store.datasets.delete(job.dataset)
    assert not bench.redis.exists(keys.DEADLINES, keys.waiting("cuda"))


def test_a_job_that_moves_to_cpu_starts_its_history_again(bench, monkeypatch):
    monkeypatch.setattr("fityard.algorithms.mlp.Mlp.gpu_wins", lambda *_: True)
    offer(bench, "cuda")
    (name,) = submit(bench)
    requeued(bench, name, "cuda")
    bench.store.workers.withdraw("worker")
    bench.reaper.reap()
    assert reasons(bench, [name]) == {CUDA}
    offer(bench, "cpu")
    bench.reaper.reap()
    job = bench.attempts.claim(name, "worker", "cpu")
    assert (job.progress, job.metrics) == (None, {})
    progress = Progress(done=1, total=9, unit="epoch", eta_seconds=None)
    bench.attempts.report(Lease(name, job.attempt), progress, {}, [{"step": 1, "elapsed": 0.1}])
    assert [step for step, _ in bench.redis.xrange(keys.history(name))] == [b"1-1"]
    assert bench.jobs.queues.depths()["cuda"] == 0
