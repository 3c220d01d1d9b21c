"""ROS 2 nodes give the batch digest in a recorded field and in 3D gas."""

import numpy as np
import pytest
from ros_client import TIMEOUT_S

from plumeswarm import run
from plumeswarm.engine.conformance import make_conformance_scenario
from plumeswarm.ros.launch.spec import make_simulation_spec


@pytest.mark.parametrize("has_field", [True, False])
def test_the_digests_agree(graph, tmp_path, has_field):
    source = {"x": 3, "y": 3, "z": 0.4, "gas": "propane"}
    if has_field:
        ppm = np.random.default_rng(0).exponential(5, (6, 7, 11))
        np.savez(tmp_path / "field.npz", ppm=ppm, t=range(6), y=range(7), x=range(11))
        source["field"] = str(tmp_path / "field.npz")
    overrides = {
        "arena.rectangles": [{"x": [4.8, 5.2], "y": [1.5, 4.5]}],
        "robots.count": 2,
        "robots.start": [{"x": [3.3, 4.3], "y": [2.5, 3.5]}],
        "sources": [source],
        "task.time_limit": 20,
    }
    scenario = make_conformance_scenario(overrides, "surge-cast")
    simulator = graph.start_spec(make_simulation_spec(scenario, 1, 0, "", "a"))
    graph.spin_until(lambda: simulator.finished, TIMEOUT_S)
    assert simulator.outcome == run(scenario, seed=1).as_dict()
    source["strength"] = 1e-9
    clean_air = make_conformance_scenario(overrides, "surge-cast")
    assert simulator.outcome["digest"] != run(clean_air, seed=1).digest
