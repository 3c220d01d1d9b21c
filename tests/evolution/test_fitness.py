"""The fitness terms on paths with known values, and the evaluation methods."""

import math

import numpy as np
import pytest
from helpers import make_regions_at, make_room

from plumeswarm import InputError
from plumeswarm.evolution import population_kernel
from plumeswarm.evolution.config import parse_fitness
from plumeswarm.evolution.evaluator import Evaluator
from plumeswarm.evolution.fitness import GenerationContext, compute_terms
from plumeswarm.evolution.metrics import Metrics, compute_diversity
from plumeswarm.jit.decorators import make_record
from plumeswarm.strategies.trees.serialization import read_tree

DIAGONAL = math.hypot(10, 10)
EVERYWHERE = {"filament_radius": 50, "filament_ppm": 1000}
NOWHERE = {"filament_ppm": 1e-6}


def make_scenario(plume, **overrides):
    """An omni robot at (8, 5) that goes 0.1 m a step, for 20 steps, in an east-going wind."""
    robots = {"drive": "omni", "max_speed": 0.2, "start": make_regions_at((8, 5))}
    task = {"time_limit": 10, "radius": 0.55}
    return make_room(
        **{"sources": make_regions_at((1, 5)), "robots": robots, "task": task, "plume": plume}
        | overrides
    )


def evaluate_terms(scenario, tree, **options):
    outcomes = Evaluator(scenario).evaluate_trees(read_tree(tree)[None], range(1))
    return compute_terms(outcomes[0, 0], scenario, **options)


def test_eq_2_on_a_path_of_four_steps():
    statistics, outcome = (
        np.zeros(1, population_kernel.MOTION_STATISTICS),
        make_record(population_kernel.OUTCOME),
    )
    for odour, dx, dy in (True, 0, 0.25), (True, 0.2, 0.15), (False, -0.2, -0.15), (False, 0, 0.1):
        population_kernel.accumulate_step(
            statistics[0], odour, dx, dy, 0.0, -3.0
        )  # the wind comes from the north
    population_kernel.summarize_statistics(statistics, 0.5, 0.5, outcome)
    assert outcome.upwind == pytest.approx((0.25 + 0.15) / (2 * 0.25 + 1))
    assert outcome.lost == pytest.approx((0.2 + 0.15 - 0.1) / (2 * 2 * 0.25 + 1))
    assert (outcome.odour_share, outcome.odour_time) == (0.5, 1.0)


@pytest.mark.parametrize(
    ("plume", "tree", "expected"),
    [
        (EVERYWHERE, "upwind 1", [5 / DIAGONAL, 1, 0, 1 - 2 / 3, 1]),
        (EVERYWHERE, "crosswind 9", [math.hypot(7, 2) / DIAGONAL, 1, 0, 1, 1]),
        (NOWHERE, "upwind 1", [5 / DIAGONAL, 1, 1, 1, 1 + 2 / 5]),
        (NOWHERE, "crosswind 9", [math.hypot(7, 2) / DIAGONAL, 1, 1, 1, 1 - 2 / 5]),
        (NOWHERE, "stop", [7 / DIAGONAL, 1, 1, 1, 1]),
    ],
)
def test_terms_of_whole_episodes(plume, tree, expected):
    assert evaluate_terms(make_scenario(plume), tree) == pytest.approx(expected, abs=1e-5)


def test_a_find_after_five_steps():
    near = make_scenario(EVERYWHERE, sources=make_regions_at((7, 5)))
    assert evaluate_terms(near, "upwind 1") == pytest.approx(
        [0, 0.25, 0, 1 - 0.5 / 1.5, 1], abs=1e-5
    )
    assert evaluate_terms(near, "upwind 1", relative_to_limit=True)[2] == 0.75


def test_a_team_takes_the_nearest_robot_to_each_source_and_means_over_robots():
    robots = {
        "count": 2,
        "drive": "omni",
        "max_speed": 0.2,
        "start": make_regions_at((8, 5), (8, 8)),
    }
    team = make_scenario(EVERYWHERE, robots=robots, sources=make_regions_at((7, 5), (2, 8)))
    assert evaluate_terms(team, "upwind 1") == pytest.approx(
        [2 / DIAGONAL, 1, 0, 1 / 3, 1], abs=1e-5
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("F1", 1 + 5 / DIAGONAL),
        ("fb", 1 + 5 / DIAGONAL),
        ("F_2", 2 + 5 / DIAGONAL),
        ("F3", 3.4 + 5 / DIAGONAL),
        ("F4", 4.4 + 5 / DIAGONAL),
        ("0, 2, 0, 0.5, 10", 16.5),
    ],
)
def test_eq_1_with_table_1s_weights(name, expected):
    context = GenerationContext(Evaluator(make_scenario(NOWHERE)), 0, 0, 0)
    ranking = parse_fitness(name).rank_trees(context, read_tree("upwind 1")[None])
    assert ranking.fitness == pytest.approx([expected], abs=1e-4)
    assert ranking.episodes == (3 if name == "fb" else 1)


@pytest.mark.parametrize(
    ("name", "priority"),
    [("LPP1", "dtoul"), ("LPP2", "tulod"), ("LPP3", "otdlu"), ("LPP4", "luotd")],
)
def test_lpp_takes_the_first_term_that_is_not_tied(name, priority):
    wins_tournament, incumbent = parse_fitness(name).wins_tournament, np.full(5, 0.5)
    for index, term in enumerate(priority):
        challenger = np.full(5, 0.9)
        challenger[["dtoul".index(earlier) for earlier in priority[:index]]] = 0.51
        challenger["dtoul".index(term)] = 0.4
        assert wins_tournament(challenger, incumbent)
        assert not wins_tournament(incumbent, challenger)
    assert not wins_tournament(incumbent - 0.01, incumbent)


def test_a_pareto_challenger_wins_only_if_it_dominates():
    challengers = np.array([[1, 1, 1, 1, 0.99], [1, 1, 1, 1, 1], [0, 0, 0, 0, 1.01]])
    assert parse_fitness("P").wins_tournament(challengers, np.ones(5)).tolist() == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("name", ["F5", "1,1", "1,1,0,0,-1", "0,0,0,0,0", "1,nan,0,0,0", "a,b"])
def test_a_bad_method_is_refused(name):
    with pytest.raises(InputError, match=r"^fitness: "):
        parse_fitness(name)


def test_metrics():
    outcomes = np.zeros(4, population_kernel.OUTCOME)
    outcomes["success"], outcomes["time"] = [1, 1, 1, 0], [2, 3, 7, 10]
    outcomes["final_distance"][3] = DIAGONAL / 4
    assert vars(Metrics.from_outcomes(outcomes, make_scenario(NOWHERE))) == pytest.approx(
        {"success_rate": 0.75, "time_share": 0.4, "distance_share": 0.25, "mean_time": 5.5}
    )


def test_diversity_is_the_mean_distance_to_the_other_paths():
    stationary_paths = [np.full((steps, 1, 2), (x, 0.0)) for x, steps in ((0, 5), (1, 9), (5, 2))]
    assert compute_diversity(stationary_paths, 10) == pytest.approx([0.3, 0.25, 0.45])
