"""An external robot's pose in the arena, from its pose topic, its odometry and TF.

The adapter node, `doctor` and the bag reader share this logic.
"""

import math
from collections import deque
from typing import NamedTuple

from plumeswarm.messages.external_robot import ExternalTopics, get_pose_field
from plumeswarm.messages.primitives import get_stamp_ns
from plumeswarm.messages.topics import Message, deserialise_message, get_topic_type
from plumeswarm.messages.transforms import (
    Pose2D,
    TransformTree,
    compose_poses,
    get_frame_id,
    invert_pose,
    make_matrix,
    project_matrix,
    project_pose,
)

POSE_TIMEOUT_S = 0.5
MAX_POSE_PERIOD_S = 0.75
"""Without odometry, poses must arrive at 2 Hz. The rest is a margin for jitter."""
MAX_DEAD_RECKONING_M = 1.0
"""Odometry carries a pose this far: four times Nav2 AMCL's default `update_min_d`."""
ODOMETRY_HISTORY_LENGTH = 256
MIN_JUMP_M, MAX_SPEED_M_S = 0.5, 5.0


class PoseUnavailableError(Exception):
    """The robot's pose in the arena is unknown. The text gives the cause."""


class _Sample(NamedTuple):
    arrival_time: float
    stamp_ns: int
    frame: str
    pose: Pose2D
    message: Message


def _make_sample(time: float, message: Message) -> _Sample | None:
    """Return a pose or odometry message as a sample, or None if it is not finite."""
    pose = project_pose(get_pose_field(message))
    sample = _Sample(time, get_stamp_ns(message), get_frame_id(message), pose, message)
    return sample if math.isfinite(sum(pose)) else None


def _is_reset(previous: _Sample, current: _Sample) -> bool:
    """Return whether odometry moved faster than any robot, or jumped back to exactly zero."""
    distance = math.dist(previous.pose[:2], current.pose[:2])
    if not any(current.pose) and distance + abs(previous.pose.heading) > MIN_JUMP_M:
        return True
    return distance > MIN_JUMP_M + MAX_SPEED_M_S * (current.arrival_time - previous.arrival_time)


