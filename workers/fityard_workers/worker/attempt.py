"""One attempt at a job: keep its lease, pass on what the engine says, and record how it ended."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from threading import Event, Thread
from typing import TypeVar

import redis

from fityard.errors import FityardError, NoRoom, StoreAway, size_text
from fityard.schemas.base import Metrics, Notice
from fityard.schemas.jobs import Job
from fityard.settings import Settings
from fityard.store.jobs.attempts import Lease
from fityard.store.redis.connection import is_full, will_pass
from fityard.store.redis.keys import new_id
from fityard.store.store import Store
from fityard_workers.engine.messages import (
    Assignment,
    Failed,
    Predicted,
    Report,
    Stop,
    Stopped,
    Succeeded,
)
from fityard_workers.worker import baselines
from fityard_workers.worker.engine_handle import EngineDied, EngineHandle

RENEW_SECONDS = 0.15  # far below the lease, because a renewal also notices a cancel
STOP_GRACE = 0.4
Result = TypeVar("Result")
log = logging.getLogger(__name__)


class Attempt:
    """Follows a claimed job until it ends or is given back.

    The steps below return how the attempt ended, as words for the log, or None if it goes on.
    """

    def __init__(
        self, job: Job, store: Store, engine: EngineHandle, settings: Settings, stopping: Event
    ) -> None:
        self._job, self._store, self._engine = job, store, engine
        self._settings, self._stopping = settings, stopping
        self._lease = Lease(job.id, job.attempt)
        self._renewed = time.monotonic()
        self._give_up_at = math.inf  # set when the worker is told to stop
        self._unwritten: list[Metrics] = []  # history that Redis was away for

    def run(self) -> None:
        """Carry out the attempt, and leave the engine free for the next."""
        job = self._job
        fields = {"job_id": job.id, "algorithm": job.algorithm, "attempt": job.attempt}
        fields["owner"] = job.owner
        log.info("%s starts", job.id, extra=fields | {"action": "start"})
        try:
            try:
                ending = self._start() or self._follow()
            except EngineDied as death:
                ending = f"was cut off: {death}"
                self._engine.replace()
                self._retrying(partial(self._store.attempts.release, self._lease, str(death)))
        except BaseException as error:
            self._engine.replace()  # or its answers would be taken for the next job's
            if not will_pass(error):
                raise
            ending = "is left until its lease ends: this worker is stopping, and Redis is away"
        log.info("%s %s", job.id, ending, extra=fields | {"action": "end"})

    def _start(self) -> str | None:
        """Fetch the models that the job needs, and hand it to the engine."""
        job = self._job
        found = {}
        names = job.gate.baselines if job.gate else ()
        try:
            init = self._retrying(partial(baselines.fetch_init, self._store, job, self._still_ours))
            fetch = partial(baselines.fetch_model, self._store, job, self._still_ours)
            model = self._retrying(fetch)
            for name in names:
                fetch = partial(baselines.fetch, self._store, job, name, self._still_ours)
                if baseline := self._retrying(fetch):
                    found[name] = baseline
                self._still_ours()
        except FityardError as error:
            return self._fail(Notice(code=error.code, detail=error.detail), [])
        most = self._engine.threads
        self._engine.send(Assignment(job, min(job.threads or most, most), found, init, model))
        return None

    def _follow(self) -> str:
        """Record the engine's reports until it gives a result, or something interrupts it."""
        while True:
            match self._engine.receive(RENEW_SECONDS):
                case Report(progress, metrics, history):
                    self._unwritten += history
                    with suppress(redis.RedisError):
                        self._store.attempts.report(self._lease, progress, metrics, self._unwritten)
                        self._unwritten = []
                case Succeeded() as result:
                    return self._save(result)
                case Predicted(outcome):
                    self._retrying(partial(self._store.attempts.deliver, self._lease, outcome))
                    return f"finished in {sum(outcome.timings.values()):.3f} s"
                case Failed(error, history):
                    if self._job.backend == "cuda" and error.code == "internal_error":
                        self._engine.replace()  # after some faults, CUDA fails until we exit
                    return self._fail(error, history)
                case Stopped():
                    return self._give_back()
            if ending := self._interruption():
                return ending

    def _interruption(self) -> str | None:
        """Act on a shutdown, on too much memory, or on a lost lease."""
        if self._stopping.is_set() and self._give_up_at == math.inf:
            self._engine.send(Stop(snapshot=True))
            self._give_up_at = time.monotonic() + self._settings.shutdown_seconds
        if time.monotonic() > self._give_up_at:
            return self._give_back()
        limit = self._settings.max_job_bytes
        if limit and (taken := self._engine.memory()) > limit:
            self._engine.replace()
            detail = (
                f"The job took {size_text(taken)} of memory, and FITYARD_MAX_JOB_BYTES allows "
                f"{size_text(limit)}. Use a smaller job, or raise that."
            )
            return self._fail(Notice(code="out_of_memory", detail=detail), [])
        if self._still_ours():
            return None
        self._abandon()
        with suppress(redis.RedisError):
            self._store.attempts.tidy(self._lease)
        return "was cancelled, or given to another worker"

    def _give_back(self) -> str:
        self._retrying(partial(self._store.attempts.release, self._lease))
        return "is queued again, because this worker is stopping"

    def _still_ours(self) -> bool:
        """Renew the lease if that is due, and tell whether the job is still this attempt's."""
        if time.monotonic() - self._renewed < RENEW_SECONDS:
            return True
        self._renewed = time.monotonic()
        try:
            return self._store.attempts.renew(self._lease)
        except redis.RedisError:  # train on: leases get grace after an outage
            return True

    @contextmanager
    def _renewing(self) -> Iterator[None]:
        """Keep the lease while this thread waits for a slow disk or object store."""
        done = Event()

        def renew() -> None:
            while not done.wait(RENEW_SECONDS):
                self._still_ours()

        Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _abandon(self) -> None:
        """Stop the engine: at its next step if that comes soon, and otherwise by force."""
        self._engine.send(Stop())
        deadline = time.monotonic() + STOP_GRACE
        while (left := deadline - time.monotonic()) > 0:
            if not isinstance(self._engine.receive(left), Report | None):
                return
        self._engine.replace()

    def _save(self, result: Succeeded) -> str:
        """Store the model and finish the job, or fail the job if there is no room."""
        outcome, store = result.outcome, self._store
        if result.model is None:
            return self._finish_without_model(result)
        model = store.models.placed(new_id("model"), result.model, result.in_file)

        def save() -> None:
            """Stage and publish.

            Both are repeated, since what was staged may not outlast an outage.
            """
            started = time.perf_counter()
            try:
                store.models.stage(model, self._still_ours)
            except StoreAway:
                if store.attempts.renew(
                    self._lease
                ):  # otherwise it is cancelled, and need not wait
                    raise
            except (NoRoom, redis.RedisError) as error:
                if not isinstance(error, NoRoom) and not is_full(error):
                    raise
                store.models.discard_unpublished(model)
                # While Redis could not record a failure either, this raises, and we try again.
                store.attempts.renew(self._lease)
                if isinstance(error, NoRoom):
                    raise
                detail = "Redis has no room for the model. Make room, and run the job again."
                raise NoRoom("no_room", detail) from error
            outcome.timings["save"] += time.perf_counter() - started
            outcome.timings = {name: round(value, 6) for name, value in outcome.timings.items()}
            if not store.attempts.succeed(
                self._lease, outcome, self._unwritten + result.history, model
            ):
                store.models.discard_unpublished(model)
            elif not result.resumable:
                store.jobs.snapshots.remove(self._lease.job, self._lease.attempt)

        try:
            with self._renewing() if model.in_file else nullcontext():
                self._retrying(save)
        except NoRoom as error:
            return self._fail(Notice(code=error.code, detail=error.detail), result.history)
        except StoreAway:  # the wait for it ends only when this worker is stopping
            return self._give_back()
        return f"finished in {sum(outcome.timings.values()):.3f} s"

    def _finish_without_model(self, result: Succeeded) -> str:
        outcome, history = result.outcome, self._unwritten + result.history
        outcome.timings = {name: round(value, 6) for name, value in outcome.timings.items()}
        self._retrying(partial(self._store.attempts.succeed, self._lease, outcome, history, None))
        return f"finished in {sum(outcome.timings.values()):.3f} s"

    def _fail(self, error: Notice, history: list[Metrics]) -> str:
        self._retrying(
            partial(self._store.attempts.fail, self._lease, error, self._unwritten + history)
        )
        return f"failed: {error.detail}"

    def _retrying(self, write: Callable[[], Result]) -> Result:
        """Repeat a write until the stores take it. If we must stop, the lease runs out."""
        while True:
            try:
                return write()
            except (redis.RedisError, StoreAway) as error:
                if not will_pass(error) or self._stopping.wait(0.2):
                    raise
