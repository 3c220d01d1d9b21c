"""Expanding `wind.file` into the files of a numbered series."""

import itertools
import re
from pathlib import Path

from plumeswarm.utils.errors import InputError
from plumeswarm.utils.limits import MAX_WIND_FRAMES
from plumeswarm.utils.memoization import log_once


def list_series_files(name: Path) -> list[Path]:
    """Return the file `name`, or in order the files with a number for its `*` or after its name."""
    template = name.name if "*" in name.name else f"{name.name.rstrip('_')}_*.csv"
    prefix, _, suffix = template.partition("*")
    pattern = re.compile(f"{re.escape(prefix)}(\\d+){re.escape(suffix)}", re.IGNORECASE)
    try:
        if name.is_file():
            if name.stem.endswith("_0") and name.with_stem(f"{name.stem[:-1]}1").exists():
                series_name = name.with_stem(f"{name.stem[:-1]}*").name
                log_once(f"{name}: is used alone; for the whole series, name {series_name}")
            return [name]
        matches = [(pattern.fullmatch(path.name), path) for path in name.parent.iterdir()]
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    numbered = sorted((int(match[1]), path) for match, path in matches if match)
    if not numbered:
        raise InputError(f"{name}: no such file, and no numbered series of that name")
    steps = [second[0] - first[0] for first, second in itertools.pairwise(numbered)]
    if 0 in steps or len(set(steps)) > 1:
        previous = numbered[steps.index(max(steps) if min(steps) else 0)][1].name
        raise InputError(
            f"{name}: a file is missing or duplicated after {previous}; number them evenly"
        )
    if len(numbered) > MAX_WIND_FRAMES:
        raise InputError(f"{name}: {len(numbered):,} files; the limit is {MAX_WIND_FRAMES:,}")
    return [path for _, path in numbered]
