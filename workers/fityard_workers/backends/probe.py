"""Which back ends work on this machine."""

from collections.abc import Callable

from fityard_workers.backends import cuda, spark

# Each returns None if its back end works here, and otherwise the reason.
PROBES: dict[str, Callable[[], str | None]] = {
    "cpu": lambda: None,
    "cuda": cuda.obstacle,
    "spark": spark.obstacle,
}
