"""Random operator actions and faults, against a model of when the motors may run.

One Al-Fath runs the compiled firmware behind the bridge, and one stand-in is behind an adapter.
The test publishes their clock, so every latency below is in simulated seconds.
"""

import contextlib
import json
import math
import random
from collections import Counter

import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped, TwistStamped
from rigs import RequiredRig, make_fleet_data, write_fleet_file
from ros_client import RosClient, StandInRobot, get_node, start_node
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from plumeswarm import InputError, load_scenario
from plumeswarm.alfath.fleet import load_fleet
from plumeswarm.ros import executor
from plumeswarm.ros.launch.fleet_spec import TWIN_FLEET, FleetRunConfig, make_fleet_spec
from plumeswarm.ros.launch.spec import make_simulation_spec
from plumeswarm.ros.nodes import actuator, referee, simulator
from plumeswarm.runtime.stop_latch import StopLatch

SCENARIO = {"arena": {"size": [50, 10]}, "robots": {"count": 2}, "task": {"dt": 0.1}}
TICK_S, INPUT_TIMEOUT_S, STOP_LATENCY_S, START_LATENCY_S = 0.02, 0.5, 0.3, 0.7
ACTION_WEIGHTS = {
    "arm_fleet": 6,
    "disarm_fleet": 1,
    "stop_by_latch": 1,
    "stop_by_service": 1,
    "release_by_latch": 3,
    "release_by_service": 3,
    "restart_hardware": 2,
    "lose_pose": 1,
    "hang_controller": 1,
    "start_simulator_second": 1,
    "start_twin_second": 1,
    "start_simulator_first": 1,
    "start_twin_first": 1,
}


