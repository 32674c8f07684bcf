"""Held-out data that means nothing to a model, which would score as if it were not there."""

import numpy as np

from fityard.data.dataset import Dataset
from fityard.data.matrix import Matrix
from fityard.data.table import Table
from fityard.errors import quoted
from fityard.features.columns import require_column
from fityard.features.encoders import Encoder
from fityard.features.ids import IdEncoder
from fityard.features.levels import count_levels, level_codes
from fityard.features.tables import Category, TableEncoder
from fityard.schemas.base import Notice


def unseen_features(encoder: Encoder, dataset: Dataset, model: str) -> list[Notice]:
    if isinstance(encoder, TableEncoder) and isinstance(dataset, Table):
        columns = [column for column in encoder.columns if isinstance(column, Category)]
        strange = [quoted(column.name) for column in columns if _is_strange(column, dataset)]
        if strange:
            detail = (
                f"{model} has seen none of the held-out levels of {', '.join(strange[:10])}. If "
                "that is not meant, write them as in training, and upload with the same `types`."
            )
            return [Notice(code="unseen_features", detail=detail)]
    elif isinstance(encoder, IdEncoder) and isinstance(dataset, Matrix):
        by_word = encoder.words and dataset.words
        if not (by_word or np.isin(dataset.feature_ids, encoder.feature_ids).any()):
            detail = (
                f"{model} has seen none of the held-out feature ids. Number them as in training."
            )
            return [Notice(code="unseen_features", detail=detail)]
    return []


def _is_strange(column: Category, table: Table) -> bool:
    name = require_column(column.name, table.types, "missing_column", "The data")
    if level_codes(table, name, column.levels).max() >= 0:
        return False
    # Of two levels the model keeps one, so a single unknown value may be the other.
    return len(count_levels(table, name, np.arange(len(table)))) > (len(column.levels) == 1)
