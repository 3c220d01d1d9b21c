import math

import numpy as np
import pytest
from floors import write_map
from helpers import make_room
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate

from plumeswarm import Episode, Plume
from plumeswarm.world.world import World

FILAMENT_PPM_M3 = 500 * (math.tau * 0.0316**2) ** 1.5
"""The integral over space of one default filament."""


def write_uniform_wind(directory, velocity, size=(10, 10, 4)):
    corners = [(x, y, z) for x in (0, size[0]) for y in (0, size[1]) for z in (0, size[2])]
    rows = [[*corner, *velocity] for corner in corners]
    np.savetxt(directory / "wind.csv", rows, delimiter=",", header="x,y,z,u,v,w", comments="")
    return {"file": str(directory / "wind.csv")}


def get_positions(plume):
    filaments = plume.atmosphere.get_filaments()
    return np.column_stack([filaments[name] for name in "xyz"])


def make_grid(*ranges):
    """Return the centres of a grid with (low, high, count) cells along each axis."""
    axes = [low + (np.arange(n) + 0.5) * (high - low) / n for low, high, n in ranges]
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))


def compute_gaussian_plume(offset, velocity, rate, variance_rate):
    """Return the steady concentration (ppm) at `offset` from a source, as an integral over age."""

    def compute_puff(age):
        variance = 0.0316**2 + variance_rate * age
        squared = np.sum((np.subtract(offset, np.multiply(velocity, age))) ** 2)
        return math.exp(-squared / (2 * variance)) / (math.tau * variance) ** 1.5

    return rate * FILAMENT_PPM_M3 * integrate.quad(compute_puff, 0, 30, points=[4, 8, 12])[0]


def test_mean_concentration_is_the_gaussian_plume_in_uniform_3d_wind(tmp_path):
    velocity, source = np.array([0.5, 0.2, 0.1]), np.array([1, 3, 1.5])
    scenario = make_room(
        arena={"size": [10, 10], "height": 4},
        wind=write_uniform_wind(tmp_path, velocity),
        sources=[dict(zip("xyz", source.tolist(), strict=True))],
        plume={"release_rate": 100, "warm_up": 30},
    )
    offsets = [age * velocity + shift for age in (4, 10) for shift in ((0, 0, 0), (0, 0.1, -0.15))]
    expected = [compute_gaussian_plume(o, velocity, 100, 0.002 + 0.05**2) for o in offsets]
    plume = Plume(scenario, seed=1000)
    assert plume.series(source + offsets, 2000).mean(axis=0) == pytest.approx(expected, rel=0.04)
    assert plume.wind(source) == pytest.approx(velocity, abs=1e-6)


def test_floor_reflects_the_plume_like_an_image_source():
    scenario = make_room(sources=[{"x": 1, "y": 5, "z": 0.1}], plume__release_rate=100)
    points = np.array([(6, 5, 0.0), (6, 5, 0.2), (4, 5.1, 0.3)])
    expected = [
        sum(compute_gaussian_plume(p - (1, 5, z), (0.5, 0, 0), 100, 0.0045) for z in (0.1, -0.1))
        for p in points
    ]
    mean = Plume(scenario, seed=1000).series(points, 2000).mean(axis=0)
    assert mean == pytest.approx(expected, rel=0.04)


def make_ventilated_room(**overrides):
    vent = {"y": 1.5, "width": 0.8}
    wind = {
        "speed": 0.6,
        "inlets": [vent | {"x": 0, "z": [1.6, 2.4]}],
        "outlets": [vent | {"x": 4, "z": [0, 0.8]}],
    }
    return make_room(arena={"size": [4, 3], "height": 2.4}, wind=wind, **overrides)


def make_inlet_sources():
    """Return 16 sources that premix their gas with the air of `make_ventilated_room`'s inlet."""
    positions = make_grid((1.1, 1.9, 4), (1.6, 2.4, 4)).tolist()
    return [{"x": 0.01, "y": y, "z": z} for y, z in positions]


