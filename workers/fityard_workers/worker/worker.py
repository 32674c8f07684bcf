"""The worker: takes jobs from RQ's queues, and hands them to its engine.

RQ's forking worker would pay for imports and compilation with every job, and its SimpleWorker
sends no heartbeat during one. This light process does no training, so it can always answer.
"""

import logging
import signal
import socket
import sys
from contextlib import suppress
from secrets import token_hex
from threading import Event, Thread
from types import FrameType

import redis
from rq import Queue, SimpleWorker
from rq.exceptions import StopRequested
from rq.job import Job as QueueEntry
from rq.serializers import JSONSerializer
from rq.worker import DequeueStrategy

from fityard.errors import CannotStart, FityardError, StoreAway
from fityard.machine import usable_memory
from fityard.maintenance.janitor import Janitor
from fityard.maintenance.reaper import Reaper
from fityard.maintenance.sweeps import cover_sweeps
from fityard.schemas.base import now
from fityard.schemas.jobs import Backend
from fityard.schemas.service import GpuInfo, WorkerInfo
from fityard.settings import Settings
from fityard.store.redis.clients import Redis
from fityard.store.redis.connection import connect, will_pass
from fityard.store.redis.keys import queue as queue_name
from fityard.store.store import Store
from fityard.store.store_identity import api_uses_another_folder
from fityard_workers.engine.messages import Ready
from fityard_workers.worker.attempt import Attempt
from fityard_workers.worker.engine_handle import EngineDied, EngineHandle

log = logging.getLogger(__name__)


class Worker:
    """Runs one job at a time, stays listed as alive, and takes its turns as the reaper."""

    def __init__(self, settings: Settings, engine: EngineHandle) -> None:
        self._settings, self._engine = settings, engine
        self._store = Store(settings)
        self._id = f"{socket.gethostname()}-{token_hex(4)}"
        self._elsewhere: bool | None = False if settings.serve_id else None
        self.stopping = Event()

    def run(self, required: list[Backend]) -> None:
        """Work until a signal comes. Raise CannotStart if a `required` back end does not work."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self.stopping.set())
        self._store.require_suitable_redis()
        self._store.require_usable_bucket()
        with suppress(redis.RedisError, StoreAway):
            self._stop_if_elsewhere()
        if ready := self._engine.await_ready(self.stopping):
            self._work(required, ready)
        if self._elsewhere:
            raise CannotStart(
                f"{self._store.folder.place} holds none of this service's datasets. "
                "Give the API's data folder as --data-dir, or its FITYARD_STORE_URL."
            )

    def _stop_if_elsewhere(self) -> None:
        """Stop if the API uses another data folder, since every job would fail here."""
        if self._elsewhere is None:
            self._elsewhere = api_uses_another_folder(self._store)
        if self._elsewhere:
            self.stopping.set()

    def _work(self, required: list[Backend], ready: Ready) -> None:
        for backend in required:
            if reason := ready.findings[backend].obstacle:
                raise CannotStart(f"The {backend} back end does not work here: {reason}.")
        backends = [backend for backend, found in ready.findings.items() if not found.obstacle]
        card = ready.findings["cuda"].gpu if "cuda" in backends else None
        info = WorkerInfo(
            id=self._id,
            backends=backends,
            threads=self._engine.threads,
            memory=min(usable_memory(), self._settings.max_job_bytes or sys.maxsize),
            gpu=GpuInfo(name=card.name, gflops=card.gflops) if card else None,
            started_at=now(),
        )
        presence = Thread(target=self._stay_listed, args=[info], daemon=True)
        presence.start()
        reaper = Reaper(self._store, self._settings.lease_seconds)
        Thread(target=reaper.run, args=[self.stopping], daemon=True).start()
        if self._store.folder.bucket:  # otherwise it is the API's folder, and the API tidies it
            janitor = Janitor(self._store, self._settings)
            Thread(target=janitor.run, args=[self.stopping, True], daemon=True).start()
        cover = [self._store, self._advance_sweep, self.stopping]
        Thread(target=cover_sweeps, args=cover, daemon=True).start()
        while not self.stopping.is_set():
            # RQ ends its loop when Redis fails at a bad moment.
            with suppress(redis.RedisError, StopRequested):
                assert self._settings.redis_url is not None
                with connect(self._settings.redis_url) as connection:
                    _Listener(self, backends, connection).work(
                        logging_level="WARNING", dequeue_strategy=DequeueStrategy.ROUND_ROBIN
                    )
            with suppress(StopRequested):  # RQ leaves its signal handler in place
                self.stopping.wait(0.5)
        presence.join(2)

    def _advance_sweep(self, name: str) -> None:
        """Stand in for an API that is away. Until then, this process spares itself that code."""
        from fityard.services.datasets import DatasetService
        from fityard.services.jobs import JobService
        from fityard.services.sweep_driver import SweepDriver

        datasets = DatasetService(self._store, self._settings.max_unpacked_bytes)
        jobs = JobService(self._store, datasets, self._settings.max_queued_jobs)
        SweepDriver(self._store, jobs).try_to_advance(name)

    def _stay_listed(self, info: WorkerInfo) -> None:
        pause = 0.0
        while not self.stopping.wait(pause):
            try:
                self._store.workers.announce(info, self._settings.serve_id)
                pause = self._settings.lease_seconds / 5
            except redis.RedisError:
                pause = 0.2
        with suppress(redis.RedisError):
            self._store.workers.withdraw(info.id)

    def take(self, backend: Backend) -> None:
        """Claim the job whose turn it is, and run it. If that fails, the reaper wakes a worker."""
        try:
            self._stop_if_elsewhere()
            if not self._engine_is_warm():
                return
            job = self._store.attempts.claim_next(self._id, backend)
        except (redis.RedisError, FityardError) as error:
            log.warning("No job can be claimed: %s", error)
            return
        if job:
            Attempt(job, self._store, self._engine, self._settings, self.stopping).run()
            with suppress(redis.RedisError):  # its key may have been at its cap
                self._store.jobs.queues.top_up()
            self._engine_is_warm()  # leave the next job to a warm worker

    def _engine_is_warm(self) -> bool:
        """Wait until the engine is warm, or return False if the worker is stopping."""
        while True:
            try:
                return bool(self._engine.await_ready(self.stopping)) and not self.stopping.is_set()
            except EngineDied as death:
                log.warning("The engine ended while warming up: %s", death)
                self.stopping.wait(0.5)
                self._engine.replace()


def _is_no_outage(record: logging.LogRecord) -> bool:
    """Filter RQ's log, which would report an outage every second, as the end of the worker."""
    parts = (*(record.args or ()), *(record.exc_info or ()))
    return not any(isinstance(part, Exception) and will_pass(part) for part in parts)


