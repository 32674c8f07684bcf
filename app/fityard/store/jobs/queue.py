"""RQ's part: one queue a back end, and in it one ticket a job that carries only the job's id."""

from secrets import token_hex
from typing import Any, get_args

from rq import Queue
from rq.job import Job as Ticket
from rq.serializers import JSONSerializer

from fityard.schemas.jobs import Backend
from fityard.store.redis import keys

# RQ wants a function's name. Our workers never import what a ticket names.
FUNCTION = "fityard_workers.run"


class Tickets:
    def __init__(self, redis: Any) -> None:
        self._redis = redis
        self.queues: dict[Backend, Queue] = {
            backend: Queue(keys.queue(backend), redis, serializer=JSONSerializer)
            for backend in get_args(Backend)
        }

    def issue(self, pipe: Any, backend: Backend, job: str, at_front: bool) -> str:
        """Enqueue in the caller's transaction. No id is used twice, so none is confused."""
        queue = self.queues[backend]
        ticket = queue.create_job(
            FUNCTION,
            args=[job],
            job_id=f"{job}-{token_hex(4)}",
            timeout=-1,
            result_ttl=0,
            failure_ttl=3600,
        )
        return queue.enqueue_job(ticket, pipeline=pipe, at_front=at_front).id

    def void(self, pipe: Any, backend: Backend, ticket: str) -> None:
        queue = self.queues[backend]
        pipe.lrem(queue.key, 1, ticket)
        pipe.lrem(queue.intermediate_queue_key, 1, ticket)
        pipe.delete(Ticket.key_for(ticket))

    def jobs_in(self, backend: Backend) -> set[str]:
        """Return the jobs that have a ticket in a queue. This reads the whole queue."""
        return {ticket.rpartition("-")[0] for ticket in self.queues[backend].get_job_ids()}

    def depths(self) -> dict[Backend, int]:
        return {backend: queue.count for backend, queue in self.queues.items()}
