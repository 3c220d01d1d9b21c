"""Content hashes of files."""

import functools
import hashlib
from pathlib import Path

from plumeswarm.utils.memoization import get_file_signature


@functools.lru_cache(maxsize=100_000)
def _hash_version(path: Path, signature: tuple[int, int] | None) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def hash_file(path: Path) -> str | None:
    """Return the hexadecimal SHA-256 of the file `path`, or None if it cannot be read.

    The file is read again only after its modification time or size has changed.
    """
    return _hash_version(path.absolute(), get_file_signature(path))
