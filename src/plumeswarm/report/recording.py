"""A recorded run in memory: all readings as arrays, and a sample of the large messages."""

import dataclasses
import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from plumeswarm.bags.bag_message import BagMessage
from plumeswarm.bags.run_reader import RunBag, split_topic
from plumeswarm.bags.storage_reader import FractionCallback
from plumeswarm.jit.decorators import Array
from plumeswarm.messages import olfaction, primitives
from plumeswarm.messages.external_robot import ExternalRobot
from plumeswarm.messages.grids import validate_grid, widen_float32
from plumeswarm.messages.topics import Message, robot_topic
from plumeswarm.report.events import Event
from plumeswarm.report.topic_series import COLUMNS, MAX_MAGNITUDE, TopicSeries
from plumeswarm.utils.errors import InputError

MAX_PENDING_MESSAGES = 100_000
"""Messages that may wait to be decoded in bulk."""
MAX_PLUME_FRAMES, MAX_BELIEF_FRAMES = 500, 1_500
"""The limit on beliefs is for all robots together."""
MAX_WIND_FRAMES = 64
MAX_STAMP_OFFSET_S = 1e6
"""A stamp this far from the median is from another clock."""


class Decimator:
    """Keeps at most `max_count` evenly spaced messages of a stream of unknown length."""

    def __init__(self, max_count: int) -> None:
        self.messages: list[BagMessage] = []
        self._max_count, self._stride, self._count = max(max_count, 8), 1, 0

    def add_message(self, bag_message: BagMessage) -> None:
        """Keep `bag_message` if it falls on the current stride."""
        if self._count % self._stride == 0:
            self.messages.append(bag_message)
            if len(self.messages) > self._max_count:
                self.messages, self._stride = self.messages[::2], 2 * self._stride
        self._count += 1


@dataclasses.dataclass
class RobotTrack:
    """One robot's messages. Each of `series` has a row per message, with the time first."""

    series: dict[str, Array]
    beliefs: list[tuple[float, Message]]

    def sample_series(self, name: str, times: Array, max_age: float = math.inf) -> Array:
        """Return the latest values of `name` at `times`; NaN if none is within `max_age` s."""
        rows = self.series[name]
        padded = np.vstack([np.full(rows.shape[1], np.nan), rows])
        latest = padded[np.searchsorted(rows[:, 0], times + 1e-9, side="right")]
        return np.where((times - latest[:, 0] <= max_age)[:, None], latest[:, 1:], np.nan)

    def get_gap_threshold(self, name: str) -> float:
        """Return the longest interval (s) that is not a gap: 2.5 of the topic's median periods."""
        times = self.series[name][:, 0]
        return max(0.25, 2.5 * float(np.median(np.diff(times)))) if times.size > 1 else 1.0


