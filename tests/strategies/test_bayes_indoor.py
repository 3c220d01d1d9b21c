"""The indoor mode of `bayes-swarm`, in recorded fields whose sources are known by construction."""

import numpy as np
import pytest
from rooms import DOOR, GRID_X, GRID_Y, compute_plume, compute_pool, make_recorded_room
from scipy.linalg import solve_banded

from plumeswarm import Episode, load_scenario, load_strategy
from plumeswarm.control.robot_state import Maps
from plumeswarm.strategies.bayes.indoor import state
from plumeswarm.strategies.bayes.indoor.observations import write_observation
from plumeswarm.strategies.bayes.indoor.transport import ABSORPTION, relax_transport
from plumeswarm.strategies.cell_graph import FREE_BIT, LINKS
from plumeswarm.strategies.wind_grid import SAMPLE_WEIGHT, WIND_X

SEEDS = range(2000, 2004)
STILL = 0.001
MOX = {"sensors.gas": {"model": "tgs2600", "threshold": 1.0, "noise": 0.03}}


def get_records(episode):
    """Return the first robot's `robot`, `params`, `memory` and `beacon` records."""
    controllers, strategy = episode.controllers, episode.strategy
    return (
        controllers.robots[0],
        controllers.params.view(strategy.params.pack().dtype)[0, 0],
        controllers.memories.view(strategy.memory)[0, 0],
        controllers.beacons.view(strategy.beacon)[0, 0],
    )


def assert_solved(scenario, max_error):
    scores = Episode(scenario, "bayes-swarm").run_seeds(SEEDS)
    assert scores["success"].all()
    assert scores["false_declarations"].sum() == 0
    assert scores["localisation_error"].max() < max_error


@pytest.mark.parametrize("overrides", [{"robots.count": 1}, {}, MOX | {"radio.loss": 0.3}])
def test_the_source_in_a_filled_room_is_declared(tmp_path, overrides):
    fields = {(2, 6): compute_pool(2, 6, 60) + 3}
    assert_solved(make_recorded_room(tmp_path, fields, STILL, overrides), 0.6)


def test_a_peak_downwind_of_the_gas_that_feeds_it_is_not_declared(tmp_path):
    descending_gas = compute_plume(1.5, DOOR, 20) * (1 + 1.5 * np.exp(-((GRID_X - 7) ** 2)))
    assert GRID_X.flat[descending_gas.argmax()] > 6
    assert_solved(make_recorded_room(tmp_path, {(1.5, DOOR): descending_gas}, 0.4), 0.7)


def test_two_sources_of_different_strength_are_both_declared(tmp_path):
    fields = {(2, 6): compute_pool(2, 6, 60), (8, 1.5): compute_pool(8, 1.5, 12)}
    assert_solved(make_recorded_room(tmp_path, fields, STILL), 0.4)


def test_mox_noise_in_clean_air_declares_nothing(tmp_path):
    scenario = make_recorded_room(tmp_path, {(2, 6): 0 * GRID_X + 1e-6}, 0.2, MOX)
    scores = Episode(scenario, "bayes-swarm").run_seeds(SEEDS[:2])
    assert scores["found"].sum() == scores["false_declarations"].sum() == 0


def test_the_proximity_rule_is_satisfied(tmp_path):
    fields, task = {(2, 6): compute_pool(2, 6, 60)}, {"task.rule": "proximity", "task.radius": 0.5}
    scenario = make_recorded_room(tmp_path, fields, STILL, task)
    assert Episode(scenario, "bayes-swarm").run_seeds(SEEDS)["time"].max() < 100


@pytest.mark.parametrize(("indoor", "size", "expected"), [(1, 10, 1), (0, 10, 0), (1, 40, 0)])
def test_the_mode_follows_from_the_map(tmp_path, indoor, size, expected):
    overrides = {"arena.size": [size, 0.8 * size]}
    scenario = make_recorded_room(tmp_path, {(2, 6): GRID_Y}, STILL, overrides)
    episode = Episode(scenario, load_strategy("bayes-swarm").configured({"indoor": bool(indoor)}))
    episode.step()
    assert get_records(episode)[2]["is_indoor"] == expected


def test_sweeps_converge_to_the_direct_solution_of_the_adjoint_equation():
    episode, count = Episode("lab", "bayes-swarm"), 30
    _, params, memory, _ = get_records(episode)
    memory["scale"], spacing = 1.0, 0.2
    grid = np.zeros((state.LAYER_COUNT, 1, count), np.float32)
    grid[LINKS, 0] = [FREE_BIT + 1, *[FREE_BIT + 3] * (count - 2), FREE_BIT + 2]
    grid[WIND_X], grid[SAMPLE_WEIGHT, 0, 20], grid[state.LEVEL_SUM, 0, 20] = 0.45, 0.5, 0.5 * 7
    layers = grid.reshape(state.LAYER_COUNT, -1)
    for sweep in range(900):
        maps = Maps(episode.controllers.floor, grid, spacing)
        relax_transport(params, memory, maps, layers, sweep % 2 == 1)

    backward = params["diffusivity"] / spacing**2
    forward = backward + 0.9 / spacing
    diagonal = params["decay"] + ABSORPTION * layers[SAMPLE_WEIGHT].astype(float)
    diagonal[:-1] += forward
    diagonal[1:] += backward
    bands = [np.full(count, -forward), diagonal, np.full(count, -backward)]
    expected = solve_banded((1, 1), bands, ABSORPTION * layers[state.LEVEL_SUM])
    assert layers[state.OUTFLOW] == pytest.approx(expected, abs=1e-3)
    assert expected[10] > 10 * expected[29]


def test_the_mox_filter_recovers_a_step_long_before_the_sensor_does():
    sensor = {"model": "tgs2600", "threshold": 1.0, "noise": 0}
    episode = Episode(load_scenario("yard", {"sensors.gas": sensor}), "bayes-swarm")
    robot, params, memory, beacon = get_records(episode)
    steady_ratio = robot["mox_a"] * 20 ** robot["mox_b"]
    for step in range(14):
        ratio = steady_ratio + (1 - steady_ratio) * np.exp(-step * robot["dt"] / robot["mox_rise"])
        robot["steps"], robot["gas"] = step, (ratio / robot["mox_a"]) ** (1 / robot["mox_b"])
        write_observation(robot, params, memory, beacon)
    assert robot["gas"] < 4
    assert beacon["sniffed"] == pytest.approx(20, rel=0.35)
