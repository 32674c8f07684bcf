"""Dates as people write them. A date is a number: the days since 1970, with their fraction."""

import re
from collections.abc import Collection
from datetime import date
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from fityard.data.arrays import Array
from fityard.data.table import LocaleHint

Order = Literal["dmy", "mdy"]
EPOCH = date(1970, 1, 1)
# A year of two digits lies in the hundred years that end with a "last year".
POSIX_LAST_YEAR, YEARS_AHEAD, PIVOT = 2068, 5, "years_until:"
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
NTH = r"\d\d?(?:st|nd|rd|th|\.)?"
DAY = "|".join(
    [
        r"\d{4}[-/.]\d\d?[-/.]\d\d?",
        r"\d\d?[-/.]\d\d?[-/.]\d{4}",
        r"\d\d?[-/.]\d\d?[-/.]\d\d",
        r"(?:19|20)\d\d-(?:0\d|1[0-2])",
        rf"(?:{NTH}[-/ ]?)?{MONTH},?[-/ ]?\d{{4}}",
        rf"{NTH}[-/ ]{MONTH}[-/ ]\d\d",
        rf"{MONTH} {NTH},? \d{{4}}",
        rf"\d{{4}}[-/ ]{MONTH}[-/ ]\d\d?",
    ]
)
TIME = (
    r"(?P<hour>[01]?\d|2[0-3])[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-6]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
)
WRITTEN = rf"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>DAY)(?:(?:t|,? +){TIME})?$"
DATE = WRITTEN.replace("DAY", DAY)
DECLARED_DATE = WRITTEN.replace("DAY", DAY + r"|\d{8}")  # 20250304 alone might be any number
BY_NUMBERS = re.compile(r"(\d\d?)([-/.])(\d\d?)[-/.](\d\d|\d{4})")
SHORT_YEAR = re.compile(r"(?i)(?<=[a-z.][-/ ])\d\d$")  # after the name of a month
PROBED_CELLS, PARSED_ROWS = 10, 1 << 17
# Arrow also takes an hour without minutes, a point without a fraction, and the year 0.
NOT_PLAIN_LENGTHS = (len("2025-03-04T17"), len("2025-03-04T17:30:00."))
YEAR_1_MICROS = (date.min - EPOCH).days * 86_400_000_000


class Dates(NamedTuple):
    """A parsed column of dates, and how its cells were read."""

    values: Array  # (rows,) days since 1970, with NaN where the cell is null
    order: Order | None  # None where no cell depends on it
    short_years: bool  # whether some year has two digits


class NotADate(ValueError):
    """The cell in `row`, which counts from 0, is no date."""

    def __init__(self, row: int) -> None:
        self.row = row


class AmbiguousDate(NotADate):
    """Day and month may be either way round."""


def pivot_of_today() -> LocaleHint:
    """Return the locale hint for a new table's two-digit years: at most YEARS_AHEAD from now."""
    return f"{PIVOT}{date.today().year + YEARS_AHEAD}"


def last_year(locale_hints: Collection[LocaleHint]) -> int:
    """Return the latest year that two digits stand for: that of the hints, or else POSIX's."""
    years = (int(hint.removeprefix(PIVOT)) for hint in locale_hints if hint.startswith(PIVOT))
    return next(years, POSIX_LAST_YEAR)


def _day(text: str, order: Order, until: int) -> float:
    """Return the days since 1970 of a date without a time, or NaN if there is no such date."""
    try:
        if match := BY_NUMBERS.fullmatch(text):
            first, second, year = int(match[1]), int(match[3]), int(match[4])
            if len(match[4]) == 2:
                year = _full_year(year, until)
            day = date(year, second, first) if order == "dmy" else date(year, first, second)
        elif match := re.fullmatch(r"(\d{4})[-/.]?(\d\d?)(?:[-/.]?(\d\d?))?", text):
            day = date(int(match[1]), int(match[2]), int(match[3] or 1))
        else:
            if _has_short_year(text):  # dateutil would pick the century by today's date
                text = f"{text[:-2]}{_full_year(int(text[-2:]), until)}"
            day = parser.parse(text, default=parser.parse("2000-01-01")).date()
    except (ValueError, OverflowError):
        return np.nan
    return float((day - EPOCH).days)


def _has_short_year(text: str) -> bool:
    if match := BY_NUMBERS.fullmatch(text):
        return len(match[4]) == 2
    return bool(SHORT_YEAR.search(text)) and not text[:4].isdigit()


def _full_year(digits: int, until: int) -> int:
    return until - (until - digits) % 100


