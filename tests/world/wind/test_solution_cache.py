"""A wind is solved once for all threads, processes and machines."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import make_room, wait_until

from plumeswarm import InputError
from plumeswarm.jit.cache import get_cache_directory
from plumeswarm.world.wind import ventilation
from plumeswarm.world.wind.grid_builder import plan_wind
from plumeswarm.world.wind.interface import make_wind
from plumeswarm.world.wind.solution_transfer import export_solutions, import_solutions

ARENA = {"size": [5, 5], "height": 0.4, "circles": [{"x": 2, "y": 2, "radius": 0.4}]}


@pytest.fixture
def solved_keys(tmp_path, monkeypatch):
    """Use an empty cache for arrays, and return the list of the problems that get solved."""
    keys, solve_problem = [], ventilation.solve_problem
    solve_problem(plan_wind(make_room(arena=ARENA)).frames)  # load the kernels from the usual cache
    monkeypatch.setenv("PLUMESWARM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(
        ventilation, "solve_problem", lambda p: keys.append(p.key) or solve_problem(p)
    )
    ventilation._load_or_solve.cache_clear()
    return keys


def load_frames(**overrides):
    """Return a solution as a new process would, without this process's own copy."""
    ventilation._load_or_solve.cache_clear()
    return make_wind(make_room(arena=ARENA, **overrides)).frames


def test_concurrent_callers_share_one_solution(solved_keys):
    barrier = threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: (barrier.wait(), load_frames())[1], range(4)))
    assert len(solved_keys) == 1
    assert all(np.array_equal(results[0], frames) for frames in results)


def test_the_key_depends_on_the_geometry_and_the_vents_alone(solved_keys):
    load_frames()
    load_frames(name="other", wind__speed=2, robots__count=3, task__dt=0.1)
    assert len(solved_keys) == 1
    changes = {
        "arena.circles.0.x": 2.3,
        "arena.height": 0.6,
        "wind.towards_deg": 90,
        "wind.resolution": 0.1,
        "wind.outlets": [{"x": 5, "y": 1}],
    }
    keys = {plan_wind(make_room(arena=ARENA, **{k: v})).frames.key for k, v in changes.items()}
    assert len(keys | {*solved_keys}) == 6


def test_a_damaged_entry_is_solved_again_to_the_same_bits(solved_keys):
    expected = load_frames().copy()
    (path,) = get_cache_directory().glob("arrays/*.npy")
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content[:-4000] + b"\1" * 4000)
    assert np.array_equal(load_frames(), expected)
    assert len(solved_keys) == 2


def test_an_unusable_cache_directory_costs_one_solution_for_each_process(solved_keys):
    get_cache_directory().write_text("a file, not a directory")
    assert all(make_wind(make_room(arena=ARENA)).frames.any() for _ in range(2))
    assert len(solved_keys) == 1


def test_an_exported_solution_is_not_solved_again(solved_keys, tmp_path, monkeypatch):
    solutions, expected = export_solutions(make_room(arena=ARENA)), load_frames()
    monkeypatch.setenv("PLUMESWARM_CACHE", str(tmp_path / "worker"))
    import_solutions(solutions)
    assert np.array_equal(load_frames(), expected)
    assert len(solved_keys) == 1
    assert export_solutions(make_room()) == {}


def test_an_oversized_mesh_is_refused_with_the_scenario_and_the_key():
    with pytest.raises(
        InputError, match=r"^scenario: wind: cells of 0.015 m .* Raise wind.resolution"
    ):
        make_wind(make_room(arena=ARENA, wind__resolution=0.015))


def test_solving_shows_progress_and_stops_on_ctrl_c(tmp_path):
    scenario = {"building": {"seed": 0}, "wind": {"resolution": 0.1}}
    program = f"import plumeswarm; plumeswarm.Plume(plumeswarm.load_scenario({scenario}))"
    environment = os.environ | {"PLUMESWARM_CACHE": str(tmp_path / "cache")}
    with (tmp_path / "log").open("w") as log:
        process = subprocess.Popen([sys.executable, "-c", program], stderr=log, env=environment)
    try:
        wait_until(
            lambda: (
                process.poll() is not None or b"solving the wind" in (tmp_path / "log").read_bytes()
            ),
            timeout=300,
        )
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == -signal.SIGINT
    finally:
        process.kill()
    assert not list(tmp_path.glob("cache/arrays/*"))
