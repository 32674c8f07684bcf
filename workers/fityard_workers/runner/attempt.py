"""One attempt at a job: keep its lease, pass on what the engine says, and record how it ended."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event
from typing import TypeVar

import redis

from fityard.errors import FityardError, NoRoom, NotFound
from fityard.schemas.base import Metrics, Notice
from fityard.schemas.jobs import Job
from fityard.store.connection import OUTAGES
from fityard.store.jobs import Lease
from fityard.store.keys import new_id
from fityard.store.models import Staged
from fityard.store.store import Store
from fityard_workers.runner.engine_handle import EngineDied, EngineHandle
from fityard_workers.runner.messages import Assignment, Baseline, Failed, Report, Stop, Succeeded

RENEW_SECONDS = 0.15  # far below the lease, because a renewal also notices a cancel
STOP_GRACE = 0.4
Result = TypeVar("Result")
log = logging.getLogger(__name__)


class Attempt:
    def __init__(
        self, job: Job, threads: int, store: Store, engine: EngineHandle, stopping: Event
    ) -> None:
        self._job, self._threads, self._store, self._engine = job, threads, store, engine
        self._stopping = stopping
        self._lease = Lease(job.id, job.attempt)
        self._renewed = time.monotonic()
        self._unwritten: list[Metrics] = []  # history that Redis was away for

    def run(self) -> None:
        try:
            ending = self._follow()
        except EngineDied as death:
            ending, cause = f"was cut off: {death}", str(death)
            self._engine.replace()
            self._insist(lambda: self._store.jobs.release(self._lease, cause))
        except BaseException:
            self._engine.replace()  # or its answers would be taken for the next job's
            raise
        log.info("%s (%s) %s", self._lease.job, self._job.algorithm, ending)

    def _follow(self) -> str:
        jobs, lease = self._store.jobs, self._lease
        try:
            baselines = self._insist(self._baselines)
        except FityardError as fault:
            return self._fail(Notice(code=fault.code, detail=fault.detail), [])
        self._engine.send(Assignment(self._job, self._threads, baselines))
        while True:
            match self._engine.receive(RENEW_SECONDS):
                case Report(progress, metrics, history):
                    self._unwritten += history
                    with suppress(redis.RedisError):
                        jobs.report(lease, progress, metrics, self._unwritten)
                        self._unwritten = []
                case Succeeded() as result:
                    return self._save(result)
                case Failed(error, history):
                    return self._fail(error, history)
            if self._stopping.is_set():
                self._insist(lambda: jobs.release(lease))
                return "is queued again, because this worker is stopping"
            if not self._still_ours():
                self._abandon()
                with suppress(redis.RedisError):
                    jobs.tidy(lease)
                return "was cancelled, or given to another worker"

    def _baselines(self) -> dict[str, Baseline]:
        """Fetch what the gate compares with. An alias counts as it stands now."""
        job, store, found = self._job, self._store, {}
        for name in job.gate.baselines if job.gate else ():
            named = isinstance(job.validation, str) and store.datasets.get(job.validation).sha256
            # If the model goes while we read it, the alias has moved: that is no missing baseline.
            tried = None
            while name not in found and (model := store.aliases.model_id(name)) != tried:
                tried = model
                with suppress(NotFound):
                    info, _ = store.models.get(model)
                    content = None if store.models.in_file(model) else store.models.content(model)
                    found[name] = Baseline(info, content, named == info.dataset_sha256)
            self._still_ours()
        return found

    def _still_ours(self) -> bool:
        if time.monotonic() - self._renewed < RENEW_SECONDS:
            return True
        self._renewed = time.monotonic()
        try:
            return self._store.jobs.renew(self._lease)
        except redis.RedisError:  # train on: leases get grace after an outage
            return True

    def _abandon(self) -> None:
        """Stop the engine: at its next step if that comes soon, and otherwise by force."""
        self._engine.send(Stop())
        deadline = time.monotonic() + STOP_GRACE
        while (left := deadline - time.monotonic()) > 0:
            if not isinstance(self._engine.receive(left), Report | None):
                return
        self._engine.replace()

    def _save(self, result: Succeeded) -> str:
        outcome, started, store = result.outcome, time.perf_counter(), self._store
        model = Staged(new_id("model"), len(result.model), result.in_file)
        history = self._unwritten + result.history
        try:
            self._insist(lambda: store.models.stage(model, result.model, self._still_ours))
            outcome.timings["save"] += time.perf_counter() - started
            outcome.timings = {name: round(value, 6) for name, value in outcome.timings.items()}
            self._insist(lambda: store.jobs.succeed(self._lease, outcome, history, model))
            self._insist(lambda: store.models.discard_unpublished(model))
        except NoRoom as error:
            return self._fail(Notice(code=error.code, detail=error.detail), result.history)
        return f"finished in {sum(outcome.timings.values()):.3f} s"

    def _fail(self, error: Notice, history: list[Metrics]) -> str:
        self._insist(lambda: self._store.jobs.fail(self._lease, error, self._unwritten + history))
        return f"failed: {error.detail}"

    def _insist(self, write: Callable[[], Result]) -> Result:
        """Repeat a write until Redis is back. If we must stop first, the lease runs out."""
        while True:
            try:
                return write()
            except OUTAGES:
                if self._stopping.wait(0.2):
                    raise
