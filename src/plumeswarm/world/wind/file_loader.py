"""Loading `wind.file`: a field, a numbered series of fields, or an anemometer's log."""

import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plumeswarm.maps.shapes import Extent
from plumeswarm.maps.voxel_grid import VoxelGrid
from plumeswarm.scenario.schema import Scenario, WindConfig
from plumeswarm.scenario.wind_series import list_series_files
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.limits import MAX_STEPS, MAX_WIND_FRAMES
from plumeswarm.utils.memoization import get_file_signature, log_once, memoize
from plumeswarm.world.wind.csv_header import WindFileError
from plumeswarm.world.wind.interpolation import (
    compute_voxel_weights,
    estimate_point_spacing,
)

if TYPE_CHECKING:
    from plumeswarm.world.wind.samples import Samples

MIN_LOG_INTERVAL = 0.001
"""s."""
MIN_COVERAGE, WARNING_COVERAGE = 0.1, 0.7
"""Fractions of the arena's rectangle. A field that covers less is refused, or logged."""
MIN_FIELD_DEPTH = 0.05
"""m. Points whose z varies less are a 2D field."""
MAX_FIELD_VECTORS = 200_000_000
"""Frames times cells, at 12 bytes each."""


@dataclasses.dataclass(frozen=True, eq=False)
class RecordedWind:
    """A wind that changes linearly between consecutive `times`.

    `velocities` (m/s) is [time, (u, v)] for a log, and [time, z, y, x, (u, v, w)] at the voxel
    centres for a field.
    """

    times: NDArray[np.float64]  # s, from 0
    velocities: NDArray[np.floating]
    resolution: float  # m: the voxel size; 0 for a log


class _Request(NamedTuple):
    wind_json: str  # the keys of `WindConfig` that affect reading
    extent: Extent
    sensor_z: float
    grid: VoxelGrid


def _read_samples(path: Path, wind: WindConfig) -> "Samples":
    from plumeswarm.world.wind.samples import read_samples  # imports pandas

    return read_samples(path, wind)


def _check_coverage(path: Path, points: NDArray[np.float64], request: _Request) -> None:
    low, high, spacing = points.min(axis=0), points.max(axis=0), estimate_point_spacing(points)
    arena_low, arena_high = np.reshape(request.extent, (2, 2))
    overlap = (np.minimum(high[:2], arena_high) - np.maximum(low[:2], arena_low)).clip(0)
    coverage = (overlap / (arena_high - arena_low)).prod()
    format_extent = "x {0:g} to {2:g} and y {1:g} to {3:g}".format
    span = f"its points span {format_extent(*low[:2], *high[:2])}"
    if coverage < MIN_COVERAGE:
        arena = format_extent(*request.extent)
        raise WindFileError(f"{path}: the field misses the arena: {span}, the arena {arena}")
    if coverage < WARNING_COVERAGE:
        log_once(
            f"{path}: covers {coverage:.0%} of the arena ({span}); the nearest point fills the rest"
        )
    is_3d = high[2] - low[2] > MIN_FIELD_DEPTH
    if is_3d and not low[2] - spacing <= request.sensor_z <= high[2] + spacing:
        raise WindFileError(
            f"{path}: the field misses sensors.height ({request.sensor_z:g} m): "
            f"its points span z {low[2]:g} to {high[2]:g}"
        )


def _iterate_frames(
    paths: list[Path], first: "Samples", wind: WindConfig
) -> Iterator[tuple[Path, float, NDArray[np.float64], NDArray[np.float64]]]:
    """Yield the file, time (s), positions and velocities of each frame of a field."""
    if len(paths) == 1 and first.times is not None and first.positions is not None:
        order = first.times.argsort(kind="stable")
        times, starts = np.unique(first.times[order], return_index=True)
        if times.size > MAX_WIND_FRAMES:
            raise WindFileError(
                f"{paths[0]}: {times.size:,} times; the limit is {MAX_WIND_FRAMES:,}"
            )
        for time, rows in zip(times, np.split(order, starts[1:]), strict=True):
            yield paths[0], time, first.positions[rows], first.velocities[rows]
        return
    for index, path in enumerate(paths):
        samples = _read_samples(path, wind) if index else first
        if samples.is_log or samples.positions is None:
            raise WindFileError(f"{path}: is a log, and a series must consist of fields")
        yield path, index * wind.frame_period, samples.positions, samples.velocities


