"""Each baseline's motion matches its definition, and trackers outperform blind baselines."""

import numpy as np
import pytest
from helpers import make_regions_at, make_room
from scipy.spatial import KDTree
from scipy.stats import entropy

from plumeswarm import Episode, load_scenario
from plumeswarm.control.robot_state import Maps
from plumeswarm.strategies.inference.infotaxis import compute_information_gain
from plumeswarm.strategies.inference.observations import compute_plume_probability
from plumeswarm.strategies.registry import load_untuned_strategy

TRACKERS = [
    "zigzag",
    "dung-beetle",
    "silkworm-moth",
    "surge-cast",
    "surge-spiral",
    "infotaxis",
    "particle-filter",
]


def measure_mean_time(scenario, name, seeds=range(2000, 2030)):
    return Episode(scenario, load_untuned_strategy(name)).run_seeds(seeds)["time"].mean()


def record_path(episode, steps, hit_steps=()):
    """Return positions, [step, robot]. At `hit_steps` a gas reading is injected."""
    points = []
    for step in range(steps):
        if step in hit_steps:
            episode.world.readings["gas_left"] = episode.world.readings["gas_right"] = 10
        episode.step()
        points.append(episode.poses[:, :2])
    return np.array(points)


def record_hit_response(name, steps, **params):
    """Return an omni robot's path after one hit, as metres upwind and crosswind."""
    robots = {"drive": "omni", "max_speed": 0.2, "start": make_regions_at((30, 20))}
    scenario = make_room(arena__size=[40, 40], robots=robots, task__radius=1)
    points = record_path(
        Episode(scenario, load_untuned_strategy(name).configured(params)), steps, [0]
    )[:, 0]
    return 30 - points[:, 0], points[:, 1] - 20


def find_turning_points(values):
    moving = values[np.r_[True, np.abs(np.diff(values)) > 1e-6]]
    return np.abs(moving[1:-1][np.diff(np.sign(np.diff(moving))) != 0])


def test_surge_cast_surges_then_casts_ever_wider():
    ahead, lateral = record_hit_response("surge-cast", 150)
    assert ahead[15:] == pytest.approx(1, abs=0.11)
    assert find_turning_points(lateral)[:4] == pytest.approx([1, 1.5, 2.25, 3.375], abs=0.11)


def test_surge_spiral_keeps_its_gap():
    ahead, lateral = record_hit_response("surge-spiral", 240)
    radius, angle = (
        np.hypot(ahead - 1, lateral)[60:],
        np.unwrap(np.arctan2(lateral, ahead - 1)[60:]),
    )
    assert abs(np.polyfit(angle, radius, 1)[0]) * 2 * np.pi == pytest.approx(2, rel=0.1)


def test_the_moth_swings_wider_then_loops_back():
    ahead, lateral = record_hit_response("silkworm-moth", 255)
    assert find_turning_points(lateral)[:3] == pytest.approx([1, 2, 3], abs=0.11)
    assert (np.diff(ahead[:100]) > 0).all()
    assert np.ptp(ahead[110:]) == pytest.approx(2 * 2.5, rel=0.05)


def test_the_beetle_holds_its_angle_to_the_wind():
    ahead, lateral = record_hit_response("dung-beetle", 100)
    assert np.abs(np.diff(lateral)) / np.diff(ahead) == pytest.approx(3**0.5, rel=1e-3)
    assert find_turning_points(lateral)[:3] == pytest.approx([0.6, 1.2, 2.4], abs=0.1)


def test_zigzag_goes_back_to_its_mark_and_the_beetle_does_not():
    zigzag, beetle = (
        np.hypot(*record_hit_response(n, 260, legs=3)) for n in ("zigzag", "dung-beetle")
    )
    assert zigzag[60:].min() < 0.8 < 2 < beetle[60:].min()


def test_e_coli_runs_on_up_a_slope_and_tumbles_down_one():
    def measure_turns(readings):
        scenario = make_room(
            arena__size=[90, 90], robots={"drive": "omni", "start": make_regions_at((45, 45))}
        )
        episode, headings = Episode(scenario, load_untuned_strategy("e-coli")), []
        for gas in readings:
            episode.world.readings["gas_left"] = episode.world.readings["gas_right"] = gas
            episode.step()
            headings.append(episode.controllers.robots["leg_heading"][0])
        turns = np.abs(np.diff(headings))
        return np.degrees(turns[turns > 0])

    assert measure_turns(np.linspace(5, 50, 80)).max() <= 5
    assert measure_turns(np.linspace(50, 5, 80)).min() >= 90


