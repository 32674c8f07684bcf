"""Dates as people write them. A date is a number: the days since 1970, with their fraction."""

import re
from collections.abc import Collection
from datetime import date
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from fityard.data.arrays import Array
from fityard.data.table import Habit

Order = Literal["dmy", "mdy"]
EPOCH = date(1970, 1, 1)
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
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
)
WRITTEN = rf"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>DAY)(?:(?:t|,? +){TIME})?$"
DATE = WRITTEN.replace("DAY", DAY)
DECLARED_DATE = WRITTEN.replace("DAY", DAY + r"|\d{8}")  # 20250304 alone might be any number
BY_NUMBERS = re.compile(r"(\d\d?)([-/.])(\d\d?)[-/.](\d\d|\d{4})")


class NotADate(ValueError):
    def __init__(self, row: int) -> None:
        self.row = row


class AmbiguousDate(NotADate):
    """Day and month may be either way round."""


def _day(text: str, order: Order) -> float:
    try:
        if match := BY_NUMBERS.fullmatch(text):
            first, second, year = int(match[1]), int(match[3]), int(match[4])
            if len(match[4]) == 2:
                year += 1900 if year >= 69 else 2000  # as POSIX has it
            day = date(year, *((second, first) if order == "dmy" else (first, second)))
        elif match := re.fullmatch(r"(\d{4})[-/.]?(\d\d?)(?:[-/.]?(\d\d?))?", text):
            day = date(int(match[1]), int(match[2]), int(match[3] or 1))
        else:
            full = re.sub(r"(?i)(?<=[a-z.][-/ ])\d\d$", lambda m: _full_year(text, m[0]), text)
            day = parser.parse(full, default=parser.parse("2000-01-01")).date()
    except (ValueError, OverflowError):
        return np.nan
    return float((day - EPOCH).days)


def _full_year(text: str, digits: str) -> str:
    """dateutil would pick the century by today's date."""
    return digits if text[:4].isdigit() else f"{19 if int(digits) >= 69 else 20}{digits}"


def _days(written: pa.ChunkedArray, order: Order | None, doubt_points: bool) -> Array:
    """Few days differ, however many rows there are."""
    distinct = pc.unique(written).drop_null()
    texts, codes = distinct.to_pylist(), pc.index_in(written, distinct).fill_null(-1).to_numpy()
    orders: tuple[Order, ...] = (order,) if order else ("dmy", "mdy")
    readings = [np.array([*(_day(text, each) for text in texts), 0.0]) for each in orders]
    days = min(readings, key=lambda reading: int(np.isnan(reading).sum()))
    if np.isnan(days).any():
        raise NotADate(int(np.isnan(days)[codes].argmax()))
    if not np.isnan(readings).any():
        differs = readings[0] != readings[-1]
        if not doubt_points:  # nearly all who write points put the day first
            differs[:-1] &= np.array(["." not in text for text in texts], np.bool_)
        if differs.any():
            raise AmbiguousDate(int(differs[codes].argmax()))
    return np.asarray(days[codes])


def month_first_with_points(column: pa.ChunkedArray, order: Order | None) -> bool:
    day = r"\d\d?" if order == "mdy" else r"(1[3-9]|[23]\d)"
    return bool(pc.any(pc.match_substring_regex(column, rf"(^| )\d\d?\.{day}\.\d\d")).as_py())


def parse_dates(column: pa.ChunkedArray, order: Order | None, doubt_points: bool) -> Array:
    """Return a number for each text, with NaN for null. A time without a zone counts as UTC."""
    parts = pc.extract_regex(column, DECLARED_DATE)
    if (odd := pc.index(pc.and_(pc.is_valid(column), pc.is_null(parts)), True).as_py()) >= 0:
        raise NotADate(odd)

    def field(name: str) -> pa.ChunkedArray:
        return pc.struct_field(parts, name)

    def number(name: str) -> Array:
        return np.asarray(pc.utf8_lpad(field(name), 1, "0").cast(pa.float64()).to_numpy())

    def has(name: str, text: str) -> Array:
        return np.asarray(pc.equal(pc.utf8_lower(field(name)), text).fill_null(False).to_numpy())

    hour = number("hour")
    hour = np.where(has("half", ""), hour, hour % 12 + 12 * has("half", "pm"))
    ahead = (number("hours") * 60 + number("minutes")) * np.where(has("sign", "-"), -1, 1)
    seconds = (hour * 60 + number("minute") - ahead) * 60 + number("second")
    return np.asarray(_days(field("day"), order, doubt_points) + seconds / 86_400)


def parse_dates_as(
    column: pa.ChunkedArray, habits: Collection[Habit], order: Order | None = None
) -> Array:
    """Parse dates to predict for, under the `habits` that a model keeps of its training file."""
    return parse_dates(column, order, "month_first" in habits)


def iso_text(days: float) -> str:
    moment = np.datetime64(round(days * 86_400_000), "ms")
    return str(moment).removesuffix(".000").removesuffix("T00:00:00")
