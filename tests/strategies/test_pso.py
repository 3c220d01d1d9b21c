"""The effect of each PSO mechanism. The task radius is 1 m, and the wind blows east."""

import numpy as np
import pytest
from helpers import make_regions_at
from pso_swarm import EVERYWHERE, NO_PULL, Swarm
from pytest import approx

from plumeswarm import Episode, load_scenario
from plumeswarm.core.records import Role
from plumeswarm.strategies.pso.state import NO_NICHE
from plumeswarm.strategies.registry import load_untuned_strategy


def test_eq_1_and_2_in_a_robot_have_independent_draws():
    swarm = Swarm([(20, 20)], stride=50.0)
    swarm.set_best([0], 5, 23, 23)
    moves = []
    for _ in range(300):
        swarm.memories["vx"] = swarm.memories["vy"] = 1.0
        moves.append(swarm.run_iterations()[0])
    # 0.5 * (1 + (U(0, 2) + U(0, 2)) * 3): one shared draw would give an SD of 1.73.
    assert np.mean(moves) == approx(3.5, abs=0.15)
    assert np.std(moves) == approx(1.5 * (2 / 3) ** 0.5, abs=0.12)
    assert swarm.memories["target_x"][0] == approx(20 + moves[-1][0])


def test_the_swarm_gathers_at_one_robots_best():
    swarm = Swarm([(5, 5), (30, 8), (12, 33)], speed=0.5)
    swarm.set_best([1], 5, 20, 20)
    swarm.step(200)
    assert np.hypot(*(swarm.poses[:, :2] - 20).T).max() < 1.5


@pytest.mark.parametrize("rule", ["wind_forbidden", "wind_braking"])
def test_wind_rules_stop_a_downwind_move_only_in_odour(rule):
    def measure_move(world, best_x):
        swarm = Swarm([(20, 20)], world=world, **{rule: True})
        swarm.memories["vx"] = swarm.memories["vy"] = 0
        swarm.set_best([0], 1e9, best_x, 20)
        return swarm.run_iterations()[0, 0]

    assert measure_move(EVERYWHERE, 35) == approx(0, abs=1e-6)
    assert measure_move(EVERYWHERE, 5) == approx(-0.5)
    assert measure_move(None, 35) == approx(0.5)


def test_gongs_weights_favour_an_upwind_best():
    def measure_move(best_x, on):
        swarm = Swarm([(20, 20)], stride=50.0, wind_weights=on)
        swarm.set_best([0], 5, best_x, 20)
        swarm.memories["vx"] = 0
        return swarm.run_iterations()[0, 0]

    assert measure_move(15, True) / measure_move(15, False) == approx(1.5)
    assert measure_move(25, True) / measure_move(25, False) == approx(0.5)


def test_the_upwind_term():
    swarm = Swarm([(20, 20)], world=EVERYWHERE, chi=1e-12, upwind_gain=0.5)
    assert swarm.run_iterations()[0] == approx([-0.25, 0], abs=1e-6)


def test_detect_and_respond_drops_a_stale_best_and_spreads():
    swarm = Swarm([(19, 20), (21, 20)], detect_respond=True, stale_iterations=5)
    swarm.set_best([0, 1], 5, 20, 20)
    swarm.run_iterations(5)
    assert swarm.beacons["best"].tolist() == [5, 5]
    moves = swarm.run_iterations()
    assert swarm.beacons["best"].tolist() == swarm.memories["own"].tolist() == [0, 0]
    assert moves == approx(np.array([[-0.5, 0], [0.5, 0]]), abs=1e-6)


def test_the_spread_phase_comes_only_after_n_max_critical_phases():
    swarm = Swarm([(20, 20)], detect_respond=True, spread_phase=True, stale_iterations=2)
    spreads = []
    for _ in range(2):
        swarm.set_best([0], 5, 20, 20)
        swarm.run_iterations(3)
        assert swarm.beacons["best"][0] == 0
        spreads.append(swarm.beacons["spread_until"][0] > swarm.time)
    assert spreads == [False, True]


def test_a_find_frees_only_the_niche_that_was_on_it():
    swarm = Swarm([(10, 10), (30, 30)], niche_size=1, forget_found=True)
    swarm.set_best([0], 5, 10, 10)
    swarm.set_best([1], 5, 30, 30)
    swarm.add_known_source(9, 10)
    swarm.step()
    assert swarm.beacons["best"].tolist() == [0, 5]


