"""Checks of an export's `encoding`, from which its encoder is rebuilt."""

import math
import re
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter

from fityard.algorithms.checks.parts import Parts, damaged, require, typed
from fityard.features.date_parts import LEVELS
from fityard.features.encoders import Encoder, restore_encoder
from fityard.features.positions import UNNAMED, Positions
from fityard.features.table_columns import KINDS, Category, Column, DateLevels, Number, Text
from fityard.features.tokens import INVISIBLE

PLACE = "header.encoding"
MOST_NGRAMS, MOST_POSITIONS = 5, 999_999
Words = Annotated[list[str], Field(min_length=1)]


class _Encoding(BaseModel):
    tokens: dict[str, Any] = {}
    labels: list[str] | None = None


class _Ids(_Encoding):
    kind: Literal["ids"]
    words: Words | None = None
    dense_width: int | None = None


class _Documents(_Encoding):
    kind: Literal["text"]
    columns: Words
    words: Words


class _Table(_Encoding):
    kind: Literal["table"]
    columns: list[dict[str, Any]]
    habits: list[str] = []
    missing: str | None = None
    positions: Positions | None = None
    offset: str | None = None
    keeps_gaps: bool = False


ENCODINGS: TypeAdapter[_Ids | _Documents | _Table] = TypeAdapter(
    Annotated[_Ids | _Documents | _Table, Field(discriminator="kind")]
)
COLUMNS: dict[type[Column], TypeAdapter[Any]] = {
    kind: TypeAdapter(kind) for kind in (Number, DateLevels, Category, Text)
}


def checked_encoder(description: Any, parts: Parts) -> Encoder:
    """Return the encoder that an export describes, or refuse the description."""
    encoding = typed(ENCODINGS, description, PLACE)
    # Any other pattern would be run on every text, and might never end.
    is_ours = encoding.tokens.get("ignore") in (None, INVISIBLE)
    require(is_ours, f"{PLACE}.tokens.ignore", "No release writes this pattern.")
    arrays = {}
    if isinstance(encoding, _Ids):
        arrays["feature_ids"] = _feature_ids(encoding, parts)
    elif isinstance(encoding, _Table):
        _check_table(encoding, parts)
    else:
        _require_distinct(encoding.columns, f"{PLACE}.columns")
    return restore_encoder(description, arrays)


def _feature_ids(encoding: _Ids, parts: Parts) -> Any:
    ids = parts.integers("feature_ids", len(encoding.words) if encoding.words else None)
    ascending = np.all(ids[1:] > ids[:-1]) and np.all(ids >= 0)
    parts.require("feature_ids", ascending, "The ids do not ascend from 0 or more.")
    if encoding.dense_width is not None:
        holds_all = encoding.dense_width > int(ids.max(initial=0))
        require(holds_all, f"{PLACE}.dense_width", "A feature id lies beyond it.")
    return ids


def _check_table(table: _Table, parts: Parts) -> None:
    columns = [_column(one, f"{PLACE}.columns.{k}") for k, one in enumerate(table.columns)]
    types = {column.name: column.type for column in columns}
    # Only a date may come several times, once for each of its parts.
    _require_distinct([(c.name, getattr(c, "part", None)) for c in columns], f"{PLACE}.columns")
    one_type = all(column.type == types[column.name] for column in columns)
    require(one_type, f"{PLACE}.columns", "One name has two types.")
    names = [column.name for column in columns]
    unused = [c.name for c in columns if isinstance(c, Number) and c.unused]
    alone = all(names.count(name) == 1 for name in unused)
    require(alone, f"{PLACE}.columns", "A date that was empty in training has several parts.")
    width = sum(column.width for column in columns)
    if table.offset is not None:
        is_last = columns and (columns[-1].name, columns[-1].type) == (table.offset, "number")
        require(is_last, f"{PLACE}.offset", "It is not the last column, or that is no number.")
        width -= 1
    parts.strings("feature_names", width)
    for hint in table.habits:
        is_sound = not hint.startswith("years_until") or re.fullmatch("years_until:[0-9]{4}", hint)
        require(is_sound, f"{PLACE}.habits", "`years_until` names no year.")
    if positions := table.positions:
        unnamed = all(map(UNNAMED.fullmatch, [*types, *positions.targets]))
        fits = unnamed and 0 < positions.width <= MOST_POSITIONS
        require(fits, f"{PLACE}.positions", "They do not fit columns that are named c1, c2, ….")


def _column(description: dict[str, Any], place: str) -> Column:
    name = description.get("type")
    if not isinstance(name, str) or name not in KINDS:
        raise damaged(f"{place}.type", f"It is none of {', '.join(KINDS)}.")
    kind = DateLevels if name == "date" and "levels" in description else KINDS[name]
    column: Column = typed(COLUMNS[kind], description, place)
    require(0 <= (column.missing_share or 0) <= 1, f"{place}.missing_share", "It is no share.")
    if isinstance(column, Number):
        _check_number(column, place)
    elif isinstance(column, DateLevels):
        require(column.levels == LEVELS.get(column.part), place, "The levels are not the part's.")
    elif isinstance(column, Category):
        require(column.levels, f"{place}.levels", "There are none.")
        _require_distinct(column.known, f"{place}.levels")
    else:
        _check_text(column, place)
    return column


def _check_number(column: Number, place: str) -> None:
    ends = [0.0, 0.0] if column.range is None else column.range
    finite = all(map(math.isfinite, [column.fill, column.shift, column.scale, *ends]))
    require(finite, place, "It has a number that is not finite.")
    require(column.scale > 0, f"{place}.scale", "It is not above 0.")
    require(len(ends) == 2 and ends[0] <= ends[1], f"{place}.range", "It is no [least, greatest].")
    has_part = (column.type, column.part) == ("date", "day_of_year")
    require(column.part is None or has_part, f"{place}.part", "This column cannot have it.")


def _check_text(column: Text, place: str) -> None:
    require(column.words, f"{place}.words", "There are none.")
    in_range = column.ngrams is None or 1 <= column.ngrams <= MOST_NGRAMS
    require(in_range, f"{place}.ngrams", f"It is not from 1 to {MOST_NGRAMS}.")
    if column.idf is not None:
        fits = len(column.idf) == len(column.words) and all(0 < v < math.inf for v in column.idf)
        require(fits, f"{place}.idf", "It is not one positive number for each word.")


def _require_distinct(values: list[Any], place: str) -> None:
    require(len(set(values)) == len(values), place, "One of them comes twice.")
