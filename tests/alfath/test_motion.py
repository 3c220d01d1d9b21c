"""Speed control and odometry, on the compiled firmware."""

import math

import numpy as np
import pytest
from rigs import STEP, RigWithStation, make_fleet

from plumeswarm.alfath.rig import LEFT, MAIN, RIGHT
from plumeswarm.runtime.safety import SafetyLimits


def measure_speeds_under_load(speed, load, window_s=0.25):
    """Return the left track's mean speed (m/s) in each window of the 2 s after a load step."""
    with RigWithStation(make_fleet()) as rig:
        rig.accelerate_to(speed).robot.set_input("load", load, LEFT)
        travel = [rig.robot.travel[LEFT]]
        rig.run(2, (speed, 0), lambda: travel.append(rig.robot.travel[LEFT]))
    steps = round(window_s / STEP)
    return (np.array(travel[steps:]) - travel[:-steps]) / window_s


@pytest.mark.parametrize("speed", [0.05, 0.1, -0.1, 0.25])
def test_speed_is_held_under_a_load_step(speed):
    assert measure_speeds_under_load(speed, 0.25, window_s=1) == pytest.approx(speed, rel=0.05)
    assert measure_speeds_under_load(speed, 0.25)[15:] == pytest.approx(speed, rel=0.05)


def test_the_integral_does_not_wind_up():
    with RigWithStation(make_fleet()) as rig:
        rig.accelerate_to(0.3).robot.set_input("load", 0.6, LEFT)
        rig.run(3, (0.3, 0))
        assert rig.robot.duty[LEFT] == 1 and rig.robot.speed[LEFT] < 0.2
        rig.robot.set_input("load", 0, LEFT)
        rig.run(0.4, (0.3, 0))
        assert rig.robot.speed[LEFT] == pytest.approx(0.3, rel=0.05)


def drive_square(rig):
    """Drive a 1 m square by odometry alone, and return the right track's raw counts."""
    odometry, counts = rig.proxy.pose_estimator.odometry, []
    rig.station.set_armed(True)

    def drive_to_target(compute_error, twist):
        for _ in range(3000):
            if (
                abs(error := compute_error(odometry.get_pose_at(rig.now))) < 0.002
                and rig.is_stationary()
            ):
                return
            velocity = 0 if abs(error) < 0.002 else math.copysign(0.01 + 1.5 * abs(error), error)
            rig.run(STEP, twist(velocity), lambda: counts.append(rig.proxy.reading.right))
        raise AssertionError("target not reached in 3000 steps")

    for side, corner in enumerate([1, 1 + 1j, 1j, 0]):
        drive_to_target(
            lambda pose, c=corner, s=side: ((c - pose.position) / 1j**s).real, lambda v: (v, 0)
        )
        drive_to_target(lambda pose, s=side: (s + 1) * math.pi / 2 - pose.heading, lambda v: (0, v))
    return counts


def test_a_square_closes_across_the_counters_wrap():
    with RigWithStation(make_fleet()) as rig:
        counts = drive_square(rig)
        assert np.diff(counts).min() < -60_000
        assert abs(rig.position[0] - (1 + 1j)) < 0.05
        assert (
            abs(
                rig.position[0]
                - (1 + 1j)
                - rig.proxy.pose_estimator.odometry.get_pose_at(rig.now).position
            )
            < 0.01
        )
        assert (
            abs(rig.position[0] - rig.proxy.pose_estimator.estimate_pose(rig.now).position) < 0.02
        )


@pytest.mark.parametrize(
    "limits, twist, tracks",
    [
        (SafetyLimits(), (1.0, 5.0), (0.1, 0.3)),  # both scaled: same curvature
        (SafetyLimits(max_speed=0.1, max_turn_rate=0.5), (1e300, -1e300), (0.15, 0.05)),
    ],
)
def test_commands_are_limited(limits, twist, tracks):
    with RigWithStation(make_fleet(), limits) as rig:
        rig.station.set_armed(True)
        rig.run(1, twist)
        assert rig.robot.speed == pytest.approx(tracks, abs=0.008)


@pytest.mark.parametrize("mcu", [LEFT, RIGHT, MAIN, "all", "port"])
def test_odometry_does_not_jump_at_a_reboot_or_a_replug(mcu):
    with RigWithStation(make_fleet()) as rig:
        odometry, path = rig.accelerate_to(0.2).proxy.pose_estimator.odometry, []

        def record_position():
            path.append(odometry.path[-1].position)

        record_position()
        if mcu == "port":
            rig.channels[0].disconnect_port()
            rig.run(1, (0.2, 0), record_position)
            assert rig.is_stationary() and rig.station.channels[0].radio.error
            rig.channels[0].connect_port()
        else:
            for part in (LEFT, RIGHT, MAIN) if mcu == "all" else (mcu,):
                rig.robot.set_input("reset", 0, part)
        rig.run(1.5, (0.2, 0), record_position)
        if mcu in (MAIN, "all"):
            assert rig.is_stationary() and "rebooted" in rig.get_problem_text()
        rig.accelerate_to(0.2)
        assert np.abs(np.diff(path)).max() < (0.1 if mcu == "port" else 0.035)
        assert abs(odometry.get_pose_at(rig.now).position - (rig.position[0] - (1 + 1j))) < 0.05