def test_eq_12_and_13_charged_robots_repel_only_each_other():
    points = [(20, 21), (20, 20), (21, 21), (23, 20), (19, 21), (20, 19)]
    swarm = Swarm(points, charged=True, charge=3.0, **NO_PULL)
    swarm.set_best([0], 5, 20, 20)
    moves = swarm.run_iterations()
    assert swarm.beacons["role"].tolist() == [Role.NEUTRAL, Role.CHARGED] * 3
    assert moves[1] == approx([-9 / 9, 9 / 4], abs=1e-5)
    assert moves[::2] == approx(0, abs=1e-6)


def test_parallel_niches_keep_their_bests_to_themselves():
    swarm = Swarm([(10, 10), (11, 10), (12, 10), (13, 10)], niche_size=2)
    swarm.set_best([0], 5, 10, 10)
    swarm.run_iterations()
    assert swarm.beacons["best"].tolist() == [5, 0, 5, 0]


def test_eq_16_main_robots_repel():
    swarm = Swarm([(20, 20), (23, 20)], niche_size=1, main_robot=True, charge=3.0, **NO_PULL)
    swarm.set_best([0, 1], 5, 20, 20)
    assert swarm.run_iterations() == approx(np.array([[-9 / 4, 0], [9 / 4, 0]]), abs=1e-5)


def test_a_draft_moves_a_robot_and_hands_it_the_best():
    swarm = Swarm(
        [(10, 10), (30, 30), (29, 30), (20, 20)], niche_size=2, main_robot=True, draft=True
    )
    swarm.set_best([1], 7, 30, 30)
    swarm.run_iterations()
    assert swarm.beacons["role"].tolist() == [Role.MAIN, Role.MAIN, Role.NEUTRAL, Role.NEUTRAL]
    assert swarm.niches == [0, 1, 1, 1]
    assert swarm.beacons["best"].tolist() == [0, 7, 7, 7]


def test_eq_18_a_main_robot_ignores_its_own_best_and_keeps_moving():
    swarm = Swarm([(20, 20)], main_robot=True, main_follows_best=True)
    swarm.set_best([0], 5, 35, 35)
    swarm.beacons["best"], swarm.beacons["best_x"], swarm.beacons["best_y"] = 9, 20, 20
    moves = []
    for _ in range(100):
        swarm.memories["vx"] = swarm.memories["vy"] = 0
        moves.append(swarm.run_iterations()[0])
    assert np.hypot(*np.transpose(moves)) == approx(0.5, abs=1e-4)
    assert np.mean(moves, axis=0) == approx(0, abs=0.12)


@pytest.mark.parametrize("follow", [False, True])
def test_main_spread_sends_the_weaker_niche_away(follow):
    switches = {"main_robot": True, "main_spread": True, "members_follow": follow}
    swarm = Swarm([(20, 20), (22, 20), (20, 22), (22, 22)], 0.5, niche_size=2, **switches)
    swarm.set_best([0, 2], 9, 20, 20)
    swarm.set_best([1, 3], 5, 22, 20)
    swarm.run_iterations()
    goal = np.array([swarm.beacons["goal_x"][1], swarm.beacons["goal_y"][1]])
    swarm.step(int((swarm.beacons["leaving_until"][1] - swarm.time) / 0.5))
    distances = np.hypot(*(swarm.poses[:, :2] - goal).T)
    assert swarm.beacons["best"].tolist() == [9, 0, 9, 0]
    assert distances[1] < 1.5 < min(distances[0], distances[2])
    assert (distances[3] < 4) == follow


def test_a_charged_robot_outside_the_safe_area_goes_back_to_its_main_robot():
    def measure_move(y):
        switches = {"main_robot": True, "charged": True, "charge_limit": True}
        swarm = Swarm([(20, 10), (20, y)], core_radius=1.0, **switches, **NO_PULL)
        swarm.set_best([0], 5, 20, 39)
        return swarm.run_iterations()[1]

    assert measure_move(17.9) == approx([0, 0], abs=1e-6)  # the safe radius is 2 d = 4 r_reg = 8
    assert measure_move(18.1) == approx([0, -8.1], abs=1e-5)


