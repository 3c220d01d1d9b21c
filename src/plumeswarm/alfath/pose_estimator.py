"""Pose estimation: wheel odometry, corrected by the compass and the cameras.

Positions are complex, x + jy. Odometry and camera poses arrive late and in either order, so each
fix is applied at its own timestamp and propagated by the later odometry.
"""

import cmath
import math
from collections import deque
from typing import NamedTuple

from plumeswarm.alfath.fleet import StartPose
from plumeswarm.messages.transforms import Pose2D

HISTORY_LENGTH = 64
MAX_EXTRAPOLATION_S = 0.3
"""The maximum extrapolation past the last reading, at constant velocity."""
UNKNOWN_VARIANCE = 1e6
START_VARIANCE = 0.02**2
"""The variance of a configured start pose, m^2 and rad^2."""

# Process noise, in m^2 and rad^2. Tracks slip most in turns, and a robot can be pushed.
POSITION_PER_METRE, HEADING_PER_METRE, HEADING_PER_RADIAN, VARIANCE_PER_SECOND = (
    1e-3,
    2e-3,
    1e-2,
    1e-4,
)

COMPASS_VARIANCE = math.radians(5) ** 2
COMPASS_AGE_S = 0.04
NORTH_GAIN = 0.05
CAMERA_TIMEOUT_S = 0.5


def _wrap_angle(angle: float) -> float:
    return math.remainder(angle, math.tau)


class PoseEstimate(NamedTuple):
    """A pose (m, rad) at a time (s), with its variances."""

    time: float
    position: complex
    heading: float
    position_variance: float = 0.0
    heading_variance: float = 0.0

    @property
    def pose_2d(self) -> Pose2D:
        """The pose, with its heading wrapped to [-pi, pi]."""
        return Pose2D(self.position.real, self.position.imag, _wrap_angle(self.heading))

    def apply_measurement(self, fix: "PoseEstimate") -> "PoseEstimate":
        """Return the estimate after independent Kalman updates of position and heading by `fix`."""
        position_gain = self.position_variance / (
            self.position_variance + fix.position_variance + 1e-12
        )
        heading_gain = self.heading_variance / (
            self.heading_variance + fix.heading_variance + 1e-12
        )
        return PoseEstimate(
            self.time,
            self.position + position_gain * (fix.position - self.position),
            self.heading + heading_gain * _wrap_angle(fix.heading - self.heading),
            self.position_variance * (1 - position_gain),
            self.heading_variance * (1 - heading_gain),
        )


class WheelOdometry:
    """A continuous path integrated from the encoders. Its heading is not wrapped."""

    def __init__(self, track_width: float) -> None:
        self.path: deque[PoseEstimate] = deque(maxlen=HISTORY_LENGTH)
        self.speed = self.turn_rate = 0.0
        self._track_width = track_width

    def add_travel(self, time: float, left: float, right: float) -> None:
        """Integrate the distances `left` and `right` (m) travelled up to `time` (s)."""
        last = self.path[-1] if self.path else PoseEstimate(time, 0j, 0.0)
        distance, turn = (left + right) / 2, (right - left) / self._track_width
        if (elapsed := time - last.time) > 0:
            self.speed, self.turn_rate = distance / elapsed, turn / elapsed
        else:  # the first reading, or a backward time jump
            self.path.clear()
        self.path.append(self._integrate_arc(last, time, distance, turn))

    @staticmethod
    def _integrate_arc(
        start: PoseEstimate, time: float, distance: float, turn: float
    ) -> PoseEstimate:
        chord = distance * math.sin(turn / 2) / (turn / 2) if turn else distance
        step = cmath.rect(chord, start.heading + turn / 2)
        return PoseEstimate(time, start.position + step, start.heading + turn)

    def get_pose_at(self, time: float) -> PoseEstimate:
        """Return the pose at `time` (s), interpolated or briefly extrapolated."""
        after = self.path[-1] if self.path else PoseEstimate(time, 0j, 0.0)
        if time >= after.time:
            extrapolation = min(time - after.time, MAX_EXTRAPOLATION_S)
            return self._integrate_arc(
                after, time, self.speed * extrapolation, self.turn_rate * extrapolation
            )
        for before in reversed(self.path):
            if before.time <= time:
                fraction = (time - before.time) / (after.time - before.time)
                position = before.position + fraction * (after.position - before.position)
                heading = before.heading + fraction * (after.heading - before.heading)
                return PoseEstimate(time, position, heading)
            after = before
        return after


