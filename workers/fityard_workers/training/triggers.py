"""When an extension runs. A trigger keeps no state, so extensions can share one."""

from collections.abc import Callable
from typing import NamedTuple


class Moment(NamedTuple):
    step: int = 0
    elapsed: float = 0.0
    best_step: int = 0
    last: bool = False


# Asked with the present moment, and the one at which the extension last ran.
Trigger = Callable[[Moment, Moment], bool]


def every_steps(count: int) -> Trigger:
    return lambda now, before: now.step // count > before.step // count


def every_seconds(seconds: float) -> Trigger:
    return lambda now, before: now.elapsed - before.elapsed >= seconds


def thinning(dense_steps: int) -> Trigger:
    """Every step at first. Each later doubling of the run then adds `dense_steps` / 2 firings."""
    return lambda now, before: now.step % (1 << (now.step // dense_steps).bit_length()) == 0


def on_best(now: Moment, before: Moment) -> bool:
    return now.best_step > before.best_step


def at_end(now: Moment, before: Moment) -> bool:
    return now.last


def any_of(*triggers: Trigger) -> Trigger:
    return lambda now, before: any(trigger(now, before) for trigger in triggers)
