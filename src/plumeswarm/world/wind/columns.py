"""The roles and units of a wind file's columns."""

import json
import math
import re
from collections.abc import Mapping

from plumeswarm.scenario.schema.wind import DIRECTION_CONVENTIONS, WindColumn

DIRECTION_ROLES = (*DIRECTION_CONVENTIONS, "direction")

_AXES = "012", "xyz"
_POSITION_STEMS = "points", "point", "cellcenters", "cellcentres", "c", "coords", "position", ""
_VELOCITY_STEMS = "u", "velocity", "umean", "wind", "v"

SPELLINGS: dict[tuple[str, ...], list[tuple[str, ...]]] = {
    ("x", "y", "z"): [tuple(s + axis for axis in axes) for s in _POSITION_STEMS for axes in _AXES],
    ("u", "v", "w"): [
        *(tuple(stem + axis for axis in axes) for stem in _VELOCITY_STEMS for axes in _AXES),
        ("u", "v", "w"),
        ("east", "north", "up"),
    ],
    ("time",): [(name,) for name in ("time", "timestamp", "datetime", "stamp", "seconds", "t")],
    ("date",): [("date",)],
    ("speed",): [("speed",), ("windspeed",), ("wspd",)],
    **{(role,): [(role.replace("_", ""),)] for role in DIRECTION_CONVENTIONS},
    ("direction",): [("direction",), ("winddirection",), ("wdir",)],
}
"""The normalized titles of each group of roles, in order of preference."""

_LENGTH_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048}
_SPEED_UNITS = {
    **dict.fromkeys(("m/s", "ms-1", "ms^-1", "mps", "m/sec", "meters/second"), 1.0),
    **dict.fromkeys(("kn", "kt", "knots"), 1852 / 3600),
    **dict.fromkeys(("km/h", "kph"), 1 / 3.6),
    **{"cm/s": 0.01, "mm/s": 0.001, "mph": 0.44704, "ft/s": 0.3048, "ft/min": 0.00508},
}
_ANGLE_UNITS = {
    # A degree sign that was not saved as UTF-8 is decoded as U+FFFD.
    **dict.fromkeys(("deg", "degree", "degrees", "degt", "°", "\ufffd"), math.radians(1)),
    **dict.fromkeys(("rad", "radians"), 1.0),
}
_TIME_UNITS = {
    **dict.fromkeys(("s", "sec", "seconds", "utc"), 1.0),
    **{"ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0, "day": 86400.0},
}
UNIT_SCALES = {
    **dict.fromkeys("xyz", _LENGTH_UNITS),
    **dict.fromkeys((*"uvw", "speed"), _SPEED_UNITS),
    **dict.fromkeys(DIRECTION_ROLES, _ANGLE_UNITS),
    "time": _TIME_UNITS,
}
"""By role, the factor from each unit to m, m/s, rad or s."""

_BRACKETED = re.compile(r"[(\[]([^)\]]*)[)\]]")
_TOPIC_PREFIX = re.compile(r"^\s*(field\.|/.*/)")
_HINT_PATTERNS = {"time": "time|date|sec", "speed": "sp|vel|ws", "from_compass_deg": "dir|ang|wd"}

Settings = Mapping[str, WindColumn]
"""The value of `wind.columns`."""


def normalize_title(title: str) -> str:
    """Return `title` in lowercase, without its unit, ROS topic prefix or punctuation."""
    return re.sub(r"[\W_]", "", _TOPIC_PREFIX.sub("", _BRACKETED.sub("", title).lower()))


def normalize_unit(unit: str) -> str:
    """Return `unit` in lowercase, without brackets or spaces."""
    return re.sub(r"[\s()\[\]]", "", unit.lower())


def get_title_unit(title: str) -> str:
    """Return the normalized unit that `title` states, or an empty string."""
    if title.strip().lower() == "%time":  # as `rostopic echo -p` writes it
        return "ns"
    match = _BRACKETED.search(title)
    return normalize_unit(match[1]) if match else ""


def find_named_column(titles: list[str], name: str | int) -> int | None:
    """Return the index of the column with the title or 1-based number `name`; None if absent."""
    if isinstance(name, int):
        return name - 1 if name <= len(titles) else None
    for normalize in str.strip, normalize_title:
        if normalize(name) in (names := [normalize(title) for title in titles]):
            return names.index(normalize(name))
    return None


def match_columns(titles: list[str], settings: Settings) -> dict[str, int]:
    """Return the index of each role: as `settings` names it, or else by a standard title."""
    named = {
        role: index
        for role, column in settings.items()
        if column.name is not None and (index := find_named_column(titles, column.name)) is not None
    }
    names = ["" if i in named.values() else normalize_title(t) for i, t in enumerate(titles)]
    indices = dict[str, int]()
    for roles, spellings in SPELLINGS.items():
        for spelling in spellings:
            found = {r: names.index(n) for r, n in zip(roles, spelling, strict=True) if n in names}
            if found and (found.keys() | named.keys()) >= set(roles[:2]):
                indices |= found
                break
    if "x" in indices and "time" in indices and names[indices["time"]] == "t":
        del indices["time"]  # beside positions, it may be OpenFOAM's temperature
    indices |= named
    directions = [role for role in DIRECTION_ROLES if role in named] or [
        role for role in DIRECTION_ROLES if role in indices
    ]
    if "u" in indices and not settings.keys() & {"speed", *DIRECTION_ROLES}:
        unused = {"speed", *DIRECTION_ROLES}
    else:
        unused = {*"uvw", *DIRECTION_ROLES} - set(directions[:1])
    return {role: index for role, index in indices.items() if role not in unused}


def has_velocity(indices: Mapping[str, int]) -> bool:
    """Return whether the roles in `indices` determine a horizontal velocity."""
    is_polar = "speed" in indices and any(role in indices for role in DIRECTION_ROLES)
    return is_polar or indices.keys() >= {"u", "v"}


def suggest_settings(titles: list[str], settings: Settings) -> dict[str, WindColumn]:
    """Return the settings that a header lacks, with a plausible title or `TITLE` for each."""
    indices, suggestions = match_columns(titles, settings), {}
    is_present = {
        "time": bool(indices.keys() & {"time", "date", "x"}),
        "speed": has_velocity(indices) or "speed" in indices,
        "from_compass_deg": has_velocity(indices) or bool(indices.keys() & set(DIRECTION_ROLES)),
    }
    for role, pattern in _HINT_PATTERNS.items():
        if not is_present[role]:
            matches = (t.strip() for t in titles if re.search(pattern, normalize_title(t)))
            suggestions[role] = WindColumn(name=next(matches, "TITLE"))
    return suggestions


def _format_value(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_format_value(item)}' for key, item in value.items())}}}"
    is_plain = re.fullmatch(r"[A-Za-z][\w/]*", str(value))
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False)


def format_settings(settings: Settings) -> str:
    """Return the line `wind.columns: {...}` for `settings`, in YAML flow style."""
    values = {role: c.model_dump() if c.unit else c.name for role, c in settings.items()}
    return f"wind.columns: {_format_value(values)}"
