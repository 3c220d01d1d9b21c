"""Whether every robot of a physical fleet could take its first step now."""

import functools
import math

from plumeswarm.messages.robot import get_input_names
from plumeswarm.messages.topics import robot_topic
from plumeswarm.ros.nodes.base import SwarmNode

MIN_INPUT_TIMEOUT_NS = 2_000_000_000


class ReadinessMonitor:
    """Watches the robots' sensor topics and controllers, from `node`, until `close`."""

    def __init__(self, node: SwarmNode, is_mixed: bool) -> None:
        scenario, self._node = node.scenario, node
        self._timeout_ns = max(MIN_INPUT_TIMEOUT_NS, 3 * scenario.task.dt_ns)
        self._robot_indices = range(scenario.robots.count)
        self._driven = [i for i in self._robot_indices if i not in scenario.robots.external]
        referee_inputs = {"heard", "gas", "wind"} if is_mixed else {"heard"}
        names = get_input_names(len(scenario.sensors.sonar.angles_deg))
        self._arrival_ns = {
            name: dict.fromkeys(self._robot_indices if name == "pose" else self._driven, -math.inf)
            for name in names
            if name not in referee_inputs
        }
        self._subscriptions = [
            node.subscribe_raw(robot_topic(i, name), functools.partial(self._on_input, name, i), 1)
            for name, indices in self._arrival_ns.items()
            for i in indices
        ]

    def _on_input(self, name: str, robot_index: int, data: bytes) -> None:
        self._arrival_ns[name][robot_index] = self._node.get_time_ns()

    def list_missing_controllers(self) -> list[int]:
        """Return the robots whose controller has not yet compiled its step and joined."""
        count_publishers = self._node.count_publishers
        return [i for i in self._driven if not count_publishers(robot_topic(i, "cmd_vel"))]

    def describe_missing(self) -> str:
        """Return the first thing that some robots lack, or an empty text if all are ready."""
        oldest_ns = self._node.get_time_ns() - self._timeout_ns
        missing = {
            "a pose" if name == "pose" else f"a {name} reading": [
                index for index, arrival_ns in arrivals.items() if arrival_ns < oldest_ns
            ]
            for name, arrivals in self._arrival_ns.items()
        }
        missing["the controller"] = self.list_missing_controllers()
        for subject, indices in missing.items():
            if indices:
                return f"{subject} of robot {', '.join(map(str, indices))}"
        return ""

    def close(self) -> None:
        """Destroy the subscriptions."""
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop())
