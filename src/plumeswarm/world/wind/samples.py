"""Converting a wind file's columns to valid samples in SI units."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plumeswarm.scenario.schema.wind import DIRECTION_CONVENTIONS, WindColumn, WindConfig
from plumeswarm.utils.memoization import log_once
from plumeswarm.world.wind.columns import DIRECTION_ROLES, format_settings
from plumeswarm.world.wind.csv_header import Header, WindFileError
from plumeswarm.world.wind.csv_reader import Table, read_table

MAX_WIND_SPEED = 100.0
"""m/s."""
MAX_CALM_SPEED = 0.2
"""m/s: Beaufort force 0. A row this slow needs no direction."""
ERROR_CODES = 99, 999, 6999, 7999, 9999, 32767, 32768, 65535, 99999, 999999
"""The integer parts of the values, of either sign, that instruments write for a failed reading."""
MIN_ERROR_SPEED = 9.0
"""m/s. A code that converts to less, such as 99 cm/s, is a reading."""


class Samples(NamedTuple):
    """The complete rows of a wind file."""

    header: Header
    line_numbers: NDArray[np.int64]
    velocities: NDArray[np.float64]  # m/s, [row, (u, v, w)]
    times: NDArray[np.float64] | None  # s
    positions: NDArray[np.float64] | None  # m, [row, (x, y)] or [row, (x, y, z)]

    @property
    def is_log(self) -> bool:
        """Whether it is a time series: a field has many positions at each time."""
        if self.positions is None:
            return True
        return self.times is not None and 3 * np.unique(self.times).size > self.times.size


def _is_error_code(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.isin(np.floor(abs(values)), ERROR_CODES) | (abs(values) > 1e20)


def _reject_rows(table: Table, is_invalid: NDArray[np.bool_], role: str, cause: str) -> None:
    """Raise WindFileError for the first row in `is_invalid`, quoting its value of `role`."""
    if is_invalid.any():
        index = is_invalid.argmax()
        message = f"{table.values[role][index]:g} {cause}"
        raise table.header.make_error(table.line_numbers[index], message, role)


def _convert_speeds(table: Table, role: str) -> NDArray[np.float64]:
    """Return the column of `role` in m/s, with NaN for error codes."""
    speeds = table.values[role] * (table.header.get_unit_scale(role) or 1.0)
    speeds[_is_error_code(table.values[role]) & (abs(speeds) >= MIN_ERROR_SPEED)] = np.nan
    return speeds


def _convert_directions(table: Table, convention: str | None) -> NDArray[np.float64]:
    """Return the direction of motion, in rad counterclockwise from x, with NaN for error codes."""
    header = table.header
    role = next(role for role in DIRECTION_ROLES if role in table.values)
    convention = convention if role == "direction" else role
    if convention is None:
        others = {key: column for key, column in header.settings.items() if key != role}
        column = WindColumn(name=header.titles[header.indices[role]].strip())
        raise WindFileError(
            f"{header.path}: {column.name}: could be where the air goes or where it comes from; "
            f"set wind.log_direction to one of {', '.join(DIRECTION_CONVENTIONS)}, or name the "
            f"convention, as in {format_settings({**others, 'from_compass_deg': column})}"
        )
    values, stated_scale = table.values[role], header.get_unit_scale(role)
    scale = stated_scale or (1.0 if convention == "towards_rad" else math.radians(1))
    is_compass, turns = convention == "from_compass_deg", values * scale / math.tau
    turns[_is_error_code(values) & ((abs(turns) > 1) | (is_compass & (values < 0)))] = np.nan
    if is_compass:
        _reject_rows(table, (turns < -1) | (turns > 2), role, "is not a compass bearing")
        return 1.5 * math.pi - turns * math.tau
    if convention == "towards_rad" and not stated_scale:
        options = " or ".join(header.suggest_unit(role, unit) for unit in ("deg", "rad"))
        _reject_rows(table, abs(turns) > 2, role, f"is over two turns in radians; set {options}")
    return turns * math.tau


def _convert_polar(table: Table, convention: str | None) -> NDArray[np.float64]:
    """Return (u, v, 0) in m/s. A calm with no direction takes the previous row's."""
    speeds, angles = _convert_speeds(table, "speed"), _convert_directions(table, convention)
    _reject_rows(table, speeds < 0, "speed", "is negative")
    is_known = np.isfinite(angles)
    previous = np.maximum.accumulate(np.where(is_known, np.arange(angles.size), is_known.argmax()))
    angles = np.where(speeds <= MAX_CALM_SPEED, np.nan_to_num(angles[previous]), angles)
    return speeds[:, None] * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])


def read_samples(path: Path, wind: WindConfig) -> Samples:
    """Return the rows of the file `path` with no missing value or error code, and log the others.

    Rows with no time or position are `wind.frame_period` apart.
    """
    table = read_table(path, wind.columns)
    header, values, row_count = table.header, table.values, table.line_numbers.size
    if not row_count:
        raise WindFileError(f"{header.path}: has no complete row under its header")
    if "u" in values:
        w = np.nan_to_num(_convert_speeds(table, "w")) if "w" in values else np.zeros(row_count)
        velocities = np.column_stack([_convert_speeds(table, "u"), _convert_speeds(table, "v"), w])
    else:
        velocities = _convert_polar(table, wind.log_direction)
    speeds = np.linalg.norm(velocities, axis=1)
    if (is_too_fast := speeds > MAX_WIND_SPEED).any():
        index, role = is_too_fast.argmax(), "u" if "u" in values else "speed"
        raise header.make_error(
            table.line_numbers[index],
            f"holds a wind of {speeds[index]:g} m/s; the limit is {MAX_WIND_SPEED:g}. If that is "
            f"not its unit, set each column's, as in {header.suggest_unit(role, 'cm/s')}",
        )
    times, positions, is_valid = values.get("time"), None, np.isfinite(speeds)
    if "x" in values and "y" in values:
        axes = [
            values[axis] * (header.get_unit_scale(axis) or 1.0) for axis in "xyz" if axis in values
        ]
        positions = np.column_stack(axes)
        is_valid &= (abs(positions) < 1e9).all(axis=1)
    elif times is None:
        times = np.arange(row_count, dtype=np.float64) * wind.frame_period
    if times is not None:
        is_valid &= np.isfinite(times)
    if not is_valid.any():
        empty = (
            header.titles[i] for r, i in header.indices.items() if np.isnan(values.get(r, 0)).all()
        )
        cause = "".join(f"; column '{title.strip()}' is empty" for title in empty)
        raise WindFileError(f"{header.path}: has no complete row under its header{cause}")
    if not is_valid.all():
        log_once(
            f"{header.path}: {row_count - is_valid.sum():,} of {row_count:,} rows have a missing "
            f"value or an error code and are left out; the first is line "
            f"{table.line_numbers[is_valid.argmin()]}"
        )
    return Samples(
        header,
        table.line_numbers[is_valid],
        velocities[is_valid],
        None if times is None else times[is_valid],
        None if positions is None else positions[is_valid],
    )
