"""Tidying: files that a crash left without a record, and records past their retention."""

import logging
import time
from datetime import timedelta
from threading import Event
from typing import Any

import redis

from fityard.maintenance.retention import expire
from fityard.settings import Settings
from fityard.store.files.owners import owned_artifacts
from fityard.store.redis import keys
from fityard.store.redis.connection import will_pass
from fityard.store.redis.requirements import weaknesses
from fityard.store.store import Store
from fityard.store.store_identity import paired, wrong_redis_message

ORPHANED_AFTER = 3600  # a file comes before its record, though never by this long
log = logging.getLogger(__name__)


class Janitor:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._redis: Any = store.redis

    def run(self, stopping: Event) -> None:
        """Every API process runs one. What they do twice does no harm."""
        pause = 0.0
        while not stopping.wait(pause):
            pause = self._settings.tidy_seconds
            try:
                self.tidy()
            except Exception as error:
                if isinstance(error, redis.RedisError) and will_pass(error):
                    pause = min(pause, 1.0)
                else:
                    log.exception("Tidying failed")

    def tidy(self) -> None:
        self._store.folder.clear_scratch()
        for weakness in weaknesses(self._redis):
            log.warning(weakness)
        if not paired(self._store):
            log.warning("Nothing is tidied. %s", wrong_redis_message(self._store))
            return
        if days := self._settings.retention_days:
            expire(self._store, timedelta(days=days))
        artifacts, long_ago = self._store.folder.artifacts, time.time() - ORPHANED_AFTER
        artifacts.discard_unfinished(before=long_ago)
        for artifact, kind, owner in owned_artifacts(artifacts):
            if artifact.stored_at < long_ago and self._orphaned(kind, owner):
                artifacts.delete(artifact.key)
                log.info("Removed the orphan %s", artifact.name, extra={"action": "sweep"})

    def _orphaned(self, kind: keys.Kind, owner: str) -> bool:
        if kind != "job":
            return not self._redis.exists(keys.record(kind, owner))
        state = self._redis.hget(keys.record(kind, owner), "state")
        return state in (None, b"failed", b"cancelled")
