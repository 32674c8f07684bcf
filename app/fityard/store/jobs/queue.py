"""The queues of waiting jobs: for each back end, an RQ queue and the owners' `lines`.

Each queued job adds an entry to RQ's queue, and a free worker takes one. But the entries are all
alike: which job the worker starts is decided only then, by whose turn it is. An entry that finds no
job to start, as when a key is at its cap, is used up. `top_up` makes up for those, and for any that
a dying worker took.
"""

from typing import get_args

from rq import Queue
from rq.serializers import JSONSerializer

from fityard.schemas.jobs import Backend
from fityard.store.jobs.lines import READ_LINES, Line, in_turn, job_at, script_arguments
from fityard.store.redis import keys
from fityard.store.redis.clients import Pipeline, Redis

# RQ wants a function's name. Our workers never import what an entry names.
FUNCTION = "fityard_workers.run"
BACKENDS: tuple[Backend, ...] = get_args(Backend)
MOST_TOPPED_UP = 64  # more workers than that seldom become free between two looks


class JobQueues:
    """Adds, removes and counts queued jobs. Indexing by a back end gives RQ's own queue."""

    def __init__(self, redis: Redis) -> None:
        self._redis, self._read_lines = redis, redis.register_script(READ_LINES)
        self._queues: dict[Backend, Queue] = {
            backend: Queue(keys.queue(backend), redis, serializer=JSONSerializer)
            for backend in BACKENDS
        }

    def __getitem__(self, backend: Backend) -> Queue:
        return self._queues[backend]

    def join(self, pipe: Pipeline, backend: Backend, place: str) -> None:
        """Put a job into its owner's line, in the caller's transaction."""
        pipe.zadd(keys.lines(backend), {place: 0})
        self._add_entry(pipe, backend)

    def leave(self, pipe: Pipeline, backend: Backend, place: str, started: bool) -> None:
        """Take a job out of its line. If it has `started`, its worker took an entry already."""
        pipe.zrem(keys.lines(backend), place)
        if not started:
            pipe.rpop(self[backend].key)

    def _add_entry(self, pipe: Pipeline, backend: Backend) -> None:
        """All of a queue's entries have one id, so none leaves anything behind."""
        queue = self[backend]
        entry = queue.create_job(FUNCTION, job_id=queue.name, timeout=-1)
        queue.enqueue_job(entry, pipeline=pipe)

    def lines(self, backend: Backend) -> list[Line]:
        """Return the lines of the owners who wait for a back end, in the order of their turns."""
        return in_turn(self._read_lines(*script_arguments(backend))[0])

    def depths(self) -> dict[Backend, int]:
        """Return how many jobs free workers could start on each back end."""
        return {backend: self._depth(backend) for backend in BACKENDS}

    def _depth(self, backend: Backend) -> int:
        return sum(line.startable for line in self.lines(backend))

    def top_up(self) -> None:
        """Add entries to any queue that has none, although jobs could start."""
        with self._redis.pipeline(transaction=False) as pipe:
            for backend in BACKENDS:
                pipe.llen(self[backend].key)
                pipe.zcard(keys.lines(backend))
            sizes = pipe.execute()
            for backend, entries, jobs in zip(BACKENDS, sizes[::2], sizes[1::2], strict=True):
                if jobs and not entries:
                    for _ in range(min(self._depth(backend), MOST_TOPPED_UP)):
                        self._add_entry(pipe, backend)
            pipe.execute()

    def jobs_in(self, backend: Backend) -> set[str]:
        """Return the jobs that wait for a back end. This reads all its lines."""
        return set(map(job_at, self._redis.zrange(keys.lines(backend), 0, -1)))