class Recording:
    """Times are seconds from the run's start, or with no `run/info` from the first reading."""

    def __init__(self, bag: RunBag, on_progress: FractionCallback = lambda fraction: None) -> None:
        self.bag, self.info = bag, bag.info
        self.result: dict[str, Any] | None = None
        self.walls: Message = None
        self.sources: Array | None = None
        """Rows of x and y, if they are known."""
        self.source_heights = np.zeros(0)
        self.truth: list[BagMessage] = []
        self.events: list[Event] = []
        robot_count = max(1, len(bag.robot_indices))
        self._series = {index: self._make_series(index, robot_count) for index in bag.robot_indices}
        self._beliefs = {
            index: Decimator(MAX_BELIEF_FRAMES // robot_count) for index in bag.robot_indices
        }
        self._plumes = Decimator(MAX_PLUME_FRAMES)
        self._winds = Decimator(MAX_WIND_FRAMES)
        self._status_changes: list[tuple[int, str, str]] = []
        self._statuses: dict[str, Any] = {}
        handlers = {topic: handler for topic in bag.topics if (handler := self._get_handler(topic))}
        for bag_message in bag.read_messages(handlers.__contains__, on_progress):
            try:
                handlers[bag_message.topic](bag_message)
            except InputError:
                raise
            except Exception:  # `skip_decode_errors` is too slow for every message
                bag.count_decode_error(bag_message.topic)
        rows = {
            index: {name: series.to_arrays() for name, series in self._series.pop(index).items()}
            for index in bag.robot_indices
        }
        self.start_ns, self._middle_ns = self._find_time_origin(rows)
        self.tracks = {
            index: self._make_track(index, rows.pop(index)) for index in bag.robot_indices
        }
        ends = [
            rows[-1, 0]
            for track in self.tracks.values()
            for rows in track.series.values()
            if rows.size
        ]
        self.duration = float(max(ends, default=0.0))
        self.plumes = self.decode_messages(self._plumes.messages, _get_plume_points)
        self.wind_field = _average_winds(self.decode_messages(self._winds.messages, _get_winds))
        """The time mean of `truth/wind`: records of x, y (m) and u, v (m/s), or None."""
        for time_ns, event_name, text in self._status_changes:
            self.events.append(Event(max(0.0, self.to_seconds(time_ns)), event_name, text=text))
        if self.info.physical and self.sources is not None and not self.sources.size:
            self.sources = None

    def to_seconds(self, time_ns: Any) -> Any:
        """Return a stamp, or an array of stamps, as seconds from the run's start."""
        return (time_ns - self.start_ns) / 1e9

    def decode_messages(
        self, bag_messages: list[BagMessage], convert: Callable[[Message], Any]
    ) -> list[Any]:
        """Return the time (s) and `convert(message)` of each valid message, in time order."""
        pairs = []
        for bag_message in sorted(bag_messages, key=lambda bag_message: bag_message.time_ns):
            if self._is_in_run(bag_message.time_ns):
                with self.bag.skip_decode_errors(bag_message.topic):
                    pairs.append(
                        (
                            self.to_seconds(bag_message.time_ns),
                            convert(bag_message.decode_message()),
                        )
                    )
        return pairs

    def _get_handler(self, topic: str) -> Callable[[BagMessage], None] | None:
        index, name = split_topic(topic)
        if index is None:
            return {
                "map": self._on_map,
                "plume": self._plumes.add_message,
                "truth/wind": self._winds.add_message,
                "truth/poses": self.truth.append,
                "truth/sources": self._on_sources,
                "truth/events": self._on_event,
                "run/result": self._on_result,
                "swarm/state": self._on_state,
                "/diagnostics": self._on_diagnostics,
            }.get(topic)
        if name in COLUMNS:
            return self._series[index][name].add_message
        return self._beliefs[index].add_message if name == "belief" else None

    def _make_series(self, index: int, robot_count: int) -> dict[str, TopicSeries]:
        bag, robot = self.bag, ExternalRobot(index)
        batch_size = min(2000, MAX_PENDING_MESSAGES // (robot_count * len(COLUMNS)))
        if bag.get_message_type(robot_topic(index, "wind")) == olfaction.ANEMOMETER:
            batch_size = 1  # each needs the heading of the pose before it
        return {
            name: TopicSeries(robot, name, batch_size, bag.count_decode_error) for name in COLUMNS
        }

    def _on_map(self, bag_message: BagMessage) -> None:
        self.walls = validate_grid(bag_message.decode_message())

    def _on_sources(self, bag_message: BagMessage) -> None:
        rows = primitives.get_cloud_points(bag_message.decode_message())
        points = _check_magnitude(widen_float32(np.column_stack([rows[axis] for axis in "xyz"])))
        self.sources, self.source_heights = points[:, :2], points[:, 2]

    def _on_event(self, bag_message: BagMessage) -> None:
        event = json.loads(bag_message.decode_message().data)
        if event["event"] not in ("ignored", "declared"):
            time, x, y = (
                float(_check_magnitude(event[name])) if name in event else None
                for name in ("time", "x", "y")
            )
            position = (None, None) if x is None or y is None else (x, y)
            self.events.append(
                Event(time or 0.0, str(event["event"]), int(event["robot"]), *position)
            )

    def _on_result(self, bag_message: BagMessage) -> None:
        self.result = self.result or dict(json.loads(bag_message.decode_message().data))

    def _on_state(self, bag_message: BagMessage) -> None:
        armed = bool(json.loads(bag_message.decode_message().data)["armed"])
        if armed != self._statuses.get("", False):
            self._status_changes.append((bag_message.time_ns, "armed" if armed else "disarmed", ""))
        self._statuses[""] = armed

    def _on_diagnostics(self, bag_message: BagMessage) -> None:
        for status in bag_message.decode_message().status:
            if status.level != self._statuses.get(f"/{status.name}", primitives.OK):
                event_name = {primitives.OK: "recovered", primitives.WARN: "warning"}.get(
                    status.level, "error"
                )
                self._status_changes.append(
                    (bag_message.time_ns, event_name, f"{status.name}: {status.message}")
                )
            self._statuses[f"/{status.name}"] = status.level

    def _find_time_origin(self, rows: dict[int, dict[str, tuple[Array, Array]]]) -> tuple[int, int]:
        """Return the run's first stamp and its median stamp, in ns."""
        parts = [stamps for robot in rows.values() for stamps, _ in robot.values()]
        stamps = np.concatenate([np.zeros(0, np.int64), *parts])
        if not stamps.size:
            return self.info.start_ns, self.info.start_ns
        middle = int(np.sort(stamps)[stamps.size // 2])
        if self.info.scenario and 0 <= middle - self.info.start_ns < MAX_STAMP_OFFSET_S * 1e9:
            return self.info.start_ns, middle
        return int(stamps[abs(stamps - middle) < MAX_STAMP_OFFSET_S * 1e9].min()), middle

    def _is_in_run(self, time_ns: Any) -> Any:
        return (time_ns >= self.start_ns) & (time_ns - self._middle_ns < MAX_STAMP_OFFSET_S * 1e9)

    def _make_track(self, index: int, rows: dict[str, tuple[Array, Array]]) -> RobotTrack:
        series = {
            name: np.column_stack([self.to_seconds(stamps), values])[self._is_in_run(stamps)]
            for name, (stamps, values) in rows.items()
        }
        return RobotTrack(
            series, self.decode_messages(self._beliefs.pop(index).messages, validate_grid)
        )


def _check_magnitude(values: Any) -> Array:
    numbers = np.asarray(values, float)
    if not (abs(numbers) <= MAX_MAGNITUDE).all():
        raise ValueError(f"a value is NaN or exceeds {MAX_MAGNITUDE:g}")
    return numbers


def _get_winds(wind: Message) -> Array:
    rows = primitives.get_cloud_points(wind)
    _check_magnitude([rows[name] for name in ("x", "y", "u", "v")])
    return rows


def _average_winds(frames: list[tuple[float, Array]]) -> Array | None:
    if not frames:
        return None
    mean = frames[0][1].copy()
    for name in "u", "v":
        mean[name] = np.mean([rows[name] for _, rows in frames if rows.shape == mean.shape], axis=0)
    return mean


def _get_plume_points(plume: Message) -> Array:
    rows = primitives.get_cloud_points(plume)
    _check_magnitude([rows[name] for name in ("x", "y", "z", "radius", "ppm")])
    return rows
