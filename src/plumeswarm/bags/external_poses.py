"""An external robot's recorded pose and wind, converted to the arena's frame."""

import bisect
import contextlib
import math
import statistics
from itertools import pairwise
from operator import itemgetter

from plumeswarm.bags.bag_message import BagMessage
from plumeswarm.messages.external_robot import READERS, ExternalRobotConfig
from plumeswarm.messages.pose_tracker import (
    MAX_DEAD_RECKONING_M,
    PoseTracker,
    PoseUnavailableError,
)
from plumeswarm.messages.robot import make_pose_message, make_wind_message
from plumeswarm.messages.topics import Message, robot_topic, serialise_message
from plumeswarm.messages.transforms import Pose2D, get_frame_id

MIN_ON_MOTION_STEP = 0.15
"""Fixes that typically differ by this many m or rad are published on motion, not periodically."""
MIN_HELD_PERIOD_NS = 50_000_000
MAX_DROPPED_FRACTION = 0.02
"""Of the poses, without a note: a few usually precede the first transform."""


class RecordedPoseResolver:
    """Feed it the messages of robot `index` in logged order, then call `finish_messages`."""

    def __init__(self, config: ExternalRobotConfig, index: int) -> None:
        self._tracker = PoseTracker(config.topics, config.start_pose, f"robots.{index}")
        self._index = index
        self._fixes: list[Pose2D] = []
        self._poses: list[tuple[int, Pose2D]] = []
        self._winds: list[tuple[int, tuple[float, ...]]] = []
        self._unposed_times_ns: list[int] = []
        self._error, self._error_count = "", 0
        self.notes: list[str] = []
        """Warnings for the reader of the results, once `finish_messages` has run."""

    def on_message(self, name: str, bag_message: BagMessage) -> None:
        """Handle a message on the robot's topic `name`."""
        tracker, time_ns, time = self._tracker, bag_message.time_ns, bag_message.time_ns / 1e9
        try:
            if name in ("tf", "tf_static"):
                tracker.on_transforms(time, bag_message.data, name == "tf_static")
            elif name == "odom":
                tracker.on_odometry(time, bag_message.decode_message())
                if self._fixes:
                    self._poses.append((time_ns, tracker.estimate_pose(time)))
            elif name == "pose" and tracker.on_pose(time, bag_message.decode_message()):
                self._fixes.append(pose := tracker.get_last_fix(time))
                with contextlib.suppress(PoseUnavailableError):  # a single fix counts in a bag
                    pose = tracker.estimate_pose(time)
                self._poses.append((time_ns, pose))
            elif name == "gas":
                self._request_pose(time_ns)
            elif name == "wind":
                self._on_wind(time_ns, bag_message.decode_message())
        except PoseUnavailableError as error:
            self._error, self._error_count = str(error), self._error_count + 1

    def finish_messages(self) -> dict[str, list[BagMessage]]:
        """Return the `pose` and `wind` messages in the arena's frame, in time order.

        Raise PoseUnavailableError if no pose could be converted.
        """
        if self._error and not self._poses:
            raise PoseUnavailableError(self._error)
        if self._error_count > MAX_DROPPED_FRACTION * len(self._poses):
            self.notes.append(f"{self._error_count:,} poses were left out: {self._error}.")
        self._poses.sort(key=itemgetter(0))
        if self._is_published_on_motion() and (held_poses := self._hold_fixes()):
            self._poses = sorted(self._poses + held_poses, key=itemgetter(0))
            self.notes.append(
                f"Robot {self._index}'s pose comes only on motion, with no odometry: its readings "
                "are placed at its last pose."
            )
        poses = ((ns, make_pose_message(ns, pose, 0.0, 0.0)) for ns, pose in self._poses)
        winds = ((ns, make_wind_message(ns, *wind)) for ns, wind in sorted(self._winds))
        return {
            name: [
                BagMessage(ns, robot_topic(self._index, name), m.__msgtype__, serialise_message(m))
                for ns, m in messages
            ]
            for name, messages in (("pose", poses), ("wind", winds))
        }

    def _request_pose(self, time_ns: int) -> None:
        """Note a reading at `time_ns`, if no recent pose gives its position."""
        if self._poses and not self._tracker.has_odometry(time_ns / 1e9):
            last_ns = max([self._poses[-1][0], *self._unposed_times_ns[-1:]])
            if time_ns - last_ns >= MIN_HELD_PERIOD_NS:
                self._unposed_times_ns.append(time_ns)

    def _is_published_on_motion(self) -> bool:
        steps = [
            max(math.dist(a[:2], b[:2]), abs(math.remainder(a.heading - b.heading, math.tau)))
            for a, b in pairwise(self._fixes)
        ]
        return not steps or statistics.median(steps) >= MIN_ON_MOTION_STEP

    def _hold_fixes(self) -> list[tuple[int, Pose2D]]:
        """Return the previous pose for each reading that has none, unless the next is far away.

        An on-motion localiser is silent because the robot has hardly moved. A periodic one is
        silent because it has lost the robot.
        """
        held_poses = []
        for time_ns in self._unposed_times_ns:
            next_index = bisect.bisect(self._poses, time_ns, key=itemgetter(0))
            (_, pose), *following = self._poses[next_index - 1 : next_index + 1]
            if all(math.dist(pose[:2], p[:2]) <= MAX_DEAD_RECKONING_M for _, p in following):
                held_poses.append((time_ns, pose))
        return held_poses

    def _on_wind(self, time_ns: int, message: Message) -> None:
        heading = math.nan
        if self._poses:
            frame, pose = get_frame_id(message), self._poses[-1][1]
            heading = self._tracker.get_frame_heading(time_ns / 1e9, frame, pose)
        wind = READERS["wind"][message.__msgtype__](message, heading)
        if math.isfinite(sum(wind)):
            self._winds.append((time_ns, wind))
        self._request_pose(time_ns)
