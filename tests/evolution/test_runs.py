"""Populations, runs, and the commands."""

import json
import signal
import sqlite3
import subprocess
import sys

import numpy as np
import pytest
from helpers import get_error_message, run_command, run_json_command

from plumeswarm import Episode, InputError, load_scenario, load_strategy
from plumeswarm.evolution.config import METHODS, RunConfig
from plumeswarm.evolution.evaluator import Evaluator
from plumeswarm.evolution.evolve import evolve_strategy
from plumeswarm.evolution.run import EvolutionRun
from plumeswarm.experiments.dask_executor import start_local_cluster
from plumeswarm.reproductions.macedo import reproduction
from plumeswarm.strategies.trees.serialization import write_tree

SHORT = load_scenario("field", {"task.time_limit": 300})


def make_random_trees(count, seed=0):
    return EvolutionRun.from_config(RunConfig(METHODS["f1"], seed, count, 1)).breed_offspring()


@pytest.mark.parametrize(
    ("name", "count", "overrides"),
    [
        ("field", 150, {"task.time_limit": 400}),
        ("lab", 30, {"task.time_limit": 40, "sensors.gas.separation": 0.2}),
        ("hall", 6, {"task.time_limit": 100}),  # closes its sources
        ("yard", 6, {"task.time_limit": 100}),  # declares, over a lossy radio
    ],
)
def test_a_tree_scores_in_a_population_as_it_does_alone(name, count, overrides):
    """Alone, a tree runs unpruned in `Episode`; in a population, pruned and possibly cached."""
    scenario, trees = load_scenario(name, overrides), make_random_trees(count)
    evaluator, alone = Evaluator(scenario), Episode(scenario, "tree")
    evaluator.evaluate_trees(trees[::2], range(2))
    for tree, together in zip(trees, evaluator.evaluate_trees(trees, range(2)), strict=True):
        packed = load_strategy("tree").configured({"tree": write_tree(tree)}).params.pack()
        alone.controllers.params[:] = packed.view(np.uint8)
        fields = ["success", "time", "digest"]
        assert alone.run_seeds(range(2))[fields].tolist() == together[fields].tolist()


def test_cached_outcomes_equal_simulated_ones():
    trees, cached_evaluator = make_random_trees(60, seed=1), Evaluator(SHORT)
    for tree in trees[:, None]:
        assert cached_evaluator.evaluate_trees(tree, range(1)) == Evaluator(SHORT).evaluate_trees(
            tree, range(1)
        )


def finish_run(run, evaluator, transform=lambda run: run):
    curve = []
    while not run.done:
        run, point = transform(run).run_generation(evaluator)
        curve.append(point)
    return run, curve


@pytest.mark.parametrize("name", ["race", "f2", "lpp2", "p"])
def test_a_run_is_the_same_through_a_checkpoint_at_every_generation(name):
    config = RunConfig(METHODS[name], 5, 20, 6)
    whole, curve = finish_run(EvolutionRun.from_config(config), Evaluator(SHORT))
    resumed, again = finish_run(
        EvolutionRun.from_config(config),
        Evaluator(SHORT),
        lambda run: EvolutionRun.from_checkpoint(
            config, json.loads(json.dumps(run.to_checkpoint()))
        ),
    )
    assert (resumed.best.tolist(), again) == (whole.best.tolist(), curve)


def test_elitism_never_loses_the_best_and_fb_costs_three_episodes_a_tree():
    run, curve = finish_run(
        EvolutionRun.from_config(RunConfig(METHODS["fb"], 0, 30, 12)), Evaluator(SHORT)
    )
    best = [point.best for point in curve]
    assert best == sorted(best, reverse=True)
    assert best[-1] < best[0]
    assert run.episodes == 3 * 30 * 12


def test_a_fresh_instance_control_differs_from_its_method_only_in_its_seeds(monkeypatch):
    evaluator, seed_ranges = Evaluator(SHORT), []
    evaluate_trees = evaluator.evaluate_trees
    monkeypatch.setattr(
        evaluator, "evaluate_trees", lambda t, s: seed_ranges.append(s) or evaluate_trees(t, s)
    )
    (_, fixed_curve), (run, fresh_curve) = (
        finish_run(EvolutionRun.from_config(RunConfig(METHODS[name], 0, 20, 3)), evaluator)
        for name in ("fb", "fb-fresh")
    )
    offsets = [[seed - seed_ranges[0][0] for seed in seeds] for seeds in seed_ranges]
    assert offsets == [[0, 1, 2]] * 4 + [[3, 4, 5], [6, 7, 8]]
    assert fresh_curve[0] == fixed_curve[0]
    assert run.episodes == 3 * (20 + 23 + 23)  # the three elites are evaluated again