def _days(
    written: list[pa.DictionaryArray], order: Order | None, doubt_points: bool, until: int
) -> Dates:
    """Parse dates without times. Unless `order` is given, take the one that reads them all.

    Each distinct text is parsed once, since even a long column has few different days.
    """
    kind = pa.dictionary(pa.int32(), pa.string())
    encoded = pa.chunked_array(written, kind).combine_chunks()
    texts = encoded.dictionary.to_pylist()
    codes = encoded.indices.fill_null(-1).to_numpy()  # -1 finds the 0.0 below
    orders: tuple[Order, ...] = (order,) if order else ("dmy", "mdy")
    readings = [np.array([*(_day(text, each, until) for text in texts), 0.0]) for each in orders]
    days = min(readings, key=lambda reading: int(np.isnan(reading).sum()))
    if np.isnan(days).any():
        raise NotADate(int(np.isnan(days)[codes].argmax()))
    if not np.isnan(readings).any():
        differs = readings[0] != readings[-1]
        if not doubt_points:  # nearly all who write points put the day first
            differs[:-1] &= np.array(["." not in text for text in texts], np.bool_)
        if differs.any():
            raise AmbiguousDate(int(differs[codes].argmax()))
    found = orders[0] if days is readings[0] else orders[-1]
    matters = not np.array_equal(readings[0], readings[-1])
    return Dates(days[codes], found if matters else None, any(map(_has_short_year, texts)))


def month_first_with_points(column: pa.ChunkedArray, order: Order | None) -> bool:
    """Say whether a date with points has its month first, as 02.20.2025 must."""
    day = r"\d\d?" if order == "mdy" else r"(1[3-9]|[23]\d)"
    return bool(pc.any(pc.match_substring_regex(column, rf"(^| )\d\d?\.{day}\.\d\d")).as_py())


def read_dates(
    column: pa.ChunkedArray, order: Order | None, doubt_points: bool, until: int
) -> Dates:
    """Parse a column of strings as days since 1970, or raise NotADate or AmbiguousDate.

    A time without a zone counts as UTC. A date such as 02.10.2025 has its day first, unless
    `doubt_points` says that it may not. `until` is the latest year that two digits stand for.
    """
    seconds = np.empty(len(column))
    written_days = []
    # The parts of a date take many times its size, so only some rows are taken apart at a time.
    for start in range(0, len(column), PARSED_ROWS):
        cells = column[start : start + PARSED_ROWS].combine_chunks().dictionary_encode()
        parts = pc.extract_regex(cells.dictionary, DECLARED_DATE)
        if parts.null_count:
            raise NotADate(start + pc.index(parts.is_null().take(cells.indices), True).as_py())
        seconds[start : start + len(cells)] = pa.array(_seconds(parts)).take(cells.indices)
        written_days.append(pc.struct_field(parts, "day").dictionary_encode().take(cells.indices))
    days = _days(written_days, order, doubt_points, until)
    seconds /= 86_400
    return days._replace(values=np.add(days.values, seconds, out=seconds))


def _seconds(parts: pa.Array) -> Array:
    """Return the seconds from midnight in UTC, of dates that DECLARED_DATE has taken apart."""

    def field(name: str) -> pa.Array:
        return pc.struct_field(parts, name)

    def number(name: str) -> Array:
        return np.asarray(pc.utf8_lpad(field(name), 1, "0").cast(pa.float64()))

    def has(name: str, text: str) -> Array:
        return np.asarray(pc.equal(pc.utf8_lower(field(name)), text).fill_null(False))

    hour = number("hour")
    hour = np.where(has("half", ""), hour, hour % 12 + 12 * has("half", "pm"))
    ahead = (number("hours") * 60 + number("minutes")) * np.where(has("sign", "-"), -1, 1)
    return np.asarray((hour * 60 + number("minute") - ahead) * 60 + number("second"))


def plain_dates(cells: pa.Array) -> Array | None:
    """Parse strings like 2025-03-04 or 2025-03-04T17:30:00.5 as `read_dates` does, but far faster.

    Return None if any has another form. Null gives NaN.
    """
    try:
        cells[:PROBED_CELLS].cast(pa.timestamp("us"))  # Arrow words a complaint for each cell
        moments = cells.cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        return None
    micros = moments.cast(pa.int64()).fill_null(0).to_numpy()
    if np.isin(pc.binary_length(cells), NOT_PLAIN_LENGTHS).any() or (micros < YEAR_1_MICROS).any():
        return None
    # These are the steps of `read_dates`, so that both round alike.
    days, time = np.divmod(micros, 86_400_000_000)
    if time.any():
        minutes, rest = np.divmod(time, 60_000_000)
        days = days + (minutes * 60 + rest / 1e6) / 86_400
    return np.where(moments.is_null(), np.nan, days)


def parse_dates(
    column: pa.ChunkedArray, order: Order | None, doubt_points: bool, until: int = POSIX_LAST_YEAR
) -> Array:
    """Return a number for each text, with NaN for null. The arguments are those of `read_dates`."""
    return read_dates(column, order, doubt_points, until).values


def parse_dates_as(
    column: pa.ChunkedArray, locale_hints: Collection[LocaleHint], order: Order | None = None
) -> Array:
    """Parse dates to predict for, under the hints that a model keeps of its training file."""
    return parse_dates(column, order, "month_first" in locale_hints, last_year(locale_hints))


def iso_text(days: float) -> str:
    """Write days since 1970 as in 2025-03-04, or 2025-03-04T17:30:00 if there is a time of day."""
    moment = np.datetime64(round(days * 86_400_000), "ms")
    return str(moment).removesuffix(".000").removesuffix("T00:00:00")
