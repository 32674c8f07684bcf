"""Redis's free memory.

A full Redis cannot even save a job's result, so new work is refused before it comes to that.
"""

import time

from fityard.errors import NoRoom, size_text
from fityard.store.redis.clients import Redis

FOR_NEW_WORK, FOR_MODELS = 0.9, 0.95  # shares of maxmemory
TRUSTED_SECONDS = 1.0


class RedisMemory:
    """Checks Redis's use of memory. That it has no limit is remembered for a second."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._unlimited_until = 0.0

    def require_room(self, what: str, size: int = 0, share: float = FOR_NEW_WORK) -> None:
        """Raise NoRoom if `size` more bytes would pass that `share` of Redis's limit.

        `what` names the thing to be stored, for the error's text.
        """
        if time.monotonic() < self._unlimited_until:
            return
        memory = self._redis.info("memory")
        if not (limit := memory.get("maxmemory")):
            self._unlimited_until = time.monotonic() + TRUSTED_SECONDS
            return
        used = memory["used_memory"] - memory.get("mem_not_counted_for_evict", 0)
        if used + 1.25 * size > share * limit:  # the allocator rounds chunks up
            raise NoRoom(
                "no_room",
                f"Redis has no room for {what}: it uses {size_text(used)} of {size_text(limit)}. "
                "Delete old models and jobs, or raise its maxmemory.",
            )
