"""Limits on how many requests may keep a core busy at once, by reading a file or predicting."""

import asyncio

from fityard.machine import usable_cores

SMALL_BYTES = 1 << 20
# Starlette has 40 threads. Small and large inputs together must leave some to all other requests.
MOST_AT_ONCE = 12


class ConcurrencyLimits:
    """Two semaphores, so that a small input never waits behind large ones."""

    def __init__(self) -> None:
        self._small = asyncio.Semaphore(MOST_AT_ONCE)
        self._large = asyncio.Semaphore(min(max(usable_cores(), 2), MOST_AT_ONCE))

    def for_size(self, size: int) -> asyncio.Semaphore:
        """Return what to hold, with `async with`, while working on an input of `size` bytes."""
        return self._small if size <= SMALL_BYTES else self._large
