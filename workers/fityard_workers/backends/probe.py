"""Which back ends work on this machine."""

from collections.abc import Callable

from fityard_workers.backends import cuda

# Each returns None if its back end works here, and otherwise the reason.
PROBES: dict[str, Callable[[], str | None]] = {"cpu": lambda: None, "cuda": cuda.obstacle}


def obstacle(backend: str) -> str | None:
    return PROBES[backend]() if backend in PROBES else "no algorithm uses it"
