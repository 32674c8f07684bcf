"""All that is stored, behind one object."""

from contextlib import suppress

from fityard.errors import CannotStart, Conflict, StoreAway, StoreRefuses, Unavailable
from fityard.settings import Settings
from fityard.store.aliases import AliasStore
from fityard.store.api_keys import KeyStore
from fityard.store.datasets import DatasetStore
from fityard.store.files.artifacts import WORK
from fityard.store.files.folder import DataFolder
from fityard.store.jobs.attempts import Attempts
from fityard.store.jobs.job_store import JobStore
from fityard.store.models import ModelStore
from fityard.store.outbox import Outbox
from fityard.store.redis import keys
from fityard.store.redis.connection import OUTAGES, connect
from fityard.store.redis.redis_memory import RedisMemory
from fityard.store.redis.requirements import why_unsuitable
from fityard.store.service_metrics import ServiceMetrics
from fityard.store.store_identity import id_of_files, require_known_format
from fityard.store.sweeps import SweepStore
from fityard.store.workers import WorkerStore


class Store:
    """One process's access to Redis and the data folder. Its threads may share it."""

    def __init__(self, settings: Settings) -> None:
        assert settings.redis_url is not None
        require_known_format(settings.data_dir)
        self.redis = connect(settings.redis_url)
        self.folder = DataFolder.of(settings)
        self.redis_memory = RedisMemory(self.redis)
        self.datasets = DatasetStore(self.redis, self.folder, settings.retention_days)
        self.models = ModelStore(
            self.redis, self.folder, self.redis_memory, settings.retention_days
        )
        self.aliases = AliasStore(self.redis)
        self.jobs = JobStore(self.redis, self.folder)
        self.sweeps = SweepStore(self.redis, self.jobs)
        self.attempts = Attempts(
            self.redis, self.jobs, self.models, self.aliases, settings.lease_seconds
        )
        self.workers = WorkerStore(self.redis, settings.lease_seconds)
        self.keys, self.outbox = KeyStore(self.redis), Outbox(self.redis)
        self.metrics = ServiceMetrics(self.redis)
        self._suitable = False

    def ping(self) -> None:
        """Raise unless Redis answers."""
        self.redis.ping()

    def require_suitable_redis(self) -> None:
        """Refuse to start on a Redis that cannot serve. One that is away may come later."""
        with suppress(*OUTAGES):
            if reason := why_unsuitable(self.redis):
                raise CannotStart(reason)
            self._suitable = True

    def require_usable_bucket(self) -> None:
        """Refuse to start on a bucket that refuses us, or is a newer release's. It may be away."""
        try:
            if self.folder.bucket:
                self.folder.artifacts.list(WORK)  # a listing tells a missing bucket from a key
                id_of_files(self)
        except (StoreRefuses, Conflict) as error:
            raise CannotStart(error.detail) from None
        except StoreAway:
            pass

    def require_ready(self) -> None:
        """Raise unless Redis takes writes. A full one passes, since deleting is the way out."""
        if not self._suitable:
            if reason := why_unsuitable(self.redis):
                raise Unavailable("redis_unsuitable", reason)
            self._suitable = True
        self.redis.delete(keys.PROBE)

    def close(self) -> None:
        """Close the connections to Redis."""
        self.redis.close()
