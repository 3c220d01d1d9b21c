"""The solved wind, as filaments and anemometers see it."""

import numpy as np
import pytest
from floors import make_rectangles
from flow_cases import measure_mass_balance
from helpers import make_room

from plumeswarm import Plume
from plumeswarm.world.wind.grid_wind import get_turbulence, interpolate_mean_wind
from plumeswarm.world.wind.interface import make_wind, sample_mean_wind

TWO_ROOMS = {
    "size": [8, 5],
    "height": 2,
    "rectangles": [
        *make_rectangles((4.1, 4.2, 0, 0.7), (4.1, 4.2, 1.6, 5)),
        *make_rectangles((7, 7.1, 0, 1), (7, 8, 1, 1.1)),  # a sealed closet
        {"x": [4.1, 4.2], "y": [0.7, 1.6], "z": [1.5, 2]},
        {"x": [5.5, 6.3], "y": [2.5, 4], "z": [0, 0.7]},
    ],
}
WINDOWS = {
    "speed": 0.8,
    "inlets": [{"x": 0, "y": 3.5, "width": 1, "z": [0.6, 1.5]}],
    "outlets": [{"x": 8, "y": 4, "width": 1, "z": [0.6, 1.5]}],
}
JET_POINT = 3, 3.5, 1


def make_two_rooms(**overrides):
    return make_room(arena=TWO_ROOMS, wind=WINDOWS, **overrides)


@pytest.fixture(scope="module")
def wind():
    return Plume(make_two_rooms()).atmosphere.wind


def compute_flow_rate(wind, x, size_y, size_z):
    """Return the volume flux (m^3/s) through the plane at `x`."""
    y, z = np.mgrid[0.025:size_y:0.05, 0.025:size_z:0.05]
    return sample_mean_wind(wind, np.stack([0 * y + x, y, z], axis=-1))[..., 0].sum() * 0.05**2


def test_every_cross_section_carries_the_inflow(wind):
    flow_rates = [compute_flow_rate(wind, x, 5, 2) for x in (0, 1.23, 4.15, 5.91, 8)]
    assert flow_rates == pytest.approx([0.8 * 1 * 0.9] * 5, rel=0.002)
    assert measure_mass_balance(wind)[1] < 0.002


def test_mass_is_conserved_from_an_inlet_of_one_voxel():
    inlet = {"x": 0, "y": 3, "width": 0.1, "z": [1, 1.1]}
    vents = {"inlets": [inlet], "outlets": [{"x": 6, "y": 3, "width": 6}]}
    wind = make_wind(make_room(arena={"size": [6, 6]}, wind=vents))
    assert compute_flow_rate(wind, 6, 6, 2.5) == pytest.approx(0.5 * 0.1**2, rel=0.005)


def test_a_window_makes_a_jet_and_a_return_flow(wind):
    assert sample_mean_wind(wind, (2, 3.5, 1))[0] > 0.5  # potential flow has 0.1 m/s there
    y, z = np.mgrid[0.05:5:0.1, 0.05:2:0.1]
    assert (sample_mean_wind(wind, np.stack([0 * y + 2, y, z], axis=-1))[..., 0] < 0).mean() > 1 / 3


def test_no_air_crosses_a_solid_and_a_sealed_room_is_still(wind):
    rng = np.random.default_rng(0)
    on_wall = rng.uniform((4.09999, 1.7, 0), (4.09999, 5, 2), (200, 3))
    on_table = rng.uniform((5.5, 2.5, 0.70001), (6.3, 4, 0.70001), (200, 3))
    assert abs(sample_mean_wind(wind, on_wall)[:, 0]).max() < 1e-3
    assert abs(sample_mean_wind(wind, on_table)[:, 2]).max() < 1e-3
    assert abs(sample_mean_wind(wind, on_table)[:, :2]).mean() > 0.01
    assert not Plume(make_two_rooms()).wind(rng.uniform((7.1, 0, 0), (8, 1, 2), (200, 3))).any()


def test_only_the_voxels_at_an_outlet_remove_gas(wind):
    points = (7.95, 4, 1), (7.85, 4, 1), (7.95, 4, 0.3), (7.95, 2, 1), (0.05, 3.5, 1)
    assert [interpolate_mean_wind(wind, *map(float, p))[3] for p in points] == [1, 0, 0, 0, 0]


def test_the_solution_scales_with_the_speed(wind):
    faster = Plume(make_two_rooms(wind__speed=1.6)).atmosphere.wind
    assert sample_mean_wind(faster, JET_POINT) == pytest.approx(
        2 * sample_mean_wind(wind, JET_POINT)
    )
    slow_turbulence, fast_turbulence = (get_turbulence(w, 3.0, 3.5, 1.0) for w in (wind, faster))
    assert np.divide(fast_turbulence, slow_turbulence) == pytest.approx([2, 0.5, 2, 2, 2])
    assert not sample_mean_wind(make_wind(make_two_rooms(wind__speed=0)), JET_POINT).any()


def test_the_turbulence_gradient_is_that_of_its_intensity(wind):
    for axis, step in enumerate(0.1 * np.eye(3)):
        point = np.array([1.55, 2.95, 0.65])
        below, above = (get_turbulence(wind, *(point + sign * step))[0] for sign in (-1, 1))
        assert get_turbulence(wind, *point)[2 + axis] == pytest.approx((above - below) / 0.2, 1e-3)


