"""All that is stored, behind one object."""

from contextlib import suppress

import redis

from fityard.errors import CannotStart
from fityard.settings import Settings
from fityard.store.aliases import AliasStore
from fityard.store.attempts import Attempts
from fityard.store.connection import OUTAGES, connect
from fityard.store.datasets import DatasetStore
from fityard.store.folder import DataFolder
from fityard.store.jobs import JobStore
from fityard.store.measures import Measures
from fityard.store.models import ModelStore
from fityard.store.reaper import Reaper
from fityard.store.room import Room
from fityard.store.snapshots import Snapshots
from fityard.store.workers import WorkerStore


class Store:
    def __init__(self, settings: Settings) -> None:
        assert settings.redis_url is not None
        self.redis = connect(settings.redis_url)
        self.folder = DataFolder(settings.data_dir, settings.min_free_bytes)
        self.room = Room(self.redis)
        self.datasets = DatasetStore(self.redis, self.folder, settings.retention_days)
        self.models = ModelStore(self.redis, self.folder, self.room)
        self.aliases = AliasStore(self.redis)
        self.jobs = JobStore(self.redis, Snapshots(self.folder))
        self.attempts = Attempts(
            self.redis, self.jobs, self.models, self.aliases, settings.lease_seconds
        )
        self.workers = WorkerStore(self.redis, settings.lease_seconds)
        self.measures = Measures(self.redis)
        self.reaper = Reaper(self.redis, self.jobs, self.workers, settings.lease_seconds)

    def ping(self) -> None:
        self.redis.ping()

    def require_password_works(self) -> None:
        """Redis may come later, but a wrong password would pass for an outage for ever."""
        with suppress(*OUTAGES):
            try:
                self.ping()
            except redis.AuthenticationError:
                raise CannotStart(
                    "Redis refuses the password. Correct FITYARD_REDIS_URL."
                ) from None

    def close(self) -> None:
        self.redis.close()
