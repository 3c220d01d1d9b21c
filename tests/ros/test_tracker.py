"""The tracker as a real node."""

import math

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

from plumeswarm.messages.images import make_image_message
from plumeswarm.messages.primitives import get_planar_pose, get_stamp_ns
from plumeswarm.messages.topics import serialise_message
from plumeswarm.utils.errors import InputError
from plumeswarm.vision.camera import make_overhead_config
from plumeswarm.vision.config import save_config
from plumeswarm.vision.render import Renderer

CONFIG = make_overhead_config((1.5, 1.2), (320, 240))
POSES = np.array([[0.4, 0.5, 1.0], [1.1, 0.8, -2.0]])
TIMEOUT_S = 300
FRAME = Renderer(CONFIG).render(POSES)


def start_tracker(graph, directory, source="topic:camera_0/image", **parameters):
    camera = CONFIG.cameras[0].model_copy(update={"source": source})
    save_config(CONFIG.model_copy(update={"cameras": [camera]}), directory / "tracker.yaml")
    parameters["config"] = str(directory / "tracker.yaml")
    overrides = [Parameter(name, value=value) for name, value in parameters.items()]
    return graph.start_executable("tracker", [], parameter_overrides=overrides)[0]


def collect_messages(probe, message_type, topic):
    messages = []
    probe.create_subscription(message_type, topic, messages.append, 50)
    return messages


def has_status(reports, text):
    return any(text in report.status[0].message for report in reports)


def publish_frames(probe, frame, qos=1):
    camera = probe.create_publisher(Image, "camera_0/image", qos)
    probe.create_timer(
        0.05, lambda: camera.publish(serialise_message(make_image_message(12_345, frame)))
    )


@pytest.mark.parametrize("qos", [1, qos_profile_sensor_data])
def test_images_give_stamped_poses_and_a_hidden_robot_is_lost(graph, probe, tmp_path, qos):
    start_tracker(graph, tmp_path, "/dev/video-unused", topics=True, robots=3)
    poses = [
        collect_messages(probe, PoseWithCovarianceStamped, f"robot_{n}/camera_pose")
        for n in range(3)
    ]
    reports = collect_messages(probe, DiagnosticArray, "/diagnostics")
    debug_images = collect_messages(probe, Image, "camera_0/debug")
    graph.spin_until(lambda: probe.count_publishers("robot_2/camera_pose"), TIMEOUT_S)
    publish_frames(probe, FRAME, qos)
    graph.spin_until(
        lambda: poses[0] and poses[1] and debug_images and has_status(reports, "lost: robot_2"), 30
    )
    for messages, truth in zip(poses, POSES, strict=False):
        assert get_planar_pose(messages[0].pose.pose) == pytest.approx(truth, abs=0.01)
        assert (get_stamp_ns(messages[0]), messages[0].header.frame_id) == (12_345, "map")
        assert 0 < math.sqrt(messages[0].pose.covariance[0]) < 0.005
    assert not poses[2]
    drawn = np.frombuffer(debug_images[0].data, np.uint8).reshape(FRAME.shape)
    assert 0 < (drawn != FRAME).mean() < 0.1


def test_frames_of_another_size_are_reported_and_not_tracked(graph, probe, tmp_path):
    node = start_tracker(graph, tmp_path)
    reports = collect_messages(probe, DiagnosticArray, "/diagnostics")
    publish_frames(probe, FRAME[:200])
    graph.spin_until(
        lambda: has_status(reports, "frames are 320x200, but the calibration is for 320x240"), 30
    )
    assert not node.tracker.last_detections


def test_a_video_plays_to_its_end(graph, probe, tmp_path):
    writer = cv2.VideoWriter(
        str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 20, (320, 240)
    )
    for _ in range(20):
        writer.write(FRAME)
    writer.release()
    poses = collect_messages(probe, PoseWithCovarianceStamped, "robot_1/camera_pose")
    node = start_tracker(graph, tmp_path, "a.avi")
    graph.spin_until(lambda: node.finished and poses, TIMEOUT_S)
    assert get_planar_pose(poses[-1].pose.pose) == pytest.approx(POSES[1], abs=0.02)
    assert all((get_stamp_ns(pose) - get_stamp_ns(poses[0])) % 50_000_000 == 0 for pose in poses)


def test_a_missing_video_is_refused(graph, tmp_path):
    with pytest.raises(InputError, match=r"cameras\.0\.source: .*gone\.avi: no such file"):
        start_tracker(graph, tmp_path, "gone.avi")


def test_an_unplugged_camera_is_reported(graph, probe, tmp_path):
    start_tracker(graph, tmp_path, f"/dev/..{tmp_path}/webcam")
    reports = collect_messages(probe, DiagnosticArray, "/diagnostics")
    graph.spin_until(lambda: has_status(reports, "unplugged"), TIMEOUT_S)
