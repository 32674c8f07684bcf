"""Checks of a gate at submission, so that none waits for a metric that cannot come."""

from typing import Any

from fityard.algorithms.base import Algorithm
from fityard.errors import BadInput, quoted, suggestion
from fityard.evaluation.metrics import BASELINE, HELD_OUT, SPREAD
from fityard.schemas.jobs import Job
from fityard.schemas.splits import rule_of


def require_reported_metrics(algorithm: Algorithm[Any], job: Job, holds_out: bool) -> None:
    """Refuse a gate on a metric that the job will not report."""
    if job.gate is None:
        return
    known = algorithm.metrics(job.params)
    if rule_of(job.validation).folds:
        known += [name + SPREAD for name in known if name.startswith(HELD_OUT)]
    if job.early_stopping is not None:
        known.append("best_step")
    for metric, rule in job.gate.rules.items():
        if metric not in known:
            raise BadInput(
                "unknown_metric",
                f"gate: This job never reports {quoted(metric)}. {suggestion(metric, known)}",
            )
        if metric.startswith((HELD_OUT, BASELINE)) and not holds_out:
            raise BadInput(
                "unknown_metric",
                f"gate.{metric}: No rows are held out, so there will be no {metric}. "
                "Set `validation`, or judge a metric of the training rows.",
            )
        if rule.no_worse_than is not None and (
            not metric.startswith(HELD_OUT) or metric.endswith(SPREAD)
        ):
            raise BadInput(
                "invalid_field",
                f"gate.{metric}.no_worse_than: Only a val_ metric scores two models on the same "
                "rows. Use one of those, or `min` or `max`.",
            )
