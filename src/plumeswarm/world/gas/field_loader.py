"""Reading and validation of recorded concentration fields (`sources.N.field`)."""

import contextlib
import math
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plumeswarm.utils.errors import InputError

MAX_FIELD_VALUES = 500_000_000
"""The limit on the values of all of a scenario's fields, which take 4 bytes each."""
MAX_PPM = 1e9
SPACING_TOLERANCE = 0.02
"""The fraction of a spacing by which a coordinate may differ from an even grid."""
MAX_UNDERSHOOT = 0.1
"""Negative values down to this fraction of the maximum are noise, and are read as zero."""


class FieldError(InputError):
    """A field file cannot be read, or does not fit the scenario."""


class GridAxis(NamedTuple):
    """An evenly spaced coordinate vector, in increasing order."""

    first: float
    spacing: float  # infinite for an axis of one node, along which the field is uniform
    size: int
    is_reversed: bool = False  # the file stores it in decreasing order

    @property
    def last(self) -> float:
        """The highest coordinate."""
        return self.first + self.spacing * (self.size - 1) if self.size > 1 else self.first


@contextlib.contextmanager
def _open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Yield the archive `path`, and convert errors while it is read to `FieldError`."""
    try:
        if path.exists() and not path.is_file():
            raise FieldError("is not a regular file")
        with zipfile.ZipFile(path) as archive:
            yield archive
    except FieldError as error:
        raise FieldError(f"{path}: {error}") from None
    except OSError as error:
        raise FieldError(f"{path}: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise FieldError(f"{path}: is damaged, or is not an .npz file ({error})") from None


def _read_shape(archive: zipfile.ZipFile, name: str) -> tuple[int, ...]:
    """Return the shape of the array `name` from its header alone."""
    if f"{name}.npy" not in archive.namelist():
        names = ", ".join(entry.removesuffix(".npy") for entry in archive.namelist()[:10])
        raise FieldError(f"has no array '{name}'; it holds: {names or 'nothing'}")
    with archive.open(f"{name}.npy") as file:
        formats, is_version_1 = np.lib.format, np.lib.format.read_magic(file) == (1, 0)
        read = formats.read_array_header_1_0 if is_version_1 else formats.read_array_header_2_0
        shape, _, dtype = read(file)
    if dtype.kind not in "fiu":
        raise FieldError(f"{name}: has dtype {dtype}; expected real numbers")
    return shape


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[np.float64]:
    with archive.open(f"{name}.npy") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def _read_axis(archive: zipfile.ZipFile, name: str) -> GridAxis:
    stored = _read_array(archive, name)
    values = stored.astype(float)
    if not np.isfinite(values).all():
        raise FieldError(f"{name}: has a value that is not finite")
    if values.size == 1:
        if name in "xy":
            raise FieldError(f"{name}: has 1 value; at least 2 are needed")
        return GridAxis(values[0], math.inf, 1)
    even, spacing = np.linspace(values[0], values[-1], values.size, retstep=True)
    deviations = abs(values - even)
    if spacing == 0 or deviations.max() > SPACING_TOLERANCE * abs(spacing):
        index = deviations.argmax()
        raise FieldError(
            f"{name}: is not evenly spaced: value {index} is {values[index]:g}, "
            f"with a mean spacing of {spacing:g}"
        )
    if name == "t" and spacing < 0:
        raise FieldError(f"t: decreases from {values[0]:g} to {values[-1]:g}")
    return GridAxis(min(values[0], values[-1]), float(abs(spacing)), values.size, bool(spacing < 0))


def read_axes(path: Path) -> tuple[GridAxis, ...]:
    """Return the t, z, y and x axes of the field file `path`, without reading its values."""
    with _open_archive(path) as archive:
        shape = _read_shape(archive, "ppm")
        if len(shape) not in (3, 4) or 0 in shape:
            raise FieldError(f"ppm: has shape {shape}; expected [t, y, x] or [t, z, y, x]")
        if math.prod(shape) > MAX_FIELD_VALUES:
            raise FieldError(
                f"ppm: has {math.prod(shape):,} values; the limit is {MAX_FIELD_VALUES:,}"
            )
        names = "tyx" if len(shape) == 3 else "tzyx"
        shapes = {name: _read_shape(archive, name) for name in names}
        if list(shapes.values()) != [(size,) for size in shape]:
            found = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
            raise FieldError(
                f"ppm: has shape {shape}, but its axes must be [{', '.join(names)}], "
                f"and the coordinate vectors have shapes {found}"
            )
        axes = {name: _read_axis(archive, name) for name in names}
    return tuple(axes.get(name, GridAxis(0.0, math.inf, 1)) for name in "tzyx")


def read_values(path: Path, axes: tuple[GridAxis, ...]) -> NDArray[np.float32]:
    """Return the ppm in `path`, [t, z, y, x] in the order of `axes`, with NaN in solids."""
    with _open_archive(path) as archive:
        with np.errstate(over="ignore"):
            ppm = _read_array(archive, "ppm").astype(np.float32, copy=False)
        minimum, maximum = np.fmin.reduce(ppm, None), np.fmax.reduce(ppm, None)
        if not maximum > 0:
            raise FieldError("ppm: has no value above zero")
        if maximum > MAX_PPM or minimum < -MAX_UNDERSHOOT * maximum:
            raise FieldError(
                f"ppm: ranges from {minimum:g} to {maximum:g}; expected 0 to {MAX_PPM:g}, "
                "and NaN where there is no air"
            )
    ppm = np.maximum(ppm, 0, out=ppm).reshape([axis.size for axis in axes])
    return np.flip(ppm, tuple(index for index, axis in enumerate(axes) if axis.is_reversed))
