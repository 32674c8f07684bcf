"""The queues of waiting jobs: one RQ queue for each back end.

An entry is what RQ calls a job. It carries only our job's id, and our record holds all the rest.
"""

from secrets import token_hex
from typing import get_args

from rq import Queue
from rq.job import Job as QueueEntry
from rq.serializers import JSONSerializer

from fityard.schemas.jobs import Backend
from fityard.store.redis import keys
from fityard.store.redis.clients import Pipeline, Redis

# RQ wants a function's name. Our workers never import what an entry names.
FUNCTION = "fityard_workers.run"


class JobQueues:
    """Adds, removes and counts entries. Indexing by a back end gives RQ's own queue."""

    def __init__(self, redis: Redis) -> None:
        self._queues: dict[Backend, Queue] = {
            backend: Queue(keys.queue(backend), redis, serializer=JSONSerializer)
            for backend in get_args(Backend)
        }

    def __getitem__(self, backend: Backend) -> Queue:
        return self._queues[backend]

    def enqueue(self, pipe: Pipeline, backend: Backend, job: str, at_front: bool) -> str:
        """Add an entry in the caller's transaction, and return its id, which is never reused."""
        queue = self[backend]
        entry = queue.create_job(
            FUNCTION,
            args=[job],
            job_id=f"{job}-{token_hex(4)}",
            timeout=-1,
            result_ttl=0,
            failure_ttl=3600,
        )
        return queue.enqueue_job(entry, pipeline=pipe, at_front=at_front).id

    def remove(self, pipe: Pipeline, backend: Backend, entry: str) -> None:
        """Delete an entry in the caller's transaction, whether or not a worker has taken it."""
        queue = self[backend]
        pipe.lrem(queue.key, 1, entry)
        pipe.lrem(queue.intermediate_queue_key, 1, entry)
        pipe.delete(QueueEntry.key_for(entry))

    def jobs_in(self, backend: Backend) -> set[str]:
        """Return the jobs that have an entry in a queue. This reads the whole queue."""
        return {entry.rpartition("-")[0] for entry in self[backend].get_job_ids()}

    def depths(self) -> dict[Backend, int]:
        """Return how many entries each back end's queue holds."""
        return {backend: queue.count for backend, queue in self._queues.items()}