def test_ventilated_room_reaches_its_mass_balance():
    plume_config = {"release_rate": 1, "warm_up": 500}
    plume = Plume(make_ventilated_room(sources=make_inlet_sources(), plume=plume_config), seed=1000)
    steady_ppm = 16 * FILAMENT_PPM_M3 / (0.6 * 0.8 * 0.8)
    points = make_grid((0, 4, 8), (0, 3, 6), (0, 2.4, 6))
    mean = np.mean([(plume.series(points[:0], 8), plume.gas(points))[1] for _ in range(400)], 0)
    assert mean.mean() == pytest.approx(steady_ppm, rel=0.1)
    assert np.quantile(mean, [0.05, 0.95]) == pytest.approx(steady_ppm, rel=0.25)


def test_turbulence_does_not_collect_premixed_gas_at_walls():
    plume_config = {"release_rate": 2, "spread": 0, "growth": 0, "warm_up": 400}
    scenario = make_ventilated_room(sources=make_inlet_sources(), plume=plume_config)
    plumes = (Plume(scenario, seed) for seed in range(1000, 1004))  # one seed has an SD of 7%
    frames = [(plume.step(), get_positions(plume))[1] for plume in plumes for _ in range(300)]
    positions = np.concatenate(frames)
    wall_distances = np.minimum(positions, (4, 3, 2.4) - positions).min(axis=1)
    for depth in 0.05, 0.2:
        volume_fraction = 1 - np.prod(1 - 2 * depth / np.array([4, 3, 2.4]))
        assert (wall_distances < depth).mean() == pytest.approx(volume_fraction, rel=0.15)


def test_plume_meanders_as_a_whole_and_differently_for_each_seed():
    plume_config = {"release_rate": 40, "spread": 0, "warm_up": 5, "lifetime": 2}
    scenario = make_ventilated_room(sources=[{"x": 2, "y": 1.5, "z": 1.2}], plume=plume_config)
    oldest = np.array([get_positions(Plume(scenario, seed))[:10] for seed in range(1000, 1030)])
    meander, width = oldest.mean(axis=1).std(axis=0), oldest.std(axis=1).mean(axis=0)
    assert (meander > 0.02).all()
    assert (meander > width).all()


def test_closed_room_fills_with_a_bounded_number_of_filaments():
    walls = [{"x": x, "y": [0, 3]} for x in ([0, 0.1], [2.9, 3])]
    walls += [{"x": [0, 3], "y": y} for y in ([0, 0.1], [2.9, 3])]
    scenario = make_room(
        arena={"size": [3, 3], "height": 2, "resolution": 0.1, "rectangles": walls},
        wind__speed=0,
        sources=[{"x": 1.5, "y": 1.5, "z": 1}],
        plume={"release_rate": 2, "warm_up": 4000},
    )
    plume = Plume(scenario, seed=1000)
    filaments, released = plume.atmosphere.get_filaments(), 2 * 4000 * FILAMENT_PPM_M3
    assert len(filaments) < 1100
    masses = filaments["ppm"] * (math.tau * filaments["radius"] ** 2) ** 1.5
    assert masses.sum() == pytest.approx(released, rel=1e-3)
    mean = plume.gas(make_grid((0.1, 2.9, 12), (0.1, 2.9, 12), (0, 2, 10))).mean()
    assert mean * 2.8 * 2.8 * 2 == pytest.approx(released, rel=0.08)


