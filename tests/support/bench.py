"""A store on a real Redis, with one queued job and no worker to interfere."""

import time

from fityard.maintenance.reaper import Reaper
from fityard.schemas.datasets import ReadOptions
from fityard.schemas.jobs import JobRequest
from fityard.services.datasets import DatasetService, Upload
from fityard.services.jobs import JobService
from fityard.settings import Settings
from fityard.store.jobs.attempts import Lease
from fityard.store.redis import keys
from fityard.store.redis.connection import connect
from fityard.store.store import Store
from tests.support.failover import answers
from tests.support.processes import until


class Bench:
    def __init__(self, folder, url):
        settings = Settings(redis_url=url, data_dir=folder)
        self.redis, self.store = connect(url), Store(settings)
        self.reaper = Reaper(self.store, settings.lease_seconds)
        self.jobs, self.attempts, self.url = self.store.jobs, self.store.attempts, url
        until(lambda: answers(self.redis))
        datasets = DatasetService(self.store)
        with (folder / "upload").open("w+b") as file:
            file.write(b"1 1:1\n0 2:1")
            dataset, _ = datasets.ingest(Upload(file, ReadOptions()))
        request = JobRequest(algorithm="ipm_pa", dataset=dataset.id)
        self.name = JobService(self.store, datasets, 10).submit(request).id

    @property
    def job(self):
        return self.jobs.change(self.name, lambda change: None).job

    def claim(self):
        return Lease(self.name, self.attempts.claim(self.name, "worker", "cpu").attempt)

    def expire_lease(self):
        self.redis.zadd(keys.LEASES, {self.name: time.time() - 1})
