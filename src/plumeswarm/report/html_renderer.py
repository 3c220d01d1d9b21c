"""HTML rendering, and the page of a directory that has a `summary.json`."""

import functools
from pathlib import Path
from typing import Any

import jinja2

from plumeswarm import __version__
from plumeswarm.report.images import make_data_uri
from plumeswarm.utils.errors import InputError, StorageError
from plumeswarm.utils.files import write_atomically
from plumeswarm.visualization.summary import SUMMARY_FILE, Figure, Summary

SIGNATURE = b'<meta name="generator" content="plumeswarm'
IMAGE_TYPES = {".png": "image/png", ".svg": "image/svg+xml", ".gif": "image/gif"}


@functools.cache
def _get_template_environment() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def render_template(template: str, **values: Any) -> str:
    """Return the HTML of `template`. Every one of `values` is escaped."""
    return _get_template_environment().get_template(template).render(version=__version__, **values)


def check_page_path(path: Path) -> None:
    """Raise StorageError if `path` exists and is not a generated page, which may be replaced."""
    if path.exists():
        with path.open("rb") as file:
            if SIGNATURE not in file.read(1000):
                raise StorageError(f"{path}: exists, and is never overwritten; give --out")


def save_page(path: Path, page: str) -> None:
    """Write the HTML `page` to `path` atomically."""
    check_page_path(path)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8", errors="replace")


def render_summary_page(summary: Summary, directory: Path) -> str:
    """Return the page of a `compare`, `evolve` or `reproduce` directory, with figures embedded."""
    images = {}
    for block in summary.blocks:
        if isinstance(block, Figure):
            file = (directory / block.file).resolve()
            if (
                not file.is_relative_to(directory.resolve())
                or file.suffix.lower() not in IMAGE_TYPES
            ):
                raise InputError(
                    f"{directory / SUMMARY_FILE}: {block.file}: is not an image in this directory"
                )
            if file.is_file():
                images[block.file] = make_data_uri(
                    IMAGE_TYPES[file.suffix.lower()], file.read_bytes()
                )
    return render_template(
        "summary.html", title=summary.title, blocks=summary.blocks, images=images
    )