def test_the_race_keeps_to_its_episodes_and_finds_a_robust_strategy():
    evaluator = Evaluator(load_scenario("field"))
    run, _ = finish_run(EvolutionRun.from_config(RunConfig(METHODS["race"], 0, 100, 20)), evaluator)
    assert 3900 < run.episodes <= 4000
    assert evaluator.evaluate_trees(run.best[None], range(1000, 1100))["success"].mean() >= 0.9


@pytest.mark.parametrize("sources", [None, [{"x": [4, 14], "y": [8, 32]}]])
def test_the_shipped_strategy_finds_the_source(sources):
    scenario = load_scenario("field", {"sources": sources} if sources else {})
    scores = Episode(scenario, "evolved").run_seeds(range(1000, 1200))
    assert scores["success"].mean() >= (0.95 if sources else 0.99)
    assert sources or scores["time"].mean() <= 150


KILL_AT_GENERATION_20 = """
import os, signal
from plumeswarm.cli.main import main
from plumeswarm.evolution.run import EvolutionRun

run_generation = EvolutionRun.run_generation

def run_generation_or_kill(run, evaluator):
    if run.generation == 20:
        os.kill(os.getpid(), signal.SIGKILL)
    return run_generation(run, evaluator)

EvolutionRun.run_generation = run_generation_or_kill
main()
"""


def test_evolve_resumes_after_a_kill_and_its_strategy_runs(tmp_path):
    sizes = {"population": 30, "generations": 60, "seeds": 3}
    whole = evolve_strategy(load_scenario("field"), tmp_path / "whole", "F2", **sizes)
    directory = tmp_path / "killed"
    arguments = ["evolve", "field", "--fitness", "F2", "--out", directory]
    arguments += [word for name, size in sizes.items() for word in (f"--{name}", size)]
    process = subprocess.run([sys.executable, "-c", KILL_AT_GENERATION_20, *map(str, arguments)])
    assert process.returncode == -signal.SIGKILL
    database = sqlite3.connect(directory / "journal.sqlite")
    assert database.execute("SELECT count(*) FROM notes").fetchone()[0] == 2 + 20  # and the probe
    database.close()

    assert run_json_command(*arguments) == whole.data
    for name in "best.yaml", "generations.csv":
        assert (directory / name).read_text() == (tmp_path / "whole" / name).read_text()
    assert (directory / "fitness.png").stat().st_size and (directory / "paths.png").stat().st_size
    times = Episode("field", directory / "best.yaml").run_seeds(range(1000, 1003))["time"]
    assert times.mean() == pytest.approx(whole.data["mean_time"])

    (directory / "best.yaml").write_text("edited")
    assert "\ntree:" in run_command(*arguments).stdout
    assert (directory / "best.yaml").read_text() == "edited"
    assert "seed: was 0, is now 1" in get_error_message(*arguments, "--seed", 1)


def test_runs_are_the_same_on_threads_and_on_dask(tmp_path):
    sizes = {"population": 10, "generations": 3, "runs": 3, "seeds": 2}
    local = evolve_strategy(SHORT, tmp_path / "here", jobs=2, **sizes)
    with start_local_cluster(1) as cluster:
        assert (
            evolve_strategy(SHORT, tmp_path / "dask", cluster=cluster, **sizes).data == local.data
        )
    assert len(list((tmp_path / "here" / "runs").iterdir())) == 3


@pytest.mark.parametrize(
    ("overrides", "options", "cause"),
    [
        ({"sources": []}, {}, "sources: evolution needs at least one"),
        ({}, {"population": 5}, "population: must be from 10"),
        ({}, {"seed": -1}, "seed: must be from 0"),
        ({}, {"jobs": 0}, "jobs: must be"),
    ],
)
def test_bad_input_leaves_no_directory(tmp_path, overrides, options, cause):
    with pytest.raises(InputError, match=cause):
        evolve_strategy(load_scenario("field", overrides), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_small_reproduction_reports_real_episodes(tmp_path):
    data = reproduction.run_reproduction(
        tmp_path, runs=2, population=10, generations=2, seeds=3, jobs=1
    ).data
    rows = {row["method"]: row for row in data["final"]}
    assert len(rows) == 12
    assert [row["method"] for row in data["beyond"][:3]] == ["F2", "F2-fresh", "race (as F2)"]
    assert rows["F2"]["paper's S_r"] == 0.553
    random_walk_scores = Episode("field", "random-walk").run_seeds(range(1000, 1003))
    assert rows["random-walk"]["mean time (s)"] == pytest.approx(random_walk_scores["time"].mean())
    best = Episode("field", tmp_path / "best" / "F2-2.yaml").run_seeds(range(1000, 1003))
    assert data["best"][2]["S_r"] == pytest.approx(best["success"].mean())
    assert "holds" not in [row["here"] for row in data["findings"][:8]]  # two runs prove nothing
