"""Converting the time column of a wind file to seconds."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plumeswarm.world.wind.csv_header import Header

SPREADSHEET_DAYS = 25_569, 73_051
"""A spreadsheet's day numbers for the years 1970 to 2099."""
MAX_DAY_NUMBER_STEP = 0.045
"""Just over an hour, in days. Larger steps in that range are read as seconds since midnight."""
MAX_EPOCH_SECONDS = 1e11

_TIMESTAMP = re.compile(
    r"^(?P<date>.*?)[\sT,_]*(?:(?<![\d:])(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?P<zone>Z|UTC|GMT|[+-]\d\d:?\d\d)?)?$",
    re.IGNORECASE,
)
_FULL_DATE = re.compile(r"\d{8}|\d{1,4}\W+\d\d?\W+\d{1,4}\.?|(?=.*[A-Za-z]{3})(?:\w+\W+){2,3}\w+")


def scale_numeric_times(
    header: Header, values: NDArray[np.float64], line_number: int
) -> NDArray[np.float64]:
    """Return `values` in s. Raise WindFileError if they have no unit and may not be seconds."""
    if scale := header.get_unit_scale("time"):
        return values * scale
    distinct = np.unique(values[np.isfinite(values)])
    if distinct.size < 2:
        return values
    is_day_number = SPREADSHEET_DAYS[0] <= distinct[0] <= SPREADSHEET_DAYS[1]
    if distinct[-1] > MAX_EPOCH_SECONDS:
        unit = "ns" if distinct[-1] > 1e17 else "us" if distinct[-1] > 1e14 else "ms"
        cause = f"is too large to be seconds; set {header.suggest_unit('time', unit)}"
    elif "date" in header.indices or (
        is_day_number and np.median(np.diff(distinct)) < MAX_DAY_NUMBER_STEP
    ):
        cause = (
            "could be seconds or a spreadsheet's day numbers; "
            f"set {header.suggest_unit('time', 'day')} or {header.suggest_unit('time', 's')}"
        )
    else:
        return values
    raise header.make_error(line_number, f"{distinct[0]:.15g} {cause}", "time")


def _to_seconds(moments: pd.Series) -> NDArray[np.float64]:
    return (moments - moments.min()).dt.total_seconds().to_numpy(float, na_value=np.nan)


def _parse_dates(dates: pd.Series, day_first: bool) -> NDArray[np.float64]:
    """Return the seconds from the earliest of `dates`; NaN where one is not a full date."""
    codes, texts = pd.factorize(dates)
    distinct = [text if _FULL_DATE.fullmatch(text) else "invalid" for text in texts]
    day_first &= not re.match(r"\d{4}", distinct[0])
    parsed = pd.to_datetime(distinct, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
    return _to_seconds(pd.Series(parsed))[codes]


def _is_monotonic(values: NDArray[np.float64]) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def parse_timestamps(header: Header, texts: pd.Series) -> NDArray[np.float64]:
    """Return dates, clock times or both, indexed by line number, in s; NaN where invalid.

    Only intervals matter, so the order of day and month is needed only if it changes one.
    """
    if re.match(r"\d{4}-\d\d-\d\d", texts.iloc[0]):
        moments = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
        if moments.notna().all():
            return _to_seconds(moments)
    role = "time" if "time" in header.indices else "date"
    unit, line_number = header.units.get("date") or header.units[role], int(texts.index[0])
    parts = texts.str.slice(stop=100).str.extract(_TIMESTAMP).fillna("")
    hours, minutes, seconds = (
        pd.to_numeric(parts[name].str.replace(",", ".").replace("", "0")).to_numpy(float)
        for name in ("hour", "minute", "second")
    )
    half = parts["half"].str.lower()
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "p").to_numpy())
    clock = 3600 * hours + 60 * minutes + seconds
    clock[parts["zone"] != parts["zone"].iloc[0]] = np.nan
    if not parts["date"].iloc[0]:
        if (parts["second"] == "").all() and (half == "").all():
            if unit not in ("hh:mm", "mm:ss"):
                options = " or ".join(header.suggest_unit(role, u) for u in ("hh:mm", "mm:ss"))
                cause = f"'{texts.iloc[0]}' could be hours or minutes; set {options}"
                raise header.make_error(line_number, cause, role)
            clock /= 60 if unit == "mm:ss" else 1
        return np.where((parts["date"] == "") & (parts["hour"] != ""), clock, np.nan)
    if order := re.match(r"(d).*m.*y|m.*d.*y", unit):
        return clock + _parse_dates(parts["date"], day_first=bool(order[1]))
    readings = [clock + _parse_dates(parts["date"], day_first) for day_first in (True, False)]
    readings = [times for times in readings if _is_monotonic(times)] or readings[:1]
    if not np.array_equal(readings[0], readings[-1], equal_nan=True):
        options = " or ".join(
            header.suggest_unit(role, order) for order in ("day/month/year", "month/day/year")
        )
        cause = f"'{parts['date'].iloc[0]}' could start with the day or the month; set {options}"
        raise header.make_error(line_number, cause, role)
    return readings[0]
