import numpy as np
import pytest

from plumeswarm.visualization.streamlines import make_free_space_test, trace_streamlines


def sample_field(compute_wind):
    x, y = (grid.ravel() for grid in np.meshgrid(np.linspace(-4, 4, 33), np.linspace(-3, 3, 25)))
    wind = compute_wind(x + 1j * y)
    return np.rec.fromarrays([x, y, wind.real, wind.imag], names="x,y,u,v")


def test_streamlines_of_a_vortex_are_anticlockwise_circles():
    is_free = make_free_space_test(np.zeros((1, 1), bool), (-4, -3, 4, 3))
    lines = trace_streamlines(sample_field(lambda position: 1j * position), is_free)
    assert len(lines) > 100
    for line in lines:
        positions = line[:, 0] + 1j * line[:, 1]
        assert abs(positions) == pytest.approx(abs(positions[0]), abs=2e-3)
        assert (np.angle(positions[1:] / positions[:-1]) > 0).all()


def test_streamlines_end_at_a_wall_and_in_still_air():
    is_wall = np.zeros((60, 80), bool)
    is_wall[:, 40] = True
    is_free = make_free_space_test(is_wall, (-4, -3, 4, 3))
    lines = trace_streamlines(sample_field(lambda position: (position.imag > 0) + 0j), is_free)
    assert len(lines) > 50
    assert all((line[:, 0] < 0).all() or (line[:, 0] >= 0.1).all() for line in lines)
    assert all((line[:, 1] > 0).all() for line in lines)
