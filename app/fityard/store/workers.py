"""Which workers are alive, and what each can do."""

import json
from typing import Any

from fityard.schemas.jobs import Backend
from fityard.schemas.service import WorkerInfo
from fityard.store.redis import keys
from fityard.store.redis.when_full import transact_when_full


class WorkerStore:
    def __init__(self, redis: Any, lease_seconds: float) -> None:
        self._redis, self._lease_seconds = redis, lease_seconds

    def announce(self, info: WorkerInfo, serve_id: str | None) -> None:
        """Count a worker as alive for one lease."""
        key = keys.worker(info.id)

        def write(pipe: Any) -> None:
            pipe.hset(key, mapping={"doc": info.model_dump_json(), "serve": serve_id or ""})
            pipe.pexpire(key, int(self._lease_seconds * 1000))
            pipe.sadd(keys.WORKERS, info.id)

        transact_when_full(self._redis, write)

    def withdraw(self, name: str) -> None:
        with self._redis.pipeline() as pipe:
            pipe.delete(keys.worker(name)).srem(keys.WORKERS, name).execute()

    def alive(self, serve_id: str | None = None) -> list[WorkerInfo]:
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
        return {backend for worker in self.alive() for backend in worker.backends}

    def with_jobs(self) -> list[WorkerInfo]:
        """Say what each worker runs. The jobs' records know, and they are never out of date."""
        workers = {worker.id: worker for worker in self.alive()}
        for job in self._redis.zrange(keys.LEASES, 0, -1):
            custody = self._redis.hget(keys.record("job", job.decode()), "custody")
            if custody and (worker := workers.get(json.loads(custody)["worker"])):
                worker.job = job.decode()
        return list(workers.values())
