"""Playback of recorded concentration fields, interpolated in space and time."""

import contextlib
import math
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plumeswarm.core import rng
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, record
from plumeswarm.jit.shared_arrays import load_shared_array
from plumeswarm.scenario import Scenario
from plumeswarm.utils.hashing import hash_file
from plumeswarm.utils.memoization import memoize
from plumeswarm.world.gas.field_loader import (
    MAX_FIELD_VALUES,
    FieldError,
    GridAxis,
    read_axes,
    read_values,
)
from plumeswarm.world.gas.sources import is_releasing

FIELD = record(
    rng=np.uint64,
    source_index=int,
    offset=int,  # of its first value in `RecordedFields.ppm`
    first_frame=int,  # the frame at time 0
    first=(float, 4),  # these three describe the t, z, y and x axes
    inverse_spacing=(float, 4),
    sizes=(int, 4),
)


class FieldAxis(IntEnum):
    """Indices into the arrays of a `FIELD`."""

    T = 0
    Z = 1
    Y = 2
    X = 3


class RecordedFields(NamedTuple):
    """The fields of all sources that have one."""

    fields: Array
    ppm: Array  # float32: each file's [t, z, y, x] values, concatenated; shared between processes


@contextlib.contextmanager
def _add_error_context(scenario: Scenario, index: int) -> Iterator[None]:
    try:
        yield
    except FieldError as error:
        raise FieldError(f"{scenario.origin}: sources.{index}.field: {error}") from None


def _count_values(axes: tuple[GridAxis, ...]) -> int:
    return math.prod(axis.size for axis in axes)


def _validate_coverage(
    scenario: Scenario, path: Path, axes: tuple[GridAxis, ...], ppm: Array
) -> None:
    """Raise `FieldError` unless the field has gas in the arena, and covers `sensors.height`."""
    (_, z, y, x), (x_min, y_min, x_max, y_max) = axes, scenario.arena.extent
    if z.size > 1 and not z.first - 1e-6 <= scenario.sensors.height <= z.last + 1e-6:
        raise FieldError(
            f"{path}: spans z {z.first:g} to {z.last:g}, which excludes sensors.height "
            f"({scenario.sensors.height:g} m)"
        )
    rows, columns = (
        slice(
            max(0, math.floor((low - axis.first) / axis.spacing)),
            max(0, math.ceil((high - axis.first) / axis.spacing) + 1),
        )
        for axis, low, high in ((y, y_min, y_max), (x, x_min, x_max))
    )
    overlaps = x.first < x_max and x.last > x_min and y.first < y_max and y.last > y_min
    frames = ppm.reshape([axis.size for axis in axes])[:, :, rows, columns]
    if not (overlaps and any((frame > 0).any() for frame in frames[::-1])):
        raise FieldError(
            f"{path}: has no gas in the arena: the field spans x {x.first:g} to {x.last:g} and "
            f"y {y.first:g} to {y.last:g}, and the arena x {x_min:g} to {x_max:g} and "
            f"y {y_min:g} to {y_max:g}"
        )


@memoize
def _get_array_cache(key: str) -> dict[str, Array]:
    """Return the dict in which this process keeps its mapping of the shared array `key`."""
    return {}


def load_recorded_fields(scenario: Scenario) -> RecordedFields | None:
    """Return the scenario's fields, or None if it has none. Call `reset_fields` before use."""
    paths = {index: Path(s.field) for index, s in enumerate(scenario.sources) if s.field}
    if not paths:
        return None
    axes, offsets, value_count = dict[Path, tuple[GridAxis, ...]](), dict[Path, int](), 0
    source_indices = {path: index for index, path in reversed(paths.items())}
    for path in dict.fromkeys(paths.values()):
        with _add_error_context(scenario, source_indices[path]):
            axes[path], offsets[path] = read_axes(path), value_count
            value_count += _count_values(axes[path])
            if value_count > MAX_FIELD_VALUES:
                raise FieldError(
                    f"{path}: brings the fields to {value_count:,} values in all; "
                    f"the limit is {MAX_FIELD_VALUES:,}"
                )

    def concatenate_values() -> Array:
        values = np.empty(value_count, np.float32)
        for path, offset in offsets.items():
            with _add_error_context(scenario, source_indices[path]):
                part = read_values(path, axes[path])
            values[offset : offset + part.size].reshape(part.shape)[:] = part
        return values

    key = f"fields {[hash_file(path) for path in offsets]}"
    cache = _get_array_cache(key)
    if key not in cache:
        cache[key] = load_shared_array(key, concatenate_values)
    fields, ppm = np.zeros(len(paths), FIELD), cache[key]
    for field, (index, path) in zip(fields, paths.items(), strict=True):
        field.source_index, field.offset = index, offsets[path]
        field.first, spacings, field.sizes, _ = zip(*axes[path], strict=True)
        field.inverse_spacing = 1 / np.array(spacings)
        with _add_error_context(scenario, index):
            values = ppm[field.offset : field.offset + _count_values(axes[path])]
            _validate_coverage(scenario, path, axes[path], values)
    return RecordedFields(fields, ppm)


