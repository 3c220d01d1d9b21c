import cmath
import dataclasses
import math
import os
import subprocess
import sys

import pytest
from bags import read_bag_rows, read_csv_rows, report_on
from external_robots import make_odometry, make_pose_stamped, make_tf
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, Twist
from helpers import make_regions_at, make_room, run_json_command
from nav_msgs.msg import Odometry
from ros_client import get_node, start_node
from std_msgs.msg import Float32

from plumeswarm import InputError, load_scenario
from plumeswarm.messages.robot import make_pose_message
from plumeswarm.messages.topics import serialise_message
from plumeswarm.messages.transforms import Pose2D
from plumeswarm.ros.launch.fleet_spec import FleetRunConfig, make_fleet_spec
from plumeswarm.ros.nodes.base import make_transient_local_qos

TIMEOUT_S = 300
PERIOD_S = 0.05
TWO_ROBOT_FLEET = """
robots:
  - topics: {pose: /a/pose, gas: /a/ppm, cmd_vel: /a/cmd_vel}
  - topics: {pose: /b/pose, gas: /b/ppm, cmd_vel: /b/cmd_vel}
"""


class PeriodicRobot:
    """A driver that publishes `pose` in `frame`, and 30 ppm. The test moves it."""

    def __init__(self, node, name, pose, frame="map"):
        self.pose, self.frame, self.is_tracked = pose, frame, True
        self.speeds, self.tick_count = [], 0
        self._pose_publisher = node.create_publisher(PoseStamped, f"/{name}/pose", 1)
        self._gas_publisher = node.create_publisher(Float32, f"/{name}/ppm", 1)
        node.create_subscription(
            Twist, f"/{name}/cmd_vel", lambda twist: self.speeds.append(twist.linear.x), 10
        )
        node.create_timer(PERIOD_S, self._on_timer)

    def _on_timer(self):
        self.tick_count += 1
        self._gas_publisher.publish(Float32(data=30.0))
        if self.is_tracked:
            message = make_pose_stamped(0, self.frame, *self.pose)
            self._pose_publisher.publish(serialise_message(message))

    @property
    def speed(self):
        return self.speeds[-1] if self.speeds else 0


class AmclRobot:
    """A moving robot with a latched pose after each 0.25 m or 0.2 rad, and drifting odometry."""

    def __init__(self, node, position, heading, has_odometry=True):
        self.position, self.heading, self.is_stalled = position, heading, False
        self.odometry_position, self.odometry_heading = 0j, 0.0
        self.fix_count, self.command_count = 0, 0
        self._node, self._twist, self._last_fix = node, Twist(), (math.inf, 0)
        self._pose_publisher = node.create_publisher(
            PoseWithCovarianceStamped, "/tb/amcl_pose", make_transient_local_qos(1)
        )
        self._odometry_publisher = has_odometry and node.create_publisher(Odometry, "/tb/odom", 5)
        node.create_subscription(Twist, "/tb/cmd_vel", self._on_command, 1)
        node.create_timer(PERIOD_S, self._on_timer)
        self._on_timer()

    def _on_command(self, twist):
        self._twist, self.command_count = twist, self.command_count + 1

    def _on_timer(self):
        duration = PERIOD_S * (not self.is_stalled)
        distance, turn = self._twist.linear.x * duration, self._twist.angular.z * duration
        self.position += cmath.rect(distance, self.heading)
        self.heading += turn
        self.odometry_position += cmath.rect(1.1 * distance, self.odometry_heading)
        self.odometry_heading += 1.05 * turn + 0.2 * distance
        now_ns = self._node.get_clock().now().nanoseconds
        if self._odometry_publisher:
            x, y = self.odometry_position.real, self.odometry_position.imag
            odometry = make_odometry(now_ns / 1e9, x, y, self.odometry_heading)
            self._odometry_publisher.publish(serialise_message(odometry))
        fix_position, fix_heading = self._last_fix
        if abs(self.position - fix_position) > 0.25 or abs(self.heading - fix_heading) > 0.2:
            self._last_fix, self.fix_count = (self.position, self.heading), self.fix_count + 1
            pose = Pose2D(self.position.real, self.position.imag, self.heading)
            self._pose_publisher.publish(serialise_message(make_pose_message(now_ns, pose, 0, 0)))


def make_spec(directory, fleet, scenario, **options):
    (directory / "fleet.yaml").write_text(fleet)
    options.setdefault("record", "output_directory" in options)
    return make_fleet_spec(FleetRunConfig(directory / "fleet.yaml", scenario, **options))


def make_two_robots(probe):
    return [PeriodicRobot(probe, name, (5.0, y, math.pi)) for name, y in (("a", 3.0), ("b", 7.0))]


def make_upwind_room(robot_count, **overrides):
    sources = make_regions_at((1, 7))
    return make_room(robots__count=robot_count, sources=sources, task__dt=0.2, **overrides)


