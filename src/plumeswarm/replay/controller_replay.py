"""Controllers that run on a bag's readings. Their commands are compared, never published."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plumeswarm.bags.bag_message import BagMessage
from plumeswarm.bags.run_reader import RunBag, split_topic
from plumeswarm.control.strategy import Strategy
from plumeswarm.jit.decorators import Array
from plumeswarm.messages import primitives, robot
from plumeswarm.messages.external_robot import ExternalRobot
from plumeswarm.messages.topics import Message, robot_topic
from plumeswarm.runtime.controller import RobotController
from plumeswarm.scenario import Scenario

READINGS = ("pose", "gas", "wind")
OUTPUTS = ("cmd_vel", "declaration")
POSE_TIMEOUT_NS = 10**9
"""A robot that was not in lock step is not stepped while its pose is older than this."""
TOLERANCE = 1e-6
_DELIVERY_FIELDS = ("time", "id", "source_x", "source_y")


class ControllerOutput(NamedTuple):
    """A controller's command and declaration in one step."""

    command: tuple[float, float, float]
    """Forward and sideways in m/s, and the turn in rad/s."""
    declared: tuple[float, float] | None


class ReplayStep(NamedTuple):
    """One step of one robot. `recorded` is None if the bag has no command for it."""

    time: float
    robot: int
    replayed: ControllerOutput
    recorded: ControllerOutput | None

    @property
    def is_mismatch(self) -> bool:
        """Whether the replayed and recorded outputs differ by more than `TOLERANCE`."""
        if self.recorded is None:
            return False
        replayed, recorded = (
            (*output.command, *(output.declared or ())) for output in (self.replayed, self.recorded)
        )
        return len(replayed) != len(recorded) or not math.dist(replayed, recorded) <= TOLERANCE


def _parse_output(messages: dict[str, Message]) -> ControllerOutput | None:
    if "cmd_vel" not in messages:
        return None
    point = messages["declaration"].point if "declaration" in messages else None
    return ControllerOutput(
        robot.get_twist_velocity(messages["cmd_vel"]), point and (point.x, point.y)
    )


