"""Files stored by release 0.1.0 open whole, and give the values that it gave."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from helpers import run_json_command

import plumeswarm
from plumeswarm.alfath.fleet import load_fleet

COMPARE = "compare lab --strategy surge-cast --strategy pso --seeds 8 --no-baselines --jobs 1"
EVOLVE = "evolve field --population 10 --generations 6 --seeds 4 --jobs 1"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "data/0.1.0", tmp_path / "stored")


def read_json(path):
    return json.loads(path.read_text())


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def assert_contains(actual, expected):
    """Assert equality, except that mappings in `actual` may have keys that were added later."""
    if isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        expected = {key: value for key, value in expected.items() if key != "format"}
        assert {key: actual[key] for key in expected} == expected


@pytest.mark.parametrize("name", ["bag", "bag-office"])
def test_a_bag_reports_its_result(stored, name):
    result = run_json_command("report", stored / name)
    assert_contains(result, read_json(stored / name / "result.json"))
    assert (stored / name / "report.html").stat().st_size > 10_000


def test_a_bag_replays_every_command(stored):
    result = run_json_command("replay", stored / "bag", "--strategy", "surge-cast")
    assert (result["compared"], result["departures"]) == (210, 0)


def test_an_indoor_bag_replays_through_the_current_strategy(stored):
    result = run_json_command("replay", stored / "bag-office", "--strategy", "bayes-swarm")
    assert result["compared"] == 32


@pytest.mark.parametrize("state", ["finished", "interrupted"])
def test_a_comparison_resumes(stored, state):
    expected_rows = read_csv(stored / "compare-finished/episodes.csv")
    result = run_json_command(*COMPARE.split(), "--out", stored / f"compare-{state}")
    assert_contains(result, read_json(stored / "compare.json"))
    assert_contains(read_csv(stored / f"compare-{state}/episodes.csv"), expected_rows)


@pytest.mark.parametrize("state", ["finished", "interrupted"])
def test_an_evolution_resumes(stored, state):
    result = run_json_command(*EVOLVE.split(), "--out", stored / f"evolve-{state}")
    assert_contains(result, read_json(stored / "evolve.json"))


@pytest.mark.parametrize("name", ["compare", "evolve"])
def test_a_results_directory_reports(stored, name):
    result = run_json_command("report", stored / f"{name}-finished")
    assert_contains(result, read_json(stored / f"{name}.json"))


def test_an_indoor_comparison_reports(stored):
    expected = {"episodes": 2, "success_rate": 1.0, "mean_time": 215.0, "false_declarations": 0.5}
    assert_contains(run_json_command("report", stored / "compare-office"), [expected])


@pytest.mark.parametrize("name", ["tuned", "tree"])
def test_a_strategy_file_drives_the_same_path(stored, name):
    result = plumeswarm.run("lab", stored / f"{name}.yaml", 1000)
    assert_contains(result.as_dict(), read_json(stored / f"{name}.json"))


def test_a_scenario_file_gives_the_same_episode(stored):
    result = plumeswarm.run(stored / "scenario.yaml", "surge-cast", 1000)
    assert_contains(result.as_dict(), read_json(stored / "scenario.json"))


def test_a_fleet_keeps_its_calibration(stored):
    fleet = load_fleet(stored / "fleet.yaml")
    robot = fleet.robots[1]
    assert (len(fleet.robots), fleet.ports[0].device) == (3, "/dev/ttyUSB0")
    assert (*robot.ticks_per_metre, robot.track_width) == (9876, 10123, 0.213)
    assert (*robot.r0_ohm, robot.start.y) == (48000, 51500, 2.4)


def test_a_tracker_file_locates_the_robots(stored):
    summary = run_json_command("track", "tracker.avi", "--config", "tracker.yaml", cwd=stored)
    rows = read_csv(stored / summary["poses"])[-2:]
    poses = [float(row[key]) for row in rows for key in ("x", "y", "heading")]
    assert poses == pytest.approx([0.6, 0.5, 0.3, 1.4, 1.0, -1.0], abs=0.02)
