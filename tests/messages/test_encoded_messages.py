"""The templates' bytes, against messages that the typestore builds from their fields."""

import math

import numpy as np
import pytest
from helpers import make_room
from hypothesis import given
from hypothesis import strategies as st

from plumeswarm import Episode
from plumeswarm.messages import primitives, robot
from plumeswarm.messages.primitives import make_header, make_vector
from plumeswarm.messages.topics import TYPESTORE, make_message, serialise_message
from plumeswarm.messages.transforms import Pose2D
from plumeswarm.runtime import simulation_messages

VALUES = st.floats(-1e6, 1e6, width=32)


def assert_same_bytes(message, type_name, *fields):
    expected = make_message(type_name, *fields)
    assert message.__msgtype__ == expected.__msgtype__
    assert serialise_message(message) == TYPESTORE.serialize_cdr(expected, expected.__msgtype__)


@given(st.integers(0, 2 * 10**18), st.integers(0, 1500), st.tuples(*[VALUES] * 5))
def test_readings_match_the_typestore(time_ns, index, values):
    (a, b, c, d, e), header = values, make_header(time_ns)
    covariance = np.diag([d**2, d**2, 0, 0, 0, e**2]).ravel()
    pose = make_message(
        "geometry_msgs/PoseWithCovariance", primitives.make_pose(a, b, c), covariance
    )
    message = robot.make_pose_message(time_ns, Pose2D(a, b, c), d, e)
    assert_same_bytes(message, "geometry_msgs/PoseWithCovarianceStamped", header, pose)
    message = robot.make_wind_message(time_ns, a, b)
    assert_same_bytes(message, "geometry_msgs/Vector3Stamped", header, make_vector(a, b))
    sonar_header = make_header(time_ns, f"robot_{index}/sonar_3")
    message = robot.make_range_message(time_ns, index, 3, a, b)
    assert_same_bytes(message, "sensor_msgs/Range", sonar_header, 0, 0.1, 0.0, b, a, 0.0)
    gas = robot.make_gas_message(time_ns, index, a, b, c)
    expected_points = [(0, c, 0, a), (0, -c, 0, b)] if c else [(0, 0, 0, a)]
    decoded = TYPESTORE.deserialize_cdr(serialise_message(gas), gas.__msgtype__)
    assert primitives.get_cloud_points(decoded).tolist() == expected_points
    assert decoded.header == make_header(time_ns, f"robot_{index}/base_link")


def test_transforms_true_poses_and_commands_match_the_episode():
    scenario = make_room(robots__count=12, robots__drive="omni", sensors__sonar__angles_deg=[0, 90])
    episode = Episode(scenario, "random-walk")
    episode.step(3)
    world, header = episode.world, make_header(episode.world.time_ns)
    transforms = simulation_messages.make_tf_message(world).transforms
    assert [t.header.stamp for t in transforms] == [header.stamp] * 48
    for index, reading in enumerate(world.readings):
        odom, base_link, _, sonar = (t.transform for t in transforms[4 * index :][:4])
        assert transforms[4 * index + 1].child_frame_id == f"robot_{index}/base_link"
        assert (odom.translation, odom.rotation.w) == (make_vector(0, 0), 1)
        assert base_link.translation == make_vector(reading.x, reading.y)
        assert base_link.rotation.z == math.sin(reading.heading / 2)
        assert sonar.translation.y == pytest.approx(scenario.robots.radius)
    poses = [primitives.make_pose(*pose) for pose in world.poses]
    message = dict(simulation_messages.make_referee_messages(world))["truth/poses"]
    assert_same_bytes(message, "geometry_msgs/PoseArray", header, poses)
    command = episode.controllers.robots[11]
    command.forward, command.sideways, command.turn = 0.1, -0.2, 0.3
    outputs = dict(robot.make_output_messages(5, episode.controllers, 11, episode.strategy))
    fields = make_header(5, "robot_11/base_link"), robot.make_twist(0.1, -0.2, 0.3)
    assert_same_bytes(outputs["cmd_vel"], "geometry_msgs/TwistStamped", *fields)
    assert outputs["beacon"].data.tobytes() == episode.controllers.beacons[11].tobytes()
