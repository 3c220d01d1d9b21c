"""Arrays that all processes of one machine share, through memory-mapped files in the cache."""

import contextlib
import hashlib
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plumeswarm import __version__
from plumeswarm.jit.cache import get_cache_directory
from plumeswarm.utils.files import write_atomically

MAX_CACHE_BYTES = 8 * 2**30
"""Above this total size, the least recently used arrays are deleted."""


def load_shared_array(key: str, build_array: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """Return the array that `build_array` returns, mapped copy-on-write from the cache.

    `key` must identify the array's content, for example by the hash of its source file.
    `build_array` is called only if the cache has no intact copy. If the cache directory is not
    writable, the result is private to this process.
    """
    name = hashlib.sha256(f"{__version__} {key}".encode()).hexdigest()
    directory = get_cache_directory() / "arrays"
    if (mapped := _map_entry(directory, name)) is not None:
        return mapped
    array = np.ascontiguousarray(build_array())
    with contextlib.suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
        _evict_entries(directory, MAX_CACHE_BYTES - array.nbytes)
        path = directory / f"{name}-{_compute_checksum(array)}.npy"
        with write_atomically(path) as temporary_path:
            np.save(temporary_path, array, allow_pickle=False)
    return array if (mapped := _map_entry(directory, name)) is None else mapped


def _compute_checksum(array: NDArray[Any]) -> str:
    layout_checksum = zlib.crc32(f"{array.dtype}{array.shape}".encode())
    return f"{zlib.crc32(array.data, layout_checksum):08x}"


def _map_entry(directory: Path, name: str) -> NDArray[Any] | None:
    """Return the cached array `name`, or None if it is missing or fails its checksum."""
    for path in directory.glob(f"{name}-*.npy"):
        with contextlib.suppress(Exception):  # NumPy's header parser raises many types
            array = np.asarray(np.load(path, mmap_mode="c"))
            if path.stem == f"{name}-{_compute_checksum(array)}":
                with contextlib.suppress(OSError):  # the cache may be read-only
                    path.touch()
                return array
    return None


def _evict_entries(directory: Path, max_bytes: int) -> None:
    """Delete the least recently used files until at most `max_bytes` remain."""
    for path in sorted(directory.iterdir(), key=lambda path: -path.stat().st_mtime):
        max_bytes -= path.stat().st_size
        if max_bytes < 0:
            path.unlink()
