"""The persistent emergency stop: one file per user account, which every `Interlock` polls.

`plumeswarm stop` writes it first. Importing `platformdirs` and `utils.files` here would add 60% to
the CPU time before that write, so this module uses neither.
"""

import os
from pathlib import Path
from typing import NamedTuple


class LatchState(NamedTuple):
    """The latch file's content. Each request writes a new ID, so a slow reader misses no stop."""

    stop_id: str = ""
    release_id: str = ""

    @property
    def is_latched(self) -> bool:
        """Whether the last stop has not been released."""
        return bool(self.stop_id) and not self.release_id


UNREADABLE = LatchState("unreadable")
"""A latch file that cannot be read counts as latched."""


def get_state_directory() -> Path:
    """Return the directory of the latch file and the bridge registry."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "plumeswarm")


def describe_state_error(error: OSError) -> str:
    """Return the message for a failure to write in the state directory."""
    return (
        f"{get_state_directory()}: {error.strerror}; the emergency stop is stored there, so make "
        "it writable or set XDG_STATE_HOME"
    )


class StopLatch:
    """Reads and writes the latch file. Writing raises `OSError` on failure."""

    def __init__(self) -> None:
        self.path = get_state_directory() / "emergency-stop"

    def read_state(self) -> LatchState:
        """Return the stored state, which is released if there is no file."""
        try:
            text = self.path.read_text("ascii")
        except FileNotFoundError:
            return LatchState()
        except (OSError, ValueError):
            return UNREADABLE
        stop_id, separator, release_id = text.partition(" ")
        return LatchState(stop_id, release_id.strip()) if separator else UNREADABLE

    def write_stop(self) -> None:
        """Latch the emergency stop."""
        self._write_state(LatchState(os.urandom(8).hex()))

    def write_release(self) -> None:
        """Release the emergency stop."""
        self._write_state(LatchState(self.read_state().stop_id, os.urandom(8).hex()))

    def _write_state(self, state: LatchState) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = self.path.with_suffix(f".{os.urandom(4).hex()}.tmp")
        temporary_path.write_text(" ".join(state), "ascii")
        temporary_path.replace(self.path)
