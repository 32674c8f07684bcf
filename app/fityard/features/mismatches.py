"""Warnings for rows to predict that are unlike those that a model was trained on."""

from fityard.data.dataset import Dataset
from fityard.features.encoders import Encoder
from fityard.features.strangers import unseen_features
from fityard.schemas.base import Notice


def mismatches(encoder: Encoder, dataset: Dataset) -> list[Notice]:
    """Return what the answer to a prediction for all of `dataset` must warn of."""
    return unseen_features(encoder, dataset, "The model")
