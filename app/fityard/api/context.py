"""What the routes work with. A route gets it by declaring a parameter of the type `App`."""

from contextlib import suppress
from threading import Event
from typing import Annotated, get_args

import redis
from fastapi import Depends, Request

from fityard.api.callers import Callers
from fityard.api.concurrency import ConcurrencyLimits
from fityard.maintenance.upgrade import upgrade
from fityard.schemas.jobs import Kind
from fityard.services.datasets import DatasetService
from fityard.services.jobs import JobService
from fityard.services.models import ModelService
from fityard.services.predict_jobs import PredictJobService
from fityard.services.sweeps import SweepService
from fityard.services.url_imports import UrlImports
from fityard.services.webhooks import Sender
from fityard.settings import Settings
from fityard.store.jobs.catalog import Catalog
from fityard.store.jobs.feed import Feed
from fityard.store.store import Store


class Context:
    """The store and the services of one API process. `warm` is set once its kernels are loaded."""

    def __init__(self, settings: Settings) -> None:
        assert settings.redis_url is not None
        self.settings = settings
        self.store = Store(settings)
        self.store.require_suitable_redis()
        self.store.require_usable_bucket()
        with suppress(redis.RedisError):  # the reaper tries again
            upgrade(self.store)
        self.feed = Feed(settings.redis_url)
        self.callers = Callers(settings, self.feed)
        self.catalogs = {kind: Catalog(self.store.redis, kind) for kind in get_args(Kind)}
        self.webhooks = Sender(self.store, settings)
        receivers = self.webhooks.receivers
        self.datasets = DatasetService(self.store, settings.max_unpacked_bytes)
        self.url_imports = UrlImports(settings, self.store.folder, self.datasets)
        self.jobs = JobService(self.store, self.datasets, settings.max_queued_jobs, receivers)
        self.sweeps = SweepService(self.store, self.jobs)
        self.models = ModelService(self.store, self.datasets)
        self.predict_jobs = PredictJobService(
            self.store, self.datasets, self.models, settings.max_queued_jobs, receivers
        )
        self.concurrency = ConcurrencyLimits()
        self.warm = Event()


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


App = Annotated[Context, Depends(_context)]
