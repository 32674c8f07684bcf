"""Warning of data in which a model knows no feature id, or no level of some column.

Such data is scored as if it were absent, and so gives plausible but meaningless answers.
"""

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
    """Return the warning, if it applies. `model` is its subject, as in "The model"."""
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
    """Say whether a column has unseen levels, and none that is spelt like a known one.

    A match by meaning alone, as of true with yes, does not count beside a word that is neither.
    """
    if not np.any(column.finder.codes(table, name) == UNSEEN):
        return False
    matching: Matching = "exact" if column.type == "code" else "spelling"
    if LevelFinder(column.known, matching).codes(table, name).max() >= 0:
        return False
    unknown = len(count_levels(table, name, np.arange(len(table))))
    return unknown > (1 if column.may_have_omitted else 0)
