import signal
import subprocess
import sys

import pytest
from helpers import get_error_message, make_regions_at, make_room, run_command

from plumeswarm import InputError, load_scenario, load_strategy, run
from plumeswarm.experiments import batch
from plumeswarm.experiments.executor import open_pool
from plumeswarm.experiments.tuning import Tuner, get_tunable_ranges
from plumeswarm.experiments.tuning_session import tune
from plumeswarm.reproductions.jatmiko.experiments import COMBINATIONS
from plumeswarm.strategies.registry import TUNED_VALUES_FILE, load_untuned_strategy, save_strategy
from plumeswarm.utils.yaml_loader import dump_yaml, read_yaml

AIM = """
from plumeswarm import strategies as s

class Aim(s.Parameters):
    knob: float = s.tunable(0.0, 0.0, 1.0, "full speed at 0.7")
    idle: int = s.tunable(3, 1, 9, "unused")

@s.strategy(params=Aim)
def aim(robot, params):
    s.move(robot, -robot.max_speed * (1.0 - abs(params.knob - 0.7)), 0.0)
"""
CORRIDOR = make_room(
    sources=make_regions_at((2, 5)),
    robots={"start": make_regions_at((8.5, 5)), "drive": "omni"},
    task__time_limit=200,
)


@pytest.fixture
def aim(tmp_path):
    (tmp_path / "aim.py").write_text(AIM)
    return tmp_path / "aim.py"


def test_tune_finds_a_known_optimum_and_saves_a_usable_file(aim, tmp_path):
    (tmp_path / "corridor.yaml").write_text(dump_yaml(CORRIDOR.model_dump(mode="json")))
    arguments = "tune", "corridor.yaml", "--strategy", "aim.py", "--out", "found/best.yaml"
    process = run_command(*arguments, "--trials", 25, "--seeds", 2, cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    best = load_strategy(tmp_path / "found" / "best.yaml")
    assert (best.params.knob, best.params.idle) == (pytest.approx(0.7, abs=0.06), 3)
    assert run(CORRIDOR, best).time < 0.35 * run(CORRIDOR, aim).time
    assert "never overwritten" in get_error_message(*arguments, cwd=tmp_path)


@pytest.fixture
def executed_seeds(monkeypatch):
    """The seed of each episode that a worker thread has run."""
    seeds, run_job = [], batch._run_job
    monkeypatch.setattr(batch, "_run_job", lambda job: seeds.extend(job[2]) or run_job(job))
    return seeds


def test_the_search_prunes_keeps_below_seed_1000_and_ignores_the_worker_count(executed_seeds):
    strategy, results = load_untuned_strategy("surge-cast"), []
    for jobs in 1, 2:
        executed_seeds.clear()
        with open_pool(jobs) as pool:
            tuner = Tuner(pool, [load_scenario("field")], [strategy], 18)
            tuner.run_search(get_tunable_ranges(strategy), 16, 0, lambda: None)
            search_seeds = executed_seeds.copy()
            results.append(tuner.validate_best())
        assert len(search_seeds) < 0.6 * 16 * 18
        assert max(executed_seeds) < 1000
        assert not set(search_seeds) & set(executed_seeds[len(search_seeds) :])
    assert results[0] == results[1]


KILLED_SEARCH = """
import os, sys
from plumeswarm.experiments import tuning, tuning_session

run_trial = tuning.Tuner._run_trial

def run_trial_or_signal(self, trial, values):
    if trial.number == 10:
        os.kill(os.getpid(), int(sys.argv[1]))
    return run_trial(self, trial, values)

tuning.Tuner._run_trial = run_trial_or_signal
tuning_session.tune(["field", "lab"], "surge-cast", 12, 3, jobs=1, out=sys.argv[2])
"""


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_search_resumes_to_the_same_file(signal_number, tmp_path, executed_seeds):
    arguments, out = (["field", "lab"], "surge-cast", 12, 3), tmp_path / "resumed.yaml"
    expected = tune(*arguments, out=tmp_path / "whole.yaml")
    whole_count = len(executed_seeds)
    command = [sys.executable, "-c", KILLED_SEARCH, str(int(signal_number)), out]
    assert subprocess.run(command, capture_output=True).returncode == -signal_number
    assert out.exists() == (signal_number == signal.SIGINT)
    with pytest.raises(InputError, match=r"another experiment.*radio.loss"):
        tune(*arguments, overrides={"radio.loss": 0.5}, out=out)
    executed_seeds.clear()
    assert tune(*arguments, out=out) == expected
    assert len(executed_seeds) < 0.4 * whole_count
    assert out.read_text() == (tmp_path / "whole.yaml").read_text()
    assert load_strategy(out).params == expected.strategy.params
    assert sorted(path.name for path in tmp_path.iterdir()) == ["resumed.yaml", "whole.yaml"]


def test_only_declared_ranges_are_searched(aim):
    with pytest.raises(InputError, match="did you mean 'knob'"):
        get_tunable_ranges(load_strategy(aim), ["nob"])


def test_a_saved_file_can_be_tuned_again(aim, tmp_path):
    first, second = tmp_path / "a" / "first.yaml", tmp_path / "second.yaml"
    first.parent.mkdir()
    save_strategy(first, str(aim), load_strategy(aim).configured({"knob": 1e-5}))
    save_strategy(second, str(first), load_strategy(first).configured({"idle": 5}))
    assert read_yaml(second) == {"format": 1, "name": "aim.py", "knob": 1e-5, "idle": 5}


def test_shipped_values_are_applied_and_lie_in_the_declared_ranges():
    shipped = read_yaml(TUNED_VALUES_FILE)["strategies"]
    for name, values in shipped.items():
        ranges, params = get_tunable_ranges(load_untuned_strategy(name)), load_strategy(name).params
        for key, value in values.items():
            assert ranges[key].low <= value == getattr(params, key) <= ranges[key].high


def test_table_2_differs_in_switches_alone():
    constants = [
        {k: v for k, v in load_strategy(name).params if not isinstance(v, bool)}
        for name in COMBINATIONS
    ]
    assert constants == [constants[0]] * 8
    assert load_strategy("niche-pso").params == load_strategy("jatmiko-4").params
