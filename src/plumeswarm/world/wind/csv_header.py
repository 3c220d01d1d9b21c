"""Finding the separator, the header and the units in the first lines of a wind file."""

import csv
import dataclasses
import itertools
import re
from pathlib import Path

from plumeswarm.scenario.schema.wind import WindColumn
from plumeswarm.utils.errors import InputError
from plumeswarm.world.wind.columns import (
    UNIT_SCALES,
    Settings,
    find_named_column,
    format_settings,
    get_title_unit,
    has_velocity,
    match_columns,
    normalize_title,
    normalize_unit,
    suggest_settings,
)

MAX_HEADER_LINES = 50
SEPARATORS = ";", "\t", "|", ",", " "
MISSING_VALUES = ["", "-", "--", "---", "?", "na", "n/a", "#n/a", "nan", "-nan", "null", "none"]
MISSING_VALUES += ["#div/0!", "#value!", "#num!", "#ref!"]  # a spreadsheet's errors
MISSING_VALUES += ["calm", "vrb"]  # written for the direction when there is none

_NUMBER_START = re.compile(r"\s*[-+\u2212]?[.,]?\d")


class WindFileError(InputError):
    """A wind file is unreadable, ambiguous or does not fit the arena."""


@dataclasses.dataclass(frozen=True)
class Header:
    """How to read the rows of one file."""

    path: Path
    settings: Settings
    separator: str
    titles: list[str]  # numbers from 1 if the file has no header
    title_line: int | None  # the index of the header line
    data_line: int  # the index of the first line that may hold data
    indices: dict[str, int]  # by role
    units: dict[str, str]  # by role, normalized; empty if none is stated

    def make_error(self, line_number: int, cause: str, role: str = "") -> WindFileError:
        """Return an error about a 1-based line, and about the column of `role` if one is given."""
        column = f"{self.titles[self.indices[role]].strip()}: " if role else ""
        return WindFileError(f"{self.path}: line {line_number}: {column}{cause}")

    def suggest_unit(self, role: str, unit: str) -> str:
        """Return the `wind.columns` line that sets the unit of `role`."""
        column = self.settings.get(role, WindColumn()).model_copy(update={"unit": unit})
        return format_settings({**self.settings, role: column})

    def get_unit_scale(self, role: str) -> float | None:
        """Return the factor from the unit of `role` to m, m/s, rad or s; None if it has none."""
        unit, scales = self.units[role], UNIT_SCALES[role]
        if unit and unit not in scales:
            known = ", ".join(name for name in scales if name.isascii())
            raise self.make_error(
                self.data_line,
                f"unknown unit '{unit}'; set one of {known}, "
                f"as in {self.suggest_unit(role, next(iter(scales)))}",
                role,
            )
        return scales.get(unit)


def split_line(line: str, separator: str) -> list[str]:
    """Return the cells of `line`. Between spaces, a unit in brackets stays with its title."""
    if separator == " ":
        cells = re.findall(r'(?:"[^"]*"|\S+)(?:\s+[(\[][^)\]]*[)\]])?', line.lstrip("# "))
        return [cell.strip('"') for cell in cells]
    return next(
        csv.reader([line.replace("\0", "?")], delimiter=separator, skipinitialspace=True), []
    )


def _find_titles(lines: list[str], settings: Settings) -> tuple[int, str] | None:
    """Return the index and the separator of the first line whose titles suffice."""
    names = [column.name for column in settings.values() if column.name is not None]
    for (index, line), separator in itertools.product(enumerate(lines), SEPARATORS):
        titles = split_line(line, separator)
        if has_velocity(match_columns(titles, settings)) and all(
            find_named_column(titles, name) is not None for name in names
        ):
            return index, separator
    return None


def _find_numbered_row(lines: list[str], numbers: list[int]) -> tuple[int | None, int, str] | None:
    """Return the header's index, the first row's index and the separator, by column `numbers`."""
    for (index, line), separator in itertools.product(enumerate(lines), SEPARATORS):
        cells = split_line(line, separator)
        if len(cells) >= max(2, *numbers) and all(
            _NUMBER_START.match(cells[n - 1]) for n in numbers
        ):
            above = (i for i in range(index) if len(split_line(lines[i], separator)) == len(cells))
            return (
                next((i for i in above if re.search("[A-Za-z]", lines[i])), None),
                index,
                separator,
            )
    return None


