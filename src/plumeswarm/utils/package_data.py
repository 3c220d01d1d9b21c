"""Paths of the shipped data: inside the package once installed, beside `src` in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_ROOT = _PACKAGE if (_PACKAGE / "config").is_dir() else _PACKAGE.parents[1]

CONFIG = _ROOT / "config"
FIRMWARE = _ROOT / "firmware"
