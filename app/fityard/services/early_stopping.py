"""Checks of `early_stopping` at submission, so that no job watches a metric that cannot come."""

from typing import Any

from fityard.algorithms.base import Algorithm
from fityard.errors import BadInput, quoted, suggestion
from fityard.evaluation.splits import held_out_rows
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import EarlyStopping, JobRequest


def holds_out(algorithm: Algorithm[Any], request: JobRequest, dataset: DatasetInfo) -> bool:
    """Tell whether the job will have held-out rows, of its own dataset or of another."""
    named = isinstance(request.validation, str)
    return named or held_out_rows(algorithm.task, dataset.rows, request.validation) > 0


def watched_rule(
    algorithm: Algorithm[Any], request: JobRequest, params: dict[str, Any], dataset: DatasetInfo
) -> EarlyStopping | None:
    """Fill in the metric, and refuse one that the job will not report."""
    if (rule := request.early_stopping) is None:
        return None
    known = algorithm.step_metrics(params)
    metric = known[0] if rule.metric is None else rule.metric
    if metric not in known:
        raise BadInput(
            "unknown_metric",
            f"early_stopping.metric: This job does not report {quoted(metric)} as it goes. "
            + suggestion(metric, known),
        )
    if metric.startswith("val_") and not holds_out(algorithm, request, dataset):
        raise BadInput(
            "unknown_metric",
            f"early_stopping.metric: No rows are held out, so there will be no {metric}. "
            "Set `validation`, or watch a metric of the training rows.",
        )
    return rule.model_copy(update={"metric": metric})
