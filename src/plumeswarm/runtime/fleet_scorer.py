"""Scoring and beacon relay for a physical fleet: the simulator's `World`, with measured poses."""

import dataclasses
import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from plumeswarm.core.records import READING
from plumeswarm.engine.result import Result
from plumeswarm.jit.decorators import make_record
from plumeswarm.messages import primitives, robot
from plumeswarm.messages.topics import Message, robot_topic
from plumeswarm.runtime import simulation_messages
from plumeswarm.runtime.simulation_messages import TopicMessages
from plumeswarm.scenario import Scenario
from plumeswarm.strategies.registry import resolve_strategy
from plumeswarm.world.radio import get_table_index
from plumeswarm.world.world import World

UNLOCATED_POSITION = -1e6
"""The x and y (m) of a robot that has no pose yet: out of range of every source."""


class FleetScorer:
    """Scores a run from the robots' messages. With no source to score by, it logs declarations.

    In mixed reality (`is_mixed`) it also simulates each robot's gas and wind readings.
    """

    def __init__(self, scenario: Scenario, seed: int, is_mixed: bool) -> None:
        self.strategy, count = resolve_strategy(scenario), scenario.robots.count
        self.world = World(
            scenario,
            seed,
            self.strategy.beacon.itemsize,
            external_motion=True,
            simulate_gas=is_mixed,
        )
        self.located_robots: set[int] = set()
        self.start_ns: int | None = None
        self._is_mixed, self._is_scored = is_mixed, bool(scenario.sources) or is_mixed
        self._declarations: list[dict[str, Any]] = []
        self._table_indices = [get_table_index(self.world.radio, index) for index in range(count)]
        self._undelivered_beacons = np.zeros((count, count), bool)
        self._undelivered_finds = [make_record(READING) for _ in range(count)]
        # One step now compiles every kernel that the run needs after arming.
        self.world.advance()
        list(simulation_messages.make_atmosphere_messages(0, self.world.atmosphere))
        self.world.reset(seed, [(UNLOCATED_POSITION, UNLOCATED_POSITION, 0.0)] * count)

    def start_run(self, get_time_ns: Callable[[], int]) -> TopicMessages:
        """Reset the world to the current poses, then start the clock. Return the first score."""
        self.world.reset(self.world.seed, self.world.poses)
        self.start_ns = get_time_ns()
        return self._make_score_messages()

    def on_pose(self, index: int, message: Message) -> TopicMessages:
        """Store a `pose`, and yield the robot's other inputs with the same stamp."""
        world, pose = self.world, primitives.get_planar_pose(message.pose.pose)
        if not math.isfinite(sum(pose)):
            return
        world.set_poses(pose, index, count_distance=index in self.located_robots)
        self.located_robots.add(index)
        time_ns = primitives.get_stamp_ns(message)
        is_running = self.start_ns is not None and time_ns >= self.start_ns and not world.done
        if not (is_running and world.state.poses[index].alive):
            return
        if self._is_mixed:
            reading, offset = world.readings[index], world.state.sensors.specs[index].gas_offset
            gas = robot.make_gas_message(
                time_ns, index, reading.gas_left, reading.gas_right, offset
            )
            yield robot_topic(index, "gas"), gas
            wind = robot.make_wind_message(time_ns, reading.wind_x, reading.wind_y)
            yield robot_topic(index, "wind"), wind
        find = self._undelivered_finds[index]
        beacons = world.radio.received[self._table_indices[index], self._undelivered_beacons[index]]
        heard = robot.make_heard_message(time_ns, beacons, self.strategy.beacon, find)
        self._undelivered_beacons[index], find.found = False, False
        yield robot_topic(index, "heard"), heard

    def on_beacon(self, index: int, message: Message) -> None:
        """Store a `beacon`, which is relayed at the end of this step."""
        self.world.beacons[index] = robot.get_beacon_rows(message, self.world.beacons.shape[1])[0]

    def on_declaration(self, index: int, message: Message) -> TopicMessages:
        """Store a `declaration` for this step's scoring, or yield its event if unscored."""
        x, y = message.point.x, message.point.y
        if self._is_scored:
            command = self.world.commands[index]
            command.declared, command.declared_x, command.declared_y = True, x, y
        else:
            self._declarations.append({"time": self.world.time, "robot": index, "x": x, "y": y})
            event = {"event": "declared", **self._declarations[-1]}
            yield "truth/events", primitives.make_json_message(event)

    def advance_to(self, now_ns: int) -> TopicMessages:
        """Advance by every step that has ended by `now_ns`, and yield their scores."""
        world = self.world
        while self.start_ns is not None and not world.done:
            if self.start_ns + world.time_ns + world.scenario.task.dt_ns > now_ns:
                return
            world.advance()
            self._undelivered_beacons |= world.radio.arrived
            yield from self._make_score_messages()
            world.clear_commands()

    def _make_score_messages(self) -> TopicMessages:
        for reading, find in zip(self.world.readings, self._undelivered_finds, strict=True):
            if reading.found:
                find.found, find.found_x, find.found_y = True, reading.found_x, reading.found_y
        for topic, message in simulation_messages.make_referee_messages(
            self.world, self.start_ns or 0
        ):
            if topic != "truth/poses":  # these are only the estimates that `pose` has
                yield topic, message

    @property
    def result(self) -> Result:
        """The score so far. Nothing counts a physical robot's collisions."""
        return dataclasses.replace(Result.from_scorer(self.world.scorer), collisions=None)

    @property
    def outcome(self) -> dict[str, Any]:
        """`run/result`. In an unscored run, `success` is None and the declarations are listed."""
        unscored = {} if self._is_scored else {"success": None, "declarations": self._declarations}
        return self.result.as_dict() | unscored

    def __str__(self) -> str:
        if self._is_scored:
            return str(self.result)
        return f"not scored, as no source is surveyed; declared: {json.dumps(self._declarations)}"
