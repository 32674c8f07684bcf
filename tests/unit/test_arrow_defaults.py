"""Where pyarrow's defaults would misread a file."""

import io
from datetime import date, datetime

import pyarrow as pa
import pytest
from pyarrow import parquet

from fityard.errors import BadInput
from tests.support.tables import columns, read


def saved(values, **options):
    buffer = io.BytesIO()
    parquet.write_table(pa.table(values), buffer, **options)
    return buffer.getvalue()


def test_hives_timestamps_keep_far_years():
    days = [datetime(9999, 12, 31), datetime(1500, 1, 1)]
    content = saved({"d": days}, use_deprecated_int96_timestamps=True, store_schema=False)
    expected = [(day.date() - date(1970, 1, 1)).days for day in days]
    assert columns(read(content))["d"] == expected


def test_a_page_that_fails_its_checksum_is_refused():
    plain = {"compression": None, "use_dictionary": False, "write_statistics": False}
    content = bytearray(saved({"x": [2.5, 1.0]}, write_page_checksum=True, **plain))
    content[content.index(b"\0\0\0\0\0\0\x04\x40") + 7] ^= 1
    with pytest.raises(BadInput, match="damaged"):
        read(bytes(content))


def test_a_column_of_bytes_is_named():
    with pytest.raises(BadInput, match="column 'picture' holds bytes"):
        read(saved({"x": [1, 2], "picture": [b"\xff\xd8", b"\xff"]}))


def test_json_strings_that_look_like_dates_stay_as_written():
    content = '{"a": {"day": "2020-01-01"}}\n{"a": {"day": "2020-01-02"}}\n'
    assert columns(read(content, types="a.day:category")) == {"a.day": ["2020-01-01", "2020-01-02"]}


def test_a_nested_key_that_collides_with_a_dotted_one_is_refused():
    with pytest.raises(BadInput, match=r"Line 1 .*'a\.b' comes twice"):
        read('{"a.b": 1, "a": {"b": 2}}\n')
