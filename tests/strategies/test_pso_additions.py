"""Our additions to the PSO, and `upwind-niche-pso`. The task radius is 1 m; the wind blows east."""

import numpy as np
import pytest
from pso_swarm import EVERYWHERE, NO_PULL, Swarm
from pytest import approx

from plumeswarm import Episode, load_scenario, load_strategy
from plumeswarm.strategies.pso.additions import may_confirm
from plumeswarm.strategies.pso.state import Mechanism


@pytest.mark.parametrize(("is_on", "best_x"), [(False, 20), (True, 17)])
def test_a_best_is_stored_upwind_of_its_reading(is_on, best_x):
    swarm = Swarm([(20, 20)], world=EVERYWHERE, upwind_best=is_on, lead=3.0)
    assert (swarm.beacons["best_x"][0], swarm.beacons["best_y"][0]) == approx((best_x, 20))


@pytest.mark.parametrize(("is_on", "field"), [(False, "gas"), (True, "fresh_gas")])
def test_the_fitness_is_the_raw_or_the_lag_corrected_reading(is_on, field):
    world = EVERYWHERE | {"sensors": {"gas": {"model": "tgs2600", "threshold": 0.5}}}
    swarm, readings = Swarm([(20, 20)], world=world, fresh_fitness=is_on), []
    for _ in range(4):
        readings.append(swarm.controllers.robots[0][field])
        swarm.step()
    robot = swarm.controllers.robots[0]
    assert robot["fresh_gas"] > 2 * robot["gas"]
    assert swarm.memories["own"][0] == max(*readings, robot[field])


def test_only_gas_downwind_of_a_known_source_is_ignored():
    points = [(23, 20), (30, 20), (17, 20), (23, 25)]
    swarm = Swarm(points, world=EVERYWHERE, niche_size=1, ignore_known=True, ignore=6.0)
    swarm.add_known_source(20, 20)
    swarm.set_best(slice(None), 0, 0, 0)
    swarm.step()
    assert (swarm.beacons["best"] > 0).tolist() == [False, True, True, True]


def test_the_first_search_leg_crosses_the_wind_and_leans_upwind():
    swarm = Swarm([(20, 20)], crosswind_search=True, search_spread_deg=1e-6, first_slant_deg=30.0)
    assert np.cos(swarm.controllers.robots["leg_heading"][0]) == approx(-0.5, abs=1e-4)


def test_searching_robots_move_to_lanes_along_the_wind():
    points = [(5, 10), (5, 30), (8, 15), (8, 25)]
    swarm = Swarm(points, 0.5, crosswind_search=True, lane_drift=0.0)
    swarm.step(900)
    assert swarm.poses[1:, 0] == approx([30, 20, 10], abs=2.5)
    assert swarm.poses[0, 0] > 35


def test_a_cast_sweeps_both_sides_of_the_best():
    swarm, offsets = Swarm([(20, 20)], 0.5, cast=True, cast_slope=0.5, lead=4.0), []
    swarm.set_best([0], 5, 18, 20)
    for _ in range(200):
        swarm.step()
        offsets.append(swarm.poses[0, 1] - 20)
    assert (min(offsets), max(offsets)) == approx((-4, 4), abs=0.7)  # cast_slope * 2 * lead


@pytest.mark.parametrize(
    ("hit_time", "orbit_time", "expected"), [(93, 0, 0), (91, 0, 1), (100, 99.5, 1)]
)
def test_an_orbit_starts_only_after_confirm_delay_without_odour(hit_time, orbit_time, expected):
    swarm = Swarm([(20, 20)], 0.5, confirm_delay=4.0)  # 8 s
    robot, memory = swarm.controllers.robots[0], swarm.memories[0]
    robot["time"], robot["orbit_time"], memory["hit_time"] = 100, orbit_time, hit_time
    assert may_confirm(robot, swarm.strategy.params.pack()[0], memory) == expected


def test_a_private_best_is_not_adopted():
    swarm = Swarm([(10, 10), (11, 10)], private_best=True)
    swarm.set_best([0], 5, 10, 10)
    swarm.run_iterations()
    assert swarm.beacons["best"].tolist() == [5, 0]


def test_per_niche_charges_repel_only_robots_of_other_niches():
    points = [(20, 20), (23, 20), (18, 20), (35, 35)]
    swarm = Swarm(points, niche_size=2, niche_charges=True, charge=6.0, **NO_PULL)
    swarm.set_best([0, 1], 5, 20, 20)
    force = 6 * 7.5 / 3**2  # the charges are 6 and 6 * (1 + 1 / 4)
    assert swarm.run_iterations()[:, 0] == approx([-force, force, 0, 0], abs=1e-5)
    counts = swarm.memories["activations"]
    assert counts[:, Mechanism.NICHE_REPULSION].tolist() == [1, 1, 0, 0]


def test_upwind_niche_pso_needs_its_gas_sensor_in_hall():
    seeds, strategy = range(1000, 1030), load_strategy("upwind-niche-pso")
    normal = Episode("hall", strategy).run_seeds(seeds)
    blind = Episode(load_scenario("hall", {"sensors.gas.threshold": 9e5}), strategy).run_seeds(
        seeds
    )
    assert normal["success"].all() and normal["time"].mean() < 160
    assert blind["time"].mean() > 1.7 * normal["time"].mean()


def test_upwind_niche_pso_beats_a_blind_sweep_in_warehouse():
    seeds = range(1000, 1020)
    swarm, sweep = (Episode("warehouse", name).run_seeds(seeds) for name in (None, "lawnmower"))
    assert swarm["success"].all() and swarm["time"].mean() < 0.5 * sweep["time"].mean()
