"""File output that never overwrites results and never leaves a partial file."""

import contextlib
import itertools
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from plumeswarm.utils.errors import InputError, StorageError


def create_output_directory(path: Path) -> Path:
    """Create the directory `path` and return it. An existing one must be empty."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        if any(path.iterdir()):
            raise StorageError(f"{path}: is not empty, and results are never overwritten")
    except OSError as error:
        raise StorageError(f"{path}: {error.strerror}") from None
    return path


@contextlib.contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the suffix of `path`, which it replaces if the block succeeds."""
    temporary_path = path.with_name(f".{secrets.token_hex(4)}.part{path.suffix}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        with contextlib.suppress(OSError):
            temporary_path.unlink()


def rewrite_with_backup(path: Path, text: str) -> Path | None:
    """Write `text` to `path` atomically. Return the backup `NAME.N.bak`; None for a new file."""
    target, backup_path = path.resolve(), None
    with write_atomically(target) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")
        if target.exists():
            candidates = (path.with_name(f"{path.name}.{n}.bak") for n in itertools.count(1))
            backup_path = next(candidate for candidate in candidates if not candidate.exists())
            shutil.copy2(target, backup_path)
            shutil.copymode(target, temporary_path)
    return backup_path


def to_opencv_path(path: Path) -> str:
    """Return `path` as absolute UTF-8: OpenCV may parse it as a URL or crash on it otherwise."""
    try:
        return os.fsencode(path.absolute()).decode()
    except UnicodeDecodeError:
        raise InputError(f"{path.absolute()}: OpenCV needs a path that is UTF-8") from None
