"""The twin's node. It publishes `/clock`, and waits at each step for the nodes that follow it."""

import contextlib
import json
import shutil
import time
from pathlib import Path
from typing import Any

from std_srvs.srv import SetBool

from plumeswarm.alfath.fleet import load_fleet
from plumeswarm.alfath.rig import Rig
from plumeswarm.messages import primitives
from plumeswarm.messages.images import make_image_message
from plumeswarm.messages.topics import Message, make_message
from plumeswarm.ros.launch.fleet_spec import TWIN_DIRECTORY_PREFIX
from plumeswarm.ros.nodes.base import QUEUE_DEPTH, SwarmNode, make_transient_local_qos
from plumeswarm.ros.nodes.robot_connections import RESPONSE_TIMEOUT_S, STARTUP_TIMEOUT_S
from plumeswarm.runtime import simulation_messages
from plumeswarm.twin.world import FRAME_NS, STEP_NS, TwinWorld
from plumeswarm.utils.errors import InputError
from plumeswarm.vision.config import load_config

POLL_PERIOD_S = 0.005
DISPLAY_PERIOD_NS = 1_000_000_000


class Twin(SwarmNode):
    """The directory `folder` holds the camera file, and gets a link to the radio's pty."""

    def __init__(self, **options: Any) -> None:
        super().__init__("twin", **options)
        directory = Path(self.declare_readonly_parameter("folder", ""))
        if not directory.name.startswith(TWIN_DIRECTORY_PREFIX):  # it is deleted afterwards
            raise InputError(
                f"folder: '{directory}' was not made by `plumeswarm twin` or its launch"
            )
        fleet = load_fleet(self.declare_readonly_parameter("fleet", ""))
        cameras = load_config(directory / "tracker.yaml")
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(shutil.rmtree, directory, ignore_errors=True)
            self.mark_simulated()
            rig = cleanup.enter_context(Rig(fleet, seed=self.seed))
            (directory / "radio").symlink_to(rig.port)
            self.twin_world = TwinWorld(self.scenario, self.seed, fleet, cameras, rig)
            self._cleanup = cleanup.pop_all()
        self._image_topics = [f"camera_{index}/image" for index in range(len(cameras.cameras))]
        self._speed = self.declare_readonly_parameter("speed", 1.0)
        self._displays_atmosphere = self.declare_readonly_parameter("air", True)
        self._followers = set(self.declare_readonly_parameter("followers", "").split())
        # Between processes, frames overflow DDS's shared memory, and /clock is lost with them.
        self.companions = {"tracker": json.loads(self.declare_readonly_parameter("tracker", "{}"))}
        self._pending_followers: set[str] = set()
        self._due_time = self._acknowledgement_deadline = 0.0
        self.call_on_run_start(self._start_clock)

    def _start_clock(self) -> None:
        self.advertise_topic("/clock")
        self.advertise_topic("truth/poses")
        for topic in "plume", "truth/wind", *self._image_topics:
            self.advertise_topic(topic, depth=1)
        qos = make_transient_local_qos(QUEUE_DEPTH)
        self.subscribe_topic("twin/seen", self._on_acknowledgement, qos)
        self.create_service(SetBool, "twin/cover", self._handle_cover)
        self.create_wall_timer(POLL_PERIOD_S, self._advance_if_due)
        self._publish_step(STARTUP_TIMEOUT_S)

    def _on_acknowledgement(self, header: Message) -> None:
        if header.stamp == primitives.make_stamp(self.twin_world.rig.time_ns):
            self._pending_followers.discard(header.frame_id)
            self._advance_if_due()

    def _advance_if_due(self) -> None:
        now = time.monotonic()
        if self._pending_followers and now > self._acknowledgement_deadline:
            names = ", ".join(sorted(self._pending_followers))
            self.get_logger().warning(f"continuing without {names}, which did not respond")
            self._followers -= self._pending_followers
        elif self._pending_followers or now < self._due_time:
            return
        period_s = STEP_NS / 1e9 / self._speed if self._speed else 0.0
        self._due_time = max(self._due_time, now - POLL_PERIOD_S) + period_s
        self.twin_world.step()
        self._publish_step(RESPONSE_TIMEOUT_S)

    def _publish_step(self, timeout_s: float) -> None:
        time_ns, world = self.twin_world.rig.time_ns, self.twin_world.world
        self._pending_followers = set(self._followers)
        tick = make_message("rosgraph_msgs/Clock", primitives.make_stamp(time_ns))
        self.publish_message("/clock", tick)
        for index, frame in enumerate(self.twin_world.render_frames()):
            self.publish_message(
                self._image_topics[index], make_image_message(time_ns, frame, index)
            )
        if time_ns % (2 * FRAME_NS) == 0:
            poses = [primitives.make_pose(*pose) for pose in world.poses.tolist()]
            message = make_message(
                "geometry_msgs/PoseArray", primitives.make_header(time_ns), poses
            )
            self.publish_message("truth/poses", message)
        if self._displays_atmosphere and time_ns % DISPLAY_PERIOD_NS == 0:
            self.publish_messages(
                simulation_messages.make_atmosphere_messages(time_ns, world.atmosphere)
            )
        self._acknowledgement_deadline = time.monotonic() + timeout_s

    def _handle_cover(
        self, request: SetBool.Request, response: SetBool.Response
    ) -> SetBool.Response:
        self.twin_world.cameras_covered, response.success = request.data, True
        return response

    def destroy_node(self) -> None:
        """Stop the firmware and remove the directory, then destroy the node."""
        self._cleanup.close()
        super().destroy_node()
