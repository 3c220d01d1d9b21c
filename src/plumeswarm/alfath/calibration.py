"""Calibration of a robot's gas sensors and tracks."""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from plumeswarm.alfath import units
from plumeswarm.alfath.protocol import WIRE
from plumeswarm.alfath.robot_proxy import RobotProxy
from plumeswarm.alfath.standalone_session import StandaloneSession
from plumeswarm.core.mox_sensor import ppm_to_ratio
from plumeswarm.utils.errors import HardwareError, InputError

FleetUpdates = dict[int, dict[str, Any]]
"""New keys for entries of the fleet file's `robots`, by robot index."""

MAX_DRIFT = 0.03
MIN_READING_COUNT = 4
SPEED, TURN_RATE, SETTLE_S = 0.1, 0.6, 0.6
TRIAL_DISTANCE_M = 0.1
"""The first run, which is safe even with encoders ten times coarser than assumed."""
TIMEOUT_FACTOR = 3
"""A motion's timeout, as a multiple of its planned duration."""
ABORT_FLAGS = (
    WIRE.FLAG_STALLED | WIRE.FLAG_BLOCKED | WIRE.FLAG_LEFT_TIMEOUT | WIRE.FLAG_RIGHT_TIMEOUT
)


def _compute_steady_resistance(name: str, ohms: Sequence[float | None]) -> float:
    """Return the median of `ohms`. Raise if the sensor failed or drifted."""
    valid = [value for value in ohms if value is not None]
    if len(valid) < len(ohms):
        raise HardwareError(f"{name}: is unplugged or shorted")
    if len(valid) < MIN_READING_COUNT:
        raise HardwareError(f"{name}: gave only {len(valid)} readings; check the radio")
    quarter = len(valid) // 4
    drift = statistics.median(valid[-quarter:]) / statistics.median(valid[:quarter]) - 1
    if abs(drift) > MAX_DRIFT:
        raise HardwareError(f"{name}: drifted by {drift:+.0%}; let it settle in steady air")
    return statistics.median(valid)


def measure_gas_baselines(
    session: StandaloneSession,
    robot_indices: Sequence[int],
    seconds: float,
    ppm: float,
    log: Callable[[str], None],
) -> FleetUpdates:
    """Return each sensor's R0 (ohms), measured for `seconds` at `ppm`; 0 is clean air."""
    robots = [session.wait_for_robot(robot_index) for robot_index in robot_indices]

    def is_warming() -> bool:
        return any(robot.reading.flags & WIRE.FLAG_WARMING for robot in robots)

    if is_warming():
        log(f"Waiting up to {WIRE.WARM_UP_S} s for the sensors to warm up.")
        if all(is_warming() for _ in session.iterate_polls(1.1 * WIRE.WARM_UP_S)):
            raise HardwareError("the gas sensors are still warming up: a robot keeps losing power")
    log(f"Measuring for {seconds:g} s, in {f'{ppm:g} ppm' if ppm else 'clean air'}.")
    samples: dict[int, dict[float, list[float | None]]] = {
        robot_index: {} for robot_index in robot_indices
    }
    for _ in session.iterate_polls(seconds):
        for robot in robots:
            samples[robot.index][robot.reading_times[-1]] = robot.resistances
    sheet, updates = session.fleet.body.gas_sheet, {}
    ratio = ppm_to_ratio(ppm, sheet.air, sheet.a, sheet.b)
    for robot_index, pairs in samples.items():
        sides = zip(("left", "right"), zip(*pairs.values(), strict=True), strict=True)
        ohms = [
            _compute_steady_resistance(f"robot_{robot_index}'s {side} gas sensor", series)
            for side, series in sides
        ]
        updates[robot_index] = {"r0_ohm": [round(value / ratio) for value in ohms]}
    return updates


class EncoderMotion(NamedTuple):
    """A motion's encoder ticks, and its rotation (rad) by the compass if that works."""

    left: int
    right: int
    compass_turn: float | None


def solve_tracks(
    straight: EncoderMotion, ahead: float, aside: float, spin: EncoderMotion, angle: float
) -> tuple[list[float], float]:
    """Return each track's ticks per metre, and the track width (m).

    `straight` is modelled as an arc that ends `ahead` and `aside` (m, to the left) of its start,
    and `spin` as a rotation by `angle` (rad). The two equations are coupled, and solved by
    iteration.
    """
    arc_angle, chord = 2 * math.atan2(aside, ahead), math.hypot(ahead, aside)
    arc, width = chord * (arc_angle / 2) / math.sin(arc_angle / 2) if arc_angle else chord, 0.0
    for _ in range(10):
        scales = [
            straight.left / (arc - arc_angle * width / 2),
            straight.right / (arc + arc_angle * width / 2),
        ]
        width = (spin.right / scales[1] - spin.left / scales[0]) / angle
    return scales, width


