"""The bridges that this user is running, as one locked file each in the state directory.

A lock ends with its process, and is visible from a container that mounts the directory.
"""

import contextlib
import fcntl
import json
import secrets
from typing import NamedTuple

from plumeswarm.runtime.stop_latch import get_state_directory

RECORD_SIZE = 1024
"""Records are padded to this many bytes, so that one write replaces a whole record."""


class BridgeRecord(NamedTuple):
    """Where a bridge runs, and whether its emergency stop is latched."""

    domain: int
    namespace: str
    is_simulated: bool
    estopped: bool


class BridgeRegistration:
    """Lists a bridge in the registry until `close`. Raises `OSError` if that is not writable."""

    def __init__(self, record: BridgeRecord) -> None:
        self._path = get_state_directory() / f"bridge-{secrets.token_hex(8)}.json"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = self._path.with_suffix(".tmp")
        self._file = temporary_path.open("xb", buffering=0)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self.write_record(record)
        temporary_path.replace(self._path)

    def write_record(self, record: BridgeRecord) -> None:
        """Replace the bridge's record."""
        self._file.seek(0)
        self._file.write(json.dumps(record._asdict()).ljust(RECORD_SIZE).encode())

    def close(self) -> None:
        """Remove the bridge from the registry."""
        self._path.unlink(missing_ok=True)
        self._file.close()


def list_bridges() -> list[BridgeRecord]:
    """Return the record of each running bridge, and delete those of bridges that were killed."""
    records = []
    for path in sorted(get_state_directory().glob("bridge-*.json")):
        with contextlib.suppress(OSError, ValueError, TypeError), path.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                records.append(BridgeRecord(**json.load(file)))
            else:
                path.unlink()
    return records
