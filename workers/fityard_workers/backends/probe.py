"""Which back ends work on this machine."""

from collections.abc import Callable

# Each returns None if its back end works here, and otherwise the reason.
PROBES: dict[str, Callable[[], str | None]] = {"cpu": lambda: None}


def obstacle(backend: str) -> str | None:
    return PROBES[backend]() if backend in PROBES else "no algorithm uses it"
