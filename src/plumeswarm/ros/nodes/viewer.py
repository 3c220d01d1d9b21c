"""The viewer node, which shows a run's display topics in a browser.

It publishes nothing. Its only service clients pace a simulation or a replay, and stop a fleet, so
it cannot arm, release or drive a robot.
"""

import json
import math
import time
from typing import Any

from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.subscription import Subscription
from std_srvs.srv import SetBool, Trigger

from plumeswarm.messages.grids import get_grid_extent
from plumeswarm.messages.topics import Message, deserialise_message, get_topic_type, robot_topic
from plumeswarm.ros.nodes.base import HARDWARE_MARKER, SwarmNode, make_transient_local_qos
from plumeswarm.runtime.stop_latch import StopLatch, describe_state_error
from plumeswarm.visualization.marker_primitives import ADD
from plumeswarm.visualization.scene_markers import OBSTACLES_TOPIC, STREAMLINES_TOPIC
from plumeswarm.visualization.view_panel import ViewPanel
from plumeswarm.visualization.view_server import ViewServer
from plumeswarm.visualization.viser_scene import ViserScene

CONTROL_PERIOD_S = 0.05
FRAME_PERIOD_S = 0.1
ESTOP_RETRY_PERIOD_S = 0.5
ARENA_MAP_TOPIC = "arena_map"
"""Beside external robots, the arena is on this topic, and `map` is their localiser's."""


class PlaybackClient:
    """Pauses, steps and paces the node `node_name`, whose services are under `prefix`."""

    def __init__(self, node: SwarmNode, prefix: str, node_name: str, speed_parameter: str) -> None:
        self.pause_client = node.create_client(SetBool, f"{prefix}/pause")
        self._step_client = node.create_client(Trigger, f"{prefix}/step")
        self._parameter_client = node.create_client(SetParameters, f"{node_name}/set_parameters")
        self._speed_parameter = speed_parameter

    def send_request(self, action: str, value: float, panel: ViewPanel) -> None:
        """Send a `PlaybackRequest`, and update `panel` once the node has applied it."""
        if action == "speed":
            parameter = Parameter(self._speed_parameter, value=value).to_parameter_msg()
            self._parameter_client.call_async(SetParameters.Request(parameters=[parameter]))
            return
        if action == "step":
            future = self._step_client.call_async(Trigger.Request())
        else:
            future = self.pause_client.call_async(SetBool.Request(data=bool(value)))
        future.add_done_callback(lambda _: panel.show_paused(action == "step" or bool(value)))