@pytest.mark.parametrize("count", [1, 3, 14])
def test_the_lawnmower_passes_within_the_radius_of_almost_everywhere_in_one_sweep(count):
    scenario = make_room(robots={"count": count, "max_speed": 0.5}, task__dt=0.2)
    steps = int((10 * np.ceil(10 / count) + 20) / 0.5 / 0.2 * 1.4)
    points = record_path(Episode(scenario, load_untuned_strategy("lawnmower")), steps).reshape(
        -1, 2
    )
    grid = np.stack(np.meshgrid(*[np.linspace(0.1, 9.9, 60)] * 2), -1).reshape(-1, 2)
    assert (KDTree(points).query(grid)[0] <= 0.5).mean() > 0.96


@pytest.mark.parametrize("name", TRACKERS)
def test_trackers_beat_both_blind_baselines_in_the_open_field(name):
    field = load_scenario("field")
    blind = min(measure_mean_time(field, other) for other in ("lawnmower", "random-walk"))
    assert measure_mean_time(field, name) < 0.7 * blind


@pytest.mark.parametrize("name", TRACKERS)
def test_trackers_declare_several_sources_with_a_lossy_radio_and_a_dead_robot(name):
    faults = {"radio.loss": 0.3, "robots.failures": [{"robot": 0, "at": 30}]}
    found = Episode(load_scenario("yard", faults), load_untuned_strategy(name)).run_seeds(
        range(2000, 2004)
    )
    assert found["found"].mean() >= 3


@pytest.mark.parametrize("name", ["lawnmower", "e-coli", "niche-pso", "adaptive-niche-pso"])
def test_other_strategies_find_sources_with_a_lossy_radio_and_a_dead_robot(name):
    faults = {"radio.loss": 0.3, "robots.failures": [{"robot": 0, "at": 30}]}
    found = Episode(load_scenario("hall", faults), load_untuned_strategy(name)).run_seeds(
        range(2000, 2004)
    )
    assert found["found"].mean() >= 3


def test_infotaxis_expects_the_fall_in_entropy_that_bayes_rule_gives():
    episode = Episode(make_room(), load_untuned_strategy("infotaxis"))
    episode.step()
    controllers = episode.controllers
    params = controllers.params.view(episode.strategy.params.pack().dtype)[0, 0]
    x, y = np.meshgrid(*[(np.arange(32) + 0.5) * controllers.cell] * 2)
    prior = np.random.default_rng(0).random(x.shape) * (x < 6)  # no cell is near enough to find
    controllers.grids[0, 0] = prior = prior / prior.sum()
    hit = params.stray + np.vectorize(lambda a, b: compute_plume_probability(params, a, b))(
        (8 - x) / 0.5, (5 - y) / 0.5
    )
    after = sum((prior * p).sum() * entropy((prior * p).ravel()) for p in (hit, 1 - hit))
    gain = compute_information_gain(
        controllers.robots[0],
        params,
        Maps(controllers.floor, controllers.grids[0], controllers.cell),
        8.0,
        5.0,
    )
    assert gain == pytest.approx(entropy(prior.ravel()) - after, rel=0.01)


def test_the_particles_close_in_on_the_source():
    errors = []
    for seed in range(10):
        episode = Episode("field", load_untuned_strategy("particle-filter"), seed)
        episode.run()
        memory = episode.controllers.memories.view(episode.strategy.memory)[0, 0]
        estimate = memory.particles[:2] @ memory.weights
        errors.append(np.hypot(*(estimate - episode.sources[0])))
    assert np.median(errors) < 6  # the prior's mean is 9 m off


def test_infotaxis_counts_a_find_on_every_side_of_a_point():
    episode = Episode(make_room(), "infotaxis")
    episode.step()
    controllers = episode.controllers
    params = controllers.params.view(episode.strategy.params.pack().dtype)[0, 0]
    maps = Maps(controllers.floor, controllers.grids[0], controllers.cell)
    maps.grid[0] = 0
    maps.grid[0, 16, 17] = maps.grid[0, 2, 31] = 0.5  # 0.9 task radii downwind, and far away
    x, y = 17.5 * maps.cell - 0.45, 16.5 * maps.cell
    gain = compute_information_gain(controllers.robots[0], params, maps, x, y)
    assert gain == pytest.approx(np.log(2), rel=0.01)
