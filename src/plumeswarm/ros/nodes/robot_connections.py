"""The simulator's side of each robot's topics: its responses, and whether to wait for them."""

import functools
import time
from collections.abc import Callable

from rclpy.qos import qos_profile_sensor_data
from rclpy.subscription import Subscription

from plumeswarm.core.records import BEACON_HEADER
from plumeswarm.messages.primitives import get_stamp_ns
from plumeswarm.messages.robot import get_beacon_rows, read_twist
from plumeswarm.messages.topics import Message, robot_topic
from plumeswarm.ros.nodes.base import QUEUE_DEPTH, SwarmNode, make_transient_local_qos
from plumeswarm.world.world import World

STARTUP_TIMEOUT_S = 120.0
RESPONSE_TIMEOUT_S = 10.0
COMMAND_TIMEOUT_NS = 500_000_000
"""How long an external robot's last command applies."""
TWIST_TYPES = {"geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"}


class RobotConnection:
    """Writes one robot's command and beacon into `world`, from its topics."""

    def __init__(self, node: SwarmNode, world: World, index: int) -> None:
        self.index = index
        self._node, self._world, self._command = node, world, world.commands[index]

    @property
    def ready(self) -> bool:
        """Whether the step can end with no further message from this robot."""
        return True

    def begin_step(self) -> None:
        """Start collecting the responses to the world's current step."""

    def end_step(self) -> None:
        """Write whatever the world still needs for this step."""

    def check_liveness(self) -> str | None:
        """Stop waiting for a controller that is gone or silent, and return the reason."""
        return None

    def _on_declaration(self, message: Message) -> None:
        self._command.declared = True
        self._command.declared_x, self._command.declared_y = message.point.x, message.point.y


class LockstepConnection(RobotConnection):
    """A robot whose controller responds to every step. It is dropped if it goes, and may rejoin."""

    def __init__(
        self, node: SwarmNode, world: World, index: int, on_ready: Callable[[], None]
    ) -> None:
        super().__init__(node, world, index)
        self._on_ready, self._beacon = on_ready, world.beacons[index]
        self._beacon_header = self._beacon[: BEACON_HEADER.itemsize].view(BEACON_HEADER)[0]
        self._missing_outputs: set[str] = set()
        self._time_ns, self._step_start_time = 0, time.monotonic()
        self._is_dropped = self._has_connected = self._has_responded = False
        qos = make_transient_local_qos(QUEUE_DEPTH)
        for name in "cmd_vel", "beacon", "declaration":
            callback = functools.partial(self._on_output, name)
            node.subscribe_topic(robot_topic(index, name), callback, qos)

    @property
    def ready(self) -> bool:
        return not self._missing_outputs

    def begin_step(self) -> None:
        self._missing_outputs = set() if self._is_dropped else {"cmd_vel", "beacon"}
        self._time_ns, self._step_start_time = self._world.time_ns, time.monotonic()

    def _on_output(self, name: str, message: Message) -> None:
        self._is_dropped, self._has_responded = False, True
        if get_stamp_ns(message) != self._time_ns:
            return
        if name == "cmd_vel":
            read_twist(message.twist, self._command)
        elif name == "declaration":
            self._on_declaration(message)
        else:
            self._beacon[:] = get_beacon_rows(message, self._beacon.size)[0]
            if self._beacon_header.declares and not self._command.declared:
                self._missing_outputs.add("declaration")
        self._missing_outputs.discard(name)
        if self.ready:
            self._on_ready()

    def check_liveness(self) -> str | None:
        if self.ready:
            return None
        timeout_s = RESPONSE_TIMEOUT_S if self._has_responded else STARTUP_TIMEOUT_S
        is_connected = self._node.count_publishers(robot_topic(self.index, "beacon")) > 0
        if self._has_connected and not is_connected:
            reason = "its controller is gone"
        elif time.monotonic() - self._step_start_time > timeout_s:
            reason = f"its controller was silent for {timeout_s:g} s"
        else:
            self._has_connected |= is_connected or self._has_responded
            return None
        self._is_dropped, self._missing_outputs = True, set()
        return reason


class ExternalConnection(RobotConnection):
    """A robot that a user's node drives with a Twist or TwistStamped. No step waits for it."""

    def __init__(self, node: SwarmNode, world: World, index: int) -> None:
        super().__init__(node, world, index)
        self._twist: Message = None
        self._twist_time_ns, self._twist_type = 0, ""
        self._subscription: Subscription | None = None
        node.subscribe_topic(robot_topic(index, "declaration"), self._on_declaration, QUEUE_DEPTH)

    def _on_twist(self, message: Message) -> None:
        self._twist, self._twist_time_ns = message, self._world.time_ns

    def end_step(self) -> None:
        age_ns = self._world.time_ns - self._twist_time_ns
        if self._twist is not None and age_ns < COMMAND_TIMEOUT_NS:
            read_twist(self._twist, self._command)

    def check_liveness(self) -> None:
        """Subscribe to whichever type is published, since a process can use only one per topic."""
        topic = self._node.resolve_topic_name(robot_topic(self.index, "cmd_vel"))
        offered = {info.topic_type for info in self._node.get_publishers_info_by_topic(topic)}
        if self._subscription is not None and offered and self._twist_type not in offered:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
        if self._subscription is None and offered & TWIST_TYPES:
            self._twist_type = min(offered & TWIST_TYPES)
            self._subscription = self._node.subscribe_topic(
                topic, self._on_twist, qos_profile_sensor_data, self._twist_type
            )
