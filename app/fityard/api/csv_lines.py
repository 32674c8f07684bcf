"""Predictions as the lines of a CSV file.

The csv module decides how they read. But it takes a microsecond for a number, so numbers are
written as JSON, which is ten times as fast, and then given its spelling and separators.
"""

import csv
import io
import json
import re
from collections.abc import Iterable
from operator import add
from typing import Any

from pydantic_core import to_json

from fityard.schemas.models import Label, Predictions

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")
END = b"\r\n"
# JSON has 0.00001, 1e-7 and perhaps 1e16 where Python writes 1e-05, 1e-07 and 1e+16.
FIFTH_PLACE = re.compile(rb"\.0000(?<=\D0\.0000)[0-9]+")
SHORT_EXPONENT, UNSIGNED_EXPONENT = re.compile(rb"e-(?=\d\D)"), re.compile(rb"e(?=\d)")


def header_line(slab: Predictions) -> bytes:
    """Return the names of the columns: the prediction or its parts, scores and probabilities."""
    first = slab.predictions[0] if slab.predictions else None
    names = ["prediction"]
    if isinstance(first, list):
        names = [f"prediction_{k}" for k in range(len(first))]
    for kind in ["score"] if slab.probabilities is None else ["score", "probability"]:
        names += [f"{kind}_{_written(label)}" for label in slab.classes or []]
    return _lines([names])


def row_lines(slab: Predictions) -> bytes:
    """Return a line for each row."""
    if slab.scores and slab.probabilities:
        slab = slab.model_copy(update={"scores": list(map(add, slab.scores, slab.probabilities))})
    if slab.predictions and (lines := _quick_lines(slab)) is not None:
        return lines
    return _lines(
        [*_cells(prediction), *(slab.scores[row] if slab.scores else ())]
        for row, prediction in enumerate(slab.predictions)
    )


def _lines(rows: Iterable[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def _written(label: Label) -> Label:
    return json.dumps(label) if isinstance(label, bool) else label


def _cells(prediction: Label | list[float]) -> list[Any]:
    """Return a prediction's cells, with an apostrophe before text that a spreadsheet would run."""
    if isinstance(prediction, list):
        return prediction
    if isinstance(prediction, str) and prediction.lstrip(" ").startswith(FORMULA_STARTS):
        return [f"'{prediction}"]
    return [_written(prediction)]


def _quick_lines(slab: Predictions) -> bytes | None:
    """Return the lines of some rows, or None unless they are numbers, or classes with scores."""
    if not slab.scores:
        numbers = _number_lines(slab.predictions)
        return None if numbers is None else numbers + END
    scores = _number_lines(slab.scores)
    if scores is None or not slab.classes or len(set(slab.classes)) < len(slab.classes):
        return None
    # The empty cell after the label leaves the comma that the scores follow.
    starts: dict[Any, bytes] = {
        label: END + _lines([[*_cells(label), ""]]).removesuffix(END) for label in slab.classes
    }
    pieces = [b""] * (2 * len(slab.predictions))
    try:
        pieces[0::2] = map(starts.__getitem__, slab.predictions)
    except (KeyError, TypeError):  # a plug-in may predict something else than its classes
        return None
    pieces[1::2] = scores.split(END)
    return b"".join(pieces).removeprefix(END) + END


def _number_lines(rows: list[Any]) -> bytes | None:
    """Return numbers, or lists of them, with END between the rows. Anything else gives None."""
    text = to_json(rows, inf_nan_mode="strings", fallback=str)
    if b'"' in text or b"n" in text:  # a string, or null
        return None
    if b"e" in text:
        text = UNSIGNED_EXPONENT.sub(b"e+", SHORT_EXPONENT.sub(b"e-0", text))
    # The match begins at the point, since that is rarer than 0. So the 0 before it is left over.
    text, count = FIFTH_PLACE.subn(lambda match: b"<%r" % float(match[0]), text)
    if count:
        text = text.replace(b"0<", b"")
    if text.startswith(b"[["):
        return text[2:-2].replace(b"],[", END)
    return text[1:-1].replace(b",", END)
