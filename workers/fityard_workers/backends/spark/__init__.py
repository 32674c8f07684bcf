"""The Spark back end, for any algorithm.

The driver is the engine. `context` keeps its connection to the cluster, and `jobs` runs Spark jobs
that can be cancelled and are repeated if they fail. A fit of many steps runs as `segments`: each is
one barrier stage, whose `tasks` talk over a `ring` of sockets, report through a `link` to the
driver, and leave one of the `checkpoints`.

Arrays pass through the fit's `workspace` among the stored files, and sparse `rows` lie there in
pages, so that a task can fetch only its own.
"""

from fityard_workers.backends.spark.context import Spark, obstacle

__all__ = ["Spark", "obstacle"]
