"""`plumeswarm drive` and `stop` as real processes, beside a stand-in robot."""

import json
import os
import pty
import signal

import psutil
import pytest
from helpers import get_error_message
from ros_client import RosClient, StandInRobot

from plumeswarm.runtime.stop_latch import StopLatch

SCENARIO = "{arena: {size: [10, 10]}, sources: [{x: 1, y: 5}], task: {dt: 0.2, time_limit: 3000}}"
HOLDS_THE_GIL = """
import ctypes
from plumeswarm import strategies as s

@s.strategy(compiled=False)
def hang(robot):
    print("the step hangs", flush=True)
    while True:
        ctypes.PyDLL(None).sleep(1000)
"""
LOOPS_COMPILED = """
from plumeswarm import strategies as s

@s.strategy()
def hang(robot):
    print("the step hangs")
    while robot.time < 1e9:
        robot.x += 1.0
"""
DEADLOCKS_IN_C = HOLDS_THE_GIL.replace(
    "while True:", "for mutex in [ctypes.create_string_buffer(64)] * 2:"
).replace("PyDLL(None).sleep(1000)", "CDLL(None).pthread_mutex_lock(mutex)")
LOGS_COMPILES = """
import time
from numba.core import event
from plumeswarm import strategies as s

class CompileLog(event.Listener):
    def on_start(self, event):
        pass

    def on_end(self, event):
        with open(__file__ + ".log", "a") as file:
            print(time.time_ns(), file=file)

event.register("numba:compiler_lock", CompileLog())  # loading from the cache takes it too

@s.strategy()
def go_west(robot):
    s.head(robot, -1.0, 0.0)
"""


@pytest.fixture
def client(graph, probe, tmp_path, monkeypatch):
    """A client in a directory with fleet.yaml and room.yaml, and its own emergency stop."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    monkeypatch.chdir(tmp_path)
    write_fleet(StandInRobot.TOPICS)
    (tmp_path / "room.yaml").write_text(SCENARIO)
    return RosClient(graph, probe)


def write_fleet(topics):
    with open("fleet.yaml", "w") as file:
        json.dump({"robots": [{"topics": dict(topics)}]}, file)


def start_drive(client, *options, **process_options):
    arguments = "drive", "fleet.yaml", "room.yaml", "--no-record", *options
    return client.start_process("-P", "-m", "plumeswarm", *arguments, **process_options)


def wait_for_output(client, process, text):
    client.wait_until(lambda: text in process.read_output() or process.poll() is not None)
    assert text in process.read_output()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_stop_and_signals_work_with_a_hung_strategy(client, probe, tmp_path, signal_number):
    StandInRobot(probe)
    (tmp_path / "hang.py").write_text(HOLDS_THE_GIL)
    with start_drive(client, "--arm", "--strategy", "hang.py") as drive:
        wait_for_output(client, drive, "the step hangs")
        children = psutil.Process(drive.pid).children()
        (controller,) = (child for child in children if "child_process" in child.cmdline()[-1])
        status, output = client.run_command("stop")
        assert (status, output.split()[:2]) == (0, ["Stopped", "/swarm/estop"])
        client.wait_for_state(armed=False, estopped=True)
        drive.send_signal(signal_number)
        status, output = client.wait_for_exit(drive)
    assert status == 130 and "Traceback" not in output
    assert not controller.is_running()


@pytest.mark.parametrize("source", [LOOPS_COMPILED, DEADLOCKS_IN_C], ids=["compiled", "foreign"])
def test_a_signal_ends_a_simulation_with_a_hung_strategy(client, tmp_path, source):
    (tmp_path / "hang.py").write_text(source)
    arguments = "run", "room.yaml", "--ros", "--strategy", "hang.py", "--set", "robots.count=2"
    with client.start_process("-P", "-m", "plumeswarm", *arguments) as process:
        wait_for_output(client, process, "the step hangs")
        process.send_signal(signal.SIGINT)
        status, output = client.wait_for_exit(process)
    assert status == 130 and "Traceback" not in output and "FATAL" not in output


def test_a_stop_outlasts_a_restart_and_only_a_new_enter_arms(client, probe):
    robot, (keyboard, terminal) = StandInRobot(probe), pty.openpty()
    StopLatch().write_stop()
    assert "stop --release" in get_error_message("drive", "fleet.yaml", "room.yaml", "--arm")
    with start_drive(client, "--strategy", "surge-cast", stdin=terminal) as drive:
        wait_for_output(client, drive, "the emergency stop is latched")
        assert not client.set_armed().success
        os.write(keyboard, b"\n")
        assert client.run_command("stop", "--release")[0] == 0
        wait_for_output(client, drive, "Press Enter")
        client.subscribe_topics("robot_0/pose")
        poses = client.received["robot_0/pose"]
        client.wait_until(lambda: poses)
        pose_count = len(poses)
        client.wait_until(lambda: len(poses) > pose_count + 5)
        assert robot.speeds == [] and "the search begins" not in drive.read_output()
        os.write(keyboard, b"\n")
        client.wait_until(lambda: robot.speed > 0)
        drive.send_signal(signal.SIGHUP)  # as when the terminal is closed
        assert client.wait_for_exit(drive)[0] == 130
    client.wait_until(lambda: robot.speed == 0)
    os.close(keyboard)
    os.close(terminal)


def test_a_mixed_run_compiles_before_arming_and_leaves_the_map_topic_alone(client, probe, tmp_path):
    robot = StandInRobot(probe)
    write_fleet({name: topic for name, topic in robot.TOPICS.items() if name != "gas"})
    (tmp_path / "west.py").write_text(LOGS_COMPILES)
    client.subscribe_topics("run/info", "map")
    with start_drive(client, "--arm", "--mixed", "--strategy", "west.py") as drive:
        wait_for_output(client, drive, "the search begins")
        client.wait_until(lambda: sum(speed > 0 for speed in robot.speeds) > 20)
        assert probe.count_publishers("arena_map") == 1 and not client.received["map"]
        drive.terminate()
        client.wait_for_exit(drive)
    start_ns = json.loads(client.received["run/info"][-1].data)["start_ns"]
    assert max(map(int, (tmp_path / "west.py.log").read_text().split())) < start_ns


def test_a_strategy_that_raises_ends_the_run_with_one_message(client, probe, tmp_path):
    StandInRobot(probe)
    (tmp_path / "bad.py").write_text(HOLDS_THE_GIL.replace("print(", "int("))
    with start_drive(client, "--arm", "--strategy", "bad.py") as drive:
        status, output = client.wait_for_exit(drive)
    assert status == 2 and "Traceback" not in output
    assert "bad.py: line 7: TypeError" in output.splitlines()[-1]
