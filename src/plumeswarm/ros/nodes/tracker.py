"""The tracker node, which publishes `robot_N/camera_pose` from camera frames."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.qos import QoSProfile, ReliabilityPolicy

from plumeswarm.jit.decorators import Array
from plumeswarm.messages.images import decode_image, make_image_message
from plumeswarm.messages.primitives import ERROR, OK, WARN, get_stamp_ns, make_diagnostics
from plumeswarm.messages.robot import make_pose_message
from plumeswarm.messages.topics import Message, get_topic_type, robot_topic
from plumeswarm.ros.nodes.base import SwarmNode
from plumeswarm.utils.errors import InputError
from plumeswarm.vision.annotation import annotate_detections
from plumeswarm.vision.capture_thread import CaptureThread
from plumeswarm.vision.config import Camera, load_config
from plumeswarm.vision.tracking import TRACK_TIMEOUT_S, MarkerTracker
from plumeswarm.vision.video import is_device

POLL_S = 0.005
"""Capture threads are polled, because the events executor has no guard conditions."""
DIAGNOSTICS_PERIOD_S = 0.5
FRAME_TIMEOUT_S = 1.0


@dataclass
class CameraInput:
    """The source and the status of one camera."""

    source: str
    received_ns: int
    """The arrival time of the last frame; initially the node's start time."""
    capture: CaptureThread | None = None
    subscription: Any = None
    captured_ns: int = -1
    frame_count: int = 0
    error: str = ""
    """The error in the last frame, or an empty string."""
    logged_error: str = ""


