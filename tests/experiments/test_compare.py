import csv
import json

import numpy as np
import pytest
from helpers import make_regions_at, make_room, run_json_command

from plumeswarm import InputError, compare, load_scenario, load_strategy, run
from plumeswarm.experiments.batch import Setup
from plumeswarm.experiments.conditions import Condition, parse_sweeps
from plumeswarm.experiments.outcomes import Outcome, pool_outcomes
from plumeswarm.experiments.paired_tests import run_paired_tests
from plumeswarm.experiments.plots import format_axis_label
from plumeswarm.experiments.tables import compute_success_interval, compute_time_margin
from plumeswarm.utils.yaml_loader import dump_yaml

STRAIGHT = """
from plumeswarm import strategies as s

@s.strategy(compiled=False, declares=True)
def straight(robot):
    s.head(robot, -1.0, 0.0)
    if robot.steps < 3:
        s.declare(robot, 2.0, (9.0, 7.0, 5.0)[robot.steps])
"""


def read_episodes(directory):
    with (directory / "episodes.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def straight(tmp_path):
    (tmp_path / "straight.py").write_text(STRAIGHT)
    return tmp_path / "straight.py"


def make_corridor(**overrides):
    return make_room(
        sources=make_regions_at((2, 5)),
        robots={"start": make_regions_at((8.5, 5)), "drive": "omni", "max_speed": 0.5},
        task__time_limit=20,
        **overrides,
    )


def test_every_row_is_the_episode_that_run_gives(tmp_path):
    short = {"task.time_limit": 70}
    result = compare("lab", ["surge-cast", "random-walk"], 12, overrides=short, out=tmp_path)
    rows, scenario = read_episodes(tmp_path), result[0].condition.setup.scenario
    assert [int(row["seed"]) for row in rows] == [*range(1000, 1012)] * 2
    for outcome, own in zip(result, (rows[:12], rows[12:]), strict=True):
        alone = [run(scenario, outcome.strategy, seed) for seed in range(1000, 1012)]
        assert [row["digest"] for row in own] == [episode.digest for episode in alone]
        assert outcome.as_dict() == {
            "strategy": own[0]["strategy"],
            "episodes": 12,
            "success_rate": pytest.approx(np.mean([e.success for e in alone])),
            "mean_time": pytest.approx(np.mean([e.time if e.success else 70 for e in alone])),
            "false_declarations": 0,
            "localisation_error": None,
        }
    assert 0 < result[0].success_rate + result[1].success_rate < 2
    assert json.loads((tmp_path / "summary.json").read_text())["data"] == result.as_list()
    assert {"results.png", "solved.png", "results.svg"} < {path.name for path in tmp_path.iterdir()}


def test_a_straight_path_meets_the_bound(straight):
    (outcome,) = compare(make_corridor(), straight, 2, jobs=1)
    assert outcome.bound == pytest.approx((6.5 - 0.5) / 0.5)
    assert outcome.path_ratio == pytest.approx(1, abs=0.05)


def test_a_find_followed_by_false_declarations_counts_as_the_limit(straight):
    scenario = make_corridor(task__rule="declare")
    assert run(scenario, straight).time < 3
    (outcome,) = compare(scenario, straight, 1, jobs=1)
    assert (outcome.found, outcome.false_declarations) == (1, 2)
    assert (outcome.success_rate, outcome.mean_time) == (0, 20)


def test_declared_positions_and_their_error_reach_every_output(straight, tmp_path):
    scenario = make_corridor(task__rule="declare").model_dump() | {
        "sources": make_regions_at((2.3, 5))
    }
    result = compare(load_scenario(scenario), straight, 2, jobs=1, out=tmp_path / "out")
    assert result.as_list()[0]["localisation_error"] == pytest.approx(0.3)
    assert "error (m)" in str(result) and " 0.30 |" in str(result)
    for row in read_episodes(tmp_path / "out"):
        declared = [(d["x"], d["y"], d["source"]) for d in json.loads(row["declarations"])]
        assert declared == [(2, 9, None), (2, 7, None), (2, 5, 0)]
        assert float(row["localisation_error"]) == pytest.approx(0.3)


def test_a_sweep_is_the_same_as_setting_each_value(tmp_path):
    sweep = {"robots.count": np.arange(1, 3), "strategy.casts": [2, 6]}
    names = {"=$x^$": "surge-cast", "walk": "random-walk"}
    swept = compare("lab", names, 3, sweep=sweep, out=tmp_path)
    assert len(swept) == 8 and len(swept.paired_tests) == 4
    alone = compare("lab", "surge-cast", 3, overrides={"robots.count": 2, "strategy.casts": 2})
    assert swept[4].as_dict()["sweep"] == {"robots.count": 2, "strategy.casts": 2}
    assert swept[4].times.tolist() == alone[0].times.tolist()
    assert list(read_episodes(tmp_path)[0].values())[:4] == ["'=$x^$", "1", "2", "1000"]


def test_sweeps_take_yaml_values():
    parsed = parse_sweeps(["a=1, 2.5,null", "b=[1,2]", "c=[5,5],[9,9]"])
    assert parsed == {"a": [1, 2.5, None], "b": [1, 2], "c": [[5, 5], [9, 9]]}


def test_blind_baselines_are_shown_but_not_counted():
    result = compare("lab", ["surge-cast", "lawnmower"], 2, baselines=True)
    assert [outcome.strategy for outcome in result] == ["surge-cast", "lawnmower"]
    assert str(result).count("lawnmower (blind)") == str(result).count("random-walk (blind)") == 1


def test_a_strategy_does_not_differ_from_itself():
    twice = compare("lab", [load_strategy("surge-cast")] * 2, 5)
    (pair,) = twice.paired_tests
    assert (pair.success_p, pair.time_p, pair.winner) == (1, 1, None)
    assert pair.first.strategy != pair.second.strategy


def test_winning_most_seeds_is_not_enough_when_the_mean_is_worse():
    def make_outcome(times):
        return Outcome(None, "", np.ones(40, bool), np.array(times), 1, 0, 0, 0, 0)

    even, quick, erratic = (
        make_outcome([50.0] * 40),
        make_outcome([45.0] * 40),
        make_outcome([45.0] * 39 + [900]),
    )
    clear, mixed = run_paired_tests([(even, quick), (even, erratic)])
    assert clear.winner is quick
    assert mixed.time_p < 0.001 and mixed.winner is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seeds": 0}, "seeds: must be from 1"),
        ({"seeds": 10**9}, "seeds: must be from 1"),
        ({"first_seed": -1}, "seed: must be from 0"),
        ({"jobs": 0}, "jobs: must be from 1"),
        ({"strategies": ["surge-cast", "surge-cats"]}, "did you mean 'surge-cast'"),
        ({"overrides": {"strategy.leed": 3}}, "strategy.leed: unknown key; did you mean 'lead'"),
        ({"sweep": {"radio.loss": [0, 2]}}, "lab: radio.loss: should be less"),
        ({"sweep": {"radio.loss": []}}, "needs one or more distinct values"),
        ({"sweep": {"a": range(100), "b": range(100)}}, "the limit is 5,000"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        compare("lab", **arguments, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_dataframe_has_the_rows_of_the_csv_file(tmp_path):
    sweep, overrides = {"robots.count": [1, 2]}, {"task.time_limit": 70}
    result = compare("lab", {"<b>": "surge-cast"}, 3, sweep=sweep, overrides=overrides)
    frame = result.to_dataframe()
    expected = run(load_scenario("lab", overrides | {"robots.count": 2}), "surge-cast", 1002)
    assert list(frame.columns[:4]) == ["strategy", "robots.count", "seed", "success"]
    assert frame["seed"].tolist() == [1000, 1001, 1002] * 2
    assert frame.iloc[-1][["digest", "time"]].tolist() == [expected.digest, expected.time]
    assert frame["success"].dtype == bool
    assert "&lt;b&gt;" in result._repr_html_() and "<b>" not in result._repr_html_()


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("wind.speed", "wind speed (m/s)"),
        ("wind.meander_deg", "wind meander (degrees)"),
        ("task.time_limit", "task time limit (s)"),
        ("sources.0.x", "sources 0 x (m)"),
        ("robots.count", "robots count"),
    ],
)
def test_a_sweep_axis_has_the_unit_of_its_key(key, expected):
    condition = Condition("", Setup(load_scenario("lab"), load_strategy("pso")), range(1), {})
    assert format_axis_label(key, [Outcome(condition, "", None, None, 0, 0, 0, 0, 0)]) == expected


class TestSeveralScenarios:
    """Robots that drive west at 0.5 m/s reach a source at a known time, or never."""

    @pytest.fixture(scope="class")
    @staticmethod
    def directory(tmp_path_factory):
        directory = tmp_path_factory.mktemp("pooled")
        (directory / "west.py").write_text(STRAIGHT)
        for name, source in ("near", (6.1, 5)), ("far", (2.1, 5)), ("aside", (2, 9)):
            scenario = make_corridor(name=name).model_dump() | {"sources": make_regions_at(source)}
            (directory / f"{name}.yaml").write_text(dump_yaml(scenario))
        return directory

    def test_the_pooled_interval_treats_each_scenario_as_one_observation(self, directory):
        files = [directory / f"{name}.yaml" for name in ("near", "far", "aside")]
        strategies = {"west": directory / "west.py", "again": directory / "west.py"}
        result = compare(files, strategies, 5, jobs=1, baselines=True, out=directory / "out")
        pooled, times = result[0], [4.0, 12.0, 20.0]
        assert [part.mean_time for part in pooled.scenarios.values()] == times
        assert (pooled.episodes, pooled.success_rate, pooled.mean_time) == (15, 2 / 3, 12.0)
        assert compute_time_margin(pooled) == pytest.approx(4.3027 * 8 / 3**0.5, rel=1e-4)
        assert compute_success_interval(pooled) == (0, 1)
        assert [result.scenarios[name][1].mean_time for name in ("near", "far", "aside")] == times
        assert str(result).count("random-walk (blind)") == 4 and "too few" in str(result)
        rows = read_episodes(directory / "out")
        assert [row["scenario"] for row in rows] == ["near"] * 10 + ["far"] * 10 + ["aside"] * 10
        assert list(result.to_dataframe().columns) == list(rows[0])
        assert (directory / "out" / "scenarios.svg").exists()

    def test_json_gives_the_pooled_rows(self, directory):
        arguments = "compare", "near.yaml", "aside.yaml", "--strategy", "west.py", "--seeds", 2
        (row,) = run_json_command(*arguments, "--jobs", 1, cwd=directory)
        assert (row["episodes"], row["success_rate"], row["mean_time"]) == (4, 0.5, 12.0)
        assert [(s["scenario"], s["mean_time"]) for s in row["scenarios"]] == [
            ("near", 4),
            ("aside", 20),
        ]

    def test_scenarios_that_cannot_be_pooled_are_refused(self):
        with pytest.raises(InputError, match="lab: is given twice"):
            compare(["lab", "field", "lab"], "pso", 1)
        with pytest.raises(InputError, match="name the strategies to compare"):
            compare([load_scenario("lab", strategy="pso"), "field"], seeds=1)

    def test_many_seeds_of_one_scenario_do_not_make_a_pooled_difference_significant(self):
        def make_pooled(mean_times):
            parts = []
            for index, time in enumerate(mean_times):
                condition = Condition("", None, range(500), {}, scenario_label=str(index))
                parts.append(
                    Outcome(condition, "", np.ones(500, bool), np.full(500, time), *[0] * 5)
                )
            return pool_outcomes(parts)

        reference = make_pooled([100.0] * 8)
        in_one, in_all = make_pooled([50.0] + [100.0] * 7), make_pooled(np.arange(90.0, 98.0))
        assert run_paired_tests([(reference, in_one)])[0].winner is None
        (test,) = run_paired_tests([(reference, in_all)])
        assert test.winner is in_all and test.time_p == pytest.approx(2 * 2 / 2**8)