class ControllerReplay:
    """Steps a controller for each robot. Feed it a bag's messages in time order, and then None.

    A robot with a `heard` topic repeats its recorded steps exactly. Any other is free-running: it
    steps every `task.dt` on its latest readings, and hears every beacon. `as_recorded` means that
    `strategy` is the recorded one, so the recorded beacons are valid for it. Otherwise each
    delivered beacon is replaced with the one that its sender's replayed controller produced.
    """

    def __init__(
        self, bag: RunBag, scenario: Scenario, strategy: Strategy, seed: int, as_recorded: bool
    ) -> None:
        self.strategy, self._beacon_size = strategy, strategy.beacon.itemsize
        self._bag, self._scenario, self._as_recorded = bag, scenario, as_recorded
        indices = [index for index in bag.robot_indices if robot_topic(index, "pose") in bag.topics]
        self._controllers = {
            index: RobotController(scenario, strategy, index, seed) for index in indices
        }
        free_running_indices = [
            index for index in indices if robot_topic(index, "heard") not in bag.topics
        ]
        offset = scenario.sensors.gas.separation / 2
        self._free_running = {index: ExternalRobot(index, offset) for index in free_running_indices}
        self._pose_times_ns: dict[int, int] = {}
        self._inbox: dict[int, dict[str, Message]] = defaultdict(dict)
        history_length = math.ceil(scenario.radio.delay / scenario.task.dt) + 100
        self._sent_beacons: dict[int, deque[tuple[float, Array]]] = defaultdict(
            lambda: deque(maxlen=history_length)
        )
        self._start_ns = bag.info.start_ns if bag.info.scenario else None
        self._now_ns, self._tick_ns = 0, self._start_ns or 0
        inputs = robot.get_input_names(len(scenario.sensors.sonar.angles_deg))
        self.topics = {robot_topic(n, name) for n in indices for name in (*inputs, *OUTPUTS)}
        """The topics that `feed_message` needs."""

    def feed_message(self, bag_message: BagMessage | None) -> list[ReplayStep]:
        """Store `bag_message`, and return the steps that are complete before its time."""
        steps = []
        if bag_message is None or bag_message.time_ns > self._now_ns:
            until_ns = self._now_ns + 1 if bag_message is None else bag_message.time_ns
            steps = [*self._run_lockstep_steps(), *self._run_free_steps(until_ns)]
            self._now_ns = until_ns
        if bag_message and bag_message.time_ns == self._now_ns and bag_message.topic in self.topics:
            with self._bag.skip_decode_errors(bag_message.topic):
                self._store_message(bag_message)
        return steps

    def _store_message(self, bag_message: BagMessage) -> None:
        (index, name), message = split_topic(bag_message.topic), bag_message.decode_message()
        assert index is not None
        if name == "heard":
            primitives.get_cloud_points(message)[list(_DELIVERY_FIELDS)]  # raises if malformed
        elif name == "gas" and index not in self._free_running:
            primitives.get_cloud_points(message)["ppm"][0]
        if index not in self._free_running or name not in READINGS:
            self._inbox[index][name] = message
        elif self._free_running[index].on_message(name, message) and name == "pose":
            self._pose_times_ns[index] = bag_message.time_ns
        if self._start_ns is None and name == "pose":
            self._start_ns = self._tick_ns = bag_message.time_ns

    def _run_lockstep_steps(self) -> Iterator[ReplayStep]:
        for index in sorted(self._inbox.keys() - self._free_running.keys()):
            messages, controller = self._inbox.pop(index), self._controllers[index]
            is_skipped = (
                "cmd_vel" not in messages and robot_topic(index, "beacon") in self._bag.topics
            )
            if not is_skipped and messages.keys() >= set(controller.inputs):
                inputs = {name: messages[name] for name in controller.inputs}
                if not self._as_recorded or messages["heard"].point_step != self._beacon_size:
                    inputs["heard"] = self._substitute_beacons(messages["heard"])
                yield self._step_controller(index, self._now_ns, inputs, messages)

    def _run_free_steps(self, until_ns: int) -> Iterator[ReplayStep]:
        dt_ns = self._scenario.task.dt_ns
        while self._pose_times_ns and self._tick_ns < until_ns:
            active_indices = [
                n
                for n, pose_time_ns in sorted(self._pose_times_ns.items())
                if self._tick_ns - pose_time_ns <= POSE_TIMEOUT_NS
            ]
            heard = self._make_beacon_cloud(
                [sent[-1][1] for sent in self._sent_beacons.values() if sent]
            )
            for index in active_indices:
                if (
                    "gas" in self._free_running[index].latest
                    and self._pose_times_ns[index] <= self._tick_ns
                ):
                    inputs, messages = (
                        self._make_latest_inputs(index) | {"heard": heard},
                        self._inbox[index],
                    )
                    yield self._step_controller(index, self._tick_ns, inputs, messages)
                    messages.pop("declaration", None)
            self._tick_ns += dt_ns * (
                1 if active_indices else math.ceil((until_ns - self._tick_ns) / dt_ns)
            )
        if not self._pose_times_ns:
            self._tick_ns += dt_ns * max(0, -((self._tick_ns - until_ns) // dt_ns))

    def _make_latest_inputs(self, index: int) -> dict[str, Message]:
        """Return a free-running robot's inputs. Defaults: the scenario's wind, and no echo."""
        wind, external_robot = self._scenario.wind, self._free_running[index]
        direction = math.radians(wind.towards_deg)
        external_robot.latest.setdefault(
            "wind", (wind.speed * math.cos(direction), wind.speed * math.sin(direction))
        )
        inputs = {
            name: external_robot.make_reading_message(name, self._tick_ns) for name in READINGS
        }
        for sonar_index in range(len(self._scenario.sensors.sonar.angles_deg)):
            no_echo = robot.make_range_message(
                self._tick_ns, index, sonar_index, math.inf, math.inf
            )
            inputs[f"range_{sonar_index}"] = self._inbox[index].get(f"range_{sonar_index}", no_echo)
        return inputs

    def _make_beacon_cloud(self, beacons: list[Array]) -> Message:
        rows = np.concatenate([np.zeros(0, np.uint8), *beacons]).view(self.strategy.beacon)
        return primitives.make_point_cloud(primitives.make_header(0), rows)

    def _substitute_beacons(self, heard: Message) -> Message:
        beacons = []
        for time, sender, x, y in primitives.get_cloud_points(heard)[
            list(_DELIVERY_FIELDS)
        ].tolist():
            if sender == robot.REFEREE_ID:
                find_row = np.zeros(1, self.strategy.beacon)
                find_row["id"], find_row["source_x"], find_row["source_y"] = sender, x, y
                beacons.append(find_row.view(np.uint8))
            else:
                sent = next(
                    (
                        beacon
                        for sent_time, beacon in reversed(self._sent_beacons[sender])
                        if sent_time <= time
                    ),
                    None,
                )
                beacons += [] if sent is None else [sent]
        return self._make_beacon_cloud(beacons)

    def _step_controller(
        self, index: int, time_ns: int, inputs: dict[str, Message], messages: dict[str, Message]
    ) -> ReplayStep:
        controller = self._controllers[index]
        controller.start_ns = self._start_ns or 0
        time, outputs = (
            (time_ns - controller.start_ns) / 1e9,
            dict(controller.step(time_ns, inputs)),
        )
        self._sent_beacons[index].append((time, outputs["beacon"].data))
        replayed = _parse_output(outputs)
        assert replayed
        return ReplayStep(time, index, replayed, _parse_output(messages))