def get_adapter_status(graph):
    return get_node(graph, "adapter_0").status


def spin_for_ticks(graph, robot, tick_count):
    last_tick = robot.tick_count + tick_count
    graph.spin_until(lambda: robot.tick_count >= last_tick, TIMEOUT_S)


@pytest.mark.parametrize("fault", ["untracked", "outside"])
def test_one_robot_stops_and_the_other_reaches_the_source(graph, probe, tmp_path, fault):
    a, b = make_two_robots(probe)
    referee = graph.start_spec(make_spec(tmp_path, TWO_ROBOT_FLEET, make_upwind_room(2)))
    graph.spin_until(lambda: referee.ready, TIMEOUT_S)
    assert a.speeds == b.speeds == []
    referee.arm_requested = True
    graph.spin_until(lambda: a.speed == b.speed == pytest.approx(0.2), TIMEOUT_S)
    a.is_tracked, a.pose = fault != "untracked", (10.5, 3.0, math.pi)
    expected_status = "outside the arena" if a.is_tracked else "no fresh pose"
    graph.spin_until(lambda: expected_status in get_adapter_status(graph), TIMEOUT_S)
    graph.spin_until(lambda: a.speed == 0, TIMEOUT_S)
    a_count, b_count = len(a.speeds), len(b.speeds)
    graph.spin_until(lambda: sum(map(bool, b.speeds[b_count:])) >= 20, TIMEOUT_S)
    assert not any(a.speeds[a_count:])
    b.pose = 1.2, 7.0, math.pi
    graph.spin_until(lambda: referee.finished and b.speed == 0, TIMEOUT_S)
    assert referee.scorer.outcome["success"]


def test_late_recorder_misses_neither_the_start_nor_the_result(graph, probe, tmp_path):
    a, _ = make_two_robots(probe)
    scenario, bag = make_upwind_room(2, task__time_limit=1), tmp_path / "bag"
    spec = make_spec(tmp_path, TWO_ROBOT_FLEET, scenario, arm=True, output_directory=bag)
    *other_processes, recorder_process = spec.processes
    referee = graph.start_spec(dataclasses.replace(spec, processes=other_processes))
    graph.spin_until(lambda: len(referee.scorer.located_robots) == 2, TIMEOUT_S)
    spin_for_ticks(graph, a, 20)
    assert referee.scorer.start_ns is None and not a.speeds
    recorder_process = dataclasses.replace(recorder_process, is_required=True)
    recorder = graph.start_spec(dataclasses.replace(spec, processes=[recorder_process]))
    graph.spin_until(lambda: referee.finished, TIMEOUT_S)
    assert recorder.finished
    assert run_json_command("report", bag) == referee.scorer.outcome


def test_pose_in_an_odometry_frame_needs_a_start_pose(graph, probe, tmp_path):
    robots = [PeriodicRobot(probe, name, (1.0, 1.0, 0.0), "odom") for name in "ab"]
    fleet = TWO_ROBOT_FLEET + "    start: {x: 5, y: 7, heading_deg: 180}\n"
    poses = []
    probe.create_subscription(PoseWithCovarianceStamped, "robot_1/pose", poses.append, 1)
    referee = graph.start_spec(make_spec(tmp_path, fleet, make_upwind_room(2), arm=True))
    graph.spin_until(lambda: poses and "in frame 'odom'" in get_adapter_status(graph), TIMEOUT_S)
    robots[1].pose = 1.3, 1.1, 0.0
    graph.spin_until(lambda: poses[-1].pose.pose.position.x < 5, TIMEOUT_S)
    position = poses[-1].pose.pose.position
    assert (position.x, position.y) == pytest.approx((4.7, 6.9))
    assert not referee.ready and robots[0].speeds == robots[1].speeds == []


def test_pose_in_an_odometry_frame_follows_static_and_dynamic_tf(graph, probe, tmp_path):
    message_class = pytest.importorskip("tf2_msgs.msg").TFMessage
    static = probe.create_publisher(message_class, "/tf_static", make_transient_local_qos(1))
    static.publish(serialise_message(make_tf("map", "floor", 1, 2)))
    dynamic = probe.create_publisher(message_class, "/tf", 100)
    transform = serialise_message(make_tf("floor", "odom", 3, 4))
    probe.create_timer(PERIOD_S, lambda: dynamic.publish(transform))
    poses, _ = [], [PeriodicRobot(probe, name, (1.0, 0.5, 0.0), "odom") for name in "ab"]
    probe.create_subscription(PoseWithCovarianceStamped, "robot_1/pose", poses.append, 1)
    bag = tmp_path / "bag"
    scenario = make_upwind_room(2, task__time_limit=1)
    referee = graph.start_spec(
        make_spec(tmp_path, TWO_ROBOT_FLEET, scenario, arm=True, output_directory=bag)
    )
    graph.spin_until(lambda: referee.finished, TIMEOUT_S)
    assert {(p.pose.pose.position.x, p.pose.pose.position.y) for p in poses} == {(5, 6.5)}
    recorded = {(row[0], row[3][: len(transform)]) for row in read_bag_rows(bag)}
    assert ("/tf", transform) in recorded and any(topic == "/tf_static" for topic, _ in recorded)


