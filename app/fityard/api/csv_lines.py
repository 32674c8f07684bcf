"""Predictions as the lines of a CSV file.

The csv module decides how they read. Arrow writes arrays to the same text, ten times as fast and
without the GIL.
"""

import csv
import io
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.algorithms.outputs import Outputs, Slab
from fityard.data.arrays import Array
from fityard.schemas.models import Label

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")
END = "\r\n"
# Between these sizes, Arrow and Python both write a fraction without an exponent.
LEAST_PLAIN, MOST_PLAIN = 1e-4, 1e9


def header_line(slab: Slab) -> bytes:
    """Return the names of the columns: the prediction or its parts, scores and probabilities."""
    kinds = ["score"] if slab.probabilities is None else ["score", "probability"]
    if isinstance(slab, Outputs):
        slab = Outputs(slab.values[:1], slab.classes).listed()
    first = slab.predictions[0] if slab.predictions else None
    names = ["prediction"]
    if isinstance(first, list):
        names = [f"prediction_{k}" for k in range(len(first))]
    names += [f"{kind}_{_written(label)}" for kind in kinds for label in slab.classes or []]
    return _lines([names]).encode()


def row_lines(slab: Slab) -> bytes:
    """Return a line for each row."""
    if isinstance(slab, Outputs):
        return _array_lines(slab)
    by_class = [part for part in (slab.scores, slab.probabilities) if part]
    return _lines(
        [*_cells(prediction), *(value for part in by_class for value in part[row])]
        for row, prediction in enumerate(slab.predictions)
    ).encode()


def _lines(rows: Iterable[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _written(label: Label) -> Label:
    return json.dumps(label) if isinstance(label, bool) else label


def _cells(prediction: Label | list[float]) -> list[Any]:
    """Return a prediction's cells, with an apostrophe before text that a spreadsheet would run."""
    if isinstance(prediction, list):
        return prediction
    if isinstance(prediction, str) and prediction.lstrip(" ").startswith(FORMULA_STARTS):
        return [f"'{prediction}"]
    return [_written(prediction)]


def _array_lines(slab: Outputs) -> bytes:
    if not (rows := len(slab.values)):
        return b""
    values = slab.values
    if slab.probabilities is not None:
        values = np.hstack([values, slab.probabilities])
    lines = _numbers(values.ravel())
    if values.ndim > 1:
        lines = _joined(lines, values.shape[1], ",")
    if slab.classes is not None:
        # With many classes a slab has few rows, so only the labels that occur are written.
        chosen = slab.predicted
        starts = [""] * len(slab.classes)
        labels = slab.classes.tolist()
        for k in np.flatnonzero(np.bincount(chosen)).tolist():
            starts[k] = _lines([[*_cells(labels[k]), ""]]).removesuffix("," + END)
        lines = pc.binary_join_element_wise(pa.array(starts).take(chosen), lines, ",")
    return bytes(_joined(lines, rows, END)[0].as_buffer()) + END.encode()


def _numbers(values: Array) -> pa.Array:
    """Write a flat array as Python writes each of its numbers."""
    values = values.astype(np.float64, copy=False)
    texts = pa.array(values).cast(pa.string())
    size = np.abs(values)
    plain = (size >= LEAST_PLAIN) & (size < MOST_PLAIN) & (values != np.trunc(values))
    if plain.all():
        return texts
    return pc.replace_with_mask(texts, ~plain, pa.array(map(repr, values[~plain].tolist())))


def _joined(texts: pa.Array, count: int, separator: str) -> pa.Array:
    """Join each run of `count` texts."""
    bounds = np.arange(0, len(texts) + 1, count, dtype=np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(bounds, texts), separator)
