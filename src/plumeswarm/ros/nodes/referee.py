"""The referee node of a physical fleet: it starts, scores and ends the run, and relays beacons."""

import functools
import json
import time
from collections.abc import Callable
from typing import Any

from rclpy.task import Future
from std_srvs.srv import SetBool

from plumeswarm.messages import primitives
from plumeswarm.messages.topics import Message, robot_topic
from plumeswarm.ros.nodes.base import DISCOVERY_WAIT_S, QUEUE_DEPTH, SwarmNode
from plumeswarm.ros.nodes.bridge import get_arm_service
from plumeswarm.ros.nodes.readiness import ReadinessMonitor
from plumeswarm.runtime import simulation_messages
from plumeswarm.runtime.fleet_scorer import FleetScorer
from plumeswarm.runtime.run_agreement import get_code_id
from plumeswarm.runtime.safety import ESTOP_REASON
from plumeswarm.runtime.simulation_messages import TopicMessages

DISCOVERY_POLL_PERIOD_S = 0.1
DISPLAY_PERIOD_NS = 1_000_000_000
STATUS_LOG_PERIOD_NS = 10_000_000_000
CONTROLLER_TIMEOUT_S = 30.0
"""How long a fleet that is armed early waits for all its controllers before the clock starts."""
SHUTDOWN_DELAY_NS = 1_000_000_000
"""The graph stays up this long after the result, so that the stop reaches every robot."""


