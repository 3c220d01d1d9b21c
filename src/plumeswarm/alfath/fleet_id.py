"""The default fleet ID: a random number that is drawn once per user. `make flash` shares it."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path

from plumeswarm.alfath.protocol import WIRE
from plumeswarm.utils.errors import StorageError

MAX_FLEET_ID = WIRE.NO_FLEET_ID - 1


def _create_file(path: Path) -> None:
    """Store a random ID at `path`, unless another process does so first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        temporary_path = Path(directory, path.name)
        temporary_path.write_text(f"{1 + secrets.randbelow(MAX_FLEET_ID)}\n")
        with contextlib.suppress(FileExistsError):
            path.hardlink_to(temporary_path)


def load_default_fleet_id() -> int:
    """Return this user's fleet ID, creating its file on first use."""
    path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "plumeswarm/fleet_id")
    try:
        if not path.exists():
            _create_file(path)
        with path.open("rb") as file:
            text = file.read(64).strip()
    except OSError as error:
        raise StorageError(f"{path}: {error.strerror}; set `fleet_id` in the fleet file") from None
    if not (text.isdigit() and 1 <= int(text) <= MAX_FLEET_ID):
        raise StorageError(
            f"{path}: expected a fleet ID from 1 to {MAX_FLEET_ID}, "
            f"got {text.decode(errors='replace')!r}"
        )
    return int(text)
