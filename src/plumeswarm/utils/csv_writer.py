"""CSV output in which user text cannot become a spreadsheet formula."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from plumeswarm.utils.files import write_atomically

FORMULA_PREFIXES = ("=", "+", "-", "@")


def _escape_formula(value: object) -> object:
    """Return `value`, with a leading apostrophe if a spreadsheet would evaluate it."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(FORMULA_PREFIXES)
    return f"'{value}" if is_formula else value


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Stream `rows` to `path` atomically. Pass numbers as numbers, since "-1" is escaped."""
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", newline="", encoding="utf-8") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_escape_formula, header))
        writer.writerows(map(_escape_formula, row) for row in rows)
