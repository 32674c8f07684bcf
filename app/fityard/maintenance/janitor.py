"""Tidying: files that a crash left without a record, and records past their retention."""

import logging
import time
from datetime import timedelta
from threading import Event

import redis

from fityard.maintenance.retention import expire
from fityard.settings import Settings
from fityard.store.files.artifacts import OUTPUTS, Artifact
from fityard.store.files.outputs import output_key
from fityard.store.files.owners import owned_artifacts
from fityard.store.redis import keys
from fityard.store.redis.connection import will_pass
from fityard.store.redis.requirements import durability_warnings
from fityard.store.store import Store
from fityard.store.store_identity import paired, wrong_redis_message

ORPHANED_AFTER = 3600  # a file comes before its record, though never by this long
log = logging.getLogger(__name__)


class Janitor:
    """Frees the room of what nobody can reach or wants any longer."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._redis = store.redis

    def run(self, stopping: Event) -> None:
        """Tidy at intervals until `stopping` is set. Several processes may do so at once."""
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
        """Clear the scratch space, apply the retention period, and delete old orphans."""
        self._store.folder.clear_scratch()
        for warning in durability_warnings(self._redis):
            log.warning(warning)
        if not paired(self._store):
            log.warning("Nothing is tidied. %s", wrong_redis_message(self._store))
            return
        if days := self._settings.retention_days:
            expire(self._store, timedelta(days=days))
        artifacts = self._store.folder.artifacts
        long_ago = time.time() - ORPHANED_AFTER
        artifacts.discard_unfinished(before=long_ago)
        for artifact, kind, owner in owned_artifacts(artifacts):
            if artifact.stored_at < long_ago and self._orphaned(artifact, kind, owner):
                artifacts.delete(artifact.key)
                log.info("Removed the orphan %s", artifact.name, extra={"action": "sweep"})

    def _orphaned(self, artifact: Artifact, kind: keys.Kind, owner: str) -> bool:
        if kind != "job":
            return not self._redis.exists(keys.record(kind, owner))
        state, attempt = self._redis.hmget(keys.record(kind, owner), "state", "attempt")
        if state == b"succeeded" and artifact.key.startswith(OUTPUTS):
            return artifact.key != output_key(owner, int(attempt or 0))  # one that was cut off
        return state in (None, b"failed", b"cancelled")
