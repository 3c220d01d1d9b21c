"""Replay options, and the controllers and display frames that they select."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from plumeswarm.bags.bag_message import BagMessage
from plumeswarm.bags.run_reader import RunBag, split_topic
from plumeswarm.bags.storage_reader import FractionCallback
from plumeswarm.control.strategy import Strategy
from plumeswarm.messages.external_robot import ExternalRobot
from plumeswarm.messages.grids import get_grid_extent, validate_grid
from plumeswarm.messages.topics import robot_topic, serialise_message
from plumeswarm.replay.controller_replay import ControllerReplay, ReplayStep
from plumeswarm.scenario import Scenario, load_scenario
from plumeswarm.scenario.loader import STRATEGY_SUFFIXES, parse_overrides
from plumeswarm.strategies.registry import list_strategy_names, resolve_strategy
from plumeswarm.utils.errors import InputError
from plumeswarm.visualization.markers import MarkerBuilder, ViewConfig

MAX_WAIT_S = 5.0
"""A longer gap in the bag is shortened to this."""
DEFAULT_EXTENT = (0.0, 0.0, 10.0, 10.0)
"""m, for a bag that has no `map`."""


@dataclasses.dataclass(frozen=True)
class ReplayRequest:
    """The options of `plumeswarm replay`."""

    bag: Path
    rate: float = 1.0
    strategy: str | None = None
    scenario: str | None = None
    overrides: Sequence[str] = ()
    fleet: Path | None = None
    namespace: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.rate < math.inf:
            raise InputError(f"rate: must be 0 (as fast as possible) or more, got {self.rate}")
        if (self.scenario or self.overrides) and not self.strategy:
            raise InputError("strategy: is required with a scenario or overrides")


def _get_recorded_source(bag: RunBag) -> str:
    """Return the name or path from which the run loaded its strategy. Never load it."""
    section = bag.info.scenario.get("strategy")
    return str(section.get("name", "")) if isinstance(section, dict) else ""


def _load_scenario_and_strategy(bag: RunBag, request: ReplayRequest) -> tuple[Scenario, Strategy]:
    """Return the scenario and `request.strategy`, with the recorded parameters if the bag ran it.

    The bag supplies parameter values only. The name, and so the code, is always the caller's.
    """
    info, name, recorded_source = bag.info, request.strategy or "", _get_recorded_source(bag)
    if not (request.scenario or info.scenario):
        raise InputError(f"{bag.path}: has no run/info; give the arena and robots with --scenario")
    overrides: dict[str, object] = {}
    if request.scenario:
        overrides["robots.count"] = max(bag.robot_indices) + 1
    if not recorded_source.lower().endswith(STRATEGY_SUFFIXES):
        if name == info.strategy_name:
            overrides["strategy"] = info.strategy | {"name": name}
    elif Path(name).name == Path(recorded_source).name:
        overrides["strategy"] = info.scenario["strategy"] | {"name": name}
    elif name == info.strategy_name and name not in list_strategy_names():
        raise InputError(
            f"strategy: the bag's '{name}' came from {recorded_source}, and a bag never chooses "
            "code to run; if you trust that file, pass it as the strategy"
        )
    overrides |= parse_overrides(request.overrides)
    scenario = load_scenario(request.scenario or info.scenario, overrides, name)
    return scenario, resolve_strategy(scenario)


def make_controller_replay(bag: RunBag, request: ReplayRequest) -> ControllerReplay:
    """Return controllers for the bag's robots, running `request.strategy`."""
    if not any(robot_topic(index, "pose") in bag.topics for index in bag.robot_indices):
        raise InputError(f"{bag.path}: has no robot's pose, so there is nothing to replay")
    scenario, strategy = _load_scenario_and_strategy(bag, request)
    if max(bag.robot_indices) >= scenario.robots.count:
        raise InputError(f"{bag.path}: robots.count: the bag has a robot_{max(bag.robot_indices)}")
    description = {"name": strategy.name, **strategy.params.model_dump(mode="json")}
    sources = scenario.strategy.name, _get_recorded_source(bag)
    has_file = any(source.lower().endswith(STRATEGY_SUFFIXES) for source in sources)
    as_recorded = description == bag.info.strategy and not has_file  # a file may have been edited
    return ControllerReplay(bag, scenario, strategy, bag.info.seed or 0, as_recorded)


