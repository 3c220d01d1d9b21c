"""The base class of the nodes that send commands to motors: the bridge and the adapter."""

import json
import math
import time
from typing import Any

from std_msgs.msg import Empty

from plumeswarm.messages.topics import Message
from plumeswarm.ros.nodes.base import HARDWARE_MARKER, SIMULATION_MARKER, SwarmNode
from plumeswarm.runtime.safety import CommandGate, Interlock

SIMULATION_HOLD_OFF_S = 1.0
"""Arming stays refused this long after a simulation ends, since its messages may be queued."""


class ActuatorNode(SwarmNode):
    """Keeps an `Interlock` up to date with the emergency stop and the ROS graph."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self.interlock = Interlock(self.is_simulated)
        self._simulation_seen_time = -math.inf
        self._requires_bridge = False
        if not self.is_simulated:
            self.create_publisher(Empty, HARDWARE_MARKER, 1)

    def poll_interlock(self) -> None:
        """Update the interlock. Call it before arming, and before each output to the motors."""
        self.interlock.poll_latch()
        hazard = ""
        if not self.is_simulated and self.count_publishers(SIMULATION_MARKER):
            self._simulation_seen_time = time.monotonic()
        if time.monotonic() - self._simulation_seen_time < SIMULATION_HOLD_OFF_S:
            hazard = (
                f"a simulation is running in namespace '{self.get_namespace()}'; "
                "end it, or give it another namespace or ROS_DOMAIN_ID"
            )
        elif self._requires_bridge and (count := self.count_publishers("swarm/state")) != 1:
            hazard = f"swarm/state: has {count} publishers, expected one bridge"
        self.interlock.set_hazard(hazard)

    def follow_swarm_state(self, gate: CommandGate) -> None:
        """Arm and disarm `gate` as the bridge's `swarm/state` says, and disarm if it exits."""

        def on_state(message: Message) -> None:
            self.poll_interlock()
            gate.set_armed(json.loads(message.data)["armed"])

        self._requires_bridge = True
        self.subscribe_latched("swarm/state", on_state)
