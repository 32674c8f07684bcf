"""Every metric, declared once. Gates, early stopping, the command line and the dashboard read this.

A job reports a metric of its held-out rows as `val_NAME`, the trivial predictor's value on those
rows as `baseline_NAME`, and a metric of its training rows as `NAME`.
"""

from dataclasses import dataclass

from fityard.schemas.base import Task

HELD_OUT, BASELINE = "val_", "baseline_"
SPREAD = "_std"  # with folds, `val_NAME` is their mean and `val_NAME_std` their deviation


@dataclass(frozen=True)
class Metric:
    """A metric's name, its direction, and which models it scores."""

    name: str
    higher_is_better: bool
    # The models of this task are scored by it. None for a metric that an algorithm asks for itself.
    task: Task | None = None
    baseline: str | None = None  # the trivial predictor, if it has a value for this metric


COMMONEST, SHARES, MEAN = "the commonest class", "the classes' shares", "the training mean"
METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", True, "classification", COMMONEST),
        Metric("f1", True, "classification", COMMONEST),
        Metric("precision", True, "classification", COMMONEST),
        Metric("recall", True, "classification", COMMONEST),
        Metric("auc", True, "classification", COMMONEST),
        Metric("average_precision", True, "classification", SHARES),
        Metric("log_loss", False, "classification", SHARES),
        Metric("brier", False, "classification", SHARES),
        Metric("mse", False, "regression", MEAN),
        Metric("rmse", False, "regression", MEAN),
        Metric("mae", False, "regression", MEAN),
        Metric("r2", True, "regression", MEAN),
        Metric("perplexity", False, "documents", "one topic"),
        Metric("deviance", False, baseline=MEAN),
        Metric("loss", False),
        Metric("log_likelihood", True),
        Metric("coherence", True),
    )
}
# In a list, each job shows the first of these metrics that it has.
HEADLINES = ("val_accuracy", "val_r2", "val_perplexity", "perplexity", "objective", "loss")


def declare(metric: Metric) -> None:
    """Add a plug-in's metric. One that is not declared counts as better when it is lower."""
    if METRICS.setdefault(metric.name, metric) != metric:
        raise ValueError(f"The metric {metric.name} is declared otherwise. Choose another name.")


def scores_of(task: Task) -> tuple[str, ...]:
    """Name the metrics by which the models of a task are scored."""
    return tuple(name for name, metric in METRICS.items() if metric.task == task)


def higher_is_better(reported: str) -> bool:
    """Give the direction of a metric, under any of the names that a job reports it by."""
    metric = METRICS.get(reported.removeprefix(HELD_OUT))
    return metric is not None and metric.higher_is_better


def has_baseline(name: str) -> bool:
    """Tell whether a model's `baseline` gives this score. It must give any that is not declared."""
    return name not in METRICS or METRICS[name].baseline is not None
