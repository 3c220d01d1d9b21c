import math

import numpy as np
import pytest
from helpers import apply_command, make_regions_at, make_room

from plumeswarm import Plume, load_scenario
from plumeswarm.scenario import list_built_in_scenarios
from plumeswarm.world.sensors import make_sensors, read_gas, reset_sensors
from plumeswarm.world.world import World


def measure_gas(scenario, concentrations):
    sensors = make_sensors(scenario)
    reset_sensors(sensors, 0)
    return np.array(
        [read_gas(sensors.specs[0], sensors.channels[0, 0], ppm) for ppm in concentrations]
    )


@pytest.mark.parametrize(
    ("model", "air", "a", "b", "rise", "decay", "floor"),
    [
        ("tgs2600", 1, 0.6796, -0.3196, 4.8, 18.75, 0.30),
        ("tgs2620", 21, 62.32, -0.7155, 2.96, 15.71, 4.57),
    ],
)
def test_mox_step_response(model, air, a, b, rise, decay, floor):
    readings = measure_gas(make_room(sensors__gas__model=model), [0.0] + [100.0] * 400 + [0.0] * 20)
    ratio, steady_state = a * readings**b, a * 100**b
    assert readings[0] == pytest.approx(floor, abs=0.005)
    assert ratio[6] == pytest.approx(
        steady_state + (air - steady_state) * math.exp(-3 / rise), rel=1e-4
    )
    assert readings[400] == pytest.approx(100, rel=1e-4)
    assert ratio[-1] == pytest.approx(air + (steady_state - air) * math.exp(-10 / decay), rel=1e-4)


def test_mox_noise_is_on_the_resistance():
    readings = measure_gas(
        make_room(sensors__gas={"model": "tgs2600", "noise": 0.03}), [0.0] * 5000
    )
    assert np.std(0.6796 * readings**-0.3196) == pytest.approx(0.03, rel=0.05)


@pytest.mark.parametrize("name", list_built_in_scenarios())
def test_clean_air_is_below_the_threshold(name):
    scenario = load_scenario(name)
    assert measure_gas(scenario, [0.0] * 20_000).max() < scenario.sensors.gas.threshold_ppm


def test_an_ideal_sensor_saturates():
    assert measure_gas(make_room(sensors__gas__saturation=50), [0.25, 80.0]).tolist() == [0.25, 50]


def test_sensor_pair_samples_left_and_right():
    scenario = make_room(
        sources=make_regions_at((1, 5)),
        robots__start=make_regions_at((3, 5)),
        sensors__gas__separation=0.2,
    )
    world = World(scenario)
    reading, heading = world.readings[0], world.poses[0, 2]
    left = 0.1 * np.array([-math.sin(heading), math.cos(heading)])
    expected = Plume(scenario).gas(np.array([left, -left]) + world.poses[0, :2])
    assert [reading.gas_left, reading.gas_right] == pytest.approx(expected, rel=1e-5)
    assert reading.gas_left != reading.gas_right


def test_wind_and_position_noise():
    noise = {"wind": {"direction_noise_deg": 10, "speed_noise": 0.05}, "position_noise": 0.02}
    world = World(
        make_room(sensors=noise, robots__start=make_regions_at((3, 5)), task__time_limit=1e4)
    )
    readings = np.array([(apply_command(world), world.readings[0].copy())[1] for _ in range(3000)])
    wind = readings["wind_x"] + 1j * readings["wind_y"]
    assert np.angle(wind, deg=True).std() == pytest.approx(10, rel=0.05)
    assert [abs(wind).mean(), abs(wind).std()] == pytest.approx([0.5, 0.05], rel=0.05)
    assert readings["x"].std() == pytest.approx(0.02, rel=0.05)


def test_sonars_detect_walls_and_robots_within_range():
    sonar = {"angles_deg": [0, 180, 90], "range": 3}
    world = World(
        make_room(
            robots={"count": 2, "start": make_regions_at((1, 5), (3, 5))}, sensors__sonar=sonar
        )
    )
    world.state.poses["heading"] = 0
    apply_command(world)
    assert world.readings[0].ranges[:3] == pytest.approx([1.7, 0.85, math.inf], abs=0.003)


def test_pid_applies_its_response_factor_and_lag():
    gas = {"model": "pid", "response": 0.5}
    assert measure_gas(make_room(sensors__gas=gas), [8.0, 0.0]).tolist() == [4, 0]
    scenario = make_room(sensors__gas=gas | {"rise": 1, "decay": 4})
    readings = measure_gas(scenario, [8.0] * 100 + [0.0] * 8)
    assert readings[[1, 99, 107]] == pytest.approx([4 * (1 - 1 / math.e), 4, 4 / math.e])


def test_custom_mox_follows_its_curve_and_time_constants():
    gas = {"model": "mox", "curve": {"air": 4, "a": 2, "b": -0.5}, "rise": 1, "decay": 5}
    readings = measure_gas(make_room(sensors__gas=gas), [0.0] + [16.0] * 100 + [0.0] * 10)
    ratios = [4, 0.5 + 3.5 / math.e, 0.5, 4 - 3.5 / math.e]
    assert readings[[0, 2, 100, 110]] == pytest.approx((np.array(ratios) / 2) ** -2)
