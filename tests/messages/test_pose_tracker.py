import math

import pytest
from external_robots import make_odometry, make_pose_stamped, make_tf

from plumeswarm.messages.external_robot import ExternalTopics
from plumeswarm.messages.pose_tracker import PoseTracker, PoseUnavailableError
from plumeswarm.messages.topics import serialise_message
from plumeswarm.messages.transforms import Pose2D

NORTH = math.pi / 2
QUARTER_TURN = (0.0, 0.0, math.sqrt(0.5), math.sqrt(0.5))


def make_tracker(start=None, **topics):
    topics = ExternalTopics(**{"pose": "/tb/amcl_pose", "cmd_vel": "/tb/cmd_vel"} | topics)
    return PoseTracker(topics, start, "robots.0")


def send_steady_pose(tracker, time, frame, *pose):
    for stamp in time - 0.1, time:
        tracker.on_pose(stamp, make_pose_stamped(stamp, frame, *pose))


def test_single_fix_without_odometry_is_not_a_pose():
    tracker = make_tracker()
    tracker.on_pose(1, make_pose_stamped(1, "map", 4, 2))
    with pytest.raises(PoseUnavailableError, match="/tb/amcl_pose must come at least twice"):
        tracker.estimate_pose(1)


def test_repeated_stamp_does_not_keep_a_pose_fresh():
    tracker = make_tracker()
    send_steady_pose(tracker, 1, "map", 4, 2)
    tracker.on_pose(1.4, make_pose_stamped(1, "map", 4, 2))
    assert tracker.estimate_pose(1.5) == (4, 2, 0)
    with pytest.raises(PoseUnavailableError, match="no fresh pose"):
        tracker.estimate_pose(1.6)


def test_latched_fix_is_carried_by_odometry_within_its_limits():
    tracker = make_tracker()
    tracker.on_pose(100, make_pose_stamped(1, "map", 4, 2, NORTH))
    tracker.on_odometry(100.1, make_odometry(100.1, 10, 10))
    assert tracker.estimate_pose(100.1) == pytest.approx((4, 2, NORTH))
    tracker.on_odometry(103, make_odometry(103, 10.3, 10.1, 0.1))
    assert tracker.estimate_pose(103) == pytest.approx((3.9, 2.3, NORTH + 0.1))
    with pytest.raises(PoseUnavailableError, match="/tb/odom"):
        tracker.estimate_pose(103.6)
    tracker.on_odometry(110, make_odometry(110, 11.1, 10))
    with pytest.raises(PoseUnavailableError, match="silent for over 1 m"):
        tracker.estimate_pose(110)


def test_late_fix_is_matched_with_the_odometry_at_its_stamp():
    tracker = make_tracker()
    for step in range(11):
        tracker.on_odometry(step / 10, make_odometry(50 + step / 10, 1 + step / 20, 0))
    tracker.on_pose(1, make_pose_stamped(50.6, "map", 4, 2))
    assert tracker.estimate_pose(1) == pytest.approx((4.2, 2, 0))


def test_odometry_reset_invalidates_the_pose_until_the_next_fix():
    tracker = make_tracker()
    tracker.on_odometry(1, make_odometry(1, 0.7, 0))
    tracker.on_pose(1, make_pose_stamped(1, "map", 4, 2))
    tracker.on_odometry(5, make_odometry(5, 0, 0))
    with pytest.raises(PoseUnavailableError, match="/tb/odom was reset"):
        tracker.estimate_pose(5)
    tracker.on_pose(5.1, make_pose_stamped(5.1, "map", 4, 2))
    assert tracker.estimate_pose(5.1) == pytest.approx((4, 2, 0))


def test_start_anchors_an_odometry_frame_until_it_jumps():
    tracker = make_tracker(Pose2D(4, 2, NORTH))
    send_steady_pose(tracker, 1, "odom", 7, 7, math.pi)
    send_steady_pose(tracker, 6, "odom", 6, 7, math.pi)
    assert tracker.estimate_pose(6) == pytest.approx((4, 3, NORTH))
    send_steady_pose(tracker, 6.2, "odom", 0.1, 0, 0)
    with pytest.raises(PoseUnavailableError, match=r"robots\.0\.start is void"):
        tracker.estimate_pose(6.2)


def test_tf_chain_goes_through_a_common_ancestor_and_a_flipped_frame():
    tracker = make_tracker(Pose2D(9, 9, 0))
    for transform in (
        make_tf("earth", "map", 1, 0),
        make_tf("earth", "odom", 5, 2, QUARTER_TURN),
        make_tf("odom", "/odom_ned", 0, 0, (1.0, 0.0, 0.0, 0.0)),
    ):
        tracker.on_transforms(0, serialise_message(transform), is_static=True)
    send_steady_pose(tracker, 100, "odom_ned", 1, 0.5, 0.25)
    assert tracker.estimate_pose(100) == pytest.approx((4.5, 3, NORTH - 0.25))


def test_dynamic_transform_expires():
    tracker = make_tracker(Pose2D(9, 9, 0))
    tracker.on_transforms(1, serialise_message(make_tf("map", "odom", 4, 2)), is_static=False)
    send_steady_pose(tracker, 2, "odom", 1, 0)
    assert tracker.estimate_pose(2) == pytest.approx((5, 2, 0))
    send_steady_pose(tracker, 5, "odom", 1, 0)
    with pytest.raises(PoseUnavailableError, match="no longer published on /tf"):
        tracker.estimate_pose(5)


@pytest.mark.parametrize(
    ("frame", "topics"), [("", {}), ("/map", {}), ("world", {}), ("mocap", {"frame": "mocap"})]
)
def test_arena_frames_need_no_transform(frame, topics):
    tracker = make_tracker(**topics)
    send_steady_pose(tracker, 1, frame, 4, 2, 1)
    assert tracker.estimate_pose(1) == pytest.approx((4, 2, 1))


def test_frame_in_a_tf_cycle_is_refused_by_name():
    tracker = make_tracker()
    for parent, child in ("a", "b"), ("b", "a"):
        tracker.on_transforms(0, serialise_message(make_tf(parent, child, 1, 0)), is_static=True)
    send_steady_pose(tracker, 1, "a", 4, 2)
    with pytest.raises(PoseUnavailableError, match=r"in frame 'a'.*robots\.0\.start"):
        tracker.estimate_pose(1)
