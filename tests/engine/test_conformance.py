"""The conformance check passes every strategy that is shipped, and detects contract violations."""

import json
import os
import random
import re

import numpy as np
import pytest
from helpers import EXAMPLE, ROOT, get_error_message, run_command, run_json_command

from plumeswarm import run
from plumeswarm import strategies as s
from plumeswarm.engine.conformance import check
from plumeswarm.strategies.registry import list_built_in_strategies

PLAIN = ROOT / "examples" / "triangulate.py"


def list_failures(strategy):
    return {result.name: result.fault for result in check(strategy) if result.fault}


def make_python_strategy(step, **options):
    return s.strategy(compiled=False, **options)(step)


@pytest.mark.parametrize(
    "name", [*list_built_in_strategies(), EXAMPLE, PLAIN], ids=lambda n: os.path.basename(n)
)
def test_shipped_strategies_conform(name):
    assert list_failures(name) == {}


@pytest.mark.parametrize("example", [EXAMPLE, PLAIN])
def test_the_examples_find_the_source(example):
    assert run("lab", example, seed=1).success


def test_unseeded_randomness_is_caught():
    def step(robot):
        s.head(robot, random.gauss(0, 1), 1.0)

    assert "two paths" in list_failures(make_python_strategy(step))["deterministic"]


def test_shared_global_state_is_caught():
    shared = {}

    def step(robot):
        if robot.id == 0:
            shared[robot.time] = robot.x
        s.head(robot, -1.0 if shared.pop(robot.time, None) and robot.id == 1 else 1.0, 0.0)
        shared.update({robot.time: 1} if robot.id == 0 else {})

    assert "steps first" in list_failures(make_python_strategy(step))["decentralised"]


def test_division_by_zero_wind_is_caught():
    def step(robot):
        with np.errstate(invalid="ignore"):
            s.move(robot, -robot.wind_x / np.hypot(robot.wind_x, robot.wind_y), 0.0)

    assert list_failures(make_python_strategy(step)) == {
        "no wind and no odour": "robot 0 requests a motion that is not finite at 0 s"
    }


def test_nan_in_memory_is_caught():
    def step(robot, params, memory):
        memory.guess = np.nan

    assert list_failures(make_python_strategy(step, memory=s.record(guess=float)))[
        "one robot"
    ].startswith("memory.guess")


def test_raising_its_own_speed_limit_is_caught():
    def step(robot):
        robot.max_speed = 5.0

    assert "robot.max_speed" in list_failures(make_python_strategy(step))["within limits"]


def test_waiting_for_a_dead_leader_is_caught():
    def step(robot, params, memory, beacon, peers, maps):
        if robot.id == 0 or s.is_peer(robot, peers[0]):
            s.wander(robot, maps.floor, 10.0)

    assert list(list_failures(make_python_strategy(step))) == ["a robot dies"]


def test_the_command_names_the_line_that_raises(tmp_path):
    path = tmp_path / "pair.py"
    path.write_text(
        "from plumeswarm import strategies as s\n"
        "@s.strategy(compiled=False)\n"
        "def pair(robot, params, memory, beacon, peers):\n"
        "    print(peers[1].id)\n"
    )
    process = run_command("check", path, "--json")
    failed = [row for row in json.loads(process.stdout) if not row["passed"]]
    assert (process.returncode, [row["check"] for row in failed]) == (1, ["one robot"])
    assert "pair.py: line 4: IndexError" in failed[0]["fault"]
    assert "did you mean 'surge-cast'" in get_error_message("check", "surge-cats")


def test_an_installed_package_adds_a_strategy_through_an_entry_point(tmp_path):
    (tmp_path / "my_lab.py").write_text(EXAMPLE.read_text())
    info = tmp_path / "my_lab-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-lab\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[plumeswarm.strategies]\nmine = my_lab:upwind_or_join\n"
    )
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    result = run_json_command(
        "run", "lab", "--strategy", "mine", env=os.environ | {"PYTHONPATH": path}
    )
    assert result == run("lab", EXAMPLE).as_dict()


def test_the_manual_covers_every_strategy_and_helper_and_shows_the_example():
    page = (ROOT / "docs" / "strategies.md").read_text()
    named = set(re.findall(r"`([\w-]+)", page))
    assert {name for name in list_built_in_strategies() if not name.startswith("jatmiko-")} <= named
    assert set(s.__all__) <= named
    assert EXAMPLE.read_text() in page
