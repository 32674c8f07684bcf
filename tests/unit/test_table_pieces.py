"""Tables that are read in many pieces: what is counted on the way must hold for the whole."""

import random
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fityard.data.arrays import ArrayFolder
from fityard.data.dates import plain_dates, read_dates
from fityard.features.description import describe
from fityard.formats.tables import csv, levels, typed
from tests.support.samples import source
from tests.support.tables import columns, in_blocks

ROWS = 2500


def mixed_frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "measured": random.normal(size=ROWS),
            "count": random.integers(1000, size=ROWS).astype(float),
            "rising": np.arange(ROWS) // 2.0,  # it passes 1,000 values only in its last rows
            "kind": random.choice(["oak", "élm", "silver fir"], ROWS),
            "serial_text": [f"item-{k}" for k in range(ROWS)],
        }
    )
    return frame.mask(random.random(frame.shape) < 0.02)


@pytest.mark.parametrize("block", [5_000, 80_000], ids=["short pieces", "long pieces"])
@pytest.mark.parametrize("level_bytes", [100, levels.COLUMN_BYTES], ids=["giving up", "counting"])
def test_columns_are_described_as_pandas_counts_them(tmp_path, monkeypatch, block, level_bytes):
    monkeypatch.setattr(levels, "COLUMN_BYTES", level_bytes)
    frame = mixed_frame()
    upload = source(frame.to_csv(index=False, na_rep="NA").replace("oak", " oak", 9))
    table = csv.read(upload, ArrayFolder(tmp_path), 2, block)
    pd.testing.assert_frame_equal(table.cells.to_pandas(), frame, check_exact=True)
    assert ("serial_text" in upload.levels) == (level_bytes > 100)
    for column in describe(table, upload.levels)["columns"]:
        cells = frame[column.name]
        assert column.missing == cells.isna().sum()
        assert column.distinct == (cells.nunique() if cells.nunique() <= 1000 else None)
        assert column.characters == (None if column.type == "number" else cells.str.len().sum())


def test_the_short_pieces_of_a_wide_table_are_joined_in_order():
    X = np.random.default_rng(0).normal(size=(300, 40)).round(3)
    frame = pd.DataFrame(np.where(X > 2, np.nan, X)).add_prefix("x")
    frame["kind"] = np.where(X[:, 0] > 0, "up", "down")
    table = in_blocks(frame.to_csv(index=False), block=700)
    pd.testing.assert_frame_equal(table.cells.to_pandas(), frame, check_exact=True)
    assert table.cells["x0"].num_chunks == 1


@pytest.mark.parametrize("values", [np.arange(500.0), np.arange(500).astype(str)])
def test_distinct_values_are_counted_by_their_hashes(monkeypatch, values):
    monkeypatch.setattr(typed, "HASHED_BYTES", 0)
    drawn = np.random.default_rng(0).choice(values, (4, 200))
    column = pa.chunked_array([[*chunk.tolist(), None] for chunk in drawn])
    assert typed.count_distinct(column) == len(np.unique(drawn))


@pytest.mark.parametrize("precision", ["minutes", "seconds", "milliseconds", "microseconds"])
def test_iso_dates_have_the_same_value_on_the_fast_path(precision):
    draw = random.Random(0)
    moments = [datetime(1900, 1, 1) + timedelta(draw.uniform(0, 70_000)) for _ in range(500)]
    texts = [moment.isoformat(draw.choice("T "), precision) for moment in moments]
    cells = pa.array([*texts, "2024-02-29", None])
    expected = read_dates(pa.chunked_array([cells]), None, False, 2050).values
    np.testing.assert_array_equal(plain_dates(cells), expected)
    days = (pd.to_datetime(texts, format="ISO8601") - pd.Timestamp(0)) / pd.Timedelta(days=1)
    np.testing.assert_allclose(expected[:-2], days, rtol=0, atol=1e-10)  # some microseconds


@pytest.mark.parametrize(
    ("last", "options", "expected"),
    [
        ("1970-01-03", {}, 2),
        ("13/01/1970", {}, 12),
        ("NA", {}, None),
        ("1900-01-01", {"missing": "1900-01-01"}, None),
    ],
)
def test_a_late_cell_of_another_form_is_read_among_iso_dates(last, options, expected):
    table = in_blocks("day,y\n" + "1970-01-02,1\n" * 50 + f"{last},1\n", block=60, **options)
    assert (table.types["day"], columns(table)["day"]) == ("date", [1] * 50 + [expected])