@inline_kernel
def reset_fields(recorded: RecordedFields | None, seed: int) -> None:
    """Draw the starting frames. Recordings of equal length stay synchronised."""
    if recorded is not None:
        for field in recorded.fields:
            field.rng = rng.make_stream(seed, rng.Stream.PLUME, 1)
            field.first_frame = int(rng.uniform(field, 0.0, 1.0) * field.sizes[FieldAxis.T])


@inline_kernel
def _locate_on_axis(field: Record, axis: FieldAxis, coordinate: float) -> tuple[int, float]:
    """Return the lower node around `coordinate` and the upper node's weight; -1 outside."""
    position = (coordinate - field.first[axis]) * field.inverse_spacing[axis]
    last = field.sizes[axis] - 1
    if not -1e-6 <= position <= last + 1e-6:
        return -1, 0.0
    position = min(max(position, 0.0), last)
    return int(position), position - int(position)


@kernel
def _interpolate_field(
    field: Record, ppm: Array, time: float, x: float, y: float, z: float
) -> float:
    """Return the multilinear interpolation (ppm) of `field` over the nodes that have air."""
    layer, z_weight = _locate_on_axis(field, FieldAxis.Z, z)
    row, y_weight = _locate_on_axis(field, FieldAxis.Y, y)
    column, x_weight = _locate_on_axis(field, FieldAxis.X, x)
    if min(layer, row, column) < 0:
        return 0.0
    position = field.first_frame + time * field.inverse_spacing[FieldAxis.T]
    frame, total, total_weight = math.floor(position), 0.0, 0.0
    frame_count, layer_count, row_count, column_count = field.sizes
    for corner in range(16):
        dt, dz, dy, dx = corner >> 3, corner >> 2 & 1, corner >> 1 & 1, corner & 1
        weight = abs(1 - dt - (position - frame)) * abs(1 - dz - z_weight)
        weight *= abs(1 - dy - y_weight) * abs(1 - dx - x_weight)
        if weight > 0:
            index = (frame + dt) % frame_count * layer_count + layer + dz
            index = (index * row_count + row + dy) * column_count + column + dx
            value = ppm[field.offset + index]
            if not math.isnan(value):
                total, total_weight = total + weight * value, total_weight + weight
    return total / total_weight if total_weight else 0.0


@inline_kernel
def sum_fields(
    recorded: RecordedFields | None, sources: Array, time: float, x: float, y: float, z: float
) -> float:
    """Return the concentration (ppm) at (x, y, z) from the fields that are on at `time` (s)."""
    total = 0.0
    if recorded is not None:
        for field in recorded.fields:
            source = sources[field.source_index]
            if is_releasing(source, time):
                total += source.strength * _interpolate_field(field, recorded.ppm, time, x, y, z)
    return total


def make_display_grid(
    recorded: RecordedFields, extent: tuple[float, ...], max_count: int
) -> tuple[Array, float]:
    """Return at most `max_count` (x, y) points over the fields in `extent`, and their pitch (m)."""
    first, inverse = (
        recorded.fields["first"][:, :1:-1],
        recorded.fields["inverse_spacing"][:, :1:-1],
    )
    last = first + (recorded.fields["sizes"][:, :1:-1] - 1) / inverse
    low, high = np.maximum(first.min(axis=0), extent[:2]), np.minimum(last.max(axis=0), extent[2:])
    sides = high - low
    pitch = max(math.sqrt(sides.prod() / max_count), sides.max() / max_count)
    x, y = (
        start + (np.arange(count) + 0.5) * side / count
        for start, side, count in zip(low, sides, np.maximum(sides // pitch, 1), strict=True)
    )
    return np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2), pitch
