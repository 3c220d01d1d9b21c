"""A bring-up by the commands that `practise` prints."""

import contextlib
import re
import signal
import subprocess
import sys
import time

import pytest
from helpers import run_command
from rigs import require_rig

from plumeswarm.alfath.fleet import load_fleet
from plumeswarm.twin.calibration_sandbox import TRUE_CALIBRATION

TIMEOUT_S = 600
SUSPENSION_S = 1.5
"""Longer than every timeout of the firmware and the link."""


@contextlib.contextmanager
def start_command(*arguments, **options):
    command = [sys.executable, "-P", "-m", "plumeswarm", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def suspend_process(process):
    process.send_signal(signal.SIGSTOP)
    time.sleep(SUSPENSION_S)
    process.send_signal(signal.SIGCONT)


def test_the_calibrations_recover_the_true_parameters_despite_scheduling_delays(tmp_path):
    require_rig()
    with start_command("practise", tmp_path) as sandbox:
        _, camera, colours, gas, wheels, *_ = [sandbox.stdout.readline() for _ in range(8)]
        for line in camera, colours, f"{gas} --seconds 2":
            process = run_command(*line.split()[1:], cwd=tmp_path, timeout=TIMEOUT_S)
            assert process.returncode == 0, process.stderr
        arguments = *wheels.split()[1:], "--distance", 0.3
        with start_command(*arguments, cwd=tmp_path, stdin=subprocess.PIPE) as calibration:
            print("y", file=calibration.stdin, flush=True)
            for answer_count in 1, 2:
                distances = re.findall(r"(\S+) m ", sandbox.stdout.readline())
                print(*distances[:answer_count], sep="\n", file=calibration.stdin, flush=True)
            for process in sandbox, calibration, sandbox:
                time.sleep(1)  # into the final turn, which lasts 10 s of simulated time
                suspend_process(process)
            assert calibration.wait(TIMEOUT_S) == 0
        sandbox.send_signal(signal.SIGINT)
        assert sandbox.wait(TIMEOUT_S) == 0
    fleet = load_fleet(tmp_path / "fleet.yaml")
    assert fleet.tracker_file.exists()
    for key, value in TRUE_CALIBRATION[0].items():
        assert getattr(fleet.robots[0], key) == pytest.approx(value, rel=0.02)
