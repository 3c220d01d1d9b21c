"""The swivelling blower of the open wind."""

import numpy as np
import pytest
from helpers import make_room

from plumeswarm import Plume
from plumeswarm.utils.errors import InputError
from plumeswarm.world.wind.interface import make_wind, sample_mean_wind

BLOWER = {"speed": 2, "towards_deg": 90, "meander_deg": 0, "swivel_deg": 40, "swivel_period": 20}


def record_edge_wind(seed):
    """Return one period of the wind at the upwind edge, as complex numbers."""
    plume = Plume(make_room(wind=BLOWER, task__dt=0.1), seed)
    return np.array([(complex(*plume.wind((5, 0))), plume.step())[0] for _ in range(200)])


def test_the_direction_is_a_sinusoid_at_constant_speed():
    winds = record_edge_wind(0)
    spectrum = np.fft.rfft(np.angle(winds, deg=True)) / len(winds)
    assert abs(winds) == pytest.approx(2, abs=1e-3)
    assert abs(spectrum[:4]) == pytest.approx([90, 40 / 2, 0, 0], abs=0.01)


def test_the_seed_sets_the_phase():
    assert np.array_equal(record_edge_wind(1), record_edge_wind(1))
    assert abs(record_edge_wind(1) - record_edge_wind(2)).max() > 0.1


def test_the_mean_wind_is_the_average_over_a_period():
    u, v, _ = sample_mean_wind(make_wind(make_room(wind=BLOWER)), (5, 0, 0))
    assert complex(u, v) == pytest.approx(record_edge_wind(0).mean(), abs=1e-3)


def test_a_blower_is_refused_among_walls():
    with pytest.raises(InputError, match=r"wind\.swivel_deg: applies only"):
        make_room(wind=BLOWER, arena__rectangles=[{"x": [4, 5], "y": [4, 5]}])
