import csv
import signal
import subprocess
import sys

from helpers import get_error_message, run_json_command, wait_until

from plumeswarm import Episode, load_scenario

GATED = """
import os
import time
from plumeswarm import strategies as s

started = []

@s.strategy(compiled=False)
def gated(robot):
    if robot.steps == 0:
        print("a strategy may print")
        started.append(True)
        if len(started) == 20 and "GATE" in os.environ:
            open(os.environ["GATE"], "w").close()
            time.sleep(600)
    s.head(robot, -1.0, 0.0)
"""


def test_a_run_that_is_interrupted_and_then_killed_resumes(tmp_path, monkeypatch):
    strategy, gate, out = tmp_path / "gated.py", tmp_path / "gate", tmp_path / "out"
    strategy.write_text(GATED)
    arguments = ["compare", "field", "--strategy", strategy, "--seeds", 300, "--first-seed", 7]
    arguments += ["--set", "task.time_limit=2", "--jobs", 1, "--no-baselines", "--out", out]
    monkeypatch.setenv("GATE", str(gate))
    for number, status in (signal.SIGINT, 130), (signal.SIGKILL, -9):
        command = [sys.executable, "-P", "-m", "plumeswarm", *map(str, arguments)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            wait_until(lambda: gate.exists() or process.poll() is not None, timeout=600)
            process.send_signal(number)
            assert "Traceback" not in process.communicate(timeout=300)[1]
        assert process.returncode == status and not (out / "episodes.csv").exists()
        gate.unlink()

    monkeypatch.delenv("GATE")
    assert run_json_command(*arguments) == [
        {
            "strategy": str(strategy),
            "episodes": 300,
            "success_rate": 0,
            "mean_time": 2,
            "false_declarations": 0,
            "localisation_error": None,
        }
    ]
    with (out / "episodes.csv").open(newline="") as file:
        rows = [(int(row["seed"]), int(row["digest"], 16)) for row in csv.DictReader(file)]
    episode = Episode(load_scenario("field", {"task.time_limit": 2}), strategy)
    assert rows == list(zip(range(7, 307), episode.run_seeds(range(7, 307))["digest"], strict=True))


def test_a_bad_cluster_address_gets_one_line(tmp_path):
    line = get_error_message(
        "compare", "lab", "--cluster", "nope://127.0.0.1:1", "--out", tmp_path / "out"
    )
    assert "cluster nope://" in line and not (tmp_path / "out").exists()