class PoseEstimator:
    """Estimates one robot's pose in `map`."""

    def __init__(
        self, track_width: float, start: StartPose | None, north_deg: float | None
    ) -> None:
        self.odometry = WheelOdometry(track_width)
        self._north = None if north_deg is None else math.radians(north_deg)
        self._filtered_pose = PoseEstimate(-math.inf, 0j, 0.0, UNKNOWN_VARIANCE, UNKNOWN_VARIANCE)
        if start:
            heading = math.radians(start.heading_deg or 0.0)
            heading_variance = UNKNOWN_VARIANCE if start.heading_deg is None else START_VARIANCE
            position = complex(start.x, start.y)
            self._filtered_pose = PoseEstimate(
                -math.inf, position, heading, START_VARIANCE, heading_variance
            )
        self._odometry_pose = PoseEstimate(-math.inf, 0j, 0.0)  # at `_filtered_pose.time`
        self._pending_fixes: deque[PoseEstimate] = deque(maxlen=HISTORY_LENGTH)
        self._last_camera_time = -math.inf

    def has_recent_camera_pose(self, now: float) -> bool:
        """Return whether the last camera pose is within CAMERA_TIMEOUT_S of `now` (s)."""
        return abs(now - self._last_camera_time) <= CAMERA_TIMEOUT_S

    def add_camera_pose(self, fix: PoseEstimate) -> None:
        """Queue a camera pose, whose time is its capture time."""
        if not self._last_camera_time - CAMERA_TIMEOUT_S < fix.time <= self._last_camera_time:
            self._last_camera_time = fix.time
            self._pending_fixes.append(fix)

    def add_reading(self, time: float, left: float, right: float, compass: float | None) -> None:
        """Add each track's travel (m), and the heading from magnetic north (rad), at `time` (s)."""
        self.odometry.add_travel(time, left, right)
        while self._pending_fixes and self._pending_fixes[0].time <= time:
            fix = self._pending_fixes.popleft()
            self._advance_filter(fix.time)
            self._filtered_pose = self._filtered_pose.apply_measurement(fix)
        self._advance_filter(time)
        if compass is not None:
            self._fuse_compass(compass + self.odometry.turn_rate * COMPASS_AGE_S)

    def _fuse_compass(self, compass: float) -> None:
        """Correct the heading by `compass`; while camera poses arrive, estimate north instead."""
        pose = self._filtered_pose
        if self._north is None:
            if pose.heading_variance < COMPASS_VARIANCE:
                self._north = pose.heading - compass
        elif self.has_recent_camera_pose(pose.time):
            self._north += NORTH_GAIN * _wrap_angle(pose.heading - compass - self._north)
        else:
            fix = PoseEstimate(pose.time, 0j, compass + self._north, math.inf, COMPASS_VARIANCE)
            self._filtered_pose = pose.apply_measurement(fix)

    def _advance_filter(self, time: float) -> None:
        self._filtered_pose, self._odometry_pose = self._propagate_pose(
            self._filtered_pose, self._odometry_pose, time
        )

    def _propagate_pose(
        self, pose: PoseEstimate, odometry_pose: PoseEstimate, time: float
    ) -> tuple[PoseEstimate, PoseEstimate]:
        """Return `pose` and its `odometry_pose`, both propagated to `time` (s)."""
        next_odometry = self.odometry.get_pose_at(time)
        step, turn = (
            next_odometry.position - odometry_pose.position,
            next_odometry.heading - odometry_pose.heading,
        )
        drift_variance = (
            VARIANCE_PER_SECOND * abs(time - pose.time) if math.isfinite(pose.time) else 0.0
        )
        slip_variance = HEADING_PER_METRE * abs(step) + HEADING_PER_RADIAN * abs(turn)
        propagated = PoseEstimate(
            time,
            pose.position + step * cmath.rect(1, pose.heading - odometry_pose.heading),
            pose.heading + turn,
            pose.position_variance + drift_variance + POSITION_PER_METRE * abs(step),
            pose.heading_variance + drift_variance + slip_variance,
        )
        return propagated, next_odometry

    def estimate_pose(self, time: float) -> PoseEstimate | None:
        """Return the estimate at a recent `time` (s); None without a start or camera pose."""
        pose, odometry_pose = self._filtered_pose, self._odometry_pose
        for fix in self._pending_fixes:
            pose, odometry_pose = self._propagate_pose(pose, odometry_pose, fix.time)
            pose = pose.apply_measurement(fix)
        pose = self._propagate_pose(pose, odometry_pose, time)[0]
        return (
            pose if max(pose.position_variance, pose.heading_variance) < UNKNOWN_VARIANCE else None
        )
