"""Each component of `bayes-swarm`, tested against the simulator's ground truth."""

import numpy as np
import pytest
from helpers import make_regions_at

from plumeswarm import Episode, load_scenario, load_strategy
from plumeswarm.core.records import Role
from plumeswarm.strategies.bayes.sensor_model import CONE_SLOPE, compute_cone_weight, to_wind_frame
from plumeswarm.strategies.bayes.state import BELIEF

SEEDS = range(2000, 2020)
STEADY = {"wind.meander_deg": 0}


def make_episode(overrides, name="yard", **switches):
    return Episode(
        load_scenario(name, overrides), load_strategy("bayes-swarm").configured(switches)
    )


def get_belief(episode, x, y, robot=0):
    controllers = episode.controllers
    return controllers.grids[robot][BELIEF, int(y / controllers.cell), int(x / controllers.cell)]


def test_cone_matches_hand_computed_values():
    assert to_wind_frame(3.0, 4.0, 0.0, 1.0) == (4.0, -3.0)
    one_sd = np.hypot(0.2, CONE_SLOPE * 5)
    assert compute_cone_weight(5.0, 0.0, 0.2) == 1
    assert compute_cone_weight(5.0, one_sd, 0.2) == pytest.approx(1 / (1 + 0.5 * 1.5))
    assert compute_cone_weight(-1.0, 0.0, 0.2) < 0.001


def test_misses_clear_the_ground_upwind_and_not_downwind():
    alone = {"robots.count": 1, "robots.start": make_regions_at((15, 15)), "sources": []}
    episode = make_episode(STEADY | alone)
    episode.step(30)
    x, y = (episode.poses[0, :2] + 15) / 2
    assert get_belief(episode, x - 3, y) < 0.7
    assert get_belief(episode, x + 6, y) == 1


@pytest.mark.parametrize("share", [True, False])
def test_a_peers_hit_raises_the_map_towards_the_source(share):
    pair = {
        "robots.count": 2,
        "robots.start": make_regions_at((12, 24), (28, 2)),
        "sources": make_regions_at((8, 24)),
    }
    episode = make_episode(STEADY | pair, share=share)
    listener, maximum = int(episode.poses[:, 0].argmax()), 0
    for _ in range(20):
        episode.step()
        maximum = max(maximum, get_belief(episode, 9, 24, listener))
    assert maximum > 2 if share else maximum == 1


def test_one_robot_tracks_a_plume_while_the_others_explore():
    def count_trackers(divide):
        episode, counts = (
            make_episode(STEADY | {"sources": make_regions_at((14, 15))}, divide=divide),
            [],
        )
        while not episode.result.found:
            episode.step()
            counts.append(
                (
                    episode.controllers.beacons.view(episode.strategy.beacon)["role"] == Role.MAIN
                ).sum()
            )
        return np.median(counts)

    assert count_trackers(True) <= 2 < count_trackers(False)


OFFICE_SHORTFALL = pytest.mark.xfail(
    reason="in 3D gas, 80% of the office episodes succeed", raises=AssertionError, strict=True
)


@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        ("yard", 350),
        ("hall", 160),
        ("lab", 80),
        ("field", 140),
        pytest.param("office", 250, marks=OFFICE_SHORTFALL),
    ],
)
def test_one_set_of_parameters_serves_every_scenario(name, seconds):
    scores = make_episode({}, name).run_seeds(SEEDS)
    assert scores["success"].mean() >= 0.95
    assert np.median(scores["time"]) < seconds
    assert scores["false_declarations"].mean() <= 0.15


def test_most_office_episodes_are_solved_in_three_dimensional_gas():
    scores = make_episode({}, "office").run_seeds(SEEDS[:6])
    assert scores["found"].mean() > 1.6
    assert scores["false_declarations"].mean() <= 0.5
    assert np.median(scores["time"]) < 450


def test_a_weak_source_behind_a_strong_one_is_found():
    sources = [{"x": 6, "y": 15, "strength": 0.4}, {"x": 16, "y": 15}]
    assert make_episode({"sources": sources}).run_seeds(SEEDS)["success"].mean() >= 0.9


def test_nothing_is_declared_in_clean_air():
    assert make_episode({"sources": []}).run_seeds(range(2000, 2003))["success"].all()


def test_the_ring_test_prevents_false_declarations():
    tested, untested = (make_episode({}, circle=on).run_seeds(SEEDS) for on in (True, False))
    assert 2 * tested["false_declarations"].sum() < untested["false_declarations"].sum()


def test_a_plume_that_bends_through_two_doors_is_followed_about_as_fast_as_by_casting():
    walls = [([4.5, 4.6], [0, 3.7]), ([4.5, 4.6], [4.8, 8]), ([8, 8.1], [0, 6])]
    rooms = {
        "arena": {"size": [12, 8], "rectangles": [{"x": x, "y": y} for x, y in walls]},
        "wind": {"speed": 0.5},
        "sources": [{"x": [1, 4], "y": [1, 5]}],
        "robots": {"count": 3, "start": [{"x": [9, 11.5], "y": [1, 7]}]},
    }
    ours, theirs = (
        Episode(load_scenario(rooms), name).run_seeds(SEEDS)
        for name in ("bayes-swarm", "surge-cast")
    )
    assert ours["success"].all()
    assert ours["time"].mean() < 1.3 * theirs["time"].mean()
