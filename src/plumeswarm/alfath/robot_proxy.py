"""The host's state of one Al-Fath: its latest reading, and its next setpoint."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any

from plumeswarm.alfath import units
from plumeswarm.alfath.fleet import Fleet
from plumeswarm.alfath.pose_estimator import PoseEstimator
from plumeswarm.alfath.protocol import SETPOINT, WIRE
from plumeswarm.messages.primitives import ERROR, WARN
from plumeswarm.runtime.safety import NO_POSE_REASON, CommandGate, Interlock, SafetyLimits

MAX_READING_AGE_S = 0.5
"""An older reading is not published."""
LINK_TIMEOUT_S = 1.0
"""A robot that has sent no reading for this long gets a zero setpoint."""
CONFLICT_TIMEOUT_S = 5.0
"""How long motion is inhibited after a command from another host with the same fleet ID."""
RATE_WINDOW_S = 5.0
MAX_TICK_RATE = 32767

FLAG_DIAGNOSTICS = {
    WIRE.FLAG_LEFT_TIMEOUT: (ERROR, "the left track's controller does not answer"),
    WIRE.FLAG_RIGHT_TIMEOUT: (ERROR, "the right track's controller does not answer"),
    WIRE.FLAG_STALLED: (ERROR, "a track is jammed or its encoder is faulty; disarm to clear"),
    WIRE.FLAG_WARMING: (WARN, f"the gas sensors are warming up, for {WIRE.WARM_UP_S} s in all"),
    WIRE.FLAG_BLOCKED: (WARN, "something is close ahead"),
    WIRE.FLAG_WATCHDOG: (WARN, "its last reset was by the watchdog"),
}


class RobotProxy:
    """One robot on a radio channel. All times are in seconds, on the owner's clock."""

    def __init__(
        self, fleet: Fleet, index: int, limits: SafetyLimits, interlock: Interlock
    ) -> None:
        self.index, self.id = index, fleet.get_radio_id(index)
        self.config, self.body, self.limits = fleet.robots[index], fleet.body, limits
        self.gate = CommandGate(limits, interlock)
        self.pose_estimator = PoseEstimator(
            self.config.track_width, self.config.start, fleet.north_deg
        )
        self.reading: Any = None
        self.reading_times: deque[float] = deque([-math.inf], maxlen=256)
        self.ranges: list[float] = []
        self.ticks = [0, 0]
        """The left and right encoder counts since the first reading."""
        self.rebooted = False
        self.link_error, self.conflict_time = "", -math.inf
        """Why it does not answer, and when another host last used its fleet ID; see LinkMonitor."""

    @property
    def armed(self) -> bool:
        """Whether the robot is armed."""
        return self.gate.armed

    def set_armed(self, armed: bool) -> bool:
        """Arm or disarm the robot. Return False if the interlock refuses to arm."""
        self.rebooted = False
        return self.gate.set_armed(armed)

    def set_command(self, forward: float, turn: float, now: float) -> None:
        """Store a command (m/s, rad/s) that is issued at `now`."""
        self.gate.set_command((forward, 0.0, turn), now, now)

    def on_reading(self, time: float, reading: Any, ranges_cm: tuple[int, ...]) -> None:
        """Store a reading that was sampled at `time`, and update the pose estimate."""
        previous, deltas = self.reading, [0, 0]
        if previous and reading.flags & ~previous.flags & WIRE.FLAG_RESET and self.armed:
            self.gate.set_armed(False)
            self.rebooted = True
        if previous and not (reading.flags | previous.flags) & WIRE.FLAG_RESET:
            deltas = [
                units.compute_tick_delta(previous.left, reading.left),
                units.compute_tick_delta(previous.right, reading.right),
            ]
        self.ticks = [total + delta for total, delta in zip(self.ticks, deltas, strict=True)]
        left, right = (
            delta / scale for delta, scale in zip(deltas, self.config.ticks_per_metre, strict=True)
        )
        heading = units.compass_to_heading(reading.compass)
        self.pose_estimator.add_reading(time, left, right, heading)
        self.reading, self.ranges = reading, [units.sonar_to_range(cm) for cm in ranges_cm]
        self.reading_times.append(time)

    def has_reading_within(self, max_age_s: float, now: float) -> bool:
        """Return whether the latest reading is at most `max_age_s` old."""
        return abs(now - self.reading_times[-1]) <= max_age_s

    def compute_reading_rate(self, now: float) -> float:
        """Return the readings per second over the last `RATE_WINDOW_S`."""
        return sum(now - time < RATE_WINDOW_S for time in self.reading_times) / RATE_WINDOW_S

    @property
    def resistances(self) -> list[float | None]:
        """Rs (ohm) of the left and right gas sensors; None for one that has failed."""
        counts = self.reading.gas_left, self.reading.gas_right
        return [units.counts_to_resistance(value, self.body) for value in counts]

    @property
    def battery_voltage(self) -> float:
        """The battery's voltage (V)."""
        return units.counts_to_battery_volts(self.reading.battery, self.body)

    def _get_link_fault(self, now: float) -> str:
        if abs(now - self.conflict_time) <= CONFLICT_TIMEOUT_S:
            return "another host on its channel has the same fleet_id; give each fleet its own"
        if not self.has_reading_within(LINK_TIMEOUT_S, now):
            return "it does not answer" + (self.link_error and f"; {self.link_error}")
        return ""

    def _get_position(self, now: float) -> tuple[float, float] | None:
        """Return the estimated x and y (m), or None if there is no valid estimate."""
        if self.limits.needs_camera and not self.pose_estimator.has_recent_camera_pose(now):
            return None
        estimate = self.pose_estimator.estimate_pose(now)
        return estimate.pose_2d[:2] if estimate else None

    def get_inhibit_reason(self, now: float) -> str:
        """Return why the robot may not move even if it is armed, or an empty text."""
        reason = self._get_link_fault(now) or self.gate.get_inhibit_reason(self._get_position(now))
        return "no camera sees it" if reason == NO_POSE_REASON else reason

    def _compute_tick_rates(self, forward: float, turn: float) -> list[int]:
        """Return each encoder's rate (ticks/s), scaled down together to keep the curvature."""
        differential, scales = turn * self.config.track_width / 2, self.config.ticks_per_metre
        max_speed = min(self.body.max_track_speed, MAX_TICK_RATE / max(scales))
        factor = max_speed / max(max_speed, abs(forward) + abs(differential))
        speeds = forward - differential, forward + differential
        return [round(speed * factor * scale) for speed, scale in zip(speeds, scales, strict=True)]

    def pack_setpoint(self, now: float) -> bytes:
        """Return this robot's part of the next broadcast."""
        mode, left, right = WIRE.MODE_DRIVE if self.armed else WIRE.MODE_OFF, 0, 0
        if self.reading and self.reading.flags & WIRE.FLAG_RESET:
            mode = WIRE.MODE_SYNC
        elif not self._get_link_fault(now) and (
            velocity := self.gate.get_velocity(now, self._get_position(now))
        ):
            left, right = self._compute_tick_rates(velocity[0], velocity[2])
        return SETPOINT.pack_message(id=self.id, mode=mode, left=left, right=right)

    def list_faults(self, now: float) -> Iterator[tuple[int, str]]:
        """Yield the diagnostic level and description of each current fault."""
        if reason := self.get_inhibit_reason(now):
            yield ERROR, reason
        if not self.has_reading_within(LINK_TIMEOUT_S, now):
            return
        if self.rebooted:
            yield ERROR, "it has rebooted, and is disarmed until swarm/arm is called again"
        yield from (fault for flag, fault in FLAG_DIAGNOSTICS.items() if self.reading.flags & flag)
        for side, resistance in zip(("left", "right"), self.resistances, strict=True):
            if resistance is None:
                yield ERROR, f"the {side} gas sensor is unplugged or shorted"
        if self.reading.compass == WIRE.NO_VALUE:
            yield WARN, "the compass does not answer"
        for sonar_index, distance in enumerate(self.ranges):
            if math.isnan(distance):
                yield ERROR, f"sonar {sonar_index} does not answer"
        if self.battery_voltage < self.body.battery_low:
            yield WARN, f"the battery is under {self.body.battery_low:g} V"
