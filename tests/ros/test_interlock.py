"""What keeps a run from starting, beyond the cases of the state-machine test."""

import dataclasses
import json

import pytest
from helpers import make_regions_at, make_room
from ros_client import RosClient, StandInRobot, get_node, start_node

from plumeswarm import InputError, load_scenario, run
from plumeswarm.ros.launch.fleet_spec import FleetRunConfig, make_fleet_spec
from plumeswarm.ros.launch.spec import make_simulation_spec
from plumeswarm.ros.nodes import base


@pytest.fixture
def client(graph, probe):
    return RosClient(graph, probe)


@pytest.fixture
def fleet_path(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    path = tmp_path / "fleet.yaml"
    path.write_text(json.dumps({"robots": [{"topics": dict(StandInRobot.TOPICS)}]}))
    return path


def make_spec(fleet_path, **options):
    scenario = make_room(sources=make_regions_at((1, 5)), task__dt=0.2, strategy__name="surge-cast")
    return make_fleet_spec(FleetRunConfig(fleet_path, scenario, record=False, **options))


def split_spec(spec, executable):
    """Return `spec` without `executable`, and with nothing else."""
    selected = [process for process in spec.processes if process.executable == executable]
    others = [process for process in spec.processes if process not in selected]
    return (dataclasses.replace(spec, processes=processes) for processes in (others, selected))


def test_a_simulation_that_missed_the_fleet_disarms_it(
    graph, probe, client, fleet_path, monkeypatch
):
    robot, _ = StandInRobot(probe), graph.start_spec(make_spec(fleet_path, arm=True))
    client.wait_until(lambda: robot.speed > 0)
    # As on another machine: it has neither the fleet's registry nor, yet, its publishers.
    monkeypatch.setattr(base, "list_bridges", list)
    monkeypatch.setattr(base, "HARDWARE_MARKER", "not_discovered_yet")
    start_node(
        graph,
        "bridge",
        fleet=str(fleet_path),
        scenario='{"arena": {"size": [9, 9]}}',
        answers_clock=True,
    )
    bridge = get_node(graph, "bridge")
    client.wait_until(lambda: not bridge.station.armed and robot.speed == 0)
    assert not bridge.set_armed(True) and "a simulation is running" in bridge.interlock.reason


def test_a_simulation_in_another_namespace_runs_beside_the_fleet(graph, probe, client, fleet_path):
    robot, scenario = StandInRobot(probe), load_scenario("lab", {"task.time_limit": 10})
    graph.start_spec(make_spec(fleet_path, arm=True))
    simulator = graph.start_spec(make_simulation_spec(scenario, 0, 0, "sim", "a"))
    client.wait_until(lambda: simulator.finished and robot.speed > 0)
    assert simulator.outcome == run(scenario).as_dict()


def test_the_clock_does_not_start_before_the_controller_is_ready(graph, probe, client, fleet_path):
    robot = StandInRobot(probe)
    others, controller = split_spec(make_spec(fleet_path, arm=True), "controller")
    referee = graph.start_spec(others)
    client.subscribe_topics("robot_0/pose")
    client.wait_until(lambda: referee.scorer.located_robots)
    pose_count = len(client.received["robot_0/pose"])
    client.wait_until(lambda: len(client.received["robot_0/pose"]) > pose_count + 5)
    assert not (referee.ready or referee.has_started or get_node(graph, "bridge").station.armed)
    graph.start_spec(controller)
    client.wait_until(lambda: robot.speed > 0)


def test_a_gas_topic_is_required_except_in_mixed_reality(fleet_path):
    fleet_path.write_text("robots: [{topics: {pose: /pose, cmd_vel: /cmd_vel}}]")
    assert make_spec(fleet_path, mixed=True).processes
    with pytest.raises(InputError, match=r"fleet.yaml: robots.0.topics.gas: is required"):
        make_spec(fleet_path)


def test_only_a_matching_controller_joins_a_run(graph, probe, client):
    scenario = load_scenario("lab", {"robots.count": 1, "task.time_limit": 10})
    others, _ = split_spec(make_simulation_spec(scenario, 7, 0, "", "a"), "controller")
    simulator = graph.start_spec(others)
    faster = load_scenario(scenario, {"robots.max_speed": 5 * scenario.robots.max_speed})
    refused = start_node(graph, "controller", [0], scenario=faster.model_dump_json())
    client.wait_until(lambda: refused.failure)
    assert "robots.max_speed" in str(refused.failure)
    assert not probe.count_publishers("robot_0/cmd_vel")
    start_node(graph, "controller", [0], scenario=scenario.model_dump_json())
    client.wait_until(lambda: simulator.finished)
    assert simulator.outcome == run(scenario, seed=7).as_dict()
