"""Reading the rows of one wind CSV file with pandas: a CFD export or an anemometer's log."""

import io
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plumeswarm.utils.limits import MAX_WIND_BYTES
from plumeswarm.world.wind.columns import Settings
from plumeswarm.world.wind.csv_header import (
    MAX_HEADER_LINES,
    MISSING_VALUES,
    Header,
    WindFileError,
    read_header,
    split_line,
)
from plumeswarm.world.wind.timestamps import parse_timestamps, scale_numeric_times

MAX_LINE_LENGTH = 100_000
"""Characters of a header line."""


class Table(NamedTuple):
    """The rows of a file that are not blank."""

    header: Header
    line_numbers: NDArray[np.int64]  # from 1
    values: dict[str, NDArray[np.float64]]  # by role; times in s, others as written; NaN if missing


def _decode_line(line: bytes) -> str:
    return line[:MAX_LINE_LENGTH].decode("utf-8-sig", "replace").rstrip("\r\n")


def _is_last_line_truncated(header: Header, body: bytes) -> bool:
    """Return whether `body` ends inside a row, as after a logger loses power."""
    lines = body[-MAX_LINE_LENGTH:].splitlines()[-200:]
    if len(lines) < 2 or body.endswith((b"\n", b"\r")):
        return False
    *previous, last = (split_line(_decode_line(line), header.separator) for line in lines)
    if lines[-1].count(b'"') % 2 or len(last) < len(header.titles):
        return True
    lengths = [len(row[-1]) for row in previous[1:] if len(row) == len(last)]
    return (
        len(last) - 1 in header.indices.values()
        and len(lengths) >= 10
        and len(last[-1]) < min(lengths)
    )


def _check_widths_between_spaces(header: Header, body: bytes) -> None:
    """Raise WindFileError for a row that lacks a cell, which would shift the following ones."""
    width = len(header.titles)
    for line_number, line in enumerate(body.splitlines(), header.data_line + 1):
        if len(line.split()) not in (0, width):
            cell_count = len(split_line(_decode_line(line), " "))
            if cell_count != width:
                comparison = "more" if cell_count > width else "fewer"
                cause = f"has {comparison} than the header's {width} columns"
                raise header.make_error(line_number, cause)


def _parse_rows(header: Header, body: bytes) -> pd.DataFrame:
    """Return the cells of `body`, indexed by line number, without blank rows."""
    width, separator = len(header.titles), header.separator
    first_line = re.match(rb"[^\r\n]*", body)
    column_count = max(2 * width, first_line[0].count(separator.encode()) + 1 if first_line else 0)
    if separator == " ":
        _check_widths_between_spaces(header, body)
    if column_count * (body.count(b"\n") or body.count(b"\r")) > 20 * len(body) + 10_000_000:
        raise WindFileError(f"{header.path}: most of its lines are far shorter than its header")
    too_wide = f"has more than the header's {width} columns"
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = pd.read_csv(
                io.BytesIO(body + b"\n"),
                sep=r"\s+" if separator == " " else separator,
                names=range(width if separator == " " else column_count),
                index_col=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                encoding_errors="replace",
            )
    except pd.errors.ParserError as error:
        match = re.search(r"(line|row) (\d+)", str(error))
        line_number = header.data_line + (int(match[2]) + (match[1] == "row") if match else 1)
        cause = too_wide if match and match[1] == "line" else "has an unclosed quotation mark"
        raise header.make_error(line_number, cause) from None
    frame.index += header.data_line + 1
    if (has_extra := frame.iloc[:, width:].notna().any(axis=1)).any():
        raise header.make_error(int(has_extra.idxmax()), too_wide)
    return frame.iloc[:, :width].dropna(how="all")


def _get_texts(cells: pd.Series) -> pd.Series:
    """Return the cells that are not missing, as stripped strings."""
    texts = cells.dropna().astype(str).str.strip()
    return texts[~texts.str.lower().isin(MISSING_VALUES)]


def _parse_numbers(texts: pd.Series) -> pd.Series:
    normalized = texts.str.replace(",", ".").str.replace("\u2212", "-")
    return pd.to_numeric(normalized, errors="coerce").astype(float)


