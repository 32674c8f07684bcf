"""Tidying: files that a crash left without a record, and records past their retention."""

import logging
import re
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from secrets import token_hex
from threading import Event
from typing import Any

import redis

from fityard.settings import Settings
from fityard.store import keys
from fityard.store.connection import will_pass
from fityard.store.folder import remove
from fityard.store.retention import expire
from fityard.store.store import Store

ORPHANED_AFTER = 3600  # a file comes before its record, though never by this long
OWNERS: dict[str, keys.Kind] = {"datasets": "dataset", "models": "model", "snapshots": "job"}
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
        if not self._paired():
            log.warning(
                "The data folder %s belongs to another Redis, so nothing is tidied. Check "
                "FITYARD_REDIS_URL. If that Redis is lost for good, empty the folder.",
                self._store.folder.root,
            )
            return
        if days := self._settings.retention_days:
            expire(self._store, timedelta(days=days))
        for path, kind, owner in self._files():
            with suppress(FileNotFoundError):
                old = path.stat().st_mtime < time.time() - ORPHANED_AFTER
                if old and self._orphaned(path, kind, owner):
                    remove(path)
                    log.info("Removed the orphan %s", path.name, extra={"action": "sweep"})

    def _files(self) -> list[tuple[Path, keys.Kind, str]]:
        return [
            (path, kind, owner[0])
            for folder, kind in OWNERS.items()
            for path in (self._store.folder.root / folder).iterdir()
            if (owner := re.match(keys.ID, path.name))
        ]

    def _orphaned(self, path: Path, kind: keys.Kind, owner: str) -> bool:
        if kind != "job":
            return not self._redis.exists(keys.record(kind, owner))
        state = self._redis.hget(keys.record(kind, owner), "state")
        half_written = state == b"succeeded" and path.suffix == ".partial"
        return half_written or state in (None, b"failed", b"cancelled")

    def _paired(self) -> bool:
        """To the wrong Redis every file looks like an orphan. So the two share an id."""
        folder = self._store.folder
        self._redis.set(keys.STORE_ID, token_hex(8), nx=True)
        theirs, ours = self._redis.get(keys.STORE_ID).decode(), folder.identity()
        if ours == theirs:
            return True
        files = self._files()
        known = (self._redis.exists(keys.record(kind, owner)) for _, kind, owner in files)
        if files and (ours is not None or not any(known)):
            return False
        folder.mark(theirs)
        return True
