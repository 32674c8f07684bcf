"""Metrics that are not finite. Each fails its job, with the training or the data as the cause."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fityard.algorithms.base import Model
from fityard.errors import BadInput
from fityard.features.examples import Examples
from fityard.schemas.base import Metrics


def diverged(symptom: str) -> BadInput:
    return BadInput(
        "diverged", f"Training diverged: {symptom}. Scale the data, or take smaller steps."
    )


def first_not_finite(metrics: Metrics) -> str | None:
    """Name a metric that is NaN or infinite. None, which stands for undefined, is neither."""
    for name, value in metrics.items():
        if value is not None and not math.isfinite(value):
            return name
    return None


def require_finite_model(model: Model) -> None:
    for name, array in model.arrays().items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise diverged(f"the model's {name} is not finite")


def require_finite_scores(
    metrics: Metrics, model: Model, held_out: Examples, train: Examples | None
) -> None:
    """Refuse held-out metrics that are not finite.

    The held-out rows are blamed only if the model is sound, and can score its training rows.
    """
    if (name := first_not_finite(metrics)) is None:
        return
    symptom = f"{name} is {metrics[name]}"
    require_finite_model(model)

    def overflows(examples: Examples) -> bool:
        return first_not_finite(model.evaluate(examples)) is not None

    if train is not None and overflows(train):
        raise diverged(symptom)
    is_share = train is not None and train.X is held_out.X
    source = "the dataset's held-out share" if is_share else "the validation dataset"
    if (row := _row_at_fault(held_out, overflows)) is None:
        cause = f"{source} has values too large to score. Correct them, or scale the data."
    else:
        cause = f"row {row + 1}, in {source}, has values too large to score. Correct or remove it."
    raise BadInput("invalid_validation", f"validation: {symptom}, because {cause}")


def _row_at_fault(examples: Examples, overflows: Callable[[Examples], bool]) -> int | None:
    """Find by bisection a row that overflows on its own, if there is one."""
    rows = examples.rows
    while len(rows) > 1:
        first, second = np.array_split(rows, 2)
        rows = first if overflows(replace(examples, rows=first)) else second
    return int(rows[0]) if overflows(replace(examples, rows=rows)) else None
