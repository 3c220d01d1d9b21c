"""Exceptions for invalid input and unavailable resources, as opposed to defects in the program."""

import difflib
import traceback
from collections.abc import Iterable


class InputError(ValueError):
    """Invalid input. The message is one line that names the file, the key and the cause."""


class StorageError(InputError):
    """A bag, journal or output path cannot be read, written or resumed."""


class FormatVersionError(StorageError):
    """A file was written by a later release."""


class HardwareError(InputError):
    """A robot, serial port or camera is missing, misconfigured or not responding."""


class ClusterError(InputError):
    """A Dask scheduler or its workers are unreachable or incompatible."""


class StrategyError(InputError):
    """A user's strategy cannot be loaded or compiled, or has raised an exception."""


def check_format_version(version: object, supported_version: int, error_context: object) -> None:
    """Raise FormatVersionError if `version` is an integer above `supported_version`."""
    if isinstance(version, int) and version > supported_version:
        raise FormatVersionError(f"{error_context}: format: {version} needs a newer plumeswarm")


def suggest_name(name: str, known_names: Iterable[str]) -> str:
    """Return a message suffix with the closest match to `name`, or else all `known_names`."""
    options = sorted(known_names)
    if matches := difflib.get_close_matches(name, options, n=1):
        return f"did you mean '{matches[0]}'?"
    return f"choose from: {', '.join(options) or 'none'}"


def describe_exception(file: str, error: Exception) -> str:
    """Return one line with the type and message of `error` and its last line number in `file`."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file
    ]
    line = f"line {frames[-1].lineno}: " if frames else ""
    return f"{file}: {line}{type(error).__name__}: {' '.join(str(error).split())}"
