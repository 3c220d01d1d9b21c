"""A recording sampled at evenly spaced frames, for the page and the animation."""

import math
from collections.abc import Iterable

import numpy as np

from plumeswarm.jit.decorators import Array
from plumeswarm.messages.grids import get_grid_extent
from plumeswarm.report.gas_map import Extent
from plumeswarm.report.recording import Recording, RobotTrack
from plumeswarm.report.rescoring import RunOutcome
from plumeswarm.visualization import palette
from plumeswarm.visualization.streamlines import make_free_space_test, trace_streamlines

MAX_FRAMES = 2400
MAX_ROBOT_FRAMES = 80_000
"""The limit on robots times frames, which bounds the size of the page."""
PLUME_PIXELS = 200
DECADES = 3
"""The range of concentration that the colour scales cover."""


def _compute_extent(recording: Recording, sources: Array) -> Extent:
    if recording.walls is not None:
        return get_grid_extent(recording.walls)
    points = np.vstack(
        [sources, *(track.series["pose"][:, 1:3] for track in recording.tracks.values())]
    )
    low, high = (points.min(axis=0), points.max(axis=0)) if points.size else np.zeros((2, 2))
    half_size = np.maximum((high - low) * 0.55, max(0.5, (high - low).max() / 5)) + 0.25
    x, y = (low + high) / 2
    return x - half_size[0], y - half_size[1], x + half_size[0], y + half_size[1]


def _compute_gas_peaks(track: RobotTrack, times: Array) -> Array:
    """Return the highest reading (ppm) since the previous frame, so that no peak is lost."""
    peaks, rows = (
        track.sample_series("gas", times, track.get_gap_threshold("gas")).mean(axis=1),
        track.series["gas"],
    )
    frames = np.searchsorted(times, rows[:, 0] - 1e-9).clip(max=times.size - 1)
    np.fmax.at(peaks, frames, rows[:, 1:].mean(axis=1))
    return peaks


def format_ticks(values: Iterable[float]) -> list[str]:
    """Return `values` as labels with two significant digits and no exponent."""
    return [np.format_float_positional(value, 2, False, False, "-") for value in values]


class SampledRun:
    """Arrays are [robot, frame, ...], and NaN where a robot's data is missing."""

    def __init__(self, recording: Recording, outcome: RunOutcome) -> None:
        self.recording, self.outcome = recording, outcome
        self.extent = _compute_extent(recording, outcome.sources)
        tracks = list(recording.tracks.values())
        max_frames = min(MAX_FRAMES, MAX_ROBOT_FRAMES // max(1, len(tracks)))
        frame_count = max(
            [2, *(min(max_frames, len(rows)) for track in tracks for rows in track.series.values())]
        )
        self.times = times = np.linspace(0, max(recording.duration, 1e-3), frame_count)

        def sample_tracks(name: str, columns: int, ignore_gaps: bool = False) -> Array:
            rows = [
                track.sample_series(
                    name, times, math.inf if ignore_gaps else track.get_gap_threshold(name)
                )
                for track in tracks
            ]
            return np.reshape(rows, (len(tracks), frame_count, columns))

        self.poses, self.wind = sample_tracks("pose", 3), sample_tracks("wind", 2)
        self.beacons = sample_tracks("beacon", 5, ignore_gaps=True)
        self.gas = np.reshape(
            [_compute_gas_peaks(track, times) for track in tracks], (len(tracks), frame_count)
        )
        self.gas_range = self._compute_gas_range()
        self._min_plume_ppm = (recording.info.threshold or 1.0) / 3
        self.plume_ticks = format_ticks(self._min_plume_ppm * 10.0 ** np.arange(DECADES + 1))
        """Labels in ppm, from the shade 0 to the shade 1 of `rasterize_plume`."""
        winds = self.wind[np.isfinite(self.wind[..., 0])]
        self.mean_wind = complex(*winds.mean(axis=0)) if winds.size else 0j
        """The mean of the robots' wind readings, in m/s."""
        self.streamlines = self._trace_streamlines()

    def list_legend_entries(self) -> list[tuple[str, palette.Colour, str]]:
        """Return the shape, colour and label of each symbol that occurs in this run."""
        event_names, find_times = {e.event for e in self.outcome.events}, self.outcome.find_times
        entries = [
            ("disc", palette.NO_NICHE, "robot", True),
            ("star", palette.SOURCE, "source", find_times),
            ("star", palette.FOUND, "found", any(time is not None for time in find_times)),
            ("diamond", palette.FOUND, "declared", "declared" in event_names),
            ("diamond", palette.FALSE_DECLARATION, "false", "false" in event_names),
        ]
        return [(shape, colour, label) for shape, colour, label, occurs in entries if occurs]

    def _trace_streamlines(self) -> list[Array]:
        """Return the mean wind's streamlines among walls. In the open, `mean_wind` says as much."""
        walls, wind_field = self.recording.walls, self.recording.wind_field
        if wind_field is None or walls is None or self.recording.info.is_open_arena:
            return []
        return trace_streamlines(wind_field, make_free_space_test(walls.data != 0, self.extent))

    def _compute_gas_range(self) -> tuple[float, float]:
        """Return the powers of ten (ppm) between which readings are drawn."""
        positive_gas = self.gas[self.gas > 0]
        max_power = math.ceil(math.log10(positive_gas.max()) + 1e-9) if positive_gas.size else 1
        min_power = (
            math.floor(math.log10(positive_gas.min())) if positive_gas.size else max_power - DECADES
        )
        return 10.0 ** max(min_power, max_power - DECADES - 1), 10.0**max_power

    def rasterize_plume(self, points: Array) -> Array:
        """Return the ppm at sensor height on a log scale from 0 to 1, as [row, column]."""
        x_min, y_min, x_max, y_max = self.extent
        pixel_size = max(x_max - x_min, y_max - y_min) / PLUME_PIXELS
        variances = points["radius"].astype(np.float32) ** 2
        widened_variances = np.maximum(variances, np.float32(0.4 * pixel_size**2))  # to a pixel
        peaks, height = (
            points["ppm"] * variances / widened_variances,
            self.recording.info.sensor_height,
        )
        if height is not None and points.size and np.ptp(points["z"]):  # 2D gas has one z
            peaks *= np.exp((points["z"] - height) ** 2 / (-2 * variances.clip(1e-12)))

        def compute_profile(name: str, low: float, high: float) -> Array:
            count = max(1, round((high - low) / pixel_size))
            centres = (low + (np.arange(count) + 0.5) * (high - low) / count).astype(np.float32)
            exponent = np.square(centres[:, None] - np.ascontiguousarray(points[name]))
            exponent *= -0.5 / widened_variances
            exponent.clip(-30, out=exponent)  # denormal numbers would slow the product
            return np.exp(exponent, out=exponent)

        y_profile = compute_profile("y", y_min, y_max) * peaks
        ppm = y_profile @ compute_profile("x", x_min, x_max).T
        return (np.log10(np.fmax(ppm / self._min_plume_ppm, 1)) / DECADES).clip(0, 1)
