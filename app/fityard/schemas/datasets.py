"""Datasets, and the options for reading a file."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field, field_validator

from fityard.errors import quoted
from fityard.schemas.base import Notice

Format = Literal["libsvm", "csv", "npz"]


class ReadOptions(BaseModel):
    name: str | None = Field(
        None, max_length=255, description="The file's name; by default that of the part."
    )
    format: Format | None = Field(
        None, description="By default the name's extension decides, or else the first lines."
    )
    encoding: str | None = Field(None, description="Of a text file; by default UTF-8.")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(
                f"{quoted(str(name))} is not a text encoding. Try utf-8, utf-16 or cp1252"
            ) from None
        return name


class LabelCount(BaseModel):
    label: int | float
    rows: int


class Labels(BaseModel):
    distinct: int
    counts: list[LabelCount] | None = Field(description="Null for over 1,000 distinct labels.")


class Column(BaseModel):
    name: str = Field(examples=["price"])
    type: Literal["number", "category", "text"]
    missing: int
    distinct: int | None = Field(description="Null for over 1,000 distinct values.")
    index: bool = Field(False, description="It only names the rows, so it is no default feature.")


class DatasetInfo(BaseModel):
    id: str = Field(examples=["ds_4f1c9a7be02d58c3"])
    state: Literal["ready"] = "ready"
    name: str | None = Field(examples=["a9a.gz"])
    kind: Literal["matrix", "table"]
    format: Format
    sha256: str = Field(description="Of the bytes as they were uploaded.")
    bytes: int
    rows: int = Field(examples=[32561])
    features: int = Field(description="A table's columns, or distinct feature ids.", examples=[123])
    max_feature_id: int | None = Field(None, examples=[123])
    nonzeros: int | None = Field(None, description="Entries that a sparse matrix stores.")
    columns: list[Column] | None = Field(None, description="Null for a matrix.")
    labels: Labels | None = Field(None, description="Null if the rows carry none.")
    warnings: list[Notice] = []
    created_at: datetime


class PreviewRow(BaseModel):
    label: int | float | None = Field(description="Null in a table.")
    values: dict[str, float | str | None] = Field(examples=[{"3": 1.0, "11": 0.5}])


class Preview(BaseModel):
    rows: list[PreviewRow]