class WheelCalibrator:
    """Drives one robot through wheel calibration. `prompt_number` reads the operator's input."""

    def __init__(
        self, session: StandaloneSession, robot_index: int, prompt_number: Callable[[str], float]
    ) -> None:
        self._session, self._prompt_number = session, prompt_number
        self._robot: RobotProxy = session.wait_for_robot(robot_index)
        self._name = f"robot_{robot_index}"

    def _execute_motion(
        self,
        forward: float,
        turn: float,
        seconds: float,
        is_complete: Callable[[EncoderMotion], bool],
    ) -> EncoderMotion:
        session, robot = self._session, self._robot
        session.poll_for(SETTLE_S)
        (left, right), last_heading = robot.ticks, units.compass_to_heading(robot.reading.compass)
        total_turn: float | None = 0.0

        def measure_motion() -> EncoderMotion:
            nonlocal last_heading, total_turn
            heading = units.compass_to_heading(robot.reading.compass)
            if heading is None or last_heading is None or total_turn is None:
                total_turn = None
            else:
                last_heading, total_turn = (
                    heading,
                    total_turn + math.remainder(heading - last_heading, math.tau),
                )
            return EncoderMotion(robot.ticks[0] - left, robot.ticks[1] - right, total_turn)

        robot.set_armed(True)
        has_arrived = False
        for now in session.iterate_polls(TIMEOUT_FACTOR * seconds + 1):
            robot.set_command(forward, turn, now)
            if robot.reading.flags & ABORT_FLAGS or robot.get_inhibit_reason(now) or robot.rebooted:
                break
            if has_arrived := is_complete(measure_motion()):
                break
        faults = "; ".join(text for _, text in robot.list_faults(session.clock()))
        robot.set_armed(False)
        session.poll_for(SETTLE_S)
        if not has_arrived:
            raise HardwareError(f"{self._name}: did not finish its move: {faults or 'too slow'}")
        return measure_motion()

    def _drive_straight(self, metres: float) -> EncoderMotion:
        ticks = metres * sum(self._robot.config.ticks_per_metre)
        return self._execute_motion(
            SPEED, 0.0, metres / SPEED, lambda motion: motion.left + motion.right >= ticks
        )

    def _prompt_in_range(self, question: str, low: float, high: float) -> float:
        if not low <= (answer := self._prompt_number(question)) <= high:
            raise InputError(f"{self._name}: {answer:g} is not between {low:g} and {high:g}")
        return answer

    def _rotate_in_place(self) -> tuple[EncoderMotion, float]:
        """Return the motion and the angle (rad) of one full turn.

        A full turn by the compass cancels its distortion. Without a compass, the operator measures
        it.
        """
        entry = self._robot.config
        ticks = math.pi * entry.track_width * sum(entry.ticks_per_metre)

        def is_full_turn(motion: EncoderMotion) -> bool:
            if motion.compass_turn is None:
                return motion.right - motion.left >= ticks
            return abs(motion.compass_turn) >= math.tau

        motion = self._execute_motion(0.0, TURN_RATE, math.tau / TURN_RATE, is_full_turn)
        if motion.compass_turn is None:
            question = "How far did it turn anticlockwise, in degrees"
            return motion, math.radians(self._prompt_in_range(question, 90, 1440))
        if motion.compass_turn < 0:
            raise HardwareError(f"{self._name}: turned clockwise: its tracks' links are swapped")
        return motion, motion.compass_turn

    def measure_tracks(self, metres: float) -> FleetUpdates:
        """Return `ticks_per_metre` and `track_width` from a straight run of `metres` and a turn."""
        robot, distance_prompt = self._robot, "How far forward did its centre move, in metres"
        if "ticks_per_metre" not in robot.config.model_fields_set:
            trial = self._drive_straight(TRIAL_DISTANCE_M)
            scale = (trial.left + trial.right) / 2 / self._prompt_in_range(distance_prompt, 0.01, 3)
            robot.config = robot.config.model_copy(update={"ticks_per_metre": [scale, scale]})
        straight = self._drive_straight(metres)
        ahead = self._prompt_in_range(distance_prompt, metres / 3, metres * 3)
        aside = self._prompt_in_range(
            "How far to its left (right is negative)", -ahead / 3, ahead / 3
        )
        scales, width = solve_tracks(straight, ahead, aside, *self._rotate_in_place())
        update = {"ticks_per_metre": [round(s, 1) for s in scales], "track_width": round(width, 4)}
        return {robot.index: update}
