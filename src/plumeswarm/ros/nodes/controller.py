"""The controller node: one robot's strategy, between its input and output topics."""

import functools
from typing import Any

from std_msgs.msg import Float32, Int32

from plumeswarm.control.strategy import Strategy
from plumeswarm.messages.primitives import get_cloud_points, get_stamp_ns
from plumeswarm.messages.topics import Message, robot_topic
from plumeswarm.ros.launch.spec import GAINS_PREFIX, validate_robot_index
from plumeswarm.ros.nodes.base import SwarmNode
from plumeswarm.runtime.controller import RobotController
from plumeswarm.runtime.run_agreement import match_run
from plumeswarm.strategies.registry import resolve_strategy

STATE_QUEUE_DEPTH = 10


class Controller(SwarmNode):
    """Steps when all its inputs carry one stamp, and publishes its outputs with that stamp.

    It joins only a run of its own `scenario`, `strategy` and `gains`, and takes the seed from the
    run. Its publishers appear once its step is compiled, so they show that it is ready.
    """

    def __init__(self, robot_index: int, **options: Any) -> None:
        super().__init__(f"controller_{robot_index}", **options)
        self._index = validate_robot_index(self.scenario, robot_index)
        strategy_name = self.declare_readonly_parameter(
            "strategy", "", "a name or a file; the scenario's own if empty"
        )
        self._strategy = self._declare_gains(resolve_strategy(self.scenario, strategy_name or None))
        self._controller = RobotController(self.scenario, self._strategy, robot_index, self.seed)
        self._has_joined = self._has_started = False
        self._inputs: dict[str, Message] = {}
        self.subscribe_run_info(self._on_run_info)

    def _declare_gains(self, strategy: Strategy) -> Strategy:
        """Declare each scalar parameter of `strategy`, and return it with their values."""
        gains = {
            name: self.declare_readonly_parameter(
                GAINS_PREFIX + name,
                field.annotation(getattr(strategy.params, name)),
                field.description or "",
            )
            for name, field in type(strategy.params).model_fields.items()
            if field.annotation is not None and field.annotation in (bool, int, float)
        }
        return strategy.configured(gains, self.get_name(), GAINS_PREFIX.rstrip("."))

    def _on_run_info(self, run_info: dict[str, Any]) -> None:
        """Join a run. A physical run is announced again, with `start_ns`, when it is armed."""
        if not self._has_joined or self._has_started or "start_ns" not in run_info:
            own_scenario = self.source_scenario.resolve_layout(run_info["seed"])
            scenario = match_run(own_scenario, self._strategy, run_info)
            if run_info.get("twin") or not run_info.get("physical"):
                self.mark_simulated()
            self._controller = RobotController(
                scenario, self._strategy, self._index, run_info["seed"]
            )
        self._controller.start_ns = run_info.get("start_ns", 0)
        self._has_started = not run_info.get("waiting")
        if not self._has_joined:
            self._has_joined = True
            self._create_endpoints()

    def _create_endpoints(self) -> None:
        for name in self._controller.inputs:
            callback = functools.partial(self._on_input, name)
            self.subscribe_latched(robot_topic(self._index, name), callback)
        if not self.run_id:  # it was started by hand, so no launch ends it with the run
            self.subscribe_latched("run/result", self._on_result)
        ppm_topic = robot_topic(self._index, "ppm")
        self._ppm_publisher = self.create_publisher(Float32, ppm_topic, STATE_QUEUE_DEPTH)
        self._state_publishers = {
            name: self.create_publisher(
                Int32 if isinstance(value, int) else Float32,
                robot_topic(self._index, f"state/{name}"),
                STATE_QUEUE_DEPTH,
            )
            for name, value in self._controller.get_state().items()
        }
        self.advertise_topic(robot_topic(self._index, "belief"), depth=1)
        for name in "declaration", "beacon", "cmd_vel":
            self.advertise_topic(robot_topic(self._index, name))

    def _on_result(self, result: Message) -> None:
        self.finished = True

    def _on_input(self, name: str, message: Message) -> None:
        self._inputs[name] = message
        if name == "gas" and self._ppm_publisher.get_subscription_count():
            self._ppm_publisher.publish(
                Float32(data=float(get_cloud_points(message)["ppm"].mean()))
            )
        if not self._has_started or len(self._inputs) < len(self._controller.inputs):
            return
        time_ns = get_stamp_ns(message)
        if all(get_stamp_ns(other) == time_ns for other in self._inputs.values()):
            for output_name, output in self._controller.step(time_ns, self._inputs):
                self.publish_message(robot_topic(self._index, output_name), output)
            self._inputs.clear()
            self._publish_state()

    def _publish_state(self) -> None:
        for name, publisher in self._state_publishers.items():
            if publisher.get_subscription_count():
                publisher.publish(publisher.msg_type(data=self._controller.get_state()[name]))
