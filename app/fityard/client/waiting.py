"""Waiting for a job or a sweep by long polls."""

import math
import time
from collections.abc import Iterator

from fityard.schemas.jobs import Job
from fityard.schemas.sweeps import Sweep

LONG_POLL = 20.0


def has_ended(record: Job | Sweep) -> bool:
    """A newer service may end one in a state that this client does not know."""
    return record.finished or record.finished_at is not None


def waits(timeout: float | None, first: float, longest: float) -> Iterator[float]:
    """Yield growing lengths of long polls, at least one, which end at `timeout`."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    seconds = first
    while True:
        yield max(0.0, min(seconds, deadline - time.monotonic()))
        if time.monotonic() >= deadline:
            return
        seconds = min(1.5 * seconds, longest)
