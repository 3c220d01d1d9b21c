"""Every strategy gives the same digest as ROS 2 nodes as in a batch."""

import pytest
from helpers import ROOT, run_json_command
from ros_client import TIMEOUT_S

from plumeswarm import run
from plumeswarm.engine.conformance import make_conformance_scenario
from plumeswarm.ros.launch.spec import make_simulation_spec
from plumeswarm.strategies.registry import list_built_in_strategies

SHORT_RUN_OVERRIDES = {
    "robots.count": 2,
    "robots.start": [{"x": [2, 4], "y": [1, 2]}],  # near a plume, so that there is gas to act on
    "radio.loss": 0.3,
    "task.time_limit": 20,
}


@pytest.mark.parametrize("name", list_built_in_strategies())
def test_the_digests_agree(graph, name):
    scenario = make_conformance_scenario(SHORT_RUN_OVERRIDES, name)
    simulator = graph.start_spec(make_simulation_spec(scenario, 1, 0, "", "a"))
    graph.spin_until(lambda: simulator.finished, TIMEOUT_S)
    assert simulator.outcome == run(scenario, seed=1).as_dict()


def test_the_check_runs_a_plain_python_strategy_under_ros():
    rows = run_json_command("check", ROOT / "examples" / "triangulate.py", "--ros")
    assert rows[-1] == {"check": "the same under ROS", "passed": True, "fault": ""}
