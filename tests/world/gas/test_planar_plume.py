import math

import numpy as np
import pytest
from helpers import make_regions_at, make_room

from plumeswarm import Episode, Plume, load_scenario


@pytest.mark.parametrize("dt", [0.5, 0.1])
def test_reference_figures(dt):
    plume = Plume(
        load_scenario("field", {"sources": make_regions_at((11, 20)), "task.dt": dt}), seed=1000
    )
    gas, offsets = [], []
    for _ in range(6000):
        gas.append(plume.series([(16, 20), (26, 20), (36, 20)], round(2 / dt)))
        x, y, _ = plume.filaments.T
        offsets.extend(y[abs(x - 36) < 1] - 20)
    assert (np.concatenate(gas) > 0.1).mean(axis=0) == pytest.approx([0.53, 0.32, 0.22], abs=0.07)
    assert np.std(offsets) == pytest.approx(2.5, rel=0.15)


@pytest.mark.parametrize("dt", [1.0, 0.1])
def test_random_walk_grows_with_the_root_of_time(dt):
    plume = Plume(
        make_room(
            sources=make_regions_at((1, 5)),
            plume={"release_rate": 1000, "spread": 0.1},
            task__dt=dt,
        )
    )
    _, y, radius = plume.filaments.T
    age = (radius**2 - 0.0316**2) / 0.002
    assert np.std(y[abs(age - 9) < 1]) == pytest.approx(0.1 * 3, rel=0.06)


def test_release_is_even_in_time():
    plume = Plume(
        make_room(sources=make_regions_at((1, 5)), plume={"release_rate": 7, "spread": 0})
    )
    assert -np.diff(plume.filaments[:, 0]) == pytest.approx(0.5 / 7, abs=1e-4)


def test_gas_is_the_sum_of_the_kernels():
    plume = Plume(make_room(sources=[{"x": 1, "y": 5, "strength": 3}]))
    x, y, radius = plume.filaments.T
    for point_x, point_y in (1.2, 5.0), (4.0, 5.2), (9.0, 4.7):
        kernels = np.exp(-((x - point_x) ** 2 + (y - point_y) ** 2) / (2 * radius**2))
        expected = (3 * 500 * (0.0316 / radius) ** 3 * kernels).sum()
        assert plume.gas((point_x, point_y)) == pytest.approx(expected, rel=1e-3)


def test_filament_mass_is_conserved():
    plume = Plume(
        make_room(sources=make_regions_at((1, 5)), plume={"release_rate": 0.1, "spread": 0})
    )
    for x, y, radius in plume.filaments:
        r = np.linspace(0, 5 * radius, 400)
        shells = 4 * math.pi * r**2 * plume.gas(np.column_stack([x + 0 * r, y + r]))
        assert shells.sum() * r[1] == pytest.approx(500 * (math.tau * 0.0316**2) ** 1.5, rel=0.01)
    assert len(plume.filaments) >= 2


def test_gas_does_not_accumulate_at_an_edge():
    plume = Plume(make_room(sources=make_regions_at((1, 5))))
    plume.series((5, 5), 1000)
    assert len(plume.filaments) == pytest.approx(10 * 9 / 0.5, abs=5)
    assert (plume.filaments[:, 0] > 9.5).sum() < 20


def test_sampling_before_the_first_step_and_with_no_filaments():
    assert Plume(make_room(sources=make_regions_at((1, 5)))).gas((8, 5)) > 0
    assert not Plume(make_room()).series([(1, 1), (-5, 50)], 3).any()


def test_plume_depends_only_on_the_seed():
    first, repeated, other = (Plume("hall", seed).filaments for seed in (1, 1, 2))
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first[:10], other[:10])


def test_plume_is_independent_of_the_strategy():
    episodes = [Episode("lab", name, seed=3) for name in ("pso", "random-walk")]
    for episode in episodes:
        episode.step(20)
    assert np.array_equal(*(episode.world.atmosphere.get_display_points() for episode in episodes))


def test_a_closed_source_stops_and_its_filaments_drift_on():
    plume = Plume(make_room(sources=make_regions_at((1, 5)), plume__spread=0))
    plume.atmosphere.get_sources()["closed"] = True
    plume.series((0, 0), 16)
    assert plume.filaments[:, 0].min() == pytest.approx(1 + 0.5 * 8, abs=0.06)


@pytest.mark.parametrize(
    ("schedule", "expected_times"),
    [
        ({"start": 2.2, "stop": 4.2}, [2.5, 3, 3.5, 4]),
        ({"start": 0.9, "pulse": {"period": 4, "duty": 0.25}}, [1, 1.5, 5, 5.5, 9, 9.5]),
    ],
)
def test_source_releases_only_on_its_schedule(schedule, expected_times):
    source = {"x": 1, "y": 5} | schedule
    plume = Plume(make_room(sources=[source], plume={"release_rate": 2, "spread": 0}))
    assert len(plume.filaments) == 0
    plume.series((0, 0), 20)
    release_times = 10 - (plume.filaments[:, 0] - 1) / 0.5
    assert release_times == pytest.approx(expected_times, abs=1e-3)


def test_concentration_falls_off_above_the_plane_of_the_filaments():
    plume = Plume(make_room(sources=make_regions_at((1, 5)), plume__growth=0))
    x, y, radius = plume.filaments[5]
    assert plume.gas((x, y, 0.3 + radius)) == pytest.approx(plume.gas((x, y)) / math.e**0.5, 1e-4)
    assert plume.wind((5, 5, 1)) == pytest.approx([0.5, 0, 0])
