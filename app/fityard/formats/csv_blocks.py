"""Parsing one block of whole CSV rows into columns, with Arrow."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

import pyarrow as pa
from pyarrow import csv as arrow_csv

from fityard.formats.csv_dialect import Dialect


@dataclass(frozen=True)
class BlockParser:
    dialect: Dialect
    width: int
    missing: Sequence[str]  # the markers of a missing value

    def typed(self, text: bytes, numeric: list[bool], decimal: str) -> pa.Table | None:
        """Parse numbers straight from the bytes, if they are plain and no row can be empty."""
        with suppress(pa.ArrowInvalid):
            table = self._parse(text, numeric, decimal) if any(numeric) else None
            if table and not all(column.null_count for column in compress(table.columns, numeric)):
                return table
        return None

    def texts(self, text: bytes) -> pa.Table:
        """Parse every cell as text."""
        return self._parse(text, [False] * self.width, ".")

    def _parse(self, text: bytes, numeric: list[bool], decimal: str) -> pa.Table:
        types = {
            str(k): pa.float64() if number else pa.string() for k, number in enumerate(numeric)
        }
        return arrow_csv.read_csv(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=len(text) + 1, column_names=list(types)
            ),
            arrow_csv.ParseOptions(
                delimiter=self.dialect.separator,
                quote_char='"' if self.dialect.quoting else False,
                newlines_in_values=self.dialect.quoting and b'"' in text,
                ignore_empty_lines=self.width > 1,
            ),
            arrow_csv.ConvertOptions(
                column_types=types,
                null_values=self.missing,
                strings_can_be_null=False,  # in a column of codes, NA is a value
                decimal_point=decimal,
            ),
        )
