"""The host's rules for stopping a robot, on the compiled firmware."""

import math

import pytest
from rigs import RigWithStation, make_fleet

from plumeswarm.alfath.pose_estimator import PoseEstimate
from plumeswarm.runtime.safety import SafetyLimits


def test_arming_is_explicit_and_the_emergency_stop_latches():
    with RigWithStation(make_fleet()) as rig:
        rig.run(0.5, (0.2, 0))
        rig.station.set_armed(True)
        rig.run(0.5)
        assert rig.robot.travel == (0, 0), "a command from before arming does not count"
        rig.accelerate_to().station.interlock.set_estop(True)
        assert not rig.station.set_armed(True)
        rig.run(0.3, (0.2, 0))
        assert rig.is_stationary()
        rig.station.interlock.set_estop(False)
        rig.run(0.3, (0.2, 0))
        assert rig.is_stationary()
        rig.accelerate_to()


@pytest.mark.parametrize("twist", [None, (math.nan, 0), (0.1, math.inf)])
def test_a_stale_or_non_finite_command_stops_it(twist):
    with RigWithStation(make_fleet()) as rig:
        rig.accelerate_to().run(0.25 if twist else 0.75, twist)
        assert rig.is_stationary()


def test_closing_the_station_stops_robots_before_their_timeout():
    with RigWithStation(make_fleet(3)) as rig:
        rig.accelerate_to().station.close()
        rig.advance(0.2)
        assert [robot.duty for robot in rig.robots.values()] == [(0, 0)] * 3


def test_a_robot_without_a_pose_or_outside_the_arena_stops_alone():
    with RigWithStation(make_fleet(3), SafetyLimits(arena=(0, 0, 5, 5), needs_camera=True)) as rig:

        def add_camera_poses(positions):
            for index, position in positions.items():
                estimate = PoseEstimate(rig.now, position, 0.0, 1e-6, 1e-6)
                rig.station.robots[index].pose_estimator.add_camera_pose(estimate)

        rig.station.set_armed(True)
        rig.run(1, (0.1, 0), lambda: add_camera_poses(rig.position))
        rig.run(1, (0.1, 0), lambda: add_camera_poses({0: rig.position[0], 2: 5.1 + 3j}))
        assert [rig.is_stationary(n) for n in range(3)] == [False, True, True]
        assert (rig.get_problem_text(1), rig.get_problem_text(2)) == (
            "no camera sees it",
            "it is outside the arena",
        )
        rig.run(0.5, (0.1, 0), lambda: add_camera_poses(rig.position))
        assert not any(rig.is_stationary(n) for n in range(3))