class Viewer(SwarmNode):
    """Draws only the latest message of each topic, at most every `FRAME_PERIOD_S`."""

    is_required = True

    def __init__(self, port: int, **options: Any) -> None:
        super().__init__("viewer", **options)
        self.server = ViewServer(port)
        self._scene = ViserScene(self.server.scene)
        self._panel = ViewPanel(self.server.gui, self._on_estop_click)
        self._playback_clients = [
            PlaybackClient(self, "sim", "simulator", "speed"),
            PlaybackClient(self, "replay", "player", "rate"),
        ]
        self._estop_client = self.create_client(Trigger, "swarm/estop")
        self._next_estop_time, self._has_hardware = math.inf, False
        self._pending: dict[str, tuple[str, bytes]] = {}
        self._gas_texts: dict[int, str] = {}
        self._belief: tuple[int, Subscription] | None = None
        self._extent: tuple[float, ...] = ()
        self._has_arena_map = False
        for topic in "markers", OBSTACLES_TOPIC, STREAMLINES_TOPIC, "plume", "map", "run/info":
            self._subscribe_latest(topic, get_topic_type(topic))
        self._subscribe_latest(ARENA_MAP_TOPIC, get_topic_type("map"))
        self.subscribe_latched("swarm/state", self._on_swarm_state)
        self.create_wall_timer(CONTROL_PERIOD_S, self._send_requests)
        self.create_wall_timer(FRAME_PERIOD_S, self._draw_frame)

    def _subscribe_latest(self, topic: str, message_type: str) -> Subscription:
        def store_message(data: bytes) -> None:
            self._pending[topic] = message_type, data

        return self.subscribe_raw(topic, store_message, make_transient_local_qos(1), message_type)

    def _on_estop_click(self) -> None:
        """Stop physical robots through the latch at once, and any bridge through its service."""
        self._panel.set_text("fleet", "stopping")
        self._next_estop_time = 0.0
        if self._has_hardware:
            try:
                StopLatch().write_stop()
            except OSError as error:
                self.get_logger().error(describe_state_error(error))

    def _on_estop_response(self, future: Any) -> None:
        if future.result().success:
            self._next_estop_time = math.inf
            self._panel.set_text("fleet", "stopped")

    def _on_swarm_state(self, message: Message) -> None:
        state = json.loads(message.data)
        armed_text = "armed" if state["armed"] else "disarmed"
        self._panel.set_text("fleet", "stopped" if state["estopped"] else armed_text)

    def _send_requests(self) -> None:
        self._has_hardware = bool(self.count_publishers(HARDWARE_MARKER))
        has_bridge = self._estop_client.service_is_ready()
        if (
            has_bridge and time.monotonic() >= self._next_estop_time
        ):  # repeated until it is answered
            self._next_estop_time = time.monotonic() + ESTOP_RETRY_PERIOD_S
            future = self._estop_client.call_async(Trigger.Request())
            future.add_done_callback(self._on_estop_response)
        clients = [c for c in self._playback_clients if c.pause_client.service_is_ready()]
        self._panel.show_controls(bool(clients), has_bridge or self._has_hardware)
        while not self._panel.requests.empty():
            action, value = self._panel.requests.get()
            for client in clients:
                client.send_request(action, value, self._panel)

    def _draw_frame(self) -> None:
        self._follow_selected_belief()
        pending, self._pending = self._pending, {}
        with self.server.atomic():
            for topic, (message_type, data) in pending.items():
                try:
                    self._draw_message(topic, deserialise_message(data, message_type))
                except Exception as error:  # one bad message must not remove the emergency stop
                    self.get_logger().warning(f"{topic} is not shown: {error!r}", once=True)
            self._panel.set_text("gas", self._gas_texts.get(self._panel.robot_index, ""))

    def _follow_selected_belief(self) -> None:
        index = self._panel.robot_index if self._panel.belief_checkbox.value else None
        if self._belief and self._belief[0] != index:
            self.destroy_subscription(self._belief[1])
            self._pending.pop(robot_topic(self._belief[0], "belief"), None)
            self._scene.remove_node("/belief")
            self._belief = None
        if self._belief is None and index is not None:
            topic = robot_topic(index, "belief")
            self._belief = index, self._subscribe_latest(topic, get_topic_type(topic))

    def _draw_message(self, topic: str, message: Message) -> None:
        if topic == "run/info":
            info = json.loads(message.data)
            self._panel.set_text("run", f"{info['strategy']['name']} on {info['scenario']['name']}")
        elif topic == "plume":
            self._scene.draw_cloud("plume", message, "ppm")
        elif topic.endswith("/belief"):
            self._scene.draw_overlay("belief", message)
        elif topic == "markers":
            self._draw_swarm([marker for marker in message.markers if marker.action == ADD])
        elif topic.startswith("markers/"):
            self._scene.draw_markers(topic.removeprefix("markers/"), message.markers)
        elif topic == ARENA_MAP_TOPIC or not self._has_arena_map:
            self._has_arena_map = topic == ARENA_MAP_TOPIC
            self._scene.draw_floor("map", message)
            self._fit_cameras(get_grid_extent(message))

    def _draw_swarm(self, markers: list[Message]) -> None:
        """Draw `markers`, except the status line and gas readings, which the panel shows."""
        self._scene.draw_markers("swarm", (m for m in markers if m.ns not in ("status", "gas")))
        self._panel.set_text("status", "   ".join(m.text for m in markers if m.ns == "status"))
        self._panel.set_robot_indices([m.id for m in markers if m.ns == "robots"])
        self._gas_texts = {m.id: m.text for m in markers if m.ns == "gas"}
        if not self.count_publishers("run/info") and self.count_publishers("markers"):
            self._panel.set_text("run", "replay")

    def _fit_cameras(self, extent: tuple[float, ...]) -> None:
        if extent == self._extent:
            return
        self._extent = x_min, y_min, x_max, y_max = extent
        x, y, span = (x_min + x_max) / 2, (y_min + y_max) / 2, max(x_max - x_min, y_max - y_min)
        cameras: list[Any] = [client.camera for client in self.server.get_clients().values()]
        for camera in self.server.initial_camera, *cameras:
            camera.position, camera.look_at = (
                (x, y - 0.3 * span, 0.9 * span),
                (x, y - 0.03 * span, 0),
            )

    def destroy_node(self) -> None:
        """Stop the web server, and destroy the node."""
        self.server.stop()
        super().destroy_node()
