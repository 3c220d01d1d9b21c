import math

import numpy as np
import pytest
from helpers import make_room

from plumeswarm import Plume


def record_wind(scenario, points, step_count, seed=0):
    plume = Plume(scenario, seed)
    return np.array([(plume.wind(points), plume.step())[0] for _ in range(step_count)])


@pytest.mark.parametrize("diffusivity", [0, 2, 20, 1e6])
@pytest.mark.parametrize("dt", [0.1, 5.0])
def test_the_wind_is_bounded_by_its_boundary_values(diffusivity, dt):
    wind = {"speed": 5, "meander_deg": 30, "diffusivity": diffusivity}
    winds = record_wind(make_room(wind=wind, task__dt=dt), [(5, 5), (9, 2)], 300)
    assert abs(winds).max() < 5 + 5 * 5 * math.tan(math.radians(30))


def test_the_mean_wind_does_not_decay():
    wind = {"speed": 1, "towards_deg": 120, "meander_deg": 15, "meander_period": 20}
    mean = record_wind(make_room(wind=wind), (5, 5), 20_000).mean(axis=0)
    assert mean == pytest.approx([-0.5, 3**0.5 / 2], abs=0.03)


@pytest.mark.parametrize("dt", [0.25, 2.0])
def test_corner_noise_has_its_stated_deviation(dt):
    scenario = make_room(wind={"speed": 2, "meander_deg": 20, "meander_period": 10}, task__dt=dt)
    deviation = record_wind(scenario, (0, 0), 15_000).std(axis=0)
    assert deviation == pytest.approx(2 * math.tan(math.radians(20)), rel=0.07)


def test_edges_are_linear_and_points_outside_are_clamped():
    plume = Plume(make_room(wind__meander_deg=20))
    west, middle, east, outside = plume.wind([(0, 0), (3, 0), (10, 0), (30, -5)])
    assert middle == pytest.approx(0.7 * west + 0.3 * east, abs=1e-3)
    assert outside == pytest.approx(east)
    points = np.random.default_rng(0).uniform(0, 10, (500, 2))
    assert Plume(make_room()).wind(points) == pytest.approx(np.tile([0.5, 0], (500, 1)), abs=1e-6)
