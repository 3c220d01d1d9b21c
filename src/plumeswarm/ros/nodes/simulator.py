"""The simulator node: a `World` on ROS topics. It publishes `/clock`, and paces it by wall time."""

import time
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.parameter import Parameter
from std_srvs.srv import SetBool, Trigger

from plumeswarm.engine.result import Result
from plumeswarm.messages import primitives
from plumeswarm.messages.robot import get_input_names
from plumeswarm.messages.topics import robot_topic
from plumeswarm.ros.launch.spec import validate_speed
from plumeswarm.ros.nodes.base import DISCOVERY_WAIT_S, HAS_TF, SwarmNode, convert_parameter
from plumeswarm.ros.nodes.robot_connections import (
    ExternalConnection,
    LockstepConnection,
    RobotConnection,
)
from plumeswarm.runtime import simulation_messages
from plumeswarm.runtime.run_agreement import get_code_id
from plumeswarm.strategies.registry import resolve_strategy
from plumeswarm.utils.errors import InputError
from plumeswarm.world.world import World

SHUTDOWN_DELAY_S = 0.3
POLL_PERIOD_S = 0.005
LIVENESS_PERIOD_S = 0.2
RECORDER_POLL_PERIOD_S = 0.05


def _parse_speed(parameter: Parameter) -> float:
    return validate_speed(convert_parameter("speed", parameter.value, float))


class Simulator(SwarmNode):
    """Advances the world when every controller has responded, no faster than `speed`."""

    is_required = True

    def __init__(self, **options: Any) -> None:
        super().__init__("simulator", **options)
        self._strategy = resolve_strategy(self.scenario)
        self.world = World(self.scenario, self.seed, self._strategy.beacon.itemsize)
        description = "a multiple of real time; 0 is unpaced"
        descriptor = ParameterDescriptor(description=description, dynamic_typing=True)
        self._speed = _parse_speed(self.declare_parameter("speed", 1.0, descriptor))
        self._display_period_s = self.declare_readonly_parameter("display_period", 0.5)
        self._is_paused = self.declare_readonly_parameter("paused", False)
        self._is_recorded = self.declare_readonly_parameter("recorded", False)
        self._connections: list[RobotConnection] = []
        self._dropped_robots: set[int] = set()
        self._requested_step_count = self._next_display_ns = 0
        self._publish_time, self._due_time = 0.0, time.monotonic() + DISCOVERY_WAIT_S
        self.add_on_set_parameters_callback(self._on_set_parameters)
        self.create_wall_timer(POLL_PERIOD_S, self._advance_if_due)
        self.create_wall_timer(LIVENESS_PERIOD_S, self._check_connections)

    @property
    def has_started(self) -> bool:
        """Whether the first step is complete."""
        return self.world.time_ns > 0

    @property
    def result(self) -> Result:
        """The score so far."""
        return Result.from_scorer(self.world.scorer)

    @property
    def outcome(self) -> dict[str, Any]:
        """`run/result`: the result, with `dropped` if any robot's controller was."""
        dropped = {"dropped": sorted(self._dropped_robots)} if self._dropped_robots else {}
        return self.result.as_dict() | dropped

    def _start_run(self) -> None:
        self.claim_namespace()
        self.mark_simulated()
        for topic in "run/info", "run/result", "map", "plume", "truth/wind", "truth/sources":
            self.advertise_topic(topic, depth=1)
        for topic in "/clock", "/diagnostics", "truth/poses", "truth/events", *["/tf"] * HAS_TF:
            self.advertise_topic(topic)
        for index, body in enumerate(self.world.bodies):
            for name in *get_input_names(body.sonar_count), "found":
                self.advertise_topic(robot_topic(index, name))
            self._connections.append(
                ExternalConnection(self, self.world, index)
                if index in self.scenario.robots.external
                else LockstepConnection(self, self.world, index, self._advance_if_due)
            )
        self.create_service(SetBool, "sim/pause", self._handle_pause)
        self.create_service(Trigger, "sim/step", self._handle_step)
        fields: dict[str, Any] = {"run": self.run_id, "strategy_code": get_code_id(self._strategy)}
        run = self.scenario, self._strategy, self.seed
        self.publish_message("run/info", simulation_messages.make_run_info_message(*run, **fields))
        self.publish_message("map", simulation_messages.make_map_message(self.world.floor))
        self._publish_step()

    def _advance_if_due(self) -> None:
        if time.monotonic() < self._due_time and not self._requested_step_count:
            return
        can_step = self._requested_step_count or not self._is_paused
        if not self._connections:
            self._start_run()
        elif self._is_recorder_pending():
            self._due_time = time.monotonic() + RECORDER_POLL_PERIOD_S
        elif self.world.done:
            self.finished, self._requested_step_count = True, 0
        elif can_step and all(connection.ready for connection in self._connections):
            self._requested_step_count = max(0, self._requested_step_count - 1)
            for connection in self._connections:
                connection.end_step()
            self.world.advance()
            self._publish_step()

    def _is_recorder_pending(self) -> bool:
        if not self._is_recorded or (self.has_started and not self.world.done):
            return False
        return self.is_waiting_for_recorder(self.world.done, self._publish_time)

    def _publish_step(self) -> None:
        world, time_ns, self._publish_time = self.world, self.world.time_ns, time.monotonic()
        if time_ns >= self._next_display_ns or world.done:
            self._next_display_ns = time_ns + round(self._display_period_s * 1e9)
            self.publish_messages(
                simulation_messages.make_atmosphere_messages(time_ns, world.atmosphere)
            )
        self.publish_messages(simulation_messages.make_step_messages(world, self._strategy.beacon))
        if HAS_TF:
            self.publish_message("/tf", simulation_messages.make_tf_message(world))
        world.clear_commands()  # a robot that does not respond stands still
        for connection in self._connections:
            connection.begin_step()
        period_s = self.scenario.task.dt / self._speed if self._speed else 0.0
        self._due_time = max(self._due_time, time.monotonic() - POLL_PERIOD_S) + period_s
        if world.done:
            self.publish_message("run/result", primitives.make_json_message(self.outcome))
            self.get_logger().info(str(self.result))
            self._due_time, self._requested_step_count = time.monotonic() + SHUTDOWN_DELAY_S, 0

    def _check_connections(self) -> None:
        for connection in self._connections:
            if reason := connection.check_liveness():
                index, name = connection.index, f"robot_{connection.index}"
                self._dropped_robots.add(index)
                self.get_logger().warning(f"{name} is dropped: {reason}; the rest continue")
                event = {"time": self.world.time, "event": "dropped", "robot": index}
                self.publish_message("truth/events", primitives.make_json_message(event))
                report = primitives.make_diagnostics(
                    self.world.time_ns, name, primitives.ERROR, reason
                )
                self.publish_message("/diagnostics", report)

    def _on_set_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        for parameter in parameters:
            if parameter.name == "speed":
                try:
                    self._speed = _parse_speed(parameter)
                except InputError as error:
                    return SetParametersResult(successful=False, reason=str(error))
                if self._connections and not self.world.done:  # cut a slow step's wait short
                    self._due_time = min(self._due_time, time.monotonic())
        return SetParametersResult(successful=True)

    def _handle_pause(
        self, request: SetBool.Request, response: SetBool.Response
    ) -> SetBool.Response:
        self._is_paused, self._requested_step_count = request.data, 0
        response.success, response.message = True, f"at {self.world.time:g} s"
        return response

    def _handle_step(
        self, request: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        self._is_paused = True
        self._requested_step_count += 1
        response.success = not self.world.done
        return response