def _make_header_error(path: Path, lines: list[str], settings: Settings) -> WindFileError:
    """Return the error for a file in which no line names a velocity."""
    if any("\0" in line for line in lines[:2]):
        return WindFileError(f"{path}: is not UTF-8 text; save it as CSV UTF-8")
    if not any(line.strip() for line in lines):
        return WindFileError(f"{path}: is empty")
    rows = [split_line(line, mark) for mark in SEPARATORS for line in lines]
    data_rows = [
        row for row in rows if row and 2 * sum(map(bool, map(_NUMBER_START.match, row))) >= len(row)
    ]
    widths = {len(row) for row in data_rows if len(row) > 1}
    title_rows = [
        row
        for row in rows
        if (len(row) in widths or not widths) and not any(map(_NUMBER_START.match, row))
    ]
    titles = max(title_rows, key=lambda row: sum(map(bool, map(normalize_title, row))), default=[])
    if not any(map(normalize_title, titles)):
        examples = (
            format_settings({role: WindColumn(name=n) for n, role in enumerate(roles, 1)})
            for roles in (("u", "v"), ("time", "u", "v"))
        )
        return WindFileError(
            f"{path}: has numbers but no header; number its columns, as in {next(examples)} for "
            f"rows that are wind.frame_period apart, or {next(examples)}"
        )
    listing = ", ".join(title.strip()[:60] for title in titles[:60])
    for role, column in settings.items():
        if column.name is not None and find_named_column(titles, column.name) is None:
            return WindFileError(
                f"{path}: has no column {column.name!r} for wind.columns.{role}; it has: {listing}"
            )
    hint = format_settings({**settings, **suggest_settings(titles, settings)})
    return WindFileError(
        f"{path}: no header names a velocity (u and v, or speed and a direction); its columns are: "
        f"{listing}. Name them, as in {hint}"
    )


def _read_unit_rows(
    lines: list[str], start: int, separator: str, indices: dict[str, int]
) -> tuple[dict[str, str], int]:
    """Return the units in a logger's rows of text from line `start`, and the line after them."""
    units, end = dict[str, str](), start
    for index in range(start, min(start + 6, len(lines))):
        cells = split_line(lines[index], separator)
        if any(_NUMBER_START.match(cells[i]) for i in indices.values() if i < len(cells)):
            break
        texts = {role: normalize_unit(cells[i]) for role, i in indices.items() if i < len(cells)}
        texts = {
            role: text for role, text in texts.items() if text.strip("-") not in MISSING_VALUES
        }
        if texts.keys() & {"u", "speed"} and not lines[index].startswith("# "):
            units, end = units or texts, index + 1
    return units, end


def read_header(path: Path, lines: list[str], settings: Settings) -> Header:
    """Return the layout of the file `path`, whose first lines are `lines`."""
    numbers = [column.name for column in settings.values() if isinstance(column.name, int)]
    title_line: int | None
    if numbers and (row := _find_numbered_row(lines, numbers)):
        title_line, data_line, separator = row
    elif not numbers and (match := _find_titles(lines, settings)):
        title_line, separator = match
    else:
        raise _make_header_error(path, lines, settings)
    if title_line is None:
        titles = [f"column {n + 1}" for n in range(len(split_line(lines[data_line], separator)))]
    else:
        titles = split_line(lines[title_line], separator)
    indices, row_units = match_columns(titles, settings), dict[str, str]()
    if title_line is not None:
        row_units, data_line = _read_unit_rows(lines, title_line + 1, separator, indices)
    units = {
        role: normalize_unit(settings.get(role, WindColumn()).unit or "")
        or get_title_unit(titles[index])
        or row_units.get(role, "")
        for role, index in indices.items()
    }
    header = Header(path, settings, separator, titles, title_line, data_line, indices, units)
    _validate_header(header)
    return header


def _validate_header(header: Header) -> None:
    indices, settings, line_number = header.indices, header.settings, (header.title_line or 0) + 1
    names = [normalize_title(title) for title in header.titles]
    for role in sorted(settings.keys() - indices.keys()):
        raise header.make_error(line_number, f"has no column for wind.columns.{role}")
    if len(set(indices.values())) < len(indices):
        raise header.make_error(line_number, "wind.columns gives one column two roles")
    for role, index in indices.items():
        name = settings.get(role, WindColumn()).name
        is_exact = [title.strip() for title in header.titles].count(str(name)) == 1
        if names.count(names[index]) > 1 and not isinstance(name, int) and not is_exact:
            hint = format_settings({**settings, role: WindColumn(name=index + 1)})
            cause = f"two columns have this title; choose one by its number, as in {hint}"
            raise header.make_error(line_number, cause, role)
    # Rows with no time or position are `wind.frame_period` apart, unless a column may be a time.
    has_other_columns = header.title_line is not None and len(indices) < len(names)
    is_located = indices.keys() & {"time", "date"} or indices.keys() >= {"x", "y"}
    if not has_velocity(indices) or (not is_located and (has_other_columns or not settings)):
        named = {role: WindColumn(name=header.titles[indices[role]].strip()) for role in indices}
        suggestions = suggest_settings(header.titles, settings)
        if has_velocity(indices) and not has_other_columns:
            hint = f"for rows that are wind.frame_period apart, set {format_settings(named)}"
        else:
            hint = f"name them, as in {format_settings({**settings, **suggestions})}"
        cause = f"needs a velocity, and a time or x and y, among its columns; {hint}"
        raise header.make_error(line_number, cause)
