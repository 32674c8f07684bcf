"""What users do to jobs: create, find, cancel and delete them."""

from collections.abc import Callable
from typing import Any

from fityard.errors import Conflict, Gone, NotFound, QueueFull
from fityard.schemas.base import Metrics
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job
from fityard.store.files.snapshots import Snapshots
from fityard.store.jobs.idempotency import Receipt
from fityard.store.jobs.queue import Tickets
from fityard.store.jobs.records import Change, Custody, change_job
from fityard.store.redis import keys
from fityard.store.redis.records import document

RACERS = 200  # more submissions than can be under way at once


class JobStore:
    def __init__(self, redis: Any, snapshots: Snapshots) -> None:
        self._redis, self.snapshots, self.tickets = redis, snapshots, Tickets(redis)

    def change(
        self, name: str, decide: Callable[[Change], None], when_full: bool = False
    ) -> Change | None:
        change = change_job(self._redis, self.tickets, name, decide, when_full)
        if change and change.committed and change.job.finished:
            self._drop_snapshots(change.job, change.erased)
        return change

    def _drop_snapshots(self, job: Job, erased: bool) -> None:
        """The end of a job that succeeded stays for `resume`, as long as the job does."""
        self.snapshots.remove(job.id, job.attempt, job.state == "succeeded" and not erased)

    def find(self, name: str) -> Job | None:
        doc = document(self._redis, "job", name)
        return None if doc is None else Job.model_validate_json(doc)

    def replay(self, receipt: Receipt) -> Job | None:
        """Return the job that an Idempotency-Key has made already."""
        if (name := receipt.earlier_job(self._redis)) is None:
            return None
        if job := self.find(name):
            return job
        detail = f"Idempotency-Key: It made {name}, which was deleted since. Use a new key."
        raise Gone("job_deleted", detail)

    def create(
        self,
        job: Job,
        needs: list[DatasetInfo],
        any_backend: bool,
        max_queued: int,
        receipt: Receipt | None = None,
    ) -> Job:
        """Store and enqueue `job`, unless a request with the same receipt was quicker."""
        queue = keys.index("job", "state", "queued")
        with self._redis.pipeline(transaction=False) as pipe:
            sequence, queued = pipe.incr(keys.SEQUENCE).zcard(queue).execute()
        datasets = {info.id: keys.record("dataset", info.id) for info in needs}

        def write(pipe: Any) -> bool:
            if pipe.exists(keys.record("job", job.id)):  # written, but the reply was lost
                return True
            if receipt and receipt.earlier_job(pipe):
                return False
            if queued + RACERS >= max_queued:  # only then, since every claim changes the queue
                pipe.watch(queue)
                if pipe.zcard(queue) >= max_queued:
                    detail = f"{max_queued} jobs are queued, the most allowed. Try again shortly."
                    raise QueueFull("queue_full", detail)
            for name, key in datasets.items():
                if not pipe.exists(key):
                    raise NotFound("dataset", name)
            custody = Custody(
                sequence=sequence,
                datasets=list(datasets),
                any_backend=any_backend,
                dataset_sha256=needs[0].sha256,
            )
            Change(pipe, self.tickets, job, custody, new=True).commit(enqueue="back")
            if receipt:
                receipt.keep(pipe, job.id)
            return True

        watched = [*datasets.values(), *([receipt.record] if receipt else [])]
        if self._redis.transaction(write, *watched, value_from_callable=True):
            return job
        assert receipt is not None
        return self.replay(receipt) or self.create(job, needs, any_backend, max_queued, receipt)

    def adopt(self, job: Job, custody: Custody, history: list[Metrics]) -> None:
        """Store a job from a backup."""
        custody.sequence, custody.ticket = self._redis.incr(keys.SEQUENCE), None
        job.state = job.state if job.finished else "queued"
        with self._redis.pipeline() as pipe:
            change = Change(pipe, self.tickets, job, custody, new=True)
            change.commit(None if job.finished else "back")
            change.append_history(history)
            pipe.execute()

    def cancel(self, name: str) -> Job:
        def decide(change: Change) -> None:
            if not change.job.finished:
                change.end("cancelled")

        if (change := self.change(name, decide, when_full=True)) is None:
            raise NotFound("job", name)
        return change.job

    def delete(self, name: str) -> None:
        def decide(change: Change) -> None:
            if not change.job.finished:
                raise Conflict(
                    "job_not_finished",
                    f"{name} is {change.job.state}. POST /jobs/{name}/cancel, then delete it.",
                )
            change.erase()

        if self.change(name, decide, when_full=True) is None:
            raise NotFound("job", name)
