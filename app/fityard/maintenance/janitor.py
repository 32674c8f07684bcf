"""Tidying: files that a crash left without a record, and records past their retention."""

import logging
import re
import time
from datetime import timedelta
from threading import Event

from fityard.maintenance.retention import expire
from fityard.settings import Settings
from fityard.store.files.artifacts import OUTPUTS, WORK, Artifact
from fityard.store.files.outputs import output_key
from fityard.store.files.owners import OWNER_KINDS, owned_artifacts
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

    def run(self, stopping: Event, only_own_folder: bool = False) -> None:
        """Tidy at intervals until `stopping` is set. Several processes may do so at once."""
        tidy = self.tidy_own_folder if only_own_folder else self.tidy
        pause = 0.0
        while not stopping.wait(pause):
            pause = self._settings.tidy_seconds
            try:
                tidy()
            except Exception as error:
                if will_pass(error):
                    pause = min(pause, 1.0)
                else:
                    log.exception("Tidying failed")

    def tidy_own_folder(self) -> None:
        """Clear the scratch space, and drop from the cache what has been deleted."""
        folder = self._store.folder
        folder.clear_scratch()
        if folder.cache is None:
            return
        for key in folder.cache.keys():  # noqa: SIM118 (it is no dict)
            group, name, *_ = key.split("/")
            artifact, owner = Artifact(f"{group}/{name}", 0), re.match(keys.ID, name)
            if owner is None or self._orphaned(artifact, OWNER_KINDS[group], owner[0]):
                folder.cache.drop(key)
        folder.cache.make_room(0)

    def tidy(self) -> None:
        """Tidy this process's folder, apply the retention period, and delete old orphans."""
        self.tidy_own_folder()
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
        if artifact.key.startswith(WORK):
            return state != b"running"
        if state == b"succeeded" and artifact.key.startswith(OUTPUTS):
            return artifact.key != output_key(owner, int(attempt or 0))  # one that was cut off
        return state in (None, b"failed", b"cancelled")
