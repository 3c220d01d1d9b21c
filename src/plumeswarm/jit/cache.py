"""A disk cache of compiled code, keyed on all inputs of the compilation.

Numba's own cache checks the modification time of one file, so it misses an edit to a callee in
another file. Here the key is a hash of the function, its dependencies, its argument types and the
toolchain. Entries are immutable, so processes can share them.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import serialize
from numba.core.dispatcher import Dispatcher

from plumeswarm.jit.dependencies import compute_fingerprint

MAX_UNUSED_AGE_S = 30 * 86400
CHECKSUM_BYTES = 32


def get_cache_directory() -> Path:
    """Return `PLUMESWARM_CACHE` if it is set, or else the user's cache directory."""
    return Path(os.environ.get("PLUMESWARM_CACHE") or platformdirs.user_cache_dir("plumeswarm"))


@functools.cache
def _report_first_miss() -> None:
    """Announce the compilation, and delete entries unused for `MAX_UNUSED_AGE_S`."""
    print("plumeswarm: compiling; later runs start at once", file=sys.stderr, flush=True)
    with contextlib.suppress(OSError):
        for entry in get_cache_directory().glob("*.nbc"):
            if time.time() - entry.stat().st_mtime > MAX_UNUSED_AGE_S:
                entry.unlink()


def compute_cache_key(dispatcher: Dispatcher, argument_types: tuple[Any, ...]) -> str:
    """Return the key of the code that `dispatcher` compiles for `argument_types` on this CPU."""
    machine = dispatcher.targetctx.codegen().magic_tuple()
    tools = (sys.version, numba.__version__, np.__version__, machine, numba.config.BOUNDSCHECK)
    return compute_fingerprint((dispatcher, argument_types, tools))


def _compute_checksum(key: str, pickled: bytes) -> bytes:
    return hashlib.sha256(key.encode() + pickled).digest()


def load_entry(key: str) -> Any:
    """Return the payload saved under `key`, or None if it is missing or fails its checksum."""
    entry = get_cache_directory() / f"{key}.nbc"
    with contextlib.suppress(OSError, ImportError):
        content = entry.read_bytes()
        pickled, checksum = content[:-CHECKSUM_BYTES], content[-CHECKSUM_BYTES:]
        if checksum == _compute_checksum(key, pickled):
            with contextlib.suppress(OSError):  # the cache may be read-only
                entry.touch()
            return pickle.loads(pickled)
    _report_first_miss()
    return None


def save_entry(key: str, payload: object) -> None:
    """Save `payload` under `key`. If the directory is not writable, the next run recompiles."""
    directory, pickled = get_cache_directory(), serialize.dumps(payload)
    with contextlib.suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=directory, delete=False) as file:
            file.write(pickled + _compute_checksum(key, pickled))
        os.replace(file.name, directory / f"{key}.nbc")