class PoseTracker:
    """Tracks one robot. A fix is a message on its pose topic.

    Every `time` is an arrival time in s, since the robot's own clock may differ. Its stamps are
    only compared with each other. `key` is the robot's key in the fleet file, for error messages.
    `start` is its pose in the arena at the first fix, for fixes in a frame that TF lacks.
    """

    def __init__(self, topics: ExternalTopics, start: Pose2D | None, key: str) -> None:
        self._topics, self._start, self._key = topics, start, key
        self._arena_frames = topics.arena_frames
        self._tree = TransformTree()
        self._fix: _Sample | None = None
        self._fix_period = math.inf
        self._odometry: deque[_Sample] = deque(maxlen=ODOMETRY_HISTORY_LENGTH)
        self._odometry_at_fix: Pose2D | None = None
        self._start_anchor: tuple[str, Pose2D] | None = None
        """The frame of the first fix, and that frame's pose in the arena according to `start`."""
        self._has_wind_frame = self._was_reset = False

    def on_pose(self, time: float, message: Message) -> bool:
        """Store a fix. Return False if it is not finite, or repeats the last one's stamp."""
        previous, fix = self._fix, _make_sample(time, message)
        if fix is None or (previous and 0 != fix.stamp_ns == previous.stamp_ns):
            return False  # a motion-capture system that has lost its robot may repeat itself
        if self._start:
            self._start_anchor = fix.frame, compose_poses(self._start, invert_pose(fix.pose))
            self._start = None
        elif previous and self._start_anchor and _is_reset(previous, fix):
            self._start_anchor, self._was_reset = None, True
        self._fix_period = time - previous.arrival_time if previous else math.inf
        self._fix, self._odometry_at_fix = fix, self._find_odometry(fix)
        return True

    def on_odometry(self, time: float, message: Message) -> None:
        """Store a nav_msgs/Odometry. After a reset it carries no pose until the next fix."""
        if (sample := _make_sample(time, message)) is None:
            return
        if not self._odometry:
            self._odometry_at_fix = sample.pose if self._fix else None
        elif 0 != sample.stamp_ns == self._odometry[-1].stamp_ns:
            return
        elif _is_reset(self._odometry[-1], sample):
            self._odometry.clear()
            self._odometry_at_fix = None
        elif self._fix and self._odometry_at_fix:  # the fix may have overtaken its odometry
            lead_ns = self._fix.stamp_ns - self._odometry[-1].stamp_ns
            if abs(sample.stamp_ns - self._fix.stamp_ns) < lead_ns < POSE_TIMEOUT_S * 1e9:
                self._odometry_at_fix = sample.pose
        self._odometry.append(sample)

    def on_transforms(self, time: float, data: bytes, is_static: bool) -> None:
        """Store a serialised TFMessage. Dynamic ones are decoded only if a frame needs them."""
        is_in_arena = self._fix and self._fix.frame in ("", self._arena_frames[0])
        if is_static or self._has_wind_frame or not is_in_arena:
            message = deserialise_message(data, get_topic_type("/tf"))
            self._tree.add_transforms(time, message, is_static)

    def has_odometry(self, time: float) -> bool:
        """Return whether the odometry is fresh at `time`."""
        return bool(self._odometry) and time - self._odometry[-1].arrival_time <= POSE_TIMEOUT_S

    def get_last_fix(self, time: float) -> Pose2D:
        """Return the latest fix in the arena's frame, however old. Raise PoseUnavailableError."""
        if (fix := self._fix) is None:
            raise PoseUnavailableError(f"no pose has arrived; {self._describe_required_rate()}")
        if fix.frame in ("", self._arena_frames[0]):
            return fix.pose
        for arena_frame in self._arena_frames:
            if found := self._tree.find_transform(arena_frame, fix.frame):
                if time > found[1]:
                    raise PoseUnavailableError(
                        f"the transform from '{fix.frame}' to '{arena_frame}' is no longer "
                        f"published on {self._topics.tf}"
                    )
                pose = get_pose_field(fix.message)
                return project_matrix(found[0] @ make_matrix(pose.position, pose.orientation))
        if self._start_anchor and self._start_anchor[0] == fix.frame:
            return compose_poses(self._start_anchor[1], fix.pose)
        raise PoseUnavailableError(self._describe_unknown_frame(fix.frame))

    def estimate_pose(self, time: float) -> Pose2D:
        """Return the pose in the arena's frame at `time`. Raise PoseUnavailableError.

        With fresh odometry it is the latest fix plus the motion since. Without, the fixes
        themselves must be fresh and steady: a single one never counts.
        """
        pose = self.get_last_fix(time)
        if self._odometry_at_fix and self.has_odometry(time):
            motion = compose_poses(invert_pose(self._odometry_at_fix), self._odometry[-1].pose)
            if math.hypot(motion.x, motion.y) > MAX_DEAD_RECKONING_M:
                raise PoseUnavailableError(
                    f"{self._topics.pose} has been silent for over {MAX_DEAD_RECKONING_M:g} m of "
                    "odometry"
                )
            return compose_poses(pose, motion)
        assert self._fix
        if (
            time - self._fix.arrival_time <= POSE_TIMEOUT_S
            and self._fix_period <= MAX_POSE_PERIOD_S
        ):
            return pose
        if self.has_odometry(time):
            raise PoseUnavailableError(
                f"{self._topics.odometry_topic} was reset; waiting for {self._topics.pose}"
            )
        raise PoseUnavailableError(f"no fresh pose; {self._describe_required_rate()}")

    def get_frame_heading(self, time: float, frame: str, robot_pose: Pose2D) -> float:
        """Return the heading (rad) of a wind sensor's `frame` in the arena.

        A frame that is neither in TF, nor the fixes' or the odometry's, turns with the robot.
        """
        if not frame:
            return robot_pose.heading
        self._has_wind_frame |= frame != self._arena_frames[0]
        for arena_frame in self._arena_frames:
            if (found := self._tree.find_transform(arena_frame, frame)) and time <= found[1]:
                return project_matrix(found[0]).heading
        for sample in self._odometry[-1] if self._odometry else None, self._fix:
            if sample and sample.frame == frame:
                return robot_pose.heading - sample.pose.heading
        return robot_pose.heading

    def _find_odometry(self, fix: _Sample) -> Pose2D | None:
        """Return the odometry at the fix's stamp, or the latest if the history lacks that stamp.

        A localiser stamps a fix with the time of its scan, which may be some way back.
        """
        if not self._odometry:
            return None
        if self._odometry[0].stamp_ns <= fix.stamp_ns < self._odometry[-1].stamp_ns:
            return min(self._odometry, key=lambda sample: abs(sample.stamp_ns - fix.stamp_ns)).pose
        return self._odometry[-1].pose

    def _describe_required_rate(self) -> str:
        return (
            f"{self._topics.pose} must come at least twice a second, or odometry must come on "
            f"{self._topics.odometry_topic or 'a topic'} ({self._key}.topics.odom)"
        )

    def _describe_unknown_frame(self, frame: str) -> str:
        if self._was_reset:
            return f"{self._topics.pose} jumped in frame '{frame}', so {self._key}.start is void"
        return (
            f"{self._topics.pose} is in frame '{frame}', and no transform to "
            f"'{self._arena_frames[0]}' has arrived on {self._topics.tf}; give the robot's "
            f"initial x, y and heading_deg in {self._key}.start, or, if '{frame}' is the arena's "
            f"frame, name it in {self._key}.topics.frame"
        )
