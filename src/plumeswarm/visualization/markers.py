"""The `markers` topic: robots, trails, bests, declarations, sources, wind and a status line."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from plumeswarm.core.records import Role
from plumeswarm.messages import primitives
from plumeswarm.messages.primitives import get_cloud_points, make_point
from plumeswarm.messages.topics import Message, robot_topic
from plumeswarm.messages.transforms import Pose2D
from plumeswarm.scenario import Scenario
from plumeswarm.visualization import palette
from plumeswarm.visualization.marker_primitives import (
    ADD,
    DELETE,
    MarkerType,
    Triple,
    make_line_marker,
    make_marker,
    make_marker_array,
    make_planar_points,
    make_text_marker,
)

ROLE_SHAPES = {Role.CHARGED: MarkerType.SPHERE, Role.MAIN: MarkerType.CUBE}
ROLE_BRIGHTNESS = {Role.CHARGED: 1.35, Role.MAIN: 0.65}
TRAIL_POINTS = 100
PREDICTION_HORIZON_S = 3.0
MAX_WIND_ARROWS = 100
"""A finer wind grid is drawn as streamlines instead."""
STATUS_MARGIN = 0.04
"""The status line's distance above the arena, as a fraction of the arena's longer side."""


def _predict_path(pose: Pose2D, forward: float, sideways: float, turn: float) -> list[Message]:
    """Return the path that a command (m/s, rad/s) would give over `PREDICTION_HORIZON_S`."""
    headings = pose.heading + turn * np.linspace(0, PREDICTION_HORIZON_S, 10)
    steps = complex(forward, sideways) * np.exp(1j * headings) * PREDICTION_HORIZON_S / 10
    return make_planar_points(complex(pose.x, pose.y) + np.cumsum([0, *steps]), 0.05)


class ViewConfig(NamedTuple):
    """What the markers depend on, besides the topics. Lengths are in m."""

    robot_count: int
    robot_radius: float
    task_radius: float
    extent: tuple[float, float, float, float]
    """x_min, y_min, x_max and y_max."""

    @classmethod
    def from_scenario(cls, scenario: Scenario) -> Self:
        """Return the configuration for `scenario`."""
        robots = scenario.robots
        return cls(robots.count, robots.radius, scenario.task.radius, scenario.arena.extent)

    @property
    def span(self) -> float:
        """The arena's longer side."""
        x_min, y_min, x_max, y_max = self.extent
        return max(x_max - x_min, y_max - y_min)


