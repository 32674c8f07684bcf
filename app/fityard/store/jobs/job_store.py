"""What users do to jobs: create, find, cancel and delete them."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from fityard.errors import Gone, NotFound, QueueFull, StoreAway
from fityard.schemas.access import Role
from fityard.schemas.base import Metrics
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job
from fityard.store.files.folder import DataFolder
from fityard.store.files.outputs import OutputFiles
from fityard.store.files.snapshots import Snapshots
from fityard.store.jobs import lifecycle
from fityard.store.jobs.idempotency import IdempotencyKey
from fityard.store.jobs.lines import span_of
from fityard.store.jobs.queue import BACKENDS, JobQueues
from fityard.store.jobs.records import Change, JobMetadata, change_job
from fityard.store.redis import keys
from fityard.store.redis.clients import Pipeline, Redis, transact
from fityard.store.redis.records import document

MOST_CONCURRENT = 200  # more submissions than can be under way at once


class Draft(NamedTuple):
    """A job that has been checked, and is ready to be queued."""

    job: Job
    needs: list[DatasetInfo]  # the training set first
    any_backend: bool  # it may move to cpu
    role: Role  # of its owner


class JobStore:
    """Reads jobs, and opens the transactions in which they change."""

    def __init__(self, redis: Redis, folder: DataFolder) -> None:
        self._redis = redis
        self.snapshots, self.outputs = Snapshots(folder), OutputFiles(folder)
        self.queues = JobQueues(redis)

    def change(
        self, name: str, decide: Callable[[Change], None], when_full: bool = False
    ) -> Change | None:
        """Let `decide` change a job, and return the result, or None if there is no such job.

        If that ends or deletes the job, the files that it no longer needs are removed.
        """
        change = change_job(self._redis, self.queues, name, decide, when_full)
        if change and change.committed and change.job.finished:
            with suppress(StoreAway):  # the janitor finds what is left
                self._drop_files(change.job, change.erased)
        return change

    def _drop_files(self, job: Job, erased: bool) -> None:
        """Of a job that succeeded, keep its output, or its last snapshot for `resume`."""
        lasting = job.state == "succeeded" and not erased and job.trial is None
        if job.kind == "predict":
            self.outputs.remove(job.id, *range(1, job.attempt if lasting else job.attempt + 1))
        else:
            self.snapshots.remove(job.id, job.attempt, keep_newest=lasting)

    def find(self, name: str) -> Job | None:
        """Return a job, or None if there is none with that id."""
        doc = document(self._redis, "job", name)
        return None if doc is None else Job.model_validate_json(doc)

    def get(self, name: str) -> Job:
        """Return a job, or raise NotFound."""
        if job := self.find(name):
            return job
        raise NotFound("job", name)

    def replay(self, idempotency: IdempotencyKey) -> Job | None:
        """Return the job that an Idempotency-Key has made already."""
        if (name := idempotency.earlier_job(self._redis)) is None:
            return None
        if job := self.find(name):
            return job
        detail = f"Idempotency-Key: It made {name}, which was deleted since. Use a new key."
        raise Gone("job_deleted", detail)

    def create(self, draft: Draft, max_queued: int, idempotency: IdempotencyKey | None) -> Job:
        """Store and enqueue a job, and return it.

        If a request with the same Idempotency-Key was quicker, its job is returned instead.
        """
        job, queue = draft.job, keys.index("job", "state", "queued")
        with self._redis.pipeline(transaction=False) as pipe:
            pipe.incr(keys.SEQUENCE)
            pipe.zcard(queue)
            sequence, queued = pipe.execute()
        datasets = {info.id: keys.record("dataset", info.id) for info in draft.needs}

        def write(pipe: Pipeline) -> bool:
            if pipe.exists(keys.record("job", job.id)):  # written, but the reply was lost
                return True
            if idempotency and idempotency.earlier_job(pipe):
                return False
            if queued + MOST_CONCURRENT >= max_queued:
                # Only then, since every claim changes the queue.
                if queued_of(pipe, job.owner) + MOST_CONCURRENT >= max_queued:
                    pipe.watch(queue)
                require_room_in_queue(pipe, job.owner, max_queued)
            for name, key in datasets.items():
                if not pipe.exists(key):
                    raise NotFound("dataset", name)
            if job.needed_model and not pipe.exists(keys.record("model", job.needed_model)):
                raise NotFound("model", job.needed_model)
            self.add(pipe, draft, sequence)
            if idempotency:
                idempotency.keep(pipe, job.id)
            return True

        watched = list(datasets.values())
        if job.needed_model:
            watched.append(keys.record("model", job.needed_model))
        if idempotency:
            watched.append(idempotency.record)
        if transact(self._redis, write, *watched):
            return job
        assert idempotency is not None
        return self.replay(idempotency) or self.create(draft, max_queued, idempotency)

    def add(self, pipe: Pipeline, draft: Draft, sequence: int) -> None:
        """Queue a new job in the caller's transaction. `sequence` is its place in lists."""
        metadata = JobMetadata(
            sequence=sequence,
            datasets=list(dict.fromkeys(info.id for info in draft.needs)),
            any_backend=draft.any_backend,
            role=draft.role,
            dataset_sha256=draft.needs[0].sha256,
        )
        lifecycle.submit(Change(pipe, self.queues, draft.job, metadata, new=True))

    def forget_model(self, name: str) -> None:
        """Take a deleted model out of its trial's record. This works on a full Redis."""

        def forget(change: Change) -> None:
            change.job.model = None
            change.commit()

        self.change(name, forget, when_full=True)

    def restore(self, job: Job, metadata: JobMetadata, history: list[Metrics]) -> None:
        """Store a job from a backup."""
        metadata.sequence = self._redis.incr(keys.SEQUENCE)
        metadata.place = None
        with self._redis.pipeline() as pipe:
            lifecycle.restore(Change(pipe, self.queues, job, metadata, new=True), history)
            pipe.execute()

    def cancel(self, name: str) -> Job:
        """Cancel a job unless it has finished, and return it. This works on a full Redis."""
        if (change := self.change(name, lifecycle.cancel, when_full=True)) is None:
            raise NotFound("job", name)
        return change.job

    def delete(self, name: str) -> None:
        """Delete a finished job. This works on a full Redis."""
        if self.change(name, lifecycle.delete, when_full=True) is None:
            raise NotFound("job", name)


def queued_of(redis: Redis, owner: str) -> int:
    """Count an owner's queued jobs."""
    return sum(redis.zlexcount(keys.lines(backend), *span_of(owner)) for backend in BACKENDS)


def require_room_in_queue(redis: Redis, owner: str, max_queued: int) -> None:
    """Refuse more work while an owner has the most queued jobs allowed."""
    if queued_of(redis, owner) >= max_queued:
        detail = f"{max_queued} jobs of {owner} are queued, the most allowed. Try again shortly."
        raise QueueFull("queue_full", detail)
