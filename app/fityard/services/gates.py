"""Checks of a gate at submission, so that none waits for a metric that cannot come."""

from typing import Any

from fityard.algorithms.base import Algorithm
from fityard.errors import BadInput, quoted, suggestion
from fityard.schemas.jobs import Job

HELD_OUT = ("val_", "baseline_")


def require_judgeable(algorithm: Algorithm[Any], job: Job, holds_out: bool) -> None:
    if job.gate is None:
        return
    known = [*algorithm.metrics(job.params), *["best_step"] * (job.early_stopping is not None)]
    for metric, rule in job.gate.rules.items():
        if metric not in known:
            raise BadInput(
                "unknown_metric",
                f"gate: This job never reports {quoted(metric)}. {suggestion(metric, known)}",
            )
        if metric.startswith(HELD_OUT) and not holds_out:
            raise BadInput(
                "unknown_metric",
                f"gate.{metric}: No rows are held out, so there will be no {metric}. "
                "Set `validation`, or judge a metric of the training rows.",
            )
        if rule.no_worse_than is not None and not metric.startswith("val_"):
            raise BadInput(
                "invalid_field",
                f"gate.{metric}.no_worse_than: Only a val_ metric scores two models on the same "
                "rows. Use one of those, or `min` or `max`.",
            )
