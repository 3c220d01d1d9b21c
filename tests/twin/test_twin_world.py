"""The coupling of the simulated world and the firmware rig."""

import pytest
from rigs import RigWithStation

from plumeswarm import Episode, load_scenario
from plumeswarm.alfath.fleet import load_fleet
from plumeswarm.twin.camera_config import make_twin_camera_config
from plumeswarm.twin.world import TwinWorld
from plumeswarm.utils.package_data import CONFIG


def test_the_twin_has_the_batch_runs_start_and_keeps_running_past_the_time_limit():
    scenario, fleet = load_scenario("lab", {"task.time_limit": 1}), load_fleet(CONFIG / "twin.yaml")
    with RigWithStation(fleet) as rig:
        twin = TwinWorld(scenario, 3, fleet, make_twin_camera_config(fleet, scenario), rig)
        assert twin.world.poses == pytest.approx(Episode(scenario, seed=3).poses)
        winds = set()
        while rig.now < 4:
            rig.station.poll_radio(rig.now)
            twin.step()
            if rig.now > 2:
                winds.add(float(twin.world.observe()["wind_x"][0]))
        assert twin.world.time == 4 and len(winds) >= 2 / scenario.task.dt
        expected = twin.world.observe()["ranges"][0, :3]
        measured = [min(metres, scenario.sensors.sonar.range) for metres in rig.proxy.ranges]
        assert measured == pytest.approx(expected.clip(max=scenario.sensors.sonar.range), abs=0.05)
