"""Predictions as the lines of a CSV file.

The csv module decides how they read, and arrays are written to the same text through Arrow. Text
that a spreadsheet would run as a formula gets an apostrophe in front.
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
from fityard.explanations.effects import Effects
from fityard.schemas.models import Label
from fityard.services.kept import Kept
from fityard.services.rendering.effects import effect_columns
from fityard.services.rendering.spelling import (
    as_bytes,
    cell_texts,
    is_literal,
    joined,
    number_texts,
)
from fityard.services.slabs import AnsweredRows

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")
FORMULA = r"^ *[-=+@\t\r\n＝＋－＠]"
# A kept cell such as -5 or +1.234,5 is a number to a spreadsheet, and a lone dash is text.
SIGNED_NUMBER = r"^ *[-+]([.,]?\d[\d.,]*([eE][-+]?\d+)?%?)? *$"
END = "\r\n"


def csv_text(rows: AnsweredRows, kept: Kept | None) -> bytes:
    """Return a line for each row, below the header if these are the first rows."""
    header = b""
    if rows.span.start == 0:
        header = as_bytes(text_cells(pa.array(rows.column_names(kept))), ",") + END.encode()
    if rows.span.start == rows.span.stop:
        return header
    if kept is None and rows.effects is None:
        return header + row_lines(rows.predicted)
    cells = [] if kept is None else [_kept_cells(kept.column(n, rows.span)) for n in kept.names]
    cells.append(_prediction_lines(rows.predicted))
    if rows.effects is not None:
        cells += _effect_cells(rows.effects, rows.most_effects)
    lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
    return b"".join([header, as_bytes(lines, END), END.encode()])


def row_lines(slab: Slab) -> bytes:
    """Return a line for each row, with only what the model predicts."""
    lines = _prediction_lines(slab)
    return as_bytes(lines, END) + END.encode() if len(lines) else b""


def text_cells(texts: pa.Array) -> pa.Array:
    """Return strings as cells: guarded against a spreadsheet, and quoted where they must be."""
    if pc.any(risky := pc.match_substring_regex(texts, FORMULA)).as_py():
        risky = pc.and_not(risky, pc.match_substring_regex(texts, SIGNED_NUMBER))
        texts = pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts)
    if pc.any(special := pc.match_substring_regex(texts, r'[",\r\n]')).as_py():
        doubled = pc.replace_substring(texts, '"', '""')
        texts = pc.if_else(special, pc.binary_join_element_wise('"', doubled, '"', ""), texts)
    return texts


def _kept_cells(column: pa.Array) -> pa.Array:
    texts = cell_texts(column)
    return texts if is_literal(column.type) else text_cells(texts)


def _effect_cells(effects: Effects, width: int) -> list[pa.Array | str]:
    """Return the cells of `effect_columns`. Each name, and a shared base, is spelt only once."""
    names = text_cells(pa.array(effects.columns, pa.string())).to_pylist()
    *columns, base = effect_columns(effects._replace(columns=names), width)
    shared = isinstance(effects.base, float)
    return [*map(cell_texts, columns), repr(effects.base) if shared else cell_texts(base)]


def _prediction_lines(slab: Slab) -> pa.Array:
    """Return each row's prediction, scores and probabilities as one string, with commas."""
    if isinstance(slab, Outputs):
        return _array_lines(slab)
    by_class = [part for part in (slab.scores, slab.probabilities) if part]
    lines = (
        _line([*_cells(prediction), *(value for part in by_class for value in part[row])])
        for row, prediction in enumerate(slab.predictions)
    )
    return pa.array(lines, pa.string(), size=len(slab.predictions))


def _line(cells: Iterable[Any]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().removesuffix(END)


def _cells(prediction: Label | list[float]) -> list[Any]:
    """Return a prediction's cells, with an apostrophe before text that a spreadsheet would run."""
    if isinstance(prediction, list):
        return prediction
    if isinstance(prediction, str) and prediction.lstrip(" ").startswith(FORMULA_STARTS):
        return [f"'{prediction}"]
    return [json.dumps(prediction) if isinstance(prediction, bool) else prediction]


def _array_lines(slab: Outputs) -> pa.Array:
    if not len(slab.values):
        return pa.array([], pa.string())
    values = slab.values
    if slab.probabilities is not None:
        values = np.hstack([values, slab.probabilities])
    lines = number_texts(values.ravel())
    if values.ndim > 1:
        lines = joined(lines, values.shape[1], ",")
    if slab.classes is not None:
        # With many classes a slab has few rows, so only the labels that occur are written.
        chosen = slab.predicted
        starts = [""] * len(slab.classes)
        labels = slab.classes.tolist()
        for k in np.flatnonzero(np.bincount(chosen)).tolist():
            starts[k] = _line([*_cells(labels[k]), ""]).removesuffix(",")
        lines = pc.binary_join_element_wise(pa.array(starts).take(chosen), lines, ",")
    return lines
