"""The twin as a graph of real nodes around the compiled firmware."""

import math
import signal
import subprocess
import sys

import numpy as np
import pytest
from helpers import get_error_message, run_json_command
from rigs import require_rig
from std_srvs.srv import SetBool

from plumeswarm import load_scenario
from plumeswarm.ros.launch.fleet_spec import TWIN_FLEET, FleetRunConfig, make_fleet_spec

TIMEOUT_S = 300


@pytest.fixture(autouse=True)
def build_firmware():
    require_rig()


class TravelLog:
    """Records every step of a twin, so that no measurement depends on the test's timing."""

    def __init__(self, twin):
        self.times, self.covered, self._tracks = [], [], []
        step = twin.step

        def step_and_record():
            step()
            self.times.append(twin.rig.time_ns / 1e9)
            self.covered.append(twin.cameras_covered)
            self._tracks.append([robot.travel for robot in twin.rig.robots.values()])

        twin.step = step_and_record

    def compute_travel(self, start, end):
        """Return each robot's larger absolute track travel (m) from `start` to `end` (s)."""
        first, last = np.searchsorted(self.times, [start, end])
        assert last - first > 10
        return abs(np.diff(self._tracks[first : last + 1], axis=0)).sum(axis=0).max(axis=1)


def test_twenty_seconds_with_the_camera_covered_for_a_while(graph, probe, tmp_path):
    def call_service(name, data):
        client = probe.create_client(SetBool, name)
        graph.spin_until(client.service_is_ready, TIMEOUT_S)
        graph.spin_until(client.call_async(SetBool.Request(data=data)).done, TIMEOUT_S)

    def wait_simulated(seconds):
        end_ns = twin.rig.time_ns + seconds * 1e9
        graph.spin_until(lambda: twin.rig.time_ns >= end_ns, TIMEOUT_S)

    scenario = load_scenario("lab", {"task.time_limit": 20}, "random-walk")
    referee = graph.start_spec(  # paced, or a fast machine ends the run between two calls
        make_fleet_spec(
            FleetRunConfig(TWIN_FLEET, scenario, 2, twin_speed=2, output_directory=tmp_path)
        )
    )
    nodes = {node.get_name(): node for node in graph.nodes}
    twin = nodes["twin"].twin_world
    log = TravelLog(twin)
    graph.spin_until(lambda: referee.ready, TIMEOUT_S)
    wait_simulated(1)
    assert not log.compute_travel(0, log.times[-1]).any(), "nothing moves before it is armed"
    call_service("swarm/arm", True)
    wait_simulated(6)
    call_service("twin/cover", True)
    wait_simulated(3)
    call_service("twin/cover", False)
    graph.spin_until(lambda: referee.finished, TIMEOUT_S)
    wait_simulated(0.5)
    covered, cleared = np.compress(log.covered, log.times)[[0, -1]]
    assert log.compute_travel(0, covered).min() > 0.1
    assert log.compute_travel(covered + 1, cleared).max() < 1e-3
    assert log.compute_travel(cleared, cleared + 5).min() > 0.1
    assert log.compute_travel(log.times[-1] - 0.5, log.times[-1]).max() < 1e-3
    assert twin.world.scenario.robots.standoff == 0.1
    assert twin.world.state.poses["travelled"].min() > 0.1
    error = referee.scorer.world.poses - twin.world.poses
    assert np.hypot(*error.T[:2]).max() < 0.02
    assert max(abs(math.remainder(angle, math.tau)) for angle in error[:, 2]) < 0.1
    assert run_json_command("report", tmp_path) == referee.scorer.outcome
    assert referee.scorer.outcome["collisions"] is None and "coll" not in str(referee.scorer)
    page = (tmp_path / "report.html").read_text()
    assert "on the twin" in page and "physical" not in page and ">collisions<" not in page


def test_ctrl_c_ends_a_graph_that_is_never_idle():
    command = [sys.executable, "-P", "-m", "plumeswarm", "twin", "lab", "--mixed"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("the search begins" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=TIMEOUT_S)[1]
            assert process.returncode == 130
        finally:
            process.kill()


def test_a_real_source_is_never_drawn_from_a_range():
    assert "lab: sources.0: is a range" in get_error_message("drive", TWIN_FLEET, "lab")
