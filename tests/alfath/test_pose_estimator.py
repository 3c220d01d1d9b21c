"""The pose estimate of a robot that circles, against the closed form."""

import cmath
import math

import pytest

from plumeswarm.alfath.fleet import StartPose
from plumeswarm.alfath.pose_estimator import PoseEstimate, PoseEstimator

WIDTH, SPEED, TURN = 0.2, 0.1, 0.5
START = StartPose(x=0, y=0, heading_deg=0)


def compute_true_pose(time):
    return SPEED / TURN * 1j * (1 - cmath.rect(1, TURN * time)), TURN * time


def measure_circle_errors(estimator, slip=1.0, north=None, camera_until=0.0, camera_delay=0.15):
    """Return the position (m) and heading (rad) errors at 20 s; `slip` scales encoder turns."""
    for step in range(1001):
        now = step * 0.02
        if step % 7 == 0:
            spin, elapsed = slip * TURN * WIDTH / 2, 0.14 * (step > 0)
            compass = None if north is None else TURN * max(0, now - 0.04) - north
            estimator.add_reading(now, (SPEED - spin) * elapsed, (SPEED + spin) * elapsed, compass)
        if step % 5 == 0 and 0 <= (capture_time := now - camera_delay) < camera_until:
            estimator.add_camera_pose(
                PoseEstimate(capture_time, *compute_true_pose(capture_time), 4e-6, 1e-4)
            )
    pose, (position, heading) = estimator.estimate_pose(now), compute_true_pose(now)
    return abs(pose.position - position), abs(math.remainder(pose.heading - heading, math.tau))


def test_exact_encoders_give_the_exact_pose():
    assert measure_circle_errors(PoseEstimator(WIDTH, START, None)) == pytest.approx(
        (0, 0), abs=1e-9
    )


def test_the_compass_holds_the_heading_when_tracks_slip():
    assert measure_circle_errors(PoseEstimator(WIDTH, START, None), slip=1.1)[1] > 0.9
    assert measure_circle_errors(PoseEstimator(WIDTH, START, None), slip=1.1, north=2.0)[1] < 0.05
    assert (
        measure_circle_errors(
            PoseEstimator(WIDTH, StartPose(x=0, y=0), 30), 1.1, north=math.radians(30)
        )[1]
        < 0.05
    )


@pytest.mark.parametrize("delay", [0.0, 0.3])
def test_a_delayed_camera_pose_is_propagated(delay):
    estimator = PoseEstimator(WIDTH, None, None)
    assert estimator.estimate_pose(0) is None
    assert measure_circle_errors(estimator, camera_until=20, camera_delay=delay) == pytest.approx(
        (0, 0), abs=1e-3
    )


def test_north_learned_from_the_camera_holds_without_it():
    assert (
        measure_circle_errors(PoseEstimator(WIDTH, None, 0), slip=1.1, north=1.0, camera_until=14)[
            1
        ]
        < 0.06
    )
