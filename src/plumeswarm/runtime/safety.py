"""The rules that every command to a physical robot passes through, whatever the robot's type.

Nothing here is compiled, so the first command costs no more than any other.
"""

import math
from typing import NamedTuple, Self

from plumeswarm.runtime.stop_latch import StopLatch
from plumeswarm.scenario import Scenario
from plumeswarm.utils.errors import InputError

MIN_COMMAND_TIMEOUT_S = 0.5
COMMAND_MARGIN_S = 0.25
"""How long after the next step's command is due the current one still applies."""
MAX_CLOCK_SKEW_S = 0.1
"""How far a stamp may be ahead of the receiver's clock."""

ESTOP_REASON = "the emergency stop is latched; `plumeswarm stop --release` releases it"
NO_POSE_REASON = "it has no recent pose"
OUTSIDE_ARENA_REASON = "it is outside the arena"

Velocity = tuple[float, float, float]
"""Forward (m/s), sideways (m/s) and turn rate (rad/s), in the robot's frame."""
ZERO_VELOCITY: Velocity = (0.0, 0.0, 0.0)


class ArmingError(InputError):
    """The robots cannot be armed, or a simulation would share their topics."""


class SafetyLimits(NamedTuple):
    """The limits on one robot's commands, in s, m/s, rad/s and m."""

    command_timeout_s: float = MIN_COMMAND_TIMEOUT_S
    max_speed: float = math.inf
    max_turn_rate: float = math.inf
    arena: tuple[float, float, float, float] | None = None
    """x_min, y_min, x_max and y_max."""
    needs_camera: bool = False
    """The robot moves only while an external system measures its pose."""
    is_holonomic: bool = False

    @classmethod
    def from_scenario(cls, scenario: Scenario, tracked: bool) -> Self:
        """Return the limits of a run. `tracked` requires a recent pose for any motion."""
        robots = scenario.robots
        timeout_s = max(MIN_COMMAND_TIMEOUT_S, scenario.task.dt + COMMAND_MARGIN_S)
        speed_limits = robots.max_speed, robots.max_turn_rate
        return cls(timeout_s, *speed_limits, scenario.arena.extent, tracked, robots.drive == "omni")


class Interlock:
    """The conditions that disarm all of a node's robots: the emergency stop, and a hazard.

    A simulated interlock obeys stops requested while it exists, and never writes the latch. So a
    twin can run while the physical robots are stopped, and cannot release them.
    """

    def __init__(self, is_simulated: bool = False) -> None:
        self._is_simulated, self._latch = is_simulated, StopLatch()
        self._latch_state = self._latch.read_state()
        self._hazard = ""
        self.estopped = self._latch_state.is_latched and not is_simulated
        self.trip_count = 0
        """Incremented by each stop and hazard. It invalidates all earlier arming."""

    @property
    def reason(self) -> str:
        """Why arming is refused; empty if it is allowed."""
        return ESTOP_REASON if self.estopped else self._hazard

    def poll_latch(self) -> None:
        """Apply any stop or release that was requested since the last call."""
        state = self._latch.read_state()
        if state != self._latch_state:
            self.trip_count += state.is_latched or state.stop_id != self._latch_state.stop_id
            self._latch_state, self.estopped = state, state.is_latched

    def set_hazard(self, hazard: str) -> None:
        """Disarm, and refuse arming with this text until it is called with an empty one."""
        self._hazard = hazard
        self.trip_count += bool(hazard)

    def set_estop(self, latched: bool) -> None:
        """Latch or release the emergency stop. Neither arms anything.

        Raises:
            OSError: the latch file cannot be written. A stop still holds in this process.
        """
        if latched:
            self.estopped = True
            self.trip_count += 1
        if not self._is_simulated:
            if latched:
                self._latch.write_stop()
            elif self._latch.read_state().is_latched:
                self._latch.write_release()
        self.estopped = latched
        self.poll_latch()


class ArmSwitch:
    """An armed state that starts off, and turns off whenever its interlock trips."""

    def __init__(self, interlock: Interlock) -> None:
        self.interlock = interlock
        self._trip_count_at_arming: int | None = None

    @property
    def armed(self) -> bool:
        """Whether it was armed, and the interlock has not tripped since."""
        return self._trip_count_at_arming == self.interlock.trip_count

    def set_armed(self, armed: bool) -> bool:
        """Arm or disarm. Return False if the interlock refuses to arm."""
        self.interlock.poll_latch()
        is_allowed = armed and not self.interlock.reason
        self._trip_count_at_arming = self.interlock.trip_count if is_allowed else None
        return is_allowed == armed


class CommandGate(ArmSwitch):
    """Stores one robot's latest command, and returns it only while every rule allows motion."""

    def __init__(self, limits: SafetyLimits, interlock: Interlock) -> None:
        super().__init__(interlock)
        self.limits = limits
        self.rejected_command_count = 0
        self._velocity, self._command_time_s = ZERO_VELOCITY, -math.inf

    def set_armed(self, armed: bool) -> bool:
        """Arm or disarm, and discard any command received while disarmed."""
        self.interlock.poll_latch()
        if not self.armed:
            self._command_time_s = -math.inf
        return super().set_armed(armed)

    def set_command(self, velocity: Velocity, stamp_s: float, now_s: float) -> None:
        """Store a command, clamped to the limits. It ages from `stamp_s`, or `now_s` if that is 0.

        A command that is stale or from the future is ignored; a non-finite one stops the robot.
        """
        limits, command_time_s = self.limits, stamp_s or now_s
        if not -MAX_CLOCK_SKEW_S <= now_s - command_time_s <= limits.command_timeout_s:
            self.rejected_command_count += 1
            return
        forward, sideways, turn = velocity
        sideways = sideways if limits.is_holonomic else 0.0
        speed = math.hypot(forward, sideways)
        if math.isfinite(speed + turn):
            scale = limits.max_speed / speed if speed > limits.max_speed else 1.0
            turn = max(-limits.max_turn_rate, min(turn, limits.max_turn_rate))
            self._velocity = forward * scale, sideways * scale, turn
            self._command_time_s = command_time_s
        else:
            self.rejected_command_count += 1
            self._command_time_s = -math.inf

    def get_inhibit_reason(self, position: tuple[float, float] | None) -> str:
        """Return why a robot at `position` (m; None if unknown) may not move, or an empty text."""
        if self.interlock.reason:
            return self.interlock.reason
        if position is None:
            return NO_POSE_REASON if self.limits.needs_camera else ""
        if self.limits.arena:
            (x_min, y_min, x_max, y_max), (x, y) = self.limits.arena, position
            if not (x_min <= x <= x_max and y_min <= y <= y_max):
                return OUTSIDE_ARENA_REASON
        return ""

    def get_velocity(self, now_s: float, position: tuple[float, float] | None) -> Velocity | None:
        """Return the velocity to send to the motors, or None if the robot must stand still."""
        is_fresh = abs(now_s - self._command_time_s) <= self.limits.command_timeout_s
        if self.armed and is_fresh and not self.get_inhibit_reason(position):
            return self._velocity
        return None
