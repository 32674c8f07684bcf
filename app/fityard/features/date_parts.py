"""The calendar parts of dates, which a table holds as days since 1970 in UTC."""

import numpy as np

from fityard.data.arrays import Array

LEVELS = {
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "hour": [f"{hour:02}" for hour in range(24)],
}
FIRST_WEEKDAY = 3  # 1 January 1970 was a Thursday
LEAST_ROUNDING = 1e-12  # days


def part_of(days: Array, part: str) -> Array:
    """Return one part of each date, as (rows,) float64 with NaN where `days` has NaN.

    `day_of_year` counts from 1. The other parts give their place in LEVELS.

    >>> part_of(np.array([0.75, np.nan]), "hour").tolist()
    [18.0, nan]
    """
    missing = np.isnan(days)
    days = np.where(missing, 0.0, days)
    # A float cannot hold most full hours exactly, and 17:00 must not pass for 16:59.
    rounding = np.maximum(np.spacing(np.abs(days)), LEAST_ROUNDING)
    whole_days, hours = np.divmod(np.floor((days + rounding) * 24).astype(np.int64), 24)
    dates = whole_days.astype("datetime64[D]")
    if part == "hour":
        values = hours
    elif part == "weekday":
        values = (whole_days + FIRST_WEEKDAY) % 7
    elif part == "month":
        values = dates.astype("datetime64[M]").astype(np.int64) % 12
    else:
        values = (dates - dates.astype("datetime64[Y]")).astype(np.int64) + 1
    return np.where(missing, np.nan, values)
