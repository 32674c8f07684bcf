"""Checks at submission of `positive`, `class_weight` and `threshold`."""

from collections.abc import Callable
from typing import Any

from fityard.algorithms.base import Algorithm, Submission
from fityard.data.dataset import Dataset
from fityard.errors import BadInput
from fityard.features.class_roles import class_number, given_weights
from fityard.features.classes import as_written
from fityard.features.targets import classes_of
from fityard.schemas.models import Label

FIELDS = ("positive", "class_weight", "threshold")


def checked_positive(
    algorithm: Algorithm[Any], submission: Submission, open_dataset: Callable[[str], Dataset]
) -> Label | None:
    """Refuse those fields where they cannot apply. Return `positive` as the dataset writes it.

    The default needs the rows' counts, so the worker decides it.
    """
    request, dataset, _, selection = submission
    if not (given := [field for field in FIELDS if getattr(request, field) is not None]):
        return None
    if selection.task != "classification":
        raise BadInput(
            "invalid_field",
            f"{given[0]}: This job of {algorithm.name} learns no classes. Leave the field out, or "
            "train ipm_pa, or mlp with params.task set to classification, or lasso with "
            "params.family set to binomial or multinomial.",
        )
    if not algorithm.gives_probabilities:
        detail = f"{given[0]}: The plug-in {algorithm.name} does not follow it. Leave it out."
        raise BadInput("invalid_field", detail)
    classes = as_written(classes_of(open_dataset(dataset.id), selection))
    if isinstance(request.class_weight, dict):
        given_weights(request.class_weight, classes)
    if request.positive is not None:
        label: Label = classes.tolist()[class_number(request.positive, classes, "positive")]
        return label
    if request.threshold is not None and len(classes) > 2:
        raise BadInput(
            "invalid_field",
            f"threshold: The dataset has {len(classes)} classes, and a threshold is for one of "
            "them. Name it in `positive`, or leave the field out.",
        )
    return None