class _Listener(SimpleWorker):
    """RQ's loop. What became of a job is in our record, so RQ's registries are left out."""

    max_connection_wait_time = 1.0

    def __init__(self, worker: Worker, backends: list[Backend], connection: Redis) -> None:
        self._worker, self._busy = worker, False
        self._backends = {queue_name(backend): backend for backend in backends}
        super().__init__(
            list(self._backends),
            connection=connection,
            serializer=JSONSerializer,
            prepare_for_work=False,
        )
        self.log.addFilter(_is_no_outage)

    def subscribe(self) -> None:
        """Do nothing, since RQ's remote commands are not used."""

    def check_for_suspension(self, burst: bool) -> None:
        """Do nothing, since RQ's suspension is not used."""

    def set_state(self, state: str, pipeline: object = None) -> None:
        """Do nothing, since the jobs' records tell which worker is busy."""

    def register_birth(self) -> None:
        """Do nothing, since the worker announces itself in our own list."""

    def register_death(self) -> None:
        """Do nothing, since RQ would wait here for minutes if Redis were frozen."""

    def heartbeat(self, timeout: int | None = None, pipeline: object = None) -> None:
        """Do nothing, since RQ would send nine commands a job for a key that nobody reads."""

    def run_maintenance_tasks(self) -> None:
        """Do nothing, since RQ's registries are not used."""

    def request_stop(self, signum: int, frame: FrameType | None) -> None:
        """Handle a signal: leave RQ's wait at once, but let a running attempt end in order."""
        already = self._worker.stopping.is_set()
        self._worker.stopping.set()
        if not (self._busy or already):
            raise StopRequested

    def dequeue_job_and_maintain_ttl(
        self, timeout: int | None, max_idle_time: int | None = None
    ) -> tuple[QueueEntry, Queue] | None:
        """Wait for the next entry of a queue, unless the worker is stopping."""
        if self._worker.stopping.is_set():
            raise StopRequested
        return super().dequeue_job_and_maintain_ttl(timeout, max_idle_time)

    def execute_job(self, job: QueueEntry, queue: Queue) -> None:
        """Let the worker take a job, instead of calling the function that the entry names."""
        self._busy = True
        try:
            self._worker.take(self._backends[queue.name])
            if len(self._backends) == 1:  # RQ then keeps a copy of each entry that it hands out
                self.connection.delete(queue.intermediate_queue_key)
        finally:
            self._busy = False
