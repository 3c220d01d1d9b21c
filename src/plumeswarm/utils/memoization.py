"""Per-process memoization of expensive results and of log messages."""

import functools
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

_build_lock = threading.RLock()


def memoize[F: Callable[..., Any]](function: F) -> F:
    """Return `function` with an LRU cache of 8 results. Concurrent callers wait for the first."""
    cached_function = functools.lru_cache(maxsize=8)(function)

    @functools.wraps(function)
    def call_with_lock(*arguments: Any) -> Any:
        with _build_lock:
            return cached_function(*arguments)

    return cast(F, call_with_lock)


def get_file_signature(path: Path) -> tuple[int, int] | None:
    """Return the mtime (ns) and size (bytes) of `path` as a cache key; None if it is missing."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size


@functools.cache
def log_once(message: str) -> None:
    """Print `message` on stderr, at most once in a process."""
    print(f"plumeswarm: {message}", file=sys.stderr, flush=True)
