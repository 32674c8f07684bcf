"""Data that means nothing to a model, which would score as if it were not there."""

import numpy as np

from fityard.data.dataset import Dataset
from fityard.data.matrix import Matrix
from fityard.data.table import Table
from fityard.errors import quoted
from fityard.features.encoders import Encoder
from fityard.features.ids import IdEncoder
from fityard.features.levels import UNSEEN, LevelFinder, Matching, count_levels
from fityard.features.table_columns import Category
from fityard.features.tables import TableEncoder
from fityard.schemas.base import Notice


def unseen_features(encoder: Encoder, dataset: Dataset, model: str) -> list[Notice]:
    if isinstance(encoder, TableEncoder) and isinstance(dataset, Table):
        table, names = encoder.conformed(dataset)
        unseen = [
            quoted(column.name)
            for column, name in zip(encoder.columns, names, strict=True)
            if isinstance(column, Category) and _has_no_known_level(column, table, name)
        ]
        if unseen:
            detail = (
                f"{model} has seen none of the held-out levels of {', '.join(unseen[:10])}. If "
                "that is not meant, write them as in training, and upload with the same `types`."
            )
            return [Notice(code="unseen_features", detail=detail)]
    elif isinstance(encoder, IdEncoder) and isinstance(dataset, Matrix):
        by_word = encoder.words and dataset.words
        if not (by_word or np.isin(dataset.feature_ids, encoder.feature_ids).any()):
            detail = f"{model} has seen none of the data's feature ids. Number them as in training."
            return [Notice(code="unseen_features", detail=detail)]
    return []


def _has_no_known_level(column: Category, table: Table, name: str) -> bool:
    """A yes or a no in other words does not count as known beside a word that is neither."""
    if not np.any(column.finder.codes(table, name) == UNSEEN):
        return False
    matching: Matching = "exact" if column.type == "code" else "spelling"
    if LevelFinder(column.known, matching).codes(table, name).max() >= 0:
        return False
    unknown = len(count_levels(table, name, np.arange(len(table))))
    return unknown > (1 if column.may_have_omitted else 0)
