import csv

import numpy as np
import pytest
from helpers import run_json_command

from plumeswarm import compare, load_scenario, load_strategy, run
from plumeswarm.experiments.outcomes import Outcome
from plumeswarm.experiments.paired_tests import run_paired_tests
from plumeswarm.reproductions.jatmiko.claims import (
    FAILS,
    HOLDS,
    INCONCLUSIVE,
    SuccessClaim,
    SuperiorityClaim,
)
from plumeswarm.reproductions.jatmiko.experiments import COMBINATIONS, make_ablation_strategies
from plumeswarm.reproductions.jatmiko.mechanisms import count_activations, find_most_similar_pair
from plumeswarm.strategies.pso.state import Mechanism


def test_the_ladder_passes_through_the_named_methods():
    def get_switches(strategy):
        return {k: v for k, v in strategy.params if isinstance(v, bool) or k == "niche_size"}

    rungs = make_ablation_strategies()
    assert get_switches(rungs["standard PSO"]) == get_switches(load_strategy("pso"))
    assert get_switches(rungs["+ parallel niches"]) == get_switches(load_strategy("parallel-pso"))
    assert rungs["+ charge limit"].params == load_strategy("niche-pso").params
    assert len({rung.params for rung in rungs.values()}) == len(rungs)


@pytest.mark.parametrize("name", [*COMBINATIONS, "niche-pso", "adaptive-niche-pso"])
def test_presets_keep_the_constants_and_constraints_of_the_paper(name):
    p = load_strategy(name).params
    assert (p.chi, p.c1, p.c2, p.stale_iterations, p.spread_iterations) == (0.5, 2, 2, 20, 10)
    assert p.attract_radius < p.core_radius
    assert p.charge**2 / p.core_radius**2 > 0.5 * p.stride


def test_a_mechanism_is_counted_if_and_only_if_it_is_on():
    hall, seeds = load_scenario("hall"), range(1000, 1005)
    base, full = (
        count_activations(hall, load_strategy(name), seeds).sum(axis=0)
        for name in ("jatmiko-base", "jatmiko-7")
    )
    extras = {Mechanism.MAIN_MOVEMENT, Mechanism.CHARGE_LIMIT, Mechanism.MAIN_SPREAD}
    others = {
        Mechanism.NICHE_REPULSION,
        Mechanism.RESTRICTION,
        Mechanism.SHEDDING,
        Mechanism.MERGING,
    }
    assert set(np.flatnonzero(full == 0)) == others
    assert set(np.flatnonzero(base == 0)) == others | extras


def test_the_presets_of_table_2_drive_different_paths():
    outcomes = compare("hall", COMBINATIONS, 10, jobs=1)
    assert find_most_similar_pair(outcomes)[0] <= 0.2
    assert find_most_similar_pair([*outcomes, outcomes[0]])[0] == 1


def test_a_claim_can_hold_fail_or_stay_open():
    mostly = SuccessClaim("", [])
    intervals = [(0.6, 1.0)], [(0.6, 1.0), (0.4, 0.7)], [(0.6, 1.0), (0.0, 0.4)]
    assert [mostly.get_result(each) for each in intervals] == [HOLDS, INCONCLUSIVE, FAILS]

    quick, twin, slow = (
        Outcome(None, "", np.ones(30, bool), np.arange(30.0) + lag, 1, 0, 0, 0, 0)
        for lag in (0, 0, 5)
    )
    families = [(quick, slow)], [(quick, slow), (quick, twin)], [(quick, twin), (slow, quick)]
    assert [SuperiorityClaim("", []).get_result(run_paired_tests(each)) for each in families] == [
        HOLDS,
        INCONCLUSIVE,
        FAILS,
    ]


def test_reproduce_reports_real_episodes_beside_the_blind_baselines(tmp_path):
    data = run_json_command("reproduce", "jatmiko", "--seeds", 1, "--out", tmp_path)
    verdicts = {claim["here"] for claim in data["claims"]}
    assert INCONCLUSIVE in verdicts and HOLDS not in verdicts  # one seed proves nothing
    table_2 = [row for row in data["results"] if row["experiment"] == "Table 2"]
    assert [row["strategy"] for row in table_2] == [*COMBINATIONS, "random-walk", "lawnmower"]
    assert table_2[4]["mean_time"] == run("hall", "jatmiko-4", 1000).time
    with (tmp_path / "episodes.csv").open(newline="") as file:
        assert len(list(csv.DictReader(file))) == len(data["results"])
    assert (tmp_path / "jatmiko.png").stat().st_size > 10_000