@pytest.mark.parametrize("point", [JET_POINT, (1, 1, 0.3)])
def test_an_anemometer_fluctuates_with_the_local_intensity_and_time_scale(wind, point):
    sigma, time_scale = get_turbulence(wind, *map(float, point))[:2]
    plume = Plume(make_two_rooms(task__dt=time_scale / 4))
    series = np.array([(plume.step(), plume.wind(point))[1] for _ in range(6000)])
    deviations = series - sample_mean_wind(wind, point)
    assert abs(deviations.mean(axis=0)).max() < 0.15 * sigma
    assert deviations.std(axis=0) == pytest.approx([sigma] * 3, rel=0.1)
    covariances = [(deviations[lag:] * deviations[: 6000 - lag]).mean() for lag in range(20)]
    integral = (sum(covariances) / covariances[0] - 0.5) * time_scale / 4
    assert integral == pytest.approx(time_scale, rel=0.25)


def test_fluctuations_depend_on_the_seed_and_stop_without_meander(wind):
    first, again, second = (Plume(make_two_rooms(), seed).wind(JET_POINT) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != second).all()
    steady = Plume(make_two_rooms(wind__meander_deg=0), 1).wind(JET_POINT)
    assert steady == pytest.approx(sample_mean_wind(wind, JET_POINT))


def test_an_anemometer_in_a_partly_solid_voxel_reads_the_air_beside_it():
    plume = Plume(make_two_rooms(wind__meander_deg=0))
    assert plume.wind((4.12, 2.5, 1))[1] == plume.wind((4.09, 2.5, 1))[1] != 0


@pytest.mark.parametrize("towards", [0, 3, 210])
def test_open_sides_carry_a_uniform_stream(towards):
    arena = {
        "size": [8, 8],
        "height": 1,
        "circles": [{"x": 4, "y": 4, "radius": 0.05, "z": [0, 0.1]}],
    }
    wind = make_wind(make_room(arena=arena, wind={"speed": 1, "towards_deg": towards}))
    points = np.random.default_rng(0).uniform((0.5, 0.5, 0.5), (7.5, 7.5, 1), (200, 3))
    errors = sample_mean_wind(wind, points) @ (1, 1j, 0) - np.exp(1j * np.radians(towards))
    assert abs(errors).mean() < 0.01
    assert abs(errors).max() < 0.1  # in the corner between two outlets


def test_a_pillar_has_a_wake():
    arena = {"size": [8, 8], "height": 1, "circles": [{"x": 4, "y": 4, "radius": 0.4}]}
    wind = make_wind(make_room(arena=arena, wind={"speed": 1}))
    upwind, behind = sample_mean_wind(wind, [(3.1, 4, 0.5), (4.9, 4, 0.5)])[:, 0]
    # As in potential flow, for the radius of the solid voxels.
    assert upwind == pytest.approx(1 - 0.45**2 / 0.9**2, abs=0.1)
    assert behind < 0.2  # potential flow is symmetric


def test_assumed_vents_are_narrowed_to_limit_the_speed_in_a_door():
    walls = (0, 6, 0, 0.2), (0, 6, 5.8, 6), (0, 0.2, 0, 6), (5.8, 6, 0, 6)
    rectangles = make_rectangles(*walls, (3, 3.1, 0, 2.6), (3, 3.1, 3.4, 6))
    wind = make_wind(make_room(arena={"size": [6, 6], "height": 1, "rectangles": rectangles}))
    assert 1 < compute_flow_rate(wind, 3.05, 6, 1) / 0.8 / 0.5 < 2.5


def test_a_log_scales_one_solution_when_both_vents_are_named(wind, tmp_path):
    (tmp_path / "log.csv").write_text("time,u,v\n0,0.8,0\n10,0,-1.6\n20,0.8,0\n")
    plume = Plume(
        make_two_rooms(wind__file=str(tmp_path / "log.csv"), wind__meander_deg=0, task__dt=10)
    )
    expected = sample_mean_wind(wind, JET_POINT)
    assert len(plume.atmosphere.wind.frames) == 1
    assert plume.wind(JET_POINT) == pytest.approx(expected)
    plume.step()
    assert plume.wind(JET_POINT) == pytest.approx(2 * expected)


def test_a_field_that_does_not_loop_is_held_and_may_have_outlets(tmp_path):
    for index, u in enumerate([0.2, 0.6]):
        rows = [f"{x},{y},{u},0" for x in range(11) for y in range(11)]
        (tmp_path / f"wind_{index}.csv").write_text("\n".join(["x,y,u,v", *rows]))
    keys = {"file": str(tmp_path / "wind"), "loop": False, "outlets": [{"x": 10, "y": 5}]}
    plume = Plume(make_room(wind=keys))
    assert [(plume.step(), plume.wind((5, 5))[0])[1] for _ in range(9)] == pytest.approx([0.6] * 9)
    flags = [interpolate_mean_wind(plume.atmosphere.wind, 9.95, y, 1.0)[3] for y in (5.0, 7.0)]
    assert flags == [True, False]
