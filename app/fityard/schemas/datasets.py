"""Datasets, and the options for reading a file."""

import re
import string
from datetime import datetime
from typing import Literal, get_args

from pydantic import BaseModel, Field, field_validator

from fityard.errors import quoted
from fityard.schemas.access import ADMIN, Owner
from fityard.schemas.base import Notice

MAX_UNPACKED_BYTES = 256 << 30
MAX_DROPPED_LINES = 10_000
Format = Literal["libsvm", "csv", "parquet", "jsonl", "xlsx", "npz", "text", "uci", "ldac", "arff"]
ColumnType = Literal["number", "category", "code", "text", "date"]


def _column_types(text: str | None) -> dict[str, ColumnType]:
    """Parse the option `types`, as in zip:code,age:number."""
    known: dict[str, ColumnType] = {kind: kind for kind in get_args(ColumnType)}
    types = {}
    for entry in text.split(",") if text else ():
        name, _, kind = (part.strip() for part in entry.rpartition(":"))
        if not name or kind not in known:
            raise ValueError(f"Write {quoted(entry)} as NAME:TYPE, with one of {', '.join(known)}")
        types[name] = known[kind]
    return types


def _line_numbers(text: str | None) -> set[int]:
    """Parse the option `drop_lines`, as in 2,7-9."""
    lines: set[int] = set()
    for entry in () if text is None else text.split(","):
        span = re.fullmatch(r"\s*([0-9]+)(?:\s*-\s*([0-9]+))?\s*", entry)
        if not span or not 1 <= (first := int(span[1])) <= (last := int(span[2] or span[1])):
            raise ValueError(f"{quoted(entry)} is no line. Count from 1, as in 2 or 2,7-9")
        if len(lines) + last - first >= MAX_DROPPED_LINES:
            raise ValueError(
                f"These are over {MAX_DROPPED_LINES} lines. Use `skip_rows` and `skip_footer`"
            )
        lines.update(range(first, last + 1))
    return lines


class ReadOptions(BaseModel):
    """How to read a file. Whatever is left out is detected."""

    name: str | None = Field(
        None, max_length=255, description="The file's name; by default that of the part."
    )
    format: Format | None = Field(
        None, description="By default the name's extension decides, or else the first lines."
    )
    encoding: str | None = Field(None, description="Of a text file; by default UTF-8.")
    delimiter: str | None = Field(
        None, description="Between the cells of a CSV file: one character, `tab` or `space`."
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark of a table.")
    dates: Literal["dmy", "mdy"] | None = Field(None, description="How to read 03/04/2025.")
    sheet: str | None = Field(
        None, max_length=255, description="Of a workbook: its name, or its number from 1."
    )
    header: bool | None = Field(None, description="Whether the first row names the columns.")
    names: str | None = Field(None, description="The columns' names, with commas between them.")
    skip_rows: int | None = Field(None, ge=0, le=10**9, description="Lines above the table.")
    types: str | None = Field(
        None, description="Types that override those found, as in `zip:category,age:number`."
    )
    missing: str | None = Field(
        None,
        max_length=1000,
        description="The markers of a missing value, as in `***,-99`, in place of the default "
        "ones. If it is empty, only an empty cell is missing.",
    )
    skip_footer: int | None = Field(
        None, ge=0, le=10**9, description="Lines below the table, up to the last that is not blank."
    )
    drop_lines: str | None = Field(
        None,
        max_length=1000,
        description="The numbers of lines to leave out, as in `2` for a row of units, or `2,7-9`.",
    )

    def dropped_lines(self) -> set[int]:
        """Return the line numbers, counted from 1, that `drop_lines` lists."""
        return _line_numbers(self.drop_lines)

    def column_types(self) -> dict[str, ColumnType]:
        """Return the types that `types` sets, by column name."""
        return _column_types(self.types)

    @field_validator("types")
    @classmethod
    def _known_types(cls, text: str | None) -> str | None:
        _column_types(text)
        return text

    @field_validator("drop_lines")
    @classmethod
    def _known_lines(cls, text: str | None) -> str | None:
        _line_numbers(text)
        return text

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, text: str | None) -> str | None:
        mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(text or "", text)
        if mark is None or mark in set(string.punctuation + " \t") - {'"'}:
            return mark
        raise ValueError(f"{quoted(mark)} is no delimiter. Give one sign such as ; or tab or space")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode("utf-8" if name is None else name)
        except (LookupError, ValueError):
            raise ValueError(
                f"{quoted(str(name))} is not a text encoding. Try utf-8, utf-16 or cp1252"
            ) from None
        return name


class LabelCount(BaseModel):
    """How many rows have one label."""

    label: int | float
    rows: int


class Labels(BaseModel):
    """The labels that the rows of a matrix carry."""

    distinct: int
    counts: list[LabelCount] | None = Field(
        description="Null for over 1,000 distinct labels, and empty if `y` has several columns."
    )


class Column(BaseModel):
    """A column of a table: its type, and counts of its missing and its distinct values."""

    name: str = Field(examples=["price"])
    type: ColumnType
    missing: int
    distinct: int | None = Field(description="Null for over 1,000 distinct values.")
    index: bool = Field(False, description="It only names the rows, so it is no default feature.")
    characters: int | None = Field(None, description="In all cells of a text or category column.")


class DatasetInfo(BaseModel):
    """An uploaded file, as it was read. It never changes.

    A `table` has named columns, and a `matrix` has numbered features.
    """

    id: str = Field(examples=["ds_4f1c9a7be02d58c3"])
    state: Literal["ready"] = "ready"
    name: str | None = Field(examples=["a9a.gz"])
    owner: Owner = ADMIN
    kind: Literal["matrix", "table"]
    format: Format
    sha256: str = Field(description="Of the bytes as they were uploaded.")
    options: dict[str, str | int | bool] | None = Field(
        None, description="Those given for reading it. Null where they were not recorded."
    )
    read_as: dict[str, str | int | bool] | None = Field(
        None,
        description="The format and the options, given or detected, that yield this dataset. "
        "Null where they were not recorded.",
        examples=[{"format": "libsvm", "encoding": "utf-8"}],
    )
    vocabulary_sha256: str | None = None
    bytes: int
    rows: int = Field(examples=[32561])
    features: int = Field(description="A table's columns, or distinct feature ids.", examples=[123])
    max_feature_id: int | None = Field(None, examples=[123])
    nonzeros: int | None = Field(None, description="Entries that a sparse matrix stores.")
    tokens: int | None = Field(None, description="The sum of a matrix whose values are all counts.")
    not_counts: str | None = Field(
        None, description="Where a matrix first has a negative or fractional value."
    )
    vocabulary: bool = Field(False, description="Whether a word is known for each feature id.")
    columns: list[Column] | None = Field(None, description="Null for a matrix.")
    labels: Labels | None = Field(None, description="Null if the rows carry none.")
    warnings: list[Notice] = []
    created_at: datetime

    def same_sheet(self, other: "DatasetInfo") -> bool:
        """Say whether both read the same sheet. One workbook may hold different sets of rows."""
        return (self.options or {}).get("sheet") == (other.options or {}).get("sheet")


class PreviewRow(BaseModel):
    """One row, with its values by column name or feature id."""

    label: int | float | None = Field(description="Null in a table.")
    values: dict[str, float | str | None] = Field(examples=[{"3": 1.0, "11": 0.5}])


class Preview(BaseModel):
    """The first rows of a dataset, as they were read."""

    rows: list[PreviewRow]
