"""The encoder of a matrix: a feature is known by its id, in whatever file it appears."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.matrix import Design, Matrix, SparseRows
from fityard.errors import BadInput, quoted


@dataclass(frozen=True)
class IdEncoder:
    feature_ids: Array

    @property
    def width(self) -> int:
        return len(self.feature_ids)

    def name(self, column: int) -> str:
        return str(self.feature_ids[column])

    def describe(self) -> dict[str, Any]:
        return {"kind": "ids"}

    def arrays(self) -> dict[str, Array]:
        return {"feature_ids": self.feature_ids}

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Mapping[str, Array]) -> Self:
        return cls(arrays["feature_ids"])

    def transform(self, dataset: Dataset) -> Design:
        """Renumber the columns. Ids that training never saw are dropped."""
        if not isinstance(dataset, Matrix):
            raise BadInput(
                "wrong_dataset_kind",
                "This model was trained on a matrix with numbered features, but the data is a "
                "table. Send a LIBSVM or npz file, or `rows`.",
            )
        rows, ids = dataset.rows, dataset.feature_ids
        if ids is self.feature_ids or np.array_equal(ids, self.feature_ids):
            return rows
        if not isinstance(rows, SparseRows):
            # Dense columns are known only by position, so another width means other columns.
            if len(ids) != (needed := int(self.feature_ids.max(initial=0)) + 1):
                raise BadInput(
                    "wrong_width",
                    f"X has {len(ids)} columns, but the model's feature ids run from 0 to "
                    f"{needed - 1}. Give {needed} columns, in the order of training.",
                )
            return rows.take(self.feature_ids.astype(np.intp), axis=1)
        column = np.searchsorted(self.feature_ids, ids)
        known = column < self.width
        known[known] = self.feature_ids[column[known]] == ids[known]
        kept = known[rows.indices]
        dropped = np.flatnonzero(~kept).astype(np.uint64)
        indptr = rows.indptr - np.searchsorted(dropped, rows.indptr).astype(np.uint64)
        values = None if rows.values is None else rows.values[kept]
        return SparseRows(indptr, column.astype(np.uint32)[rows.indices[kept]], values, self.width)

    def dataset_of(self, rows: list[Any]) -> Matrix:
        """Read the rows of a JSON request: objects by feature id, or lists in our order."""
        ids: list[int] = []
        values: list[float] = []
        indptr = [0]
        for position, row in enumerate(rows):
            for feature, value in sorted(self._entries(row, f"rows.{position}").items()):
                ids.append(feature)
                values.append(value)
            indptr.append(len(ids))
        distinct, indices = np.unique(np.array(ids, np.uint64), return_inverse=True)
        sparse = SparseRows(np.array(indptr), indices, np.array(values, float), len(distinct))
        return Matrix(sparse, distinct, None)

    def _entries(self, row: Any, place: str) -> dict[int, float]:
        if isinstance(row, list) and len(row) == self.width:
            pairs = list(zip(self.feature_ids.tolist(), row, strict=True))
        elif isinstance(row, dict):
            pairs = [(_feature_id(key, place), value) for key, value in row.items()]
        else:
            found = f"a list of {len(row)}" if isinstance(row, list) else quoted(str(row))
            raise BadInput(
                "invalid_row",
                f'{place} is {found}. Give an object by feature id, as in {{"3": 0.5}}, or a '
                f"list of {self.width} numbers in the order of the export's feature_ids.",
            )
        entries = {feature: _number(value, f"{place}.{feature}") for feature, value in pairs}
        if len(entries) < len(pairs):
            raise BadInput("invalid_row", f"{place} gives one id twice. Keep one of its values.")
        return entries


def _feature_id(key: str, place: str) -> int:
    if key.isascii() and key.isdigit() and len(key) <= 20 and int(key) < 2**64:
        return int(key)
    raise BadInput(
        "invalid_row",
        f"{place} has the key {quoted(key)}, but this model's features are numbered. "
        'Use whole ids below 2^64, as in {"3": 0.5}.',
    )


def _number(value: Any, place: str) -> float:
    if isinstance(value, int | float) and abs(value) < 1e308 and math.isfinite(value):
        return float(value)
    raise BadInput(
        "invalid_row",
        f"{place} is {quoted(str(value))}. Give a finite number, or leave the feature out.",
    )
