"""A progress bar on stderr."""

import contextlib
from collections.abc import Callable, Iterator

from tqdm import tqdm

type ProgressCallback = Callable[[float, str], None]
"""`update_progress(completed, description)`, where `completed` is cumulative."""


@contextlib.contextmanager
def show_progress(total: float, unit: str) -> Iterator[ProgressCallback]:
    """Yield the callback of a bar that appears after 1 s and is erased on exit."""
    bar_format = "{desc} |{bar}| {n:.0f}/{total:.0f} {unit} [{elapsed}<{remaining}]"
    options = {"bar_format": bar_format, "delay": 1.0, "mininterval": 0.5, "leave": False}
    with tqdm(total=total, unit=unit, **options) as bar:

        def update_progress(completed: float, description: str) -> None:
            bar.set_description_str(description, refresh=False)
            bar.update(min(completed, total) - bar.n)

        yield update_progress
