"""The player node, which displays a bag in rviz.

It publishes only `map`, `plume`, markers and beliefs: no command, no reading that a live
controller could respond to, no clock and no `run/info`. It therefore cannot move a robot.
"""

import contextlib
import shlex
import time
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.parameter import Parameter
from std_srvs.srv import SetBool, Trigger

from plumeswarm.bags.run_reader import open_run
from plumeswarm.messages.topics import get_topic_type
from plumeswarm.replay.command_diff import CommandDiff
from plumeswarm.replay.session import (
    FrameGenerator,
    ReplayFrame,
    ReplayRequest,
    make_controller_replay,
)
from plumeswarm.ros.nodes.base import (
    DISCOVERY_WAIT_S,
    SwarmNode,
    convert_parameter,
    import_message_class,
    make_transient_local_qos,
)
from plumeswarm.utils.errors import InputError

FRAME_PERIOD_S = 0.1
UNPACED_FRAME_PERIOD_S = 5.0
POLL_PERIOD_S = 0.005
SHUTDOWN_DELAY_S = 0.5


def _parse_rate(parameter: Parameter) -> float:
    return ReplayRequest(Path(), convert_parameter("rate", parameter.value, float)).rate


class Player(SwarmNode):
    """Plays `bag` at `rate` times real time, paced by the steady clock."""

    is_required = True

    def __init__(self, request: ReplayRequest | None = None, **options: Any) -> None:
        super().__init__("player", **options)
        self._logs_result = request is None
        descriptor = ParameterDescriptor(description="0 is unpaced", dynamic_typing=True)
        self._rate = _parse_rate(
            self.declare_parameter("rate", request.rate if request else 1.0, descriptor)
        )
        request = request or self._read_request()
        self._exit_stack = contextlib.ExitStack()
        self.bag = self._exit_stack.enter_context(
            open_run(request.bag, request.fleet, request.namespace)
        )
        controller_replay = make_controller_replay(self.bag, request) if request.strategy else None
        self.command_diff = (
            CommandDiff(controller_replay.strategy.name) if controller_replay else None
        )
        frame_generator = FrameGenerator(self.bag, controller_replay)
        self.extent = frame_generator.extent
        self._display_publishers = {
            topic: self.create_publisher(
                import_message_class(get_topic_type(topic)), topic, make_transient_local_qos(1)
            )
            for topic in frame_generator.display_topics
        }
        self._frames = frame_generator.generate_frames(
            FRAME_PERIOD_S * self._rate or UNPACED_FRAME_PERIOD_S
        )
        self._next_frame: ReplayFrame | None = next(self._frames)
        self._next_frame_time = time.monotonic() + DISCOVERY_WAIT_S
        self._is_paused, self._requested_frame_count = False, 0
        self.create_service(SetBool, "replay/pause", self._handle_pause)
        self.create_service(Trigger, "replay/step", self._handle_step)
        self.add_on_set_parameters_callback(self._on_set_parameters)
        self.create_wall_timer(POLL_PERIOD_S, self._on_timer)

    def _read_request(self) -> ReplayRequest:
        names = "bag", "strategy", "strategy_scenario", "set", "fleet", "bag_namespace"
        bag, strategy, scenario, overrides, fleet, namespace = (
            self.declare_readonly_parameter(n, "") for n in names
        )
        return ReplayRequest(
            Path(bag),
            self._rate,
            strategy,
            scenario,
            shlex.split(overrides),
            Path(fleet) if fleet else None,
            namespace or None,
        )

    def _on_timer(self) -> None:
        if self._requested_frame_count:
            self._requested_frame_count -= 1
            self._next_frame_time = time.monotonic()
        elif self._is_paused:
            return
        if self.finished or time.monotonic() < self._next_frame_time:
            return
        if self._next_frame is None:
            self.finished = True
            for text in filter(None, [*self.bag.notes, self.command_diff] * self._logs_result):
                self.get_logger().info(str(text))
            return
        for topic, data in self._next_frame.messages.items():
            self._display_publishers[topic].publish(data)
        if self.command_diff:
            for step in self._next_frame.steps:
                self.command_diff.add_step(step)
        self._next_frame = next(self._frames, None)
        if self._next_frame is None:
            self._next_frame_time = time.monotonic() + SHUTDOWN_DELAY_S
        elif self._rate:
            self._next_frame_time += self._next_frame.wait / self._rate

    def _handle_pause(
        self, request: SetBool.Request, response: SetBool.Response
    ) -> SetBool.Response:
        self._is_paused, self._next_frame_time = request.data, time.monotonic()
        response.success = True
        return response

    def _handle_step(
        self, request: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        self._is_paused, response.success = True, not self.finished
        self._requested_frame_count += 1
        return response

    def _on_set_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        for parameter in parameters:
            if parameter.name == "rate":
                try:
                    self._rate, self._next_frame_time = _parse_rate(parameter), time.monotonic()
                except InputError as error:
                    return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def destroy_node(self) -> None:
        """Close the bag, and delete its decompressed files."""
        self._exit_stack.close()
        super().destroy_node()
