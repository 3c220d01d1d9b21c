import shutil

import pytest
from bags import read_bag_rows, record_run, report_on
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist
from helpers import make_regions_at, make_room, run_json_command
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import BatteryState
from std_srvs.srv import SetBool, Trigger
from visualization_msgs.msg import MarkerArray

from plumeswarm import InputError, load_scenario, run
from plumeswarm.messages.topics import deserialise_message
from plumeswarm.replay.session import ReplayRequest
from plumeswarm.ros.launch.spec import make_simulation_spec
from plumeswarm.ros.nodes.base import make_transient_local_qos
from plumeswarm.ros.nodes.player import Player

TIMEOUT_S = 180


def start_simulation(graph, scenario, out, speed=0, namespace=""):
    return graph.start_spec(make_simulation_spec(scenario, 1, speed, namespace, "a", True, out))


def test_the_recorder_writes_what_a_run_without_ros_writes(graph, tmp_path):
    scenario = load_scenario("lab", {"task.time_limit": 6})
    simulator = start_simulation(graph, scenario, tmp_path / "ros", namespace="lab")
    graph.spin_until(lambda: simulator.finished, TIMEOUT_S)
    assert report_on(tmp_path / "ros").data == record_run(tmp_path / "plain", scenario)
    ros, direct = read_bag_rows(tmp_path / "ros"), read_bag_rows(tmp_path / "plain")
    assert {row[0] for row in ros} == {f"/lab{row[0]}" for row in direct}
    for name in "pose", "gas", "wind", "heard", "cmd_vel", "beacon":
        expected = [data for topic, *_, data in direct if topic == f"/robot_1/{name}"]
        actual = [data for topic, *_, data in ros if topic == f"/lab/robot_1/{name}"]
        assert [a[: len(b)] for a, b in zip(actual, expected, strict=False)] == expected
    with pytest.raises(InputError, match="never overwritten"):
        make_simulation_spec(scenario, 1, 0, "", "b", True, tmp_path / "ros")


def test_the_bag_opens_while_it_is_written_and_has_an_external_robots_twist(graph, probe, tmp_path):
    start_simulation(
        graph,
        make_room(robots={"external": [0], "start": make_regions_at((5, 5))}),
        tmp_path,
        speed=5,
    )
    publisher, twist = probe.create_publisher(Twist, "robot_0/cmd_vel", 1), Twist()
    twist.linear.x = 0.125

    def read_commands():
        publisher.publish(twist)
        rows = read_bag_rows(tmp_path) if (tmp_path / "metadata.yaml").exists() else []
        return [
            deserialise_message(data, message_type)
            for topic, message_type, _, data in rows
            if "cmd_vel" in topic
        ]

    graph.spin_until(read_commands, TIMEOUT_S)
    assert read_commands()[0].linear.x == 0.125


def test_volatile_and_best_effort_publishers_are_recorded_once(graph, probe, tmp_path):
    start_simulation(graph, make_room(), tmp_path, speed=1)
    best_effort = probe.create_publisher(BatteryState, "robot_0/battery", qos_profile_sensor_data)
    latched = probe.create_publisher(BatteryState, "robot_0/battery", make_transient_local_qos(1))
    volatile = probe.create_publisher(DiagnosticArray, "/diagnostics", 10)

    def read_messages(topic):
        rows = read_bag_rows(tmp_path) if (tmp_path / "metadata.yaml").exists() else []
        return [deserialise_message(row[3], row[1]) for row in rows if row[0] == topic]

    def is_recorded(voltage):
        best_effort.publish(BatteryState(voltage=voltage))
        volatile.publish(DiagnosticArray())
        voltages = [message.voltage for message in read_messages("/robot_0/battery")]
        return voltage in voltages and read_messages("/diagnostics")

    graph.spin_until(lambda: is_recorded(1.0) and latched.get_subscription_count() == 2, TIMEOUT_S)
    latched.publish(BatteryState(voltage=2.0))
    graph.spin_until(lambda: is_recorded(3.0), TIMEOUT_S)
    graph.spin_until(lambda: is_recorded(4.0), TIMEOUT_S)
    assert [message.voltage for message in read_messages("/robot_0/battery")].count(2.0) == 1


def test_a_disk_that_fails_is_reported_and_the_run_goes_on(graph, probe, tmp_path):
    received, scenario = [], load_scenario("lab", {"task.time_limit": 20})
    probe.create_subscription(
        DiagnosticArray, "/diagnostics", received.append, make_transient_local_qos(10)
    )
    simulator = start_simulation(graph, scenario, tmp_path / "bag", speed=10)
    graph.spin_until(lambda: simulator.world.time > 0, TIMEOUT_S)
    shutil.rmtree(tmp_path / "bag")
    graph.spin_until(lambda: simulator.finished and received, TIMEOUT_S)
    assert simulator.outcome == run(scenario, seed=1).as_dict()
    assert "recording has stopped, and the run goes on" in received[0].status[0].message


def test_replay_from_the_command_line(tmp_path):
    record_run(tmp_path, load_scenario("lab", {"task.time_limit": 2}))
    received = run_json_command("replay", tmp_path, "--rate", 0, "--strategy", "random-walk")
    assert received["compared"] == 30 and received["first_departure"]["time"] < 2


def test_replay_feeds_the_view_and_offers_nothing_else(graph, probe, tmp_path):
    record_run(tmp_path, load_scenario("lab", {"task.time_limit": 10}, "surge-cast"))
    marker_arrays = []
    probe.create_subscription(
        MarkerArray, "markers", marker_arrays.append, make_transient_local_qos(100)
    )
    player = graph.add_node(
        Player(ReplayRequest(tmp_path, 10, "surge-cast"), context=graph.context)
    )
    graph.spin_until(lambda: player.finished and marker_arrays, TIMEOUT_S)
    x_positions = {
        m.pose.position.x for array in marker_arrays for m in array.markers if m.ns == "robots"
    }
    assert len(x_positions) > 3
    published_topics = {
        name for name, _ in probe.get_publisher_names_and_types_by_node("player", "/")
    }
    assert published_topics - {"/rosout", "/parameter_events"} == {"/map", "/plume", "/markers"}
    assert str(player.command_diff).startswith("surge-cast reproduces all 150 recorded commands")


def test_replay_pauses_steps_and_changes_its_rate(graph, probe, tmp_path):
    record_run(tmp_path, load_scenario("lab", {"task.time_limit": 10}))
    frames, ticks = [], []
    probe.create_subscription(MarkerArray, "markers", frames.append, make_transient_local_qos(100))
    probe.create_timer(0.01, lambda: ticks.append(0))
    player = graph.add_node(Player(ReplayRequest(tmp_path, 0.001), context=graph.context))
    step_client = probe.create_client(Trigger, "replay/step")
    pause_client = probe.create_client(SetBool, "replay/pause")
    graph.spin_until(lambda: frames and step_client.service_is_ready(), TIMEOUT_S)
    step_client.call_async(Trigger.Request())
    graph.spin_until(lambda: len(frames) >= 2, TIMEOUT_S)
    assert not player.set_parameters([Parameter("rate", value=-1)])[0].successful
    assert player.set_parameters([Parameter("rate", value=0)])[0].successful
    ticks.clear()
    graph.spin_until(lambda: len(ticks) > 30 and pause_client.service_is_ready(), TIMEOUT_S)
    assert len(frames) <= 3
    pause_client.call_async(SetBool.Request(data=False))
    graph.spin_until(lambda: player.finished and len(frames) > 40, TIMEOUT_S)
