"""Parsing one block of whole CSV rows into columns, with Arrow."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fityard.formats.tables.csv_dialect import Dialect
from fityard.formats.tables.csv_zeros import may_be_zero_padded, zero_padded_columns


@dataclass(frozen=True)
class BlockParser:
    """Parses blocks of `width` columns into Arrow tables, whose columns are named 0, 1, …."""

    dialect: Dialect
    width: int
    missing: Sequence[str]  # the markers of a missing value

    def typed(self, text: bytes, numeric: list[bool], decimal: str) -> pa.Table | None:
        """Parse the `numeric` columns straight to float64, and the others as strings.

        This is the fast path. It returns None unless all those cells are plain numbers and every
        row has one, which shows that no row is empty. The caller then turns to `texts`.
        """
        if any(numeric):
            numeric = self._without_codes(text, numeric)
        with suppress(pa.ArrowInvalid):
            table = self._parse(text, numeric, decimal) if any(numeric) else None
            if table and _fill_each_row(compress(table.columns, numeric)):
                return table
        return None

    def texts(self, text: bytes) -> pa.Table:
        """Parse every cell as text."""
        return self._parse(text, [False] * self.width, ".")

    def _without_codes(self, text: bytes, numeric: list[bool]) -> list[bool]:
        """Return `numeric` less the columns that have leading zeros to lose."""
        signs, separator = np.frombuffer(text, np.uint8), ord(self.dialect.separator)
        if not may_be_zero_padded(signs, separator):
            return numeric
        padded = zero_padded_columns(signs, separator, self.dialect.quoting, self.width)
        return [number and not code for number, code in zip(numeric, padded.tolist(), strict=True)]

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


def _fill_each_row(columns: Iterable[pa.ChunkedArray]) -> bool:
    """Say whether every row has a value in one of the columns."""
    filled = False
    for column in columns:
        if not column.null_count:
            return True
        filled = pc.or_(filled, column.is_valid())
        if pc.all(filled).as_py():
            return True
    return False