class Tracker(SwarmNode):
    """Parameters: `config` (the tracker file), `topics` and `robots`.

    With `topics`, camera N is read from `camera_N/image` and its `source` is ignored. `robots` is
    the number of robots to track and to report as lost; 0 tracks every marker, and reports only
    those detected before.
    """

    def __init__(self, **options: Any) -> None:
        self._inputs: list[CameraInput] = []
        super().__init__("tracker", **options)
        if not (name := self.declare_readonly_parameter("config", "")):
            raise InputError("config: this parameter is required: the path of a tracker file")
        config, topics = load_config(name), self.declare_readonly_parameter("topics", False)
        self._robot_count = self.declare_readonly_parameter("robots", 0)
        if not 0 <= self._robot_count <= config.markers.count:
            raise InputError(
                f"{name}: markers: has {config.markers.count}, but robots is {self._robot_count}"
            )
        self.tracker = MarkerTracker(config)
        self._published_ns = dict.fromkeys(range(self._robot_count or config.markers.count), -1)
        for robot in self._published_ns:
            self.advertise_topic(robot_topic(robot, "camera_pose"), 1)
        self.advertise_topic("/diagnostics", 1 + len(config.cameras))
        for index, camera in enumerate(config.cameras):
            self.advertise_topic(f"camera_{index}/debug", 1)
            source = f"topic:camera_{index}/image" if topics else str(camera.source)
            try:
                self._open_source(index, camera, source, Path(name).parent)
            except (InputError, InvalidTopicNameException) as error:
                self.destroy_node()
                cause = str(error).splitlines()[0]
                raise InputError(f"{name}: cameras.{index}.source: {cause}") from None
        if any(state.capture for state in self._inputs):
            self.create_guarded_timer(POLL_S, self._poll_captures)
        self.create_guarded_timer(DIAGNOSTICS_PERIOD_S, self._publish_diagnostics)

    def process_frame(self, camera: int, time_ns: int, frame: Array) -> None:
        """Track the BGR `frame` that `camera` captured at `time_ns`, and publish the poses."""
        state = self._inputs[camera]
        if time_ns < state.captured_ns - FRAME_TIMEOUT_S * 1e9:  # a bag or a simulation restarted
            self.tracker.reset()
            self._published_ns = dict.fromkeys(self._published_ns, -1)
            for other in self._inputs:
                other.captured_ns = -1
        state.received_ns, state.captured_ns = self._get_time_ns(), time_ns
        detections = self.tracker.track_frames(time_ns / 1e9, {camera: frame})
        state.frame_count, state.error = state.frame_count + 1, ""
        for detection in detections:
            if time_ns > self._published_ns.get(detection.robot, time_ns):  # stamps must increase
                self._published_ns[detection.robot] = time_ns
                pose = make_pose_message(
                    time_ns, detection, detection.position_sd, detection.heading_sd
                )
                self.publish_message(robot_topic(detection.robot, "camera_pose"), pose)
        if self._topic_publishers[debug := f"camera_{camera}/debug"].get_subscription_count():
            image = annotate_detections(
                frame, self.tracker, camera, detections, self._get_lost_robots(time_ns)
            )
            self.publish_message(debug, make_image_message(time_ns, image, camera))

    def destroy_node(self) -> None:
        """Close the capture threads, and destroy the node."""
        for state in self._inputs:
            if state.capture:
                state.capture.close()
        super().destroy_node()

    def _get_time_ns(self) -> int:
        return self.get_clock().now().nanoseconds

    def _open_source(self, index: int, camera: Camera, source: str, config_directory: Path) -> None:
        self._inputs.append(state := CameraInput(source, self._get_time_ns()))
        if source.startswith("topic:"):
            self._subscribe_to_images(index, ReliabilityPolicy.RELIABLE)
        else:
            resolved_source = (
                source if is_device(source) else str((config_directory / source).absolute())
            )
            resolved_camera = camera.model_copy(update={"source": resolved_source})
            state.capture = CaptureThread(resolved_camera, self._get_time_ns, is_device(source))

    def _subscribe_to_images(self, index: int, reliability: Any) -> None:
        state, qos = self._inputs[index], QoSProfile(depth=1, reliability=reliability)
        topic = state.source.removeprefix("topic:").strip()
        callback = functools.partial(self._on_image, index)
        state.subscription = self.subscribe_topic(
            topic, callback, qos, get_topic_type("camera_0/image")
        )

    def _match_publisher_qos(self, index: int) -> None:
        """Resubscribe as best effort, which loses large images, only if all publishers use it."""
        best_effort, subscription = ReliabilityPolicy.BEST_EFFORT, self._inputs[index].subscription
        publishers = self.get_publishers_info_by_topic(subscription.topic_name)
        all_best_effort = {publisher.qos_profile.reliability for publisher in publishers} == {
            best_effort
        }
        if all_best_effort and subscription.qos_profile.reliability != best_effort:
            self.destroy_subscription(subscription)
            self._subscribe_to_images(index, best_effort)

    def _on_image(self, index: int, image: Message) -> None:
        try:
            self.process_frame(
                index, get_stamp_ns(image) or self._get_time_ns(), decode_image(image)
            )
        except InputError as error:
            self._inputs[index].error = str(error)

    def _poll_captures(self) -> None:
        for index, state in enumerate(self._inputs):
            if state.capture and (latest := state.capture.pop_frame()):
                try:
                    self.process_frame(index, *latest)
                except InputError as error:
                    state.error = str(error)

    def _get_lost_robots(self, time_ns: int) -> list[int]:
        return [
            robot
            for robot, published_ns in self._published_ns.items()
            if (
                published_ns < time_ns - TRACK_TIMEOUT_S * 1e9
                if published_ns >= 0
                else self._robot_count
            )
        ]

    def _publish_diagnostics(self) -> None:
        now = self._get_time_ns()
        for index, state in enumerate(self._inputs):
            if state.subscription:
                self._match_publisher_qos(index)
            timeout_error = "no frames" if now - state.received_ns > FRAME_TIMEOUT_S * 1e9 else ""
            connection_error = "unplugged or in use; trying again" * bool(
                state.capture and state.capture.disconnected
            )
            error = connection_error or state.error or timeout_error
            if error != state.logged_error:
                self.get_logger().warning(f"{state.source}: {error or 'working again'}")
                state.logged_error = error
            counts = {
                "frames": state.frame_count,
                "dropped": state.capture.dropped_count if state.capture else 0,
            }
            level, name = ERROR if error else OK, f"tracker: camera_{index}"
            status = make_diagnostics(
                now, name, level, error or "ok", source=state.source, **counts
            )
            self.publish_message("/diagnostics", status)
        # Extrapolate the latest frame's stamp, since a bag's clock may differ from the node's.
        lost = self._get_lost_robots(
            max(state.captured_ns + now - state.received_ns for state in self._inputs)
        )
        text = f"lost: {', '.join(f'robot_{robot}' for robot in lost)}" if lost else "ok"
        self.publish_message(
            "/diagnostics", make_diagnostics(now, "tracker", WARN if lost else OK, text)
        )
        self.finished = all(state.capture and state.capture.ended for state in self._inputs)
