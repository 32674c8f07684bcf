"""An ordinary table: numbers, a date, categories of few and of many levels, and a target."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

LEVELS = (10, 10, 100, 100, 1000, 1000)
PIECE_ROWS = 100_000
FIRST_DAY, DAYS = 18_000, 2000  # in days since 1970


def table_pieces(
    rows: int, numbers: int = 18, levels: Sequence[int] = LEVELS, classes: bool = False
) -> Iterator[pa.Table]:
    """Yield a table in pieces. Every level has an effect on `y`, and so has every second number.

    `y` is that sum with noise of deviation 1. With `classes` it is `yes` where that is positive.
    """
    random = np.random.default_rng(0)
    slopes = random.normal(size=numbers) * (np.arange(numbers) % 2 == 0)
    effects = [random.normal(scale=0.5, size=count) for count in levels]
    for first in range(0, rows, PIECE_ROWS):
        size = min(PIECE_ROWS, rows - first)
        X = random.normal(size=(numbers, size)).round(4)
        y = slopes @ X + random.normal(size=size)
        columns = {f"x{j}": values for j, values in enumerate(X)}
        days = FIRST_DAY + random.integers(DAYS, size=size, dtype=np.int32)
        columns["day"] = pa.array(days, pa.date32())
        for j, effect in enumerate(effects):
            codes = random.integers(len(effect), size=size)
            columns[f"c{j}"] = pa.array([f"lv_{k}" for k in range(len(effect))]).take(codes)
            y += effect[codes]
        yield pa.table(columns | {"y": np.where(y > 0, "yes", "no") if classes else y.round(4)})


def write_table(
    path: Path, rows: int, numbers: int = 18, levels: Sequence[int] = LEVELS, classes: bool = False
) -> None:
    """Write that table as CSV. By default a million rows take about 190 MB."""
    with path.open("wb") as file:
        for piece in table_pieces(rows, numbers, levels, classes):
            if not file.tell():
                file.write(",".join(piece.column_names).encode() + b"\n")
            options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
            pyarrow.csv.write_csv(piece, file, options)


def write_wide_table(path: Path, rows: int, columns: int) -> None:
    """Write a CSV file of numbers alone, as from a gene chip. `y` depends on the first five."""
    X = np.random.default_rng(0).normal(size=(rows, columns))
    header = ",".join([*(f"x{j}" for j in range(columns)), "y"])
    np.savetxt(path, np.c_[X, X[:, :5].sum(axis=1)], "%.4f", ",", header=header, comments="")