class MarkerBuilder:
    """Accumulates a run's messages, and builds the markers that show its current state."""

    def __init__(self, config: ViewConfig) -> None:
        self._config = config
        self._latest: dict[str, Message] = {}
        self._trails: dict[int, deque[Message]] = defaultdict(lambda: deque(maxlen=TRAIL_POINTS))
        self._declarations: list[Message] = []
        self._false_declarations: list[Message] = []
        self._replayed_commands: dict[int, Triple] = {}
        self._replayed_declarations: list[Message] = []
        self._start_ns: int | None = None
        self._time_ns, self._is_waiting = 0, False
        indices = range(config.robot_count)
        self.state_topics = ["run/info", "truth/sources", "truth/wind"]
        """Topics of which only the latest message matters."""
        self.state_topics += [robot_topic(i, name) for i in indices for name in ("pose", "beacon")]
        self.event_topics = ["truth/events", *(robot_topic(i, "declaration") for i in indices)]
        """Topics of which every message matters."""

    def on_message(self, topic: str, message: Message) -> None:
        """Store a message on one of `state_topics` or `event_topics`."""
        if topic.endswith("/declaration"):
            self._declarations.append(message.point)
        elif topic == "run/info":
            info = json.loads(message.data)
            self._start_ns, self._is_waiting = int(info.get("start_ns", 0)), "waiting" in info
        elif topic != "truth/events":
            self._latest[topic] = message
        elif (event := json.loads(message.data))["event"] == "false":
            self._false_declarations.append(make_point(event["x"], event["y"]))

    def add_replayed_output(
        self, index: int, command: Triple, declared: tuple[float, float] | None
    ) -> None:
        """Store the command and declaration of robot `index`'s replayed controller."""
        self._replayed_commands[index] = command
        if declared:
            self._replayed_declarations.append(make_point(*declared))

    def make_markers(self) -> Message:
        """Return the MarkerArray of the current state, and extend each robot's trail."""
        indices = range(self._config.robot_count)
        markers = [marker for index in indices for marker in self._make_robot_markers(index)]
        return make_marker_array([*markers, *self._make_world_markers(), *self._make_status()])

    def _make_robot_markers(self, index: int) -> Iterator[Message]:
        if (pose_message := self._latest.get(robot_topic(index, "pose"))) is None:
            return
        pose, span = Pose2D(*primitives.get_planar_pose(pose_message.pose.pose)), self._config.span
        self._time_ns = max(self._time_ns, primitives.get_stamp_ns(pose_message))
        beacon_message = self._latest.get(robot_topic(index, "beacon"))
        beacon = get_cloud_points(beacon_message)[0] if beacon_message else defaultdict(int)
        colour, role = palette.get_niche_colour(int(beacon["niche"])), beacon["role"]
        shade = [min(1.0, channel * ROLE_BRIGHTNESS.get(role, 1.0)) for channel in colour]
        width, shape = 2 * self._config.robot_radius, ROLE_SHAPES.get(role, MarkerType.CYLINDER)
        body_scale, arrow_scale = (width, width, width / 2), (width, width / 6, width / 6)
        yield make_marker("robots", index, shape, body_scale, shade, (*pose, width / 4))
        yield make_marker(
            "headings", index, MarkerType.ARROW, arrow_scale, shade, (*pose, width / 2)
        )
        offset = width / 3 + span / 70
        label_position = pose.x + offset, pose.y + offset, width
        yield make_text_marker("labels", index, str(index), span / 35, palette.TEXT, label_position)
        if beacon_message:
            ppm = np.format_float_positional(beacon["gas"], 3, False, False, "-")
            text, at = f"{ppm}ppm", (pose.x, pose.y - 2 * offset, width)
            yield make_text_marker("gas", index, text, span / 50, palette.TEXT, at)
        if index in self._replayed_commands:
            path = _predict_path(pose, *self._replayed_commands[index])
            yield make_line_marker(
                "replayed", index, MarkerType.LINE_STRIP, width / 6, palette.REPLAYED, path
            )
        trail = self._trails[index]
        trail.append(make_point(pose.x, pose.y))
        if len(trail) > 1:
            yield make_line_marker(
                "trails", index, MarkerType.LINE_STRIP, span / 500, (*colour, 0.6), trail
            )
        best = float(beacon["best_x"]), float(beacon["best_y"]), 0.0, span / 160
        action = ADD if beacon["best"] > 0 else DELETE
        scale = (span / 80,) * 3
        yield make_marker("bests", index, MarkerType.SPHERE, scale, colour, best, action=action)

    def _make_world_markers(self) -> Iterator[Message]:
        diameter, size = 2 * self._config.task_radius, self._config.span / 60
        if sources := self._latest.get("truth/sources"):
            for index, row in enumerate(get_cloud_points(sources)):
                colour, pose = (
                    palette.FOUND if row["found"] else palette.SOURCE,
                    (*row.item()[:2], 0),
                )
                disc_scale, disc_colour = (diameter, diameter, 0.01), (*colour, 0.4)
                yield make_marker(
                    "sources", index, MarkerType.CYLINDER, disc_scale, disc_colour, pose
                )
                yield make_marker(
                    "release points",
                    index,
                    MarkerType.SPHERE,
                    (size,) * 3,
                    colour,
                    (*pose, float(row["z"])),
                )
        for namespace, points, colour, factor in (
            ("declarations", self._declarations, palette.FOUND, 1.0),
            ("false declarations", self._false_declarations, palette.FALSE_DECLARATION, 1.2),
            ("replayed declarations", self._replayed_declarations, palette.REPLAYED, 0.8),
        ):
            if points:
                scale = (factor * size,) * 3
                yield make_marker(namespace, 0, MarkerType.CUBE_LIST, scale, colour, points=points)
        if (wind := self._latest.get("truth/wind")) and 0 < wind.width <= MAX_WIND_ARROWS:
            yield self._make_wind_arrows(wind)

    def _make_wind_arrows(self, wind: Message) -> Message:
        rows, span = get_cloud_points(wind), self._config.span
        tail, arrow = rows["x"] + 1j * rows["y"], rows["u"] + 1j * rows["v"]
        arrow = arrow * span / 16 / max(float(abs(arrow).max()), 1e-6)
        tip = tail + arrow
        ends = [tail, tip, tip, tip - arrow * (0.3 + 0.15j), tip, tip - arrow * (0.3 - 0.15j)]
        points = make_planar_points(np.column_stack(ends))
        return make_line_marker("wind", 0, MarkerType.LINE_LIST, span / 600, palette.WIND, points)

    def _make_status(self) -> Iterator[Message]:
        """Yield the run's time and its count of found sources, above the arena."""
        if self._start_ns is None and self._time_ns:
            self._start_ns = self._time_ns
        seconds = max(0, self._time_ns - (self._start_ns or 0)) / 1e9
        texts = ["unarmed" if self._is_waiting else f"t={seconds:.0f}s"]
        if (sources := self._latest.get("truth/sources")) and sources.width:
            texts.append(f"found:{get_cloud_points(sources)['found'].sum():.0f}/{sources.width}")
        (x_min, _, x_max, y_max), span = self._config.extent, self._config.span
        for index, text in enumerate(texts):
            at = (x_min + x_max) / 2 + (index - 0.5) * span / 4, y_max + STATUS_MARGIN * span, 0.0
            yield make_text_marker("status", index, text, span / 28, palette.TEXT, at)
