import json

import pytest
from geometry_msgs.msg import Twist, TwistStamped
from helpers import EXAMPLE, ROOT, make_regions_at, make_room, run_json_command
from ros_client import RosClient, get_node
from std_srvs.srv import SetBool, Trigger
from visualization_msgs.msg import MarkerArray

from plumeswarm import load_scenario, run
from plumeswarm.ros.launch.spec import make_simulation_spec
from plumeswarm.ros.nodes.base import make_transient_local_qos
from plumeswarm.utils.yaml_loader import read_yaml


@pytest.fixture
def client(graph, probe):
    return RosClient(graph, probe)


def start_simulation(graph, scenario, speed=0, namespace="", run_id="a", paused=False):
    spec = make_simulation_spec(scenario, 1, speed, namespace, run_id)
    spec.processes[0].parameters["paused"] = paused
    return graph.start_spec(spec)


def step_simulation(client, simulator, step_count=1):
    """Advance a paused simulator through its service."""
    expected_ns = simulator.world.time_ns + step_count * simulator.scenario.task.dt_ns
    for _ in range(step_count):
        assert client.call_service(Trigger, "sim/step").success
    client.wait_until(lambda: simulator.world.time_ns >= expected_ns)


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("hall", {"task.time_limit": 150}),
        ("yard", {"task.time_limit": 200, "radio.delay": 1, "strategy.name": "surge-cast"}),
        ("lab", {"sensors.sonar.angles_deg": [0, 30], "sensors.gas.separation": 0.2}),
        ("lab", {"task.time_limit": 20, "strategy.name": str(EXAMPLE)}),
    ],
)
def test_ros_gives_the_batch_result(graph, client, name, overrides):
    scenario = load_scenario(name, overrides)
    simulator = start_simulation(graph, scenario)
    client.wait_until(lambda: simulator.finished)
    assert simulator.outcome == run(scenario, seed=1).as_dict()


def test_the_command_gives_the_batch_result():
    assert run_json_command("run", "lab", "--ros", "--seed", 3) == run("lab", seed=3).as_dict()


def test_a_dead_controller_is_dropped_and_the_rest_continue(graph, client):
    client.subscribe_topics("run/result")
    simulator = start_simulation(
        graph, make_room(robots__count=3, task__time_limit=60), paused=True
    )
    step_simulation(client, simulator, 10)
    graph.remove_node(get_node(graph, "controller_1"))
    client.call_service(SetBool, "sim/pause", data=False)
    client.wait_until(lambda: client.received["run/result"])
    assert json.loads(client.received["run/result"][0].data)["dropped"] == [1]
    travelled = simulator.world.state.poses["travelled"]
    assert travelled[1] < 0.5 * min(travelled[0], travelled[2])


@pytest.mark.parametrize("message_class", [Twist, TwistStamped])
def test_an_external_command_applies_for_half_a_second(graph, client, message_class):
    scenario = make_room(robots={"external": [0], "start": make_regions_at((5, 5))}, task__dt=0.1)
    simulator, message = start_simulation(graph, scenario, speed=20), message_class()
    getattr(message, "twist", message).linear.x = 0.2
    publisher = client.connect_publisher(message_class, "robot_0/cmd_vel")
    publisher.publish(message)
    client.wait_until(lambda: simulator.result.distance > 0)
    end_time = simulator.world.time + 4
    client.wait_until(lambda: simulator.world.time > end_time)
    assert simulator.result.distance == pytest.approx(0.1)


def test_pause_and_step(graph, client):
    def get_settled_time():
        """Return the simulated time once an unpaused simulator in the graph has taken 20 steps."""
        end_time = reference.world.time + 10
        client.wait_until(lambda: reference.world.time >= end_time)
        return simulator.world.time

    scenario = make_room(task__time_limit=100_000)
    simulator = start_simulation(graph, scenario, speed=50)
    reference = start_simulation(graph, scenario, speed=50, namespace="reference", run_id="b")
    client.call_service(SetBool, "sim/pause", data=True)
    paused_time = simulator.world.time
    assert get_settled_time() == paused_time
    step_simulation(client, simulator)
    assert get_settled_time() == paused_time + 0.5
    client.call_service(SetBool, "sim/pause", data=False)
    client.wait_until(lambda: simulator.world.time > paused_time + 5)


def test_namespaces_isolate_runs_and_a_second_simulator_is_refused(graph, client):
    scenario = load_scenario("lab", {"task.time_limit": 10})
    first = start_simulation(graph, scenario)
    isolated = start_simulation(graph, scenario, namespace="other", run_id="b")
    client.wait_until(lambda: first.has_started)
    second = start_simulation(graph, scenario, run_id="c")
    client.wait_until(lambda: first.finished and isolated.finished and second.failure)
    assert first.outcome == isolated.outcome == run(scenario, seed=1).as_dict()
    assert "already going on" in str(second.failure)


def test_every_topic_in_the_rviz_config_is_published(graph, probe, client):
    types = {"Map": "OccupancyGrid", "PointCloud2": "PointCloud2", "MarkerArray": "MarkerArray"}
    start_simulation(graph, load_scenario("lab"), paused=True)
    displays = read_yaml(ROOT / "config/plumeswarm.rviz")["visualization manager"]["displays"]
    assert len(displays) >= 4
    for display in displays:
        expected = display["topic"]
        topic = f"/{expected['value']}"
        client.wait_until(lambda topic=topic: probe.count_publishers(topic))
        (publisher,) = probe.get_publishers_info_by_topic(topic)
        assert publisher.topic_type.endswith(types[display["class"].split("/")[1]])
        for policy in "reliability", "durability":
            offered = getattr(publisher.qos_profile, policy).name
            assert offered == expected[f"{policy} policy"].upper().replace(" ", "_")


def test_markers_decode_with_rclpy_and_show_the_swarm(graph, probe, client):
    namespaces = set()
    probe.create_subscription(
        MarkerArray,
        "markers",
        lambda array: namespaces.update(marker.ns for marker in array.markers),
        make_transient_local_qos(1),
    )
    start_simulation(graph, load_scenario("lab"), speed=10)
    expected = {"trails", "wind", "robots", "headings", "bests", "sources"}
    client.wait_until(lambda: "trails" in namespaces and "wind" in namespaces)
    assert namespaces >= expected