def test_with_the_limit_no_niche_ends_up_alone():
    def measure_smallest_niche(limit):
        switches = {"main_robot": True, "draft": True, "charged": True, "charge_limit": limit}
        points = [(10, 20), (30, 20), (11, 20), (31, 20)]
        swarm = Swarm(points, 0.5, niche_size=2, charged_area=0.25, **switches)
        swarm.set_best([1, 3], 5, 30, 20)
        swarm.set_best([0, 2], 5, 10, 20)
        for _ in range(150):  # the first niche's charged robot is drawn to the other main robot
            swarm.memories["own_x"][2], swarm.beacons["best_x"][2] = 30, 30
            swarm.step()
        return min(swarm.niches.count(0), swarm.niches.count(1))

    assert (measure_smallest_niche(False), measure_smallest_niche(True)) == (1, 2)


def test_eq_24_the_weaker_of_two_ranged_niches_is_pushed_as_one():
    points = [(19, 20), (23, 20), (21, 20), (25, 20)]  # the centres are 4 apart
    swarm = Swarm(points, niche_size=2, ranged=True, charge=4.0, **NO_PULL)
    swarm.set_best([0], 9, 20, 20)
    swarm.set_best([1], 5, 24, 20)
    assert swarm.run_iterations()[:, 0] == approx([0, 1, 0, 1], abs=1e-5)


def test_a_ranged_niche_recalls_distant_members():
    swarm = Swarm([(10, 20), (22, 20)], niche_size=2, ranged=True, **NO_PULL)
    swarm.set_best([0], 5, 10, 20)
    assert swarm.run_iterations()[:, 0] == approx([6, -6], abs=1e-5)


def test_a_taboo_area_repels_and_its_gas_is_ignored():
    swarm = Swarm([(20.5, 20)], 0.5, EVERYWHERE | {"task__rule": "declare"}, taboo=True)
    swarm.set_best([0], 0, 0, 0)
    swarm.add_known_source(20, 20)
    swarm.memories["next_iteration"] = 0
    swarm.step(4)
    assert swarm.beacons["best"][0] == 0
    swarm.step(10)
    assert np.hypot(*(swarm.poses[0, :2] - 20)) > 2.8


def test_a_niche_forms_round_a_hit():
    world = {"sources": make_regions_at((18, 20)), "plume": {"spread": 0}}
    swarm = Swarm([(20, 20), (20, 23), (20, 30)], world=world, adaptive=True)
    swarm.step(5)
    assert swarm.niches[0] == swarm.niches[1] != NO_NICHE == swarm.niches[2]


def test_a_crowded_niche_sheds_its_farthest_robots():
    swarm = Swarm([(20 + 0.4 * k, 20) for k in range(7)], adaptive=True, shed_share=0.6)
    swarm.beacons["niche"] = 3
    swarm.set_best(slice(None), 5, 20, 20)
    swarm.run_iterations()  # at birth Eq. 30 gives floor(7 * 0.6 / 2) = 2
    assert swarm.niches == [3] * 5 + [NO_NICHE] * 2


@pytest.mark.parametrize(("other_vx", "niches"), [(-1, [0, 0]), (1, [0, 1])])
def test_two_niches_merge_if_they_head_the_same_way(other_vx, niches):
    swarm = Swarm([(20, 20), (20, 25)], adaptive=True)
    swarm.beacons["niche"] = 0, 1
    swarm.set_best([0], 9, 20, 20)
    swarm.set_best([1], 5, 20, 25)
    swarm.memories["vx"], swarm.memories["vy"] = (-1, other_vx), 0
    swarm.run_iterations()
    assert swarm.niches == niches


def test_table_2_is_every_combination_of_three_switches():
    names = ["jatmiko-base", *(f"jatmiko-{k}" for k in range(1, 8))]
    presets = [load_untuned_strategy(name).params for name in names]
    rows = [f"{p.main_follows_best:d}{p.charge_limit:d}{p.members_follow:d}" for p in presets]
    assert rows == ["000", "100", "010", "001", "110", "101", "011", "111"]
    for p in presets:
        assert p.detect_respond and p.charged and p.wind_forbidden and p.wind_braking and p.draft
        assert p.upwind_gain == 0


def test_closed_sources_need_detect_and_respond():
    hall = load_scenario("hall")
    plain, niche = (
        Episode(hall, load_untuned_strategy(n)).run_seeds(range(4)) for n in ("pso", "niche-pso")
    )
    assert plain["found"].mean() < 2.5 < 3.5 < niche["found"].mean()
