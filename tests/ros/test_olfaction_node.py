import math

import pytest
from helpers import make_regions_at, make_room

from plumeswarm.ros.launch.spec import make_simulation_spec

messages = pytest.importorskip("olfaction_msgs.msg")


def test_the_simulation_publishes_what_gadens_users_subscribe_to(graph, probe):
    scenario = make_room(
        wind__towards_deg=90, sources=make_regions_at((5, 4)), robots__start=make_regions_at((5, 5))
    )
    gas, wind = [], []
    probe.create_subscription(messages.GasSensor, "robot_0/gas_sensor", gas.append, 100)
    probe.create_subscription(messages.Anemometer, "robot_0/anemometer", wind.append, 100)
    graph.start_spec(make_simulation_spec(scenario, 0, 2.0, "", "run"))
    graph.spin_until(lambda: wind and any(reading.raw > 1 for reading in gas), timeout=120)
    assert max(reading.raw for reading in gas) > 1
    assert gas[0].raw_units == messages.GasSensor.UNITS_PPM
    assert wind[0].header.frame_id == "map"
    assert (wind[0].wind_speed, wind[0].wind_direction) == pytest.approx((0.5, math.pi / 2))
