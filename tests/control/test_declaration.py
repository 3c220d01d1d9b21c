"""Perception and the default declarer, against the simulator's truth."""

import numpy as np
import pytest
from helpers import make_regions_at
from rooms import GRID_X, make_recorded_room

from plumeswarm import Episode, load_scenario
from plumeswarm.control.declaration.detector import _count_required_passes
from plumeswarm.control.declaration.records import CANDIDATE
from plumeswarm.control.robot_state import ROBOT
from plumeswarm.jit.decorators import make_record
from plumeswarm.strategies.registry import load_untuned_strategy

ONE_SOURCE = {"sources": [{"x": [3, 10], "y": [3, 13]}]}
SEEDS = range(2000, 2020)


def run_seeds(name, strategy, overrides, seeds=SEEDS):
    return Episode(load_scenario(name, overrides), load_untuned_strategy(strategy)).run_seeds(seeds)


def collect_readings(overrides, steps=1200):
    """Return `gas` and `fresh_gas` per step and robot on the lawnmower's gas-independent paths."""
    episode, rows = (
        Episode(load_scenario("yard", overrides), load_untuned_strategy("lawnmower")),
        [],
    )
    for _ in range(steps):
        episode.step()
        rows.append([episode.controllers.robots[name].copy() for name in ("gas", "fresh_gas")])
    return np.moveaxis(rows, 1, 0)


def test_lag_compensation_is_exact_without_noise():
    true, _ = collect_readings({"sensors.gas": {"model": "ideal"}})
    slow, fresh = collect_readings({"sensors.gas.noise": 0})
    in_range = (true > 6) & (true < 1000)
    assert in_range.sum() > 50
    assert fresh[in_range] == pytest.approx(true[in_range], rel=0.01)
    assert (fresh[true < 4] < 6).all() and (slow[true < 4] > 6).any()


@pytest.mark.parametrize(("model", "threshold"), [("tgs2620", 6), ("tgs2600", 2)])
def test_noise_rarely_causes_a_hit_and_biases_low(model, threshold):
    true, _ = collect_readings({"sensors.gas": {"model": "ideal"}})
    _, fresh = collect_readings({"sensors.gas.model": model, "sensors.gas.threshold": threshold})
    assert (fresh[true < 0.1] >= threshold).mean() < 0.003
    strong = np.minimum(true[1:], true[:-1]) > 30  # for two steps running
    assert (np.maximum(fresh[1:], fresh[:-1])[strong] >= threshold).mean() > 0.85
    excess = fresh[true > 20] / true[true > 20]
    assert np.median(excess) < 1 and np.quantile(excess, 0.9) < 10


def test_surge_cast_solves_yard_with_one_source():
    results = run_seeds("yard", "surge-cast", ONE_SOURCE)
    assert results["success"].mean() >= 0.9
    assert results["false_declarations"].mean() <= 0.25


@pytest.mark.parametrize("name", ["lawnmower", "random-walk", "adaptive-niche-pso"])
def test_declarer_works_with_other_motion_patterns(name):
    results = run_seeds("yard", name, {}, range(2000, 2010))
    assert results["found"].mean() >= 1
    assert results["false_declarations"].sum() < 0.6 * results["found"].sum()


@pytest.mark.parametrize("name", ["surge-cast", "lawnmower"])
def test_nothing_is_declared_in_clean_air(name):
    assert run_seeds("yard", name, {"sources": []}, range(5))["success"].all()


def test_a_source_against_a_wall_is_declared():
    task = {"rule": "declare", "radius": 0.4, "time_limit": 600, "dt": 0.2}
    assert run_seeds("lab", "surge-cast", {"task": task})["success"].mean() >= 0.8


def test_a_source_in_the_plume_of_another_is_declared():
    results = run_seeds(
        "yard", "surge-cast", {"sources": make_regions_at((6, 15), (16, 15))}, range(10)
    )
    assert results["success"].mean() >= 0.7


@pytest.mark.parametrize("name", ["lawnmower", "random-walk"])
def test_declaring_leaves_blind_strategies_blind(name):
    final_poses = []
    for overrides in {}, {"sources": []}:
        episode = Episode(load_scenario("yard", overrides), load_untuned_strategy(name))
        episode.step(1000)
        final_poses.append(episode.poses)
    assert (final_poses[0] == final_poses[1]).all()


@pytest.mark.parametrize("name", ["surge-cast", "dung-beetle"])
def test_nothing_is_declared_in_a_uniformly_filled_room(tmp_path, name):
    scenario = make_recorded_room(tmp_path, {(8, 1): np.full_like(GRID_X, 5.0)}, 0.3)
    assert Episode(scenario, name).run_seeds(SEEDS[:4])["false_declarations"].sum() == 0


@pytest.mark.parametrize(
    ("team_size", "reference_gas", "expected"),
    [(8, 100, 3), (8, 1000, 5), (16, 100, 4), (200, 1000, 7)],
)
def test_large_teams_and_weak_heads_require_more_passes(team_size, reference_gas, expected):
    robot = make_record(ROBOT, threshold=1, team_size=team_size, reference_gas=reference_gas)
    candidate = make_record(CANDIDATE, gas=50, peaks=50)
    assert _count_required_passes(robot, candidate, False) == expected


def test_the_reference_follows_the_strongest_gas_of_the_team():
    episode, peak = Episode("yard", "surge-cast", 2000), 0
    for _ in range(400):
        episode.step()
        peak = max(peak, episode.controllers.robots["fresh_gas"].max())
    assert 0.3 * peak < np.median(episode.controllers.robots["reference_gas"]) < peak