class Referee(SwarmNode):
    """The run starts when the fleet is armed. With `arm`, it requests that once all is ready."""

    is_required = True

    def __init__(self, **options: Any) -> None:
        super().__init__("referee", **options)
        self._is_mixed = self.declare_readonly_parameter("mixed", False)
        self._is_recorded = self.declare_readonly_parameter("recorded", False)
        self.scorer = FleetScorer(self.scenario, self.seed, self._is_mixed)
        self.arm_requested = self.declare_readonly_parameter("arm", False)
        """Arm once, when `ready`. An emergency stop cancels the request."""
        self.ready = False
        """Every robot has its readings and controller, and the recorder is subscribed."""
        self._arm_client = self.create_client(SetBool, get_arm_service(self.run_id))
        self._is_arming = self._is_armed = self._is_estopped = False
        self._status, self._wait_start_time, self._armed_time = "", 0.0, 0.0
        self._next_display_ns = self._next_status_log_ns = 0
        self._shutdown_ns: int | None = None
        self._discovery_deadline = time.monotonic() + DISCOVERY_WAIT_S
        # The twin's clock does not run until `run/info` is published.
        self._discovery_timer = self.create_wall_timer(DISCOVERY_POLL_PERIOD_S, self._announce_run)

    @property
    def has_started(self) -> bool:
        """Whether the run's clock has started."""
        return self.scorer.start_ns is not None

    @property
    def awaits_operator(self) -> bool:
        """Whether the run is ready, and will not start until somebody arms it."""
        is_pending = self.arm_requested or self._is_arming or self._is_armed
        return self.ready and not (self.has_started or is_pending)

    def _announce_run(self) -> None:
        if time.monotonic() < self._discovery_deadline:
            return
        self._discovery_timer.cancel()
        self.claim_namespace()
        if self.is_simulated:
            self.mark_simulated()  # raises if discovery has shown a physical fleet
        self._wait_start_time = time.monotonic()
        display_topics = ("plume", "truth/wind") * self._is_mixed
        for topic in "run/info", "run/result", "map", "truth/sources", *display_topics:
            self.advertise_topic(topic, depth=1)
        self.advertise_topic("truth/events")
        for index in range(self.scenario.robots.count):
            for name in "heard", "found", *("gas", "wind") * self._is_mixed:
                self.advertise_topic(robot_topic(index, name))
            for name, handler in (
                ("pose", self.scorer.on_pose),
                ("beacon", self.scorer.on_beacon),
                ("declaration", self.scorer.on_declaration),
            ):
                callback = functools.partial(self._on_robot_message, handler, index)
                self.subscribe_topic(robot_topic(index, name), callback, QUEUE_DEPTH)
        self._readiness = ReadinessMonitor(self, self._is_mixed)
        self.subscribe_latched("swarm/state", self._on_state)
        self._publish_run_info(waiting=True)
        self.publish_message("map", simulation_messages.make_map_message(self.scorer.world.floor))
        self.create_guarded_timer(self.scenario.task.dt / 2, self._on_timer)

    def _publish_run_info(self, **fields: Any) -> None:
        strategy = self.scorer.strategy
        fields |= {"run": self.run_id, "strategy_code": get_code_id(strategy), "physical": True}
        fields |= {"twin": self.is_simulated, "mixed": self._is_mixed}
        self.publish_message(
            "run/info",
            simulation_messages.make_run_info_message(self.scenario, strategy, self.seed, **fields),
        )

    def _on_robot_message(
        self, handler: Callable[[int, Message], TopicMessages | None], index: int, message: Message
    ) -> None:
        self.publish_messages(handler(index, message) or ())

    def _on_state(self, message: Message) -> None:
        state = json.loads(message.data)
        if state["armed"] and not self._is_armed:
            self._armed_time, self._is_arming = time.monotonic(), False
        self._is_armed, self._is_estopped = state["armed"], state["estopped"]
        if self._is_estopped:
            self.arm_requested = self._is_arming = False

    def _on_arm_response(self, future: Future) -> None:
        self._is_arming &= future.result().success

    def _on_timer(self) -> None:
        now_ns = self.get_time_ns()
        if not self.has_started:
            self._prepare_run(now_ns)
        elif self._shutdown_ns is None:
            self._advance_run(now_ns)
        else:
            self.finished = now_ns >= self._shutdown_ns and not self._is_recorder_pending()

    def _advance_run(self, now_ns: int) -> None:
        scorer = self.scorer
        self.publish_messages(scorer.advance_to(now_ns))
        if self._is_mixed and now_ns >= self._next_display_ns:
            self._next_display_ns = now_ns + DISPLAY_PERIOD_NS
            self.publish_messages(
                simulation_messages.make_atmosphere_messages(now_ns, scorer.world.atmosphere)
            )
        if scorer.world.done:
            self.publish_message("run/result", primitives.make_json_message(scorer.outcome))
            self.get_logger().info(str(scorer))
            self._shutdown_ns, self._wait_start_time = now_ns + SHUTDOWN_DELAY_NS, time.monotonic()

    def _is_recorder_pending(self) -> bool:
        has_ended = self._shutdown_ns is not None
        return self._is_recorded and self.is_waiting_for_recorder(has_ended, self._wait_start_time)

    def _can_start(self) -> bool:
        """Return whether the fleet is armed, and no start-up delay would count as search time."""
        if not (self._is_armed and self.scorer.located_robots) or self._is_recorder_pending():
            return False
        has_timed_out = time.monotonic() - self._armed_time > CONTROLLER_TIMEOUT_S
        return has_timed_out or not self._readiness.list_missing_controllers()

    def _prepare_run(self, now_ns: int) -> None:
        missing = "the recorder" * self._is_recorder_pending() or self._readiness.describe_missing()
        self.ready = not (missing or self._is_estopped)
        if self._can_start():
            self._readiness.close()
            first_messages = list(self.scorer.start_run(self.get_time_ns))
            self._publish_run_info(start_ns=self.scorer.start_ns)
            self.publish_messages(first_messages)
            self.get_logger().info("armed: the search begins")
        elif not self.ready:
            self._log_status(
                now_ns, ESTOP_REASON if self._is_estopped else f"waiting for {missing}"
            )
        elif self.awaits_operator:
            self._log_status(now_ns, "every robot is ready; call swarm/arm to begin")
        elif self.arm_requested and self._arm_client.service_is_ready():
            self.arm_requested, self._is_arming = False, True
            future = self._arm_client.call_async(SetBool.Request(data=True))
            future.add_done_callback(self._on_arm_response)

    def _log_status(self, now_ns: int, status: str) -> None:
        """Log periodically, and at once when the status changes to one that needs the operator."""
        needs_operator = self.ready or self._is_estopped
        if now_ns >= self._next_status_log_ns or (status != self._status and needs_operator):
            self._status, self._next_status_log_ns = status, now_ns + STATUS_LOG_PERIOD_NS
            self.get_logger().info(status)
