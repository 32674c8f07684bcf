"""All that is stored, behind one object."""

from fityard.settings import Settings
from fityard.store.aliases import AliasStore
from fityard.store.connection import connect
from fityard.store.datasets import DatasetStore
from fityard.store.folder import DataFolder
from fityard.store.jobs import JobStore
from fityard.store.measures import Measures
from fityard.store.models import ModelStore
from fityard.store.reaper import Reaper
from fityard.store.snapshots import Snapshots
from fityard.store.workers import WorkerStore


class Store:
    def __init__(self, settings: Settings) -> None:
        assert settings.redis_url is not None
        self._redis = connect(settings.redis_url)
        self.folder = DataFolder(settings.data_dir)
        self.datasets = DatasetStore(self._redis, self.folder)
        self.models = ModelStore(self._redis, self.folder)
        self.aliases = AliasStore(self._redis)
        self.jobs = JobStore(
            self._redis, self.models, self.aliases, Snapshots(self.folder), settings.lease_seconds
        )
        self.workers = WorkerStore(self._redis, settings.lease_seconds)
        self.measures = Measures(self._redis)
        self.reaper = Reaper(self._redis, self.jobs, self.workers)

    def ping(self) -> None:
        self._redis.ping()

    def close(self) -> None:
        self._redis.close()
