"""`grgsl` and `pmfs`, against graph searches, closed forms and fields with a known source."""

import numpy as np
import pytest
from rooms import DOOR, compute_plume, make_recorded_room

from plumeswarm import Episode
from plumeswarm.control.robot_state import Maps
from plumeswarm.strategies.ojeda import common
from plumeswarm.strategies.ojeda.grgsl import compute_likelihood
from plumeswarm.strategies.registry import load_untuned_strategy


@pytest.fixture
def scenario(tmp_path):
    return make_recorded_room(tmp_path, {(2, DOOR): compute_plume(2, DOOR, 20)}, 0.4)


def test_propagation_goes_through_the_door(scenario):
    episode = Episode(scenario, "grgsl")
    episode.step()
    grid, cell = episode.controllers.grids[0], episode.controllers.cell
    maps = Maps(episode.controllers.floor, grid, cell)
    common.propagate_from(maps, grid.reshape(len(grid), -1), 6.0, 7.0, 2.0)
    target = grid[:, int(7 / cell), int(4 / cell)]
    shortest = 2 * np.hypot(0.9, 7 - DOOR - 0.7) + 0.2
    assert target[common.DISTANCE] * cell == pytest.approx(shortest, rel=0.15)
    assert target[common.BEARING_Y] < -0.6


def test_the_directional_likelihood_is_gaussian_in_the_angle():
    assert compute_likelihood(np.cos(1.5), 0.75) == pytest.approx(np.exp(-2))


@pytest.mark.parametrize("name", ["grgsl", "pmfs"])
def test_a_straight_plume_is_traced_to_its_source(scenario, name):
    strategy = load_untuned_strategy(name).configured({"convergence": 0.3, "restart": 0})
    scores, declarations = Episode(scenario, strategy).run_seeds_with_declarations(
        range(2000, 2005)
    )
    assert len(set(declarations["seed"])) == len(scores)
    assert np.median(np.hypot(declarations["x"] - 2, declarations["y"] - DOOR)) < 1.5
