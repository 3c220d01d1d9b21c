"""The summary of a results directory: paragraphs, tables and figures, in `summary.json`.

`compare`, `evolve` and `reproduce` write it; `report` converts it to a page and CSV files.
"""

import html
import json
import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from plumeswarm import __version__
from plumeswarm.utils.errors import StorageError, check_format_version
from plumeswarm.utils.files import write_atomically
from plumeswarm.utils.yaml_loader import validate_model

SUMMARY_FILE = "summary.json"
FORMAT = 1
MAX_BYTES = 50_000_000


def _to_json_value(cell: Any) -> Any:
    """Return a NumPy scalar as a Python one, and NaN or infinity as None."""
    cell = cell.item() if hasattr(cell, "item") else cell
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


Cell = Annotated[bool | int | float | str | None, BeforeValidator(_to_json_value)]
NumberFormat = Annotated[str, Field(pattern=r"^\+?,?(\.\d[efg%])?$")]


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Text(_StrictModel):
    """A paragraph of plain text, with an optional section heading."""

    kind: Literal["text"] = "text"
    heading: str = ""
    text: str = ""


class Table(_StrictModel):
    """Rows of text and numbers. `formats` maps a column's name to a format such as ".1f"."""

    kind: Literal["table"] = "table"
    caption: str = ""
    columns: list[str]
    rows: list[list[Cell]]
    formats: dict[str, NumberFormat] = {}

    @model_validator(mode="after")
    def _validate_row_lengths(self) -> Self:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"each row should have {len(self.columns)} cells")
        return self

    def format_rows(self) -> list[list[str]]:
        """Return every cell as display text."""
        return [list(map(self._format_cell, self.columns, row)) for row in self.rows]

    def get_numeric_flags(self) -> list[bool]:
        """Return whether each column contains numbers."""
        return [
            any(type(row[k]) in (int, float) for row in self.rows) for k in range(len(self.columns))
        ]

    def _format_cell(self, column: str, cell: Cell) -> str:
        if cell is None:
            return "-"
        if isinstance(cell, bool):
            return "yes" if cell else "no"
        if isinstance(cell, str):
            return cell
        return format(cell, self.formats.get(column, "" if isinstance(cell, int) else ".4g"))


class Figure(_StrictModel):
    """A PNG, SVG or GIF file, by its path relative to the results directory."""

    kind: Literal["figure"] = "figure"
    file: str
    caption: str = ""


Block = Text | Table | Figure


class Summary(_StrictModel):
    """The content of a page, in order. `data` is what `report --json` prints."""

    format: int = FORMAT
    version: str = __version__
    title: str
    blocks: list[Annotated[Block, Field(discriminator="kind")]] = []
    data: Any = None

    def save_json(self, directory: Path) -> None:
        """Write `summary.json` in `directory` atomically."""
        with write_atomically(directory / SUMMARY_FILE) as temporary_path:
            temporary_path.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")

    def format_text(self) -> str:
        """Return the title, paragraphs and tables as text for a terminal."""
        sections = [self.title]
        for block in self.blocks:
            if isinstance(block, Text):
                sections.append("\n".join(filter(None, (block.heading, block.text))))
            elif isinstance(block, Table):
                sections.append("\n".join(filter(None, (block.caption, format_table(block)))))
        return "\n\n".join(sections)

    def format_html(self) -> str:
        """Return the title, paragraphs and tables as an HTML fragment for a notebook."""
        elements = [f"<h3>{html.escape(self.title)}</h3>"]
        for block in self.blocks:
            if isinstance(block, Text):
                elements += [f"<h4>{html.escape(block.heading)}</h4>"] if block.heading else []
                elements += [f"<p>{html.escape(line)}</p>" for line in block.text.splitlines()]
            elif isinstance(block, Table):
                elements += [f"<p>{html.escape(block.caption)}</p>", format_table(block, "html")]
        return "\n".join(elements)


def format_table(table: Table, style: Literal["pipe", "html"] = "pipe") -> str:
    """Return `table` as Markdown, which also suits a terminal, or as escaped HTML."""
    from tabulate import tabulate

    alignments = ["right" if is_numeric else "left" for is_numeric in table.get_numeric_flags()]
    options: dict[str, Any] = {"colalign": alignments} if table.rows else {}
    return tabulate(table.format_rows(), table.columns, style, disable_numparse=True, **options)


def load_summary(directory: Path) -> Summary:
    """Return the validated content of `summary.json` in `directory`."""
    path = directory / SUMMARY_FILE
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"larger than the limit of {MAX_BYTES:,} bytes")
        data = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise StorageError(f"{path}: {getattr(error, 'strerror', error)}") from None
    check_format_version(data.get("format") if isinstance(data, dict) else None, FORMAT, path)
    return validate_model(Summary, data, str(path))
