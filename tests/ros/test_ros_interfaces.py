"""What ROS tools rely on: parameters, readable topics, launch arguments and the executables."""

import json

import pytest
from helpers import ROOT, make_regions_at, make_room
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.parameter import Parameter
from ros_client import RosClient, start_node
from std_msgs.msg import Float32, Int32
from std_srvs.srv import SetBool

from plumeswarm import InputError, load_scenario, run
from plumeswarm.messages.primitives import get_cloud_points
from plumeswarm.ros.launch import resolver
from plumeswarm.ros.launch.spec import make_simulation_spec

SIM_ARGUMENTS = dict.fromkeys(["params_file", "remote", "out", "namespace"], "") | {
    "scenario": "lab",
    "strategy": "pso",
    "set": "task.time_limit=10",
    "seed": "4",
    "speed": "0",
    "record": "false",
}


@pytest.fixture
def client(graph, probe):
    return RosClient(graph, probe)


def test_speed_can_be_set_during_a_run(graph, client):
    def set_speed(value):
        parameters = [Parameter("speed", value=value).to_parameter_msg()]
        return client.call_service(SetParameters, "simulator/set_parameters", parameters=parameters)

    simulator = graph.start_spec(
        make_simulation_spec(make_room(task__time_limit=5), 0, 1e-6, "", "a")
    )
    client.subscribe_topics("robot_0/cmd_vel")
    client.wait_until(lambda: client.received["robot_0/cmd_vel"])
    assert "speed: must be 0" in set_speed(-1.0).results[0].reason
    assert "speed: expected float" in set_speed("fast").results[0].reason
    assert simulator.world.time == 0
    assert set_speed(100).results[0].successful
    client.wait_until(lambda: simulator.finished)


@pytest.mark.parametrize(
    "gains", ["gains: {chi: 0.25, search_leg: 1}", "gains.chi: 0.25, gains.search_leg: 1"]
)
def test_gains_from_a_parameter_file_reach_local_and_remote_controllers(
    graph, client, tmp_path, gains
):
    path = tmp_path / "params.yaml"
    path.write_text(f"/**:\n  ros__parameters: {{{gains}}}\n")
    spec = resolver.resolve_simulation(SIM_ARGUMENTS | {"params_file": str(path), "remote": "1"})
    assert [process.robots for process in spec.processes if process.robots] == [[0], [2]]
    simulator, scenario = graph.start_spec(spec), load_scenario("lab", {"task.time_limit": 10})
    options = {"cli_args": ["--ros-args", "--params-file", str(path)]}
    parameters = {"scenario": scenario.model_dump_json(), "strategy": "pso"}
    remote = start_node(graph, "controller", [1], options, **parameters)
    client.wait_until(lambda: simulator.finished and remote.finished)
    tuned = load_scenario(scenario, {"strategy.chi": 0.25, "strategy.search_leg": 1}, "pso")
    assert simulator.outcome == run(tuned, seed=4).as_dict() != run(scenario, "pso", 4).as_dict()
    service = "controller_0/describe_parameters"
    (descriptor,) = client.call_service(
        DescribeParameters, service, names=["gains.chi"]
    ).descriptors
    assert descriptor.description and descriptor.read_only


@pytest.mark.parametrize(
    ("text", "arguments", "expected"),
    [
        ("/**: {ros__parameters: {gains: {chii: 1}}}", {}, "params.yaml: gains.chii: .*'chi'"),
        ("/**: {ros__parameters: {gains.chi: -1}}", {}, "params.yaml: gains.chi: "),
        ("/**: [1]", {}, r"params.yaml: /\*\*: expected 'key: value'"),
        ("other_node: {}", {"remote": "3"}, "robot 3: lab has robots 0 to 2"),
        ("other_node: {}", {"remote": "all"}, "remote:=all"),
    ],
)
def test_a_bad_launch_argument_is_refused(tmp_path, text, arguments, expected):
    (tmp_path / "params.yaml").write_text(text)
    arguments = SIM_ARGUMENTS | {"params_file": str(tmp_path / "params.yaml")} | arguments
    with pytest.raises(InputError, match=expected):
        resolver.resolve_simulation(arguments)


def test_scalar_topics_repeat_the_gas_and_the_controllers_state(graph, probe, client):
    scenario = make_room(
        sources=make_regions_at((1, 5)),
        robots__start=make_regions_at((4, 5)),
        strategy__name="surge-cast",
        task__time_limit=2,
    )
    spec = make_simulation_spec(scenario, 0, 0, "", "a")
    spec.processes[0].parameters["paused"] = True
    graph.start_spec(spec)
    client.wait_until(lambda: probe.count_publishers("robot_0/cmd_vel"))
    client.subscribe_topics("robot_0/gas", "robot_0/beacon", "robot_0/cmd_vel", "run/result")
    client.wait_until(lambda: client.received["robot_0/cmd_vel"])
    types = {"ppm": Float32, "state/best": Float32} | {
        f"state/{n}": Int32 for n in ("phase", "niche", "role")
    }
    values = {name: [] for name in types}
    for name, message_class in types.items():
        probe.create_subscription(
            message_class, f"robot_0/{name}", lambda m, log=values[name]: log.append(m.data), 10
        )
    client.call_service(SetBool, "sim/pause", data=False)
    logs = *values.values(), client.received["robot_0/gas"], client.received["robot_0/beacon"]
    client.wait_until(lambda: [len(log) for log in logs] == [4] * 5 + [5] * 2)
    assert json.loads(client.received["run/result"][0].data)["time"] == 2
    assert values["ppm"] == [
        get_cloud_points(m)["ppm"][0] for m in client.received["robot_0/gas"][1:]
    ]
    assert min(values["ppm"]) > 1 and values["state/phase"] == [1] * 4, "it surges in the plume"
    beacons = [get_cloud_points(message)[0] for message in client.received["robot_0/beacon"][1:]]
    for name in "niche", "role", "best":
        assert values[f"state/{name}"] == [beacon[name] for beacon in beacons]


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        ("controller --help", 0, "the N of robot_N"),
        ("controller", 2, "the following arguments are required: N"),
        ("controller 0 --ros-args --bogus", 2, "--bogus"),
        ("simulator --ros-args -p seed:=abc", 2, "seed: expected int, got 'abc'"),
        ("twin", 2, "folder: '.' was not made by"),
    ],
)
def test_an_executable_explains_its_arguments(client, tmp_path, arguments, status, expected):
    executable, *arguments = arguments.split()
    with client.start_process(ROOT / "scripts" / executable, *arguments, cwd=tmp_path) as process:
        actual_status, output = client.wait_for_exit(process)
    assert actual_status == status and expected in output and "Traceback" not in output