def iterate_replay_steps(
    bag: RunBag, controller_replay: ControllerReplay, on_progress: FractionCallback
) -> Iterator[ReplayStep]:
    """Yield every step of `controller_replay`, without pacing."""
    for bag_message in bag.read_sorted_messages(controller_replay.topics.__contains__, on_progress):
        yield from controller_replay.feed_message(bag_message)
    yield from controller_replay.feed_message(None)


class ReplayFrame(NamedTuple):
    """The serialised display messages of one frame, and the steps since the previous one."""

    wait: float
    """Recorded seconds since the previous frame."""
    messages: dict[str, bytes]
    steps: list[ReplayStep]


def read_arena_extent(bag: RunBag) -> tuple[float, float, float, float]:
    """Return x_min, y_min, x_max and y_max (m) of the bag's first `map`, or `DEFAULT_EXTENT`."""
    if "map" in bag.topics:
        for bag_message in bag.read_messages("map".__eq__):
            with contextlib.suppress(Exception):  # playing the bag counts malformed messages
                return get_grid_extent(validate_grid(bag_message.decode_message()))
    return DEFAULT_EXTENT


class FrameGenerator:
    """Converts a bag to frames. They hold only `display_topics`, which no robot subscribes to."""

    def __init__(self, bag: RunBag, controller_replay: ControllerReplay | None) -> None:
        self._bag, self._controller_replay = bag, controller_replay
        optional_topics = [
            t for t in bag.topics if t.endswith("/belief") or t.startswith("markers/")
        ]
        self.display_topics = ["map", "plume", "markers", *optional_topics]
        self.extent = read_arena_extent(bag)
        robot_count = max(bag.robot_indices, default=-1) + 1
        config = ViewConfig(robot_count, bag.info.robot_radius, bag.info.radius, self.extent)
        self._marker_builder = MarkerBuilder(config)
        self._event_topics = set(self._marker_builder.event_topics)
        self._latest: dict[str, BagMessage] = {}
        self._steps: list[ReplayStep] = []

    def generate_frames(self, period: float) -> Iterator[ReplayFrame]:
        """Yield a frame for each `period` of recorded seconds."""
        marker_inputs = {
            *self.display_topics,
            *self._marker_builder.state_topics,
            *self._event_topics,
        } - {"markers"}
        requested_topics = marker_inputs | (
            self._controller_replay.topics if self._controller_replay else set()
        )
        frame_time_ns = last_ns = 0
        for bag_message in self._bag.read_sorted_messages(requested_topics.__contains__):
            self._steps += (
                self._controller_replay.feed_message(bag_message) if self._controller_replay else []
            )
            if bag_message.time_ns > last_ns and (
                not frame_time_ns or last_ns - frame_time_ns >= period * 1e9
            ):
                yield self._make_frame(
                    (last_ns - frame_time_ns) / 1e9 if frame_time_ns else 0.0, period
                )
                frame_time_ns = last_ns or bag_message.time_ns
            last_ns = max(last_ns, bag_message.time_ns)
            if bag_message.topic in self._event_topics:
                with self._bag.skip_decode_errors(bag_message.topic):
                    self._marker_builder.on_message(bag_message.topic, bag_message.decode_message())
            elif bag_message.topic in marker_inputs:
                self._latest[bag_message.topic] = bag_message
        self._steps += self._controller_replay.feed_message(None) if self._controller_replay else []
        yield self._make_frame((last_ns - frame_time_ns) / 1e9, period)

    def _make_frame(self, wait: float, period: float) -> ReplayFrame:
        messages: dict[str, bytes] = {}
        for topic, bag_message in self._latest.items():
            with self._bag.skip_decode_errors(topic):
                self._update_markers(bag_message)
                messages |= {topic: bag_message.data} if topic in self.display_topics else {}
        for step in self._steps:
            self._marker_builder.add_replayed_output(step.robot, *step.replayed)
        with self._bag.skip_decode_errors("markers"):
            messages["markers"] = serialise_message(self._marker_builder.make_markers())
        frame = ReplayFrame(min(wait, period + MAX_WAIT_S), messages, self._steps)
        self._latest, self._steps = {}, []
        return frame

    def _update_markers(self, bag_message: BagMessage) -> None:
        (index, name), message = split_topic(bag_message.topic), bag_message.decode_message()
        if name == "pose":
            if (external_robot := ExternalRobot(index or 0)).on_message(name, message):
                self._marker_builder.on_message(
                    bag_message.topic,
                    external_robot.make_reading_message(name, bag_message.time_ns),
                )
        elif bag_message.topic not in self.display_topics:
            self._marker_builder.on_message(bag_message.topic, message)
