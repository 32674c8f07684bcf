"""The calendar parts of dates in a graph, bit for bit as `features.date_parts` finds them."""

from functools import cached_property

import numpy as np

from fityard.features.date_parts import FIRST_WEEKDAY, LEAST_ROUNDING
from fityard.onnx_export.graph import Graph, Tensor

# For a positive double x, x + x * TO_NEXT rounds to the next double: the product is a little over
# half of the gap, and never much over the whole.
TO_NEXT = 2.0**-53 + 2.0**-105
# The calendar repeats every 400 years. In a cycle from 2001, each leap year ends its four years,
# and the leap day that centuries lack would be in their last year.
YEAR_STARTS = np.arange("2001", "2402", dtype="datetime64[Y]").astype("datetime64[D]").astype(int)
CYCLE_DAYS, CENTURY_DAYS, FOUR_COMMON_YEARS = 146_097, 36_524, 4 * 365
IS_LEAP = np.diff(YEAR_STARTS) == 366
# The month of each day of a common year, and after those of each day of a leap year.
MONTHS = (
    np.arange("2003", "2005", dtype="datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
)


class Calendar:
    """The parts of one column of dates. Each is (rows, 1) int64, and arbitrary where `missing`."""

    def __init__(self, graph: Graph, days: Tensor) -> None:
        """`days` is (rows, 1): days since 1970, or NaN."""
        self._graph, op = graph, graph.op
        self.missing = op("IsNaN", days)
        days = op("Where", self.missing, 0.0, days)
        size = op("Abs", days)
        spacing = op("Sub", op("Add", size, op("Mul", size, TO_NEXT)), size)
        rounded = op("Add", days, op("Max", spacing, LEAST_ROUNDING))
        self._hours = graph.cast(op("Floor", op("Mul", rounded, 24.0)), np.int64)

    def part(self, part: str) -> Tensor:
        """Return what `part_of` does."""
        op = self._graph.op
        if part == "hour":
            return self._hour
        if part == "weekday":
            return op("Mod", op("Add", self._whole_days, FIRST_WEEKDAY), 7)
        year, day = self._year_and_day
        if part == "month":
            return op("Gather", MONTHS, op("Add", day, op("Gather", 365 * IS_LEAP, year)))
        return op("Add", day, 1)

    @cached_property
    def _hour(self) -> Tensor:
        return self._graph.op("Mod", self._hours, 24)

    @cached_property
    def _whole_days(self) -> Tensor:
        """Div rounds towards 0, which is wrong before 1970, so it is left no remainder."""
        op = self._graph.op
        return op("Div", op("Sub", self._hours, self._hour), 24)

    @cached_property
    def _year_and_day(self) -> tuple[Tensor, Tensor]:
        """The year within its cycle, and the day within that year. Both count from 0."""
        op = self._graph.op
        day = op("Mod", op("Sub", self._whole_days, YEAR_STARTS[0]), CYCLE_DAYS)
        # Without the leap days, every year has 365.
        common = op("Sub", day, op("Div", day, FOUR_COMMON_YEARS))
        common = op("Add", common, op("Div", day, CENTURY_DAYS))
        common = op("Sub", common, op("Div", day, CYCLE_DAYS - 1))
        year = op("Div", common, 365)
        return year, op("Sub", day, op("Gather", YEAR_STARTS - YEAR_STARTS[0], year))
