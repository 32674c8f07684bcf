"""Encoding a date by its parts. Each part is a column of the encoder, under the date's name."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fityard.data.arrays import Array
from fityard.data.table import Table
from fityard.features.date_parts import LEVELS, part_of
from fityard.features.table_columns import Column, DateLevels, Number
from fityard.schemas.encodings import Part

MOST_DAYS_A_YEAR = 366


def date_columns(
    days: Number,
    parts: Sequence[Part],
    table: Table,
    rows: Array,
    scaled: bool,
    weight: Array | None,
) -> list[Column]:
    """Return a column for each of `parts`. `days` is the date as fitted on the training `rows`."""
    if days.unused:  # it has nothing to learn from in any form
        return [days]
    columns: list[Column] = []
    for part in parts:
        if part == "days":
            columns.append(days)
        elif part == "day_of_year":
            mean, spread = _day_of_year_moments(table, days.name, rows, weight)
            shift, scale = (mean, spread or 1.0) if scaled else (0.0, 1.0)
            columns.append(
                replace(days, part=part, fill=mean, shift=shift, scale=scale, range=None)
            )
        else:
            columns.append(DateLevels(days.name, part, LEVELS[part], "date", days.missing_share))
    return columns


def _day_of_year_moments(
    table: Table, name: str, rows: Array, weight: Array | None
) -> tuple[float, float]:
    """Return the mean, and the standard deviation once gaps are filled with the mean."""
    totals = np.zeros(MOST_DAYS_A_YEAR + 1)  # the weight of each day, and in place 0 of the gaps
    for span, piece in table.pieces(table.piece_rows):
        first, stop = np.searchsorted(rows, [span.start, span.stop])
        own = rows[first:stop]
        found = np.nan_to_num(part_of(piece.numbers(name)[own - span.start], "day_of_year"))
        weights = None if weight is None else weight[own]
        totals += np.bincount(found.astype(np.intp), weights, len(totals))
    days, filled = np.arange(1, len(totals)), totals[1:]
    mean = np.average(days, weights=filled)
    return float(mean), float(np.sqrt(filled @ (days - mean) ** 2 / totals.sum()))
