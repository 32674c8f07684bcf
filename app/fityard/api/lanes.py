"""Limits on how many requests may keep a core busy at once, by reading a file or predicting.

Each lane is a semaphore, at which further requests wait their turn.
"""

import asyncio

from fityard.machine import usable_cores

SMALL_BYTES = 1 << 20
MOST_IN_A_LANE = 12  # two lanes must leave threads of Starlette's 40 to all other requests


class Lanes:
    """Small inputs have a lane of their own, so that they never wait behind large ones."""

    def __init__(self) -> None:
        self._small = asyncio.Semaphore(MOST_IN_A_LANE)
        self._large = asyncio.Semaphore(min(max(usable_cores(), 2), MOST_IN_A_LANE))

    def for_size(self, size: int) -> asyncio.Semaphore:
        """Return what to hold, with `async with`, while working on an input of `size` bytes."""
        return self._small if size <= SMALL_BYTES else self._large
