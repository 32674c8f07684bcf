"""Which workers are alive, and what each can do."""

import json

from fityard.schemas.jobs import Backend
from fityard.schemas.service import WorkerInfo
from fityard.store.redis import keys
from fityard.store.redis.clients import Pipeline, Redis
from fityard.store.redis.when_full import transact_when_full


class WorkerStore:
    """The list of workers. An entry expires unless its worker keeps announcing itself."""

    def __init__(self, redis: Redis, lease_seconds: float) -> None:
        self._redis, self._lease_seconds = redis, lease_seconds

    def announce(self, info: WorkerInfo, serve_id: str | None) -> None:
        """Count a worker as alive for one lease."""
        key = keys.worker(info.id)

        def write(pipe: Pipeline) -> None:
            pipe.hset(key, mapping={"doc": info.model_dump_json(), "serve": serve_id or ""})
            pipe.pexpire(key, int(self._lease_seconds * 1000))
            pipe.sadd(keys.WORKERS, info.id)

        transact_when_full(self._redis, write)

    def withdraw(self, name: str) -> None:
        """Take a worker that is stopping off the list."""
        with self._redis.pipeline() as pipe:
            pipe.delete(keys.worker(name))
            pipe.srem(keys.WORKERS, name)
            pipe.execute()

    def alive(self, serve_id: str | None = None) -> list[WorkerInfo]:
        """Return the live workers, or only those that the given `fityard serve` started."""
        names = sorted(name.decode() for name in self._redis.smembers(keys.WORKERS))
        with self._redis.pipeline(transaction=False) as pipe:
            for name in names:
                pipe.hmget(keys.worker(name), "doc", "serve")
            records = pipe.execute()
        workers = []
        for name, (doc, serve) in zip(names, records, strict=True):
            if doc is None:
                self._redis.srem(keys.WORKERS, name)
            elif serve_id in (None, serve.decode()):
                workers.append(WorkerInfo.model_validate_json(doc))
        return workers

    def backends(self) -> set[Backend]:
        """Return the back ends that at least one live worker offers."""
        return {backend for worker in self.alive() for backend in worker.backends}

    def with_jobs(self) -> list[WorkerInfo]:
        """Return the live workers, each with its job as the jobs' records give it."""
        workers = {worker.id: worker for worker in self.alive()}
        for job in self._redis.zrange(keys.LEASES, 0, -1):
            metadata = self._redis.hget(keys.record("job", job.decode()), keys.JOB_METADATA)
            if metadata and (worker := workers.get(json.loads(metadata)["worker"])):
                worker.job = job.decode()
        return list(workers.values())
