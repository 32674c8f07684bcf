"""Formats whose cells have types of their own: Parquet, JSON Lines and workbooks."""

import io
from datetime import date, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from fityard.errors import BadInput
from tests.support.tables import columns, lines, read, workbook


def parquet_of(table):
    buffer = io.BytesIO()
    parquet.write_table(table, buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(("decimal", "expected"), [(",", [1234, 2.5]), (".", [1.234, 2500])])
def test_the_option_decimal_applies_to_strings_and_not_to_numbers(decimal, expected):
    texts, numbers = ["1.234", "2,500"], [1.234, 2.5]
    rows = [{"text": text, "number": number} for text, number in zip(texts, numbers, strict=True)]
    kinds = pa.array(numbers, pa.float32()), [Decimal("1.234"), Decimal("2.500")], numbers
    for content in (
        lines(rows),
        lines([rows[0], rows[1] | {"other": 1}]),
        *(parquet_of(pa.table({"text": texts, "number": kind})) for kind in kinds),
    ):
        found = columns(read(content, decimal=decimal))
        assert (found["text"], found["number"]) == (expected, numbers)


def test_json_numbers_that_are_levels_keep_their_spelling():
    rows = [{"c": float(n % 2), "pad": "x" * 200} for n in range(6000)]
    found = columns(read(lines([*rows, {"c": "other", "pad": "x"}])))
    assert set(found["c"]) == {"0.0", "1.0", "other"}
    ids = [10**20, 10**20 + 1]
    found = columns(read(lines({"c": number} for number in ids), types="c:category"))
    assert found["c"] == list(map(str, ids))


@pytest.mark.parametrize("kind", [pa.string(), pa.binary()])
def test_parquet_text_that_is_not_utf8_is_refused(kind):
    with pytest.raises(BadInput, match=r"'city' .*not UTF-8"):
        read(parquet_of(pa.table({"city": pa.array([b"S\xe3o Paulo"]).view(kind)})))


def test_a_workbooks_durations_are_seconds():
    rows = [
        [timedelta(hours=30), time(1, 2), date(1900, 3, 5)],
        [timedelta(seconds=1.234), time(3, 4), date(2025, 3, 4)],
        [0, None, None],
    ]
    assert columns(read(workbook([["took", "at", "on"], *rows], corner=(3, 2)))) == {
        "took": [108_000, 1.234, 0],
        "at": ["01:02:00", "03:04:00", None],
        "on": [-25_504, 20_151, None],
    }


def test_a_decimal_comma_far_down_a_sheet_counts():
    rows = [["a", "b"], *[["7", 1]] * 300, ["1.234", "2,5"]]
    assert [cells[-1] for cells in columns(read(workbook(rows))).values()] == [1234, 2.5]
