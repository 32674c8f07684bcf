"""Time the sides of a comparison alike, and keep each time with the result of its own run."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Run(NamedTuple):
    """How long one run took, and what that very run produced."""

    seconds: float
    result: Any


Side = Callable[[], Run]


def timed(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> Run:
    """Call `work` once, by the wall clock."""
    started = time.perf_counter()
    result = work(*arguments, **keywords)
    return Run(time.perf_counter() - started, result)


def take_turns(repeats: int, *sides: Side) -> list[Run]:
    """Run every side `repeats` times, and return the fastest run of each.

    The sides alternate, so that a busy spell of the machine falls on all alike. The first round
    warms them up for the others. With a single round, first run each side on a small input.
    """
    fastest = [side() for side in sides]
    for _ in range(repeats - 1):
        for position, side in enumerate(sides):
            run = side()
            if run.seconds < fastest[position].seconds:
                fastest[position] = run
    return fastest
