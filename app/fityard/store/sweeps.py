"""Sweeps: a record each, and the transaction in which one changes and queues its jobs.

A sweep holds no worker. When one of its jobs ends, that job's transaction marks the sweep as due,
and any process may then look at it. So a crash between the two loses nothing.
"""

from collections.abc import Callable, Sequence

from fityard.errors import Conflict, Gone, NotFound, QueueFull
from fityard.schemas.sweeps import Sweep
from fityard.schemas.versions import FORMATS
from fityard.store import outbox
from fityard.store.jobs.idempotency import IdempotencyKey
from fityard.store.jobs.job_store import Draft, JobStore
from fityard.store.redis import keys
from fityard.store.redis.clients import Fields, Pipeline, Redis, transact
from fityard.store.redis.records import document, readable
from fityard.store.redis.when_full import transact_when_full
from fityard.tuning.plan import Plan

MOST_UNFINISHED = 1000


class SweepChange:
    """A sweep within its transaction. Edit `sweep` and `plan`, and then call `commit`."""

    def __init__(self, pipe: Pipeline, jobs: JobStore, sweep: Sweep, plan: Plan) -> None:
        self.pipe, self.sweep, self.plan = pipe, sweep, plan
        self._jobs, self._old_state = jobs, sweep.state

    def commit(
        self, drafts: Sequence[Draft] = (), due_at: float | None = None, restored: bool = False
    ) -> None:
        """Write the record and queue the `drafts`. Without `due_at`, only a job's end wakes it."""
        pipe, sweep = self.pipe, self.sweep
        last = pipe.incrby(keys.SEQUENCE, len(drafts)) if drafts else 0
        pipe.multi()
        if sweep.finished:
            sweep.passed = sweep.objection() is None
        if sweep.finished and (restored or sweep.state != self._old_state):
            outbox.post(pipe, sweep)
        fields: Fields = {
            "format": FORMATS["sweep"],
            "doc": sweep.model_dump_json(),
            "state": sweep.state,
            "plan": self.plan.model_dump_json(),
        }
        pipe.hset(keys.record("sweep", sweep.id), mapping=fields)
        pipe.zrem(keys.index("sweep", "state", self._old_state), sweep.id)
        for index in _indexes(sweep):
            pipe.zadd(index, {sweep.id: keys.place(sweep.created_at)})
        for name in self.plan.holds:
            (pipe.srem if sweep.finished else pipe.sadd)(keys.users_of(name), sweep.id)
        for sequence, draft in enumerate(drafts, last - len(drafts) + 1):
            self._jobs.add(pipe, draft, sequence)
        if due_at is None:
            pipe.zrem(keys.DUE_SWEEPS, sweep.id)
        else:
            pipe.zadd(keys.DUE_SWEEPS, {sweep.id: due_at})
        pipe.publish(keys.JOB_CHANGES, f"{sweep.id} {sweep.state}")


def _indexes(sweep: Sweep) -> list[str]:
    labels = [("label", f"{key}:{value}") for key, value in sweep.labels.items()]
    facets = [("all", ""), ("state", sweep.state), ("algorithm", sweep.algorithm), *labels]
    facets.append(("owner", sweep.owner))
    return [keys.index("sweep", *facet) for facet in facets]


class SweepStore:
    """Reads sweeps, and opens the transactions in which they change."""

    def __init__(self, redis: Redis, jobs: JobStore) -> None:
        self._redis, self._jobs = redis, jobs

    def get(self, name: str) -> Sweep:
        if (doc := document(self._redis, "sweep", name)) is None:
            raise NotFound("sweep", name)
        return Sweep.model_validate_json(doc)

    def replay(self, idempotency: IdempotencyKey) -> Sweep | None:
        """Return the sweep that an Idempotency-Key has made already."""
        if (name := idempotency.earlier_job(self._redis)) is None:
            return None
        try:
            return self.get(name)
        except NotFound:
            detail = f"Idempotency-Key: It made {name}, which was deleted since. Use a new key."
            raise Gone("sweep_deleted", detail) from None

    def create(self, sweep: Sweep, plan: Plan, idempotency: IdempotencyKey | None) -> Sweep:
        """Store a sweep as due, or return that of a quicker request with the same key."""
        held = {
            keys.record("dataset" if n.startswith("ds_") else "model", n): n for n in plan.holds
        }

        def write(pipe: Pipeline) -> bool:
            if pipe.exists(keys.record("sweep", sweep.id)):  # written, but the reply was lost
                return True
            if idempotency and idempotency.earlier_job(pipe):
                return False
            counts = (pipe.zcard(keys.index("sweep", "state", s)) for s in ("queued", "running"))
            if sum(counts) >= MOST_UNFINISHED:
                detail = f"{MOST_UNFINISHED} sweeps are under way, the most allowed. Try later."
                raise QueueFull("queue_full", detail)
            for key, name in held.items():
                if not pipe.exists(key):
                    raise NotFound("dataset" if name.startswith("ds_") else "model", name)
            SweepChange(pipe, self._jobs, sweep, plan).commit(due_at=sweep.created_at.timestamp())
            if idempotency:
                idempotency.keep(pipe, sweep.id)
            return True

        if transact(self._redis, write, *held, *([idempotency.record] if idempotency else [])):
            return sweep
        assert idempotency is not None
        return self.replay(idempotency) or self.create(sweep, plan, idempotency)

    def restore(self, sweep: Sweep, plan: Plan) -> None:
        """Store a sweep from a backup."""
        with self._redis.pipeline() as pipe:
            SweepChange(pipe, self._jobs, sweep, plan).commit(
                due_at=None if sweep.finished else 0, restored=True
            )
            pipe.execute()

    def change(
        self, name: str, decide: Callable[[SweepChange], None], when_full: bool = False
    ) -> SweepChange:
        """Let `decide` change a sweep, and again if it or one of its jobs has ended meanwhile."""
        key = keys.record("sweep", name)

        def attempt(pipe: Pipeline) -> SweepChange:
            fields = readable("sweep", pipe.hmget(key, "format", "doc", "plan"))
            if fields is None:
                raise NotFound("sweep", name)
            sweep, plan = Sweep.model_validate_json(fields[0]), Plan.model_validate_json(fields[1])
            change = SweepChange(pipe, self._jobs, sweep, plan)
            decide(change)
            return change

        run = transact_when_full if when_full else transact
        return run(self._redis, attempt, key, keys.latest_end(name))

    def due(self, before: float) -> list[str]:
        """Name the sweeps that have wanted a look since the time `before`, or for longer."""
        return [
            name.decode() for name in self._redis.zrangebyscore(keys.DUE_SWEEPS, "-inf", before)
        ]

    def forget(self, name: str) -> None:
        """Stop looking at a sweep that is gone."""
        self._redis.zrem(keys.DUE_SWEEPS, name)

    def delete(self, name: str) -> None:
        """Delete a finished sweep's record. This works on a full Redis."""

        def erase(change: SweepChange) -> None:
            require_finished(change.sweep)
            change.pipe.multi()
            change.pipe.unlink(keys.record("sweep", name), keys.latest_end(name))
            for index in [*_indexes(change.sweep), keys.DUE_SWEEPS]:
                change.pipe.zrem(index, name)

        self.change(name, erase, when_full=True)


def require_finished(sweep: Sweep) -> None:
    """Refuse to delete a sweep that is under way."""
    if not sweep.finished:
        detail = f"{sweep.id} is {sweep.state}. POST /sweeps/{sweep.id}/cancel, then delete it."
        raise Conflict("sweep_not_finished", detail)