@pytest.mark.parametrize(("gas", "specific_gravity"), [("methane", 16.04 / 28.96), (1.5, 1.5)])
def test_buoyancy_follows_the_terminal_velocity_law(gas, specific_gravity):
    plume_config = {"spread": 0, "filament_ppm": 10, "filament_radius": 0.1}
    source = {"x": 1, "y": 5, "z": 2, "gas": gas}
    scenario = make_room(sources=[source], plume=plume_config, task__dt=0.05)
    x, _, z = get_positions(Plume(scenario)).T
    initial_speed = 9.8 * (1 - specific_gravity) * 1.205 * 10e-6 / (18 * 19e-6)
    radius = np.sqrt(0.1**2 + 0.002 * (x - 1) / 0.5)
    rise = initial_speed * 2 * 0.1**2 / 0.002 * (1 - 0.1 / radius)
    assert z - 2 == pytest.approx(rise, rel=0.01, abs=1e-3)


@pytest.mark.parametrize(
    ("obstacle_z", "source_z", "passes"),
    [([0, 0.7], 1.2, True), ([0, 0.7], 0.3, False), ([2, 4], 1.2, True), ([2, 4], 3, False)],
)
def test_gas_passes_over_a_table_and_under_a_lintel(tmp_path, obstacle_z, source_z, passes):
    obstacle = {"x": [4, 4.5], "y": [0, 10], "z": obstacle_z}
    scenario = make_room(
        arena={"size": [10, 10], "height": 4, "rectangles": [obstacle]},
        wind=write_uniform_wind(tmp_path, (0.5, 0, 0)),
        sources=[{"x": 1, "y": 5, "z": source_z}],
        plume={"spread": 0, "warm_up": 20},
    )
    assert (Plume(scenario).gas((6, 5, source_z)) > 1) == passes


def test_gas_leaves_by_an_outlet_with_a_wind_file_and_not_by_age(tmp_path):
    wind = write_uniform_wind(tmp_path, (0.5, 0, 0))
    arena = {"size": [10, 10], "height": 4, "rectangles": [{"x": [5, 10], "y": [0, 10]}]}
    common = {"arena": arena, "sources": [{"x": 1, "y": 5}], "plume": {"spread": 0, "warm_up": 400}}
    outlet_counts = [
        len(Plume(make_room(**common, wind=wind | {"outlets": [{"x": 5, "y": y}]})).filaments)
        for y in (5, 1)
    ]
    assert outlet_counts == pytest.approx([10 * 3.9 / 0.5, 10 * 400], abs=5)


def test_source_on_a_table_releases_from_its_top(tmp_path):
    table = {"x": [1, 2], "y": [4, 6], "z": [0, 0.7]}
    scenario = make_room(
        arena={"size": [10, 10], "height": 4, "rectangles": [table]},
        wind=write_uniform_wind(tmp_path, (0.5, 0, 0)),
        sources=[{"x": 1.85, "y": 5}],
        plume__spread=0,
    )
    x, _, z = get_positions(Plume(scenario)).T
    assert (x.min(), z.min(), z.max()) == pytest.approx((1.85, 0.75, 0.75), abs=0.051)
    assert Episode(scenario).sources.tolist() == [[1.85, 5]]


def test_thin_diagonal_wall_stops_filaments_and_their_gas(tmp_path):
    rows, columns = np.indices((100, 100))
    diamond = abs(rows - 50) + abs(columns - 60)  # its pixels touch only at their corners
    scenario = make_room(
        arena={"map": write_map(tmp_path, diamond != 20)},
        wind=write_uniform_wind(tmp_path, (0.5, 0, 0)),
        plume={"spread": 0.3, "growth": 0.05},
        sources=[{"x": 1.5, "y": 2.5}],
        robots__count=20,
    )
    plume, enclosed = Plume(scenario), (np.argwhere(diamond < 19)[::3, ::-1] + 0.5) * 0.05
    assert plume.series(enclosed, 60).max() == 0
    assert plume.series((1.93, 2.52), 10).min() > 0
    assert (abs(Episode(scenario).poses[:, :2] - (3.025, 2.525)).sum(axis=1) > 1).all()