def _resample_field(
    name: Path, paths: list[Path], first: "Samples", wind: WindConfig, request: _Request
) -> RecordedWind:
    times, frames, previous_positions = list[float](), list[NDArray[np.float32]](), np.zeros(0)
    frame_count = (
        len(paths) if first.times is None else max(len(paths), np.unique(first.times).size)
    )
    for path, time, positions, velocities in _iterate_frames(paths, first, wind):
        if not frames and not velocities[:, :2].any():
            continue  # a solver's initial state
        if not np.array_equal(positions, previous_positions):
            has_z, previous_positions = positions.shape[1] == 3, positions
            points = positions if has_z else np.insert(positions, 2, request.sensor_z, axis=1)
            _check_coverage(path, points, request)
            if not has_z and 2 * len(np.unique(points, axis=0)) <= len(points):
                raise WindFileError(f"{path}: repeats its points; a 3D field needs a z column")
            is_planar = bool(np.ptp(points[:, 2]) <= MIN_FIELD_DEPTH)
            weights = compute_voxel_weights(points, request.grid, is_planar)
        times.append(time)
        frame = weights @ (velocities * (1, 1, not is_planar))
        frames.append(frame.astype(np.float32).reshape(-1, *request.grid.state.shape[1:], 3))
        if (vector_count := frame_count * math.prod(frames[-1].shape[:-1])) > MAX_FIELD_VECTORS:
            raise WindFileError(
                f"{name}: {frame_count:,} frames need {vector_count:,} vectors; the limit is "
                f"{MAX_FIELD_VECTORS:,}. Use fewer frames or a larger arena.resolution"
            )
    if not frames:
        raise WindFileError(
            f"{name}: its horizontal velocities are all zeros, as in a solver's first time step; "
            "export a later one"
        )
    if not any(frame.any() for frame in frames):
        raise WindFileError(f"{name}: is all zeros inside the arena")
    series = np.stack(np.broadcast_arrays(*frames))
    return RecordedWind(np.array(times) - times[0], series, request.grid.resolution)


def _convert_log(samples: "Samples", times: NDArray[np.float64]) -> RecordedWind:
    header, velocities, steps = samples.header, samples.velocities[:, :2], np.diff(times)
    if (steps < 0).any() and (steps > 0).any():
        index = (steps < 0).argmax()
        raise header.make_error(
            samples.line_numbers[index + 1],
            f"time goes backwards by {-steps[index]:g} s; keep one recording, in order of time",
        )
    if (steps < 0).any():  # the newest row is first
        times, velocities = times[::-1], velocities[::-1]
    if not velocities.any():
        raise WindFileError(f"{header.path}: its velocities are all zeros")
    if times[-1] - times[0] < 0.999 * MIN_LOG_INTERVAL * (times.size - 1):
        raise WindFileError(
            f"{header.path}: time: rows are under {MIN_LOG_INTERVAL:g} s apart; if its times are "
            f"not seconds, set their unit, as in {header.suggest_unit('time', 'day')}"
        )
    return RecordedWind(times - times[0], np.ascontiguousarray(velocities), 0.0)


@memoize
def _load_wind(
    name: Path, paths: tuple[Path, ...], _signatures: object, request: _Request
) -> RecordedWind:
    wind = WindConfig.model_validate_json(request.wind_json)
    first = _read_samples(paths[0], wind)
    if len(paths) == 1 and first.is_log and first.times is not None:
        return _convert_log(first, first.times)
    return _resample_field(name, list(paths), first, wind, request)


def read_wind(scenario: Scenario, grid: VoxelGrid) -> RecordedWind:
    """Return the wind in `wind.file`: a log, or a field on the voxels of `grid`.

    A 2D field has one layer and w = 0. Voxels in obstacles have values too.
    """
    name = Path(str(scenario.wind.file))
    keys = scenario.wind.model_dump_json(
        include={"file", "frame_period", "log_direction", "columns"}
    )
    request = _Request(keys, scenario.arena.extent, scenario.sensors.height, grid)
    try:
        paths = tuple(list_series_files(name))
        recorded = _load_wind(name, paths, tuple(map(get_file_signature, paths)), request)
        if recorded.times[-1] > MAX_STEPS * scenario.task.dt:
            raise WindFileError(
                f"{name}: lasts {recorded.times[-1]:g} s, more than the limit of {MAX_STEPS:,} "
                "steps; if its times are not seconds, set wind.columns: {time: {unit: ms}}"
            )
    except InputError as error:
        raise WindFileError(f"{scenario.origin}: wind.file: {error}") from None
    return recorded