class FleetMachine:
    """Each method in `ACTION_WEIGHTS` acts on the real nodes, and updates the model."""

    def __init__(self, graph, probe, rig, fleet_path):
        self.graph, self.client, self.rig = graph, RosClient(graph, probe), rig
        self.stand_in = StandInRobot(probe, period_s=0)
        self.is_armed = self.is_stopped = False
        self.check_counts = Counter()
        self._parameters = {"fleet": str(fleet_path), "scenario": json.dumps(SCENARIO)}
        self._has_pose = self._has_commands = True
        self._input_time = self._last_allowed_time = -math.inf
        self._last_forbidden_time = 0.0
        self._clock = probe.create_publisher(Clock, "/test_clock", 1)
        self._camera = probe.create_publisher(PoseWithCovarianceStamped, "robot_0/camera_pose", 1)
        self._commands = [
            probe.create_publisher(TwistStamped, f"robot_{index}/cmd_vel", 1) for index in (0, 1)
        ]
        self._start_hardware()

    def _start_hardware(self):
        options = {"cli_args": ["--ros-args", "-r", "/clock:=/test_clock"]}
        parameters = self._parameters | {"use_sim_time": True, "options": options}
        self._nodes = [
            start_node(self.graph, "bridge", port=self.rig.port, tracked=True, **parameters),
            start_node(self.graph, "adapter", [1], **parameters),
        ]
        self.client.wait_until(lambda: self._clock.get_subscription_count() == 2)
        self.run_for(0.4)

    def _stop_hardware(self):
        while self._nodes:
            self.graph.remove_node(self._nodes.pop())
        self.client.wait_until(lambda: not self.client.node.count_publishers("swarm/hardware"))
        self.is_armed = False

    def run_for(self, duration_s):
        for _ in range(round(duration_s / TICK_S)):
            self.rig.advance(TICK_S)
            tick = Clock()
            tick.clock.sec, tick.clock.nanosec = divmod(self.rig.time_ns, 10**9)
            self._clock.publish(tick)
            self.client.wait_until(
                lambda: all(node.get_time_ns() == self.rig.time_ns for node in self._nodes)
            )
            self._publish_inputs(tick.clock)
            self._check_motors()

    def _publish_inputs(self, stamp):
        self.stand_in.is_tracked = self._has_pose
        self.stand_in.publish_readings()
        if self._has_pose:
            pose, position = PoseWithCovarianceStamped(), self.rig.position[0]
            pose.header.stamp = stamp
            pose.pose.pose.position.x, pose.pose.pose.position.y = position.real, position.imag
            self._camera.publish(pose)
        if self._has_commands:
            command = TwistStamped()
            command.header.stamp, command.twist.linear.x = stamp, 0.1
            for publisher in self._commands:
                publisher.publish(command)
        if self._has_pose and self._has_commands:
            self._input_time = self.rig.now

    def _check_motors(self):
        now, is_running = self.rig.now, [any(self.rig.robots[0].duty), self.stand_in.speed != 0]
        if self.is_armed and now - self._input_time <= INPUT_TIMEOUT_S:
            self._last_allowed_time = now
        if not self.is_armed or self._input_time != now:
            self._last_forbidden_time = now
        if now - self._last_allowed_time > STOP_LATENCY_S:
            assert is_running == [False, False], f"a motor runs at {now:.2f} s"
            self.check_counts["off"] += 1
        elif now - self._last_forbidden_time > START_LATENCY_S:
            assert is_running == [True, True], f"a motor is off at {now:.2f} s"
            self.check_counts["on"] += 1

    def arm_fleet(self):
        assert self.client.set_armed().success != self.is_stopped
        if not self.is_armed:
            self._last_forbidden_time = self.rig.now
        self.is_armed = not self.is_stopped
        self.run_for(START_LATENCY_S * self.is_armed)

    def disarm_fleet(self):
        assert self.client.set_armed(False).success
        self.is_armed = False

    def stop_by_latch(self):
        StopLatch().write_stop()
        self.is_armed, self.is_stopped = False, True

    def stop_by_service(self):
        assert self.client.call_service(Trigger, "swarm/estop").success
        self.is_armed, self.is_stopped = False, True

    def release_by_latch(self):
        StopLatch().write_release()
        self.is_stopped = False

    def release_by_service(self):
        assert self.client.call_service(Trigger, "swarm/release").success
        self.is_stopped = False

    def restart_hardware(self):
        self._stop_hardware()
        self._start_hardware()

    def lose_pose(self):
        self._has_pose = False
        self.run_for(1)
        self._has_pose = True

    def hang_controller(self):
        self._has_commands = False
        self.run_for(1)
        self._has_commands = True

    @contextlib.contextmanager
    def _run_simulation(self, is_twin):
        """Yield the simulator or the twin's referee, and remove all its nodes afterwards."""
        scenario, existing_nodes = load_scenario("lab", strategy="random-walk"), [*self.graph.nodes]
        if is_twin:
            config = FleetRunConfig(TWIN_FLEET, scenario, arm=True, twin_speed=2, record=False)
        spec = make_fleet_spec(config) if is_twin else make_simulation_spec(scenario, 0, 5, "", "a")
        try:
            yield self.graph.start_spec(spec)
        finally:
            for node in self.graph.nodes[::-1]:
                if node not in existing_nodes and node not in self._nodes:
                    self.graph.remove_node(node)

    def start_simulator_second(self):
        with self._run_simulation(is_twin=False) as leader:
            self.client.wait_until(lambda: leader.failure)
        assert "physical robots are in '/'" in str(leader.failure)

    def start_twin_second(self):
        with pytest.raises(InputError, match="physical robots"), self._run_simulation(is_twin=True):
            pass

    def _start_simulation_first(self, is_twin):
        self._stop_hardware()
        with self._run_simulation(is_twin) as leader:
            self.client.wait_until(lambda: leader.has_started)
            self._start_hardware()
            self.client.set_armed()  # the twin's bridge may be the one that responds
            self.run_for(0.5)
            assert not self._nodes[0].station.armed
        self.run_for(0.1)
        self.client.wait_until(
            lambda: "simulation" not in get_node(self.graph, "bridge").interlock.reason
        )

    def start_simulator_first(self):
        self._start_simulation_first(is_twin=False)

    def start_twin_first(self):
        self._start_simulation_first(is_twin=True)


@pytest.mark.parametrize("seed", [1, 2])
def test_no_motor_runs_while_disarmed_or_stopped(graph, probe, tmp_path, monkeypatch, seed):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(executor, "SPIN_SLICE_S", 0.002)
    for module, name in (simulator, "DISCOVERY_WAIT_S"), (referee, "DISCOVERY_WAIT_S"):
        monkeypatch.setattr(module, name, 0)  # every node is in this process
    monkeypatch.setattr(actuator, "SIMULATION_HOLD_OFF_S", 1e-3)
    robots = [*make_fleet_data()["robots"], {"topics": dict(StandInRobot.TOPICS)}]
    fleet_path, generator = write_fleet_file(tmp_path, robots=robots), random.Random(seed)
    actions = [name for name, weight in ACTION_WEIGHTS.items() for _ in range(weight)]
    generator.shuffle(actions)
    with RequiredRig(load_fleet(fleet_path)) as rig:
        machine = FleetMachine(graph, probe, rig, fleet_path)
        for action in actions:
            print(f"{rig.now:.2f} s: {action}")
            getattr(machine, action)()
            machine.run_for(generator.choice([0, 0.1, 0.4]))
            if generator.random() < 0.5:  # most faults matter only to a moving fleet
                machine.arm_fleet()
                machine.run_for(0.1)
    assert min(machine.check_counts["on"], machine.check_counts["off"]) > 20