@pytest.mark.parametrize(
    ("fleet", "expected_error"), [("", "fleet: is required"), ("f", "robots.5")]
)
def test_adapter_refuses_a_missing_fleet_or_robot(graph, tmp_path, fleet, expected_error):
    (tmp_path / "f").write_text(TWO_ROBOT_FLEET)
    with pytest.raises(InputError, match=expected_error):
        start_node(graph, "adapter", [5], fleet=fleet and str(tmp_path / fleet))


def test_on_motion_pose_without_odometry_never_arms(graph, probe, tmp_path):
    robot = AmclRobot(probe, 5 + 7j, math.pi, has_odometry=False)
    fleet = "robots: [{topics: {pose: /tb/amcl_pose, cmd_vel: /tb/cmd_vel}}]"
    spec = make_spec(tmp_path, fleet, make_upwind_room(1), mixed=True, arm=True)
    referee = graph.start_spec(spec)
    expected_status = "no fresh pose; /tb/amcl_pose must come at least twice a second"
    graph.spin_until(lambda: expected_status in get_adapter_status(graph), TIMEOUT_S)
    assert (referee.ready, referee.scorer.start_ns, robot.command_count) == (False, None, 0)


def test_amcl_robot_finds_the_source_of_lab_and_maps_its_readings_at_rest(graph, probe, tmp_path):
    robot = AmclRobot(probe, 3 + 2.4j, math.pi)
    robot.is_stalled = True
    overrides = {"robots.count": 1, "robots.max_speed": 0.3, "sources.0.y": 2.5}
    fleet = "robots: [{topics: {pose: /tb/amcl_pose, cmd_vel: /tb/cmd_vel}}]"
    options = {"mixed": True, "arm": True, "output_directory": tmp_path / "bag"}
    referee = graph.start_spec(
        make_spec(tmp_path, fleet, load_scenario("lab", overrides), **options)
    )
    graph.spin_until(lambda: robot.command_count > 75, TIMEOUT_S)
    assert robot.fix_count == 1
    robot.is_stalled = False
    graph.spin_until(lambda: referee.finished, 2 * TIMEOUT_S)
    assert referee.scorer.outcome["success"] and abs(robot.position - (0.1 + 2.5j)) < 0.3
    assert abs(3 + 2.4j - robot.odometry_position - robot.position) > 0.5
    report_on(tmp_path / "bag", csv=tmp_path / "csv")
    readings = read_csv_rows(tmp_path / "csv/gas.csv")
    assert sum((row["x_m"], row["y_m"]) == ("3.0", "2.4") for row in readings) >= 10
    nearest_cell = min(
        read_csv_rows(tmp_path / "csv/gas_map.csv"),
        key=lambda row: math.dist((float(row["x_m"]), float(row["y_m"])), (3, 2.4)),
    )
    assert float(nearest_cell["confidence"]) > 0.99
    topics = [row[0] for row in read_bag_rows(tmp_path / "bag")]
    assert topics.count("/tb/amcl_pose") == robot.fix_count and "/map" in topics


def test_misspelt_topics_are_named_by_the_adapter_and_fail_doctor(graph, probe, tmp_path):
    make_two_robots(probe)
    fleet = TWO_ROBOT_FLEET.replace("/a/pose", "/a/poze").replace("/a/cmd_vel", "/a/cmd_val")
    expected_problems = [
        "nothing publishes /a/poze (robots.0.topics.pose), but /a/pose exists",
        "nothing subscribes to a Twist on /a/cmd_val (robots.0.topics.cmd_vel), "
        "but /a/cmd_vel exists",
    ]
    referee = graph.start_spec(make_spec(tmp_path, fleet, make_upwind_room(2), arm=True))
    graph.spin_until(lambda: get_adapter_status(graph) == "; ".join(expected_problems), TIMEOUT_S)
    assert not referee.ready
    command = [sys.executable, "-P", "-m", "plumeswarm", "doctor", tmp_path / "fleet.yaml"]
    environment = os.environ | {"ROS_DOMAIN_ID": str(graph.context.get_domain_id())}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as doctor:
        graph.spin_until(lambda: doctor.poll() is not None, TIMEOUT_S)
        lines = doctor.stdout.read().splitlines()
    assert [line for line in lines if line.startswith("FAIL")] == [
        f"FAIL  robot_0: {problem}" for problem in expected_problems
    ]
    assert doctor.returncode == 1 and any(line.startswith("ok    robot_1") for line in lines)