def _check_decimal_marks(
    header: Header, numbers: dict[str, pd.Series], texts: dict[str, pd.Series]
) -> None:
    """Raise WindFileError if both marks occur, because one may then separate thousands."""
    with_comma = {role: t[t.str.contains(",") & numbers[role].notna()] for role, t in texts.items()}
    if not any(map(len, with_comma.values())):
        return
    if any(
        texts[role].str.contains(".", regex=False).any() if role in texts else (cells % 1 > 0).any()
        for role, cells in numbers.items()
    ):
        role, cells = next((role, cells) for role, cells in with_comma.items() if len(cells))
        cause = (
            f"'{cells.iloc[0]}' has a comma, and other numbers have a point; "
            "save it with one decimal mark and no thousands separator"
        )
        raise header.make_error(int(cells.index[0]), cause, role)


def _convert_cells(header: Header, frame: pd.DataFrame) -> dict[str, NDArray[np.float64]]:
    """Return the numbers of each role, with the date and the time combined under `time`."""
    cells = {role: frame[index] for role, index in header.indices.items()}
    cells.pop("date", None)
    texts = {role: _get_texts(c) for role, c in cells.items() if c.dtype.kind not in "fiu"}
    stamps = None
    if "time" in texts and len(texts["time"]) and _parse_numbers(texts["time"][:1]).isna().all():
        stamps = texts.pop("time")
        del cells["time"]
    numbers = {r: _parse_numbers(texts[r]) if r in texts else c for r, c in cells.items()}
    _check_decimal_marks(header, numbers, texts)
    if "date" in header.indices and "time" not in numbers:
        dates = _get_texts(frame[header.indices["date"]]).str.removesuffix(".0")
        if stamps is None:
            stamps = dates
        elif re.match(r"\d\d?:", stamps.iloc[0]):
            stamps = (dates + " " + stamps).dropna()
    if stamps is not None:
        texts["time"] = stamps
        seconds = parse_timestamps(header, stamps) if len(stamps) else np.zeros(0)
        numbers["time"] = pd.Series(seconds, stamps.index, float)
    has_velocity = frame[header.indices["u" if "u" in numbers else "speed"]].notna()
    for role, column in texts.items():
        # A line of text with no velocity is a note or a footer, and is left out.
        invalid = column[numbers[role].isna() & has_velocity.loc[column.index]]
        if len(invalid):
            expected = "a number, a date or a time" if role == "time" else "a number"
            cause = f"{invalid.iloc[0][:60]!r} is not {expected}"
            if re.fullmatch(r"-?\d{1,3}([,.'\s]\d{3})+([,.]\d*)?", invalid.iloc[0]):
                cause += "; save it with no thousands separator"
            raise header.make_error(
                int(invalid.index[0]), cause, role if role in header.indices else "date"
            )
    values = {
        role: c.reindex(frame.index).to_numpy(float, copy=True) for role, c in numbers.items()
    }
    if "time" in values and stamps is None and len(frame):
        values["time"] = scale_numeric_times(header, values["time"], int(frame.index[0]))
    return values


def read_table(path: Path, settings: Settings) -> Table:
    """Return the columns of the file `path` that have a role. `settings` is `wind.columns`."""
    try:
        if path.stat().st_size > MAX_WIND_BYTES:
            raise WindFileError(f"{path}: larger than the limit of {MAX_WIND_BYTES:,} bytes")
        content = path.read_bytes()
    except OSError as error:
        raise WindFileError(f"{path}: {error.strerror}") from None
    first_lines = content[: 10 * MAX_LINE_LENGTH].splitlines(keepends=True)[:MAX_HEADER_LINES]
    header = read_header(path, [_decode_line(line) for line in first_lines], settings)
    body = content[sum(map(len, first_lines[: header.data_line])) :].rstrip(b"\0\x1a")
    del content
    # Comments, and the header that a restarted logger repeats, are blanked to keep line numbers.
    if b"# " in body:
        body = re.sub(rb"(?m)^# [^\r\n]*", b"", body)
    if header.title_line is not None:
        for line in first_lines[header.title_line : header.data_line]:
            line = line.removeprefix(b"\xef\xbb\xbf")
            body = body.replace(line, b"\n") if line.strip(b' ,;|"\t\r\n') else body
    if is_truncated := _is_last_line_truncated(header, body):
        body = body[: max(body.rfind(b"\n"), body.rfind(b"\r")) + 1]
    frame = _parse_rows(header, body)
    values, line_numbers = _convert_cells(header, frame), frame.index.to_numpy()
    if is_truncated:
        last_line = header.data_line + (body.count(b"\n") or body.count(b"\r")) + 1
        line_numbers = np.append(line_numbers, last_line)
        values = {role: np.append(column, np.nan) for role, column in values.items()}
    return Table(header, line_numbers, values)