def test_concentration_is_the_sum_over_filaments_with_or_without_the_index(tmp_path):
    wind = write_uniform_wind(tmp_path, (0.5, 0.1, 0))
    plume = Plume(make_room(wind=wind, sources=[{"x": 1, "y": 3, "z": 2}], plume__spread=0.2))
    filaments, positions = plume.atmosphere.get_filaments(), get_positions(plume)
    points = np.random.default_rng(0).normal(positions[:100], 0.1).clip(0.01, 9.99)
    unindexed, indexed = plume.gas(points[:20]), plume.gas(points)
    radii = np.linalg.norm(points[:, None] - positions, axis=-1) / filaments["radius"]
    expected = (filaments["ppm"] * np.exp(-(radii**2) / 2) * (radii < 3)).sum(axis=1)
    assert indexed == pytest.approx(expected, rel=3e-3)
    assert unindexed.tolist() == indexed[:20].tolist()


def test_reused_world_repeats_a_seed():
    scenario = make_ventilated_room(sources=[{"x": [1, 3], "y": 1.5, "z": [0.2, 2]}])
    world, filaments = World(scenario, seed=1), []
    for seed in 1, 2, 1:
        filaments.append(world.atmosphere.get_filaments().tolist())
        world.reset(3 - seed)
    assert filaments[0] == filaments[2] != filaments[1]


def test_sensor_beside_a_wall_reads_its_own_side(tmp_path):
    wall = {"x": [5.0, 5.02], "y": [0, 10]}  # its voxel extends to x = 5.1
    scenario = make_room(
        arena={"size": [10, 10], "height": 4, "rectangles": [wall]},
        wind=write_uniform_wind(tmp_path, (0, 0.5, 0)),
        sources=[{"x": 5.06, "y": 1}],
    )
    plume = Plume(scenario)
    assert get_positions(plume)[:, 0].min() > 5.02
    near_side, far_side = plume.series([(5.055, 3), (4.99, 3)], 20).mean(axis=0)
    assert (near_side > 1, far_side) == (True, 0)


def make_interval(low, high):
    return st.tuples(st.floats(low, high), st.floats(0.005, 1.5)).map(lambda v: [v[0], sum(v)])


BOXES = st.fixed_dictionaries(
    {"x": make_interval(0.5, 4.9), "y": make_interval(0, 4.9), "z": make_interval(0, 1.9)}
)


@settings(max_examples=25, deadline=None)
@given(
    boxes=st.lists(BOXES, min_size=1, max_size=8),
    velocity=st.tuples(st.floats(0.1, 5), st.floats(-5, 5), st.floats(-2, 2)),
    source=st.fixed_dictionaries(
        {"x": st.floats(0, 5), "y": st.floats(0, 5), "z": st.floats(0, 2), "gas": st.floats(0.1, 3)}
    ),
    spread=st.floats(0, 2),
    dt=st.sampled_from([0.05, 0.5, 3.0]),
)
def test_no_filament_enters_a_solid(tmp_path_factory, boxes, velocity, source, spread, dt):
    scenario = make_room(
        arena={"size": [5, 5], "height": 2, "rectangles": boxes},
        wind=write_uniform_wind(tmp_path_factory.mktemp("wind"), velocity, (5, 5, 2))
        | {"outlets": [{"x": 0, "y": 0, "width": 0.2, "z": [0, 0.1]}]},
        sources=[source],
        plume={"spread": spread, "warm_up": 3, "release_rate": 20},
        task={"dt": dt, "rule": "declare"},
    )
    plume = Plume(scenario)
    positions = np.concatenate([(plume.step(), get_positions(plume))[1] for _ in range(10)])
    assert len(positions) > 0 or np.hypot(source["x"], source["y"]) < 0.5
    assert ((positions >= 0) & (positions <= (5, 5, 2))).all()
    for box in boxes:
        low, high = np.transpose([box[name] for name in "xyz"])
        assert not ((positions > low + 1e-5) & (positions < high - 1e-5)).all(axis=1).any()
