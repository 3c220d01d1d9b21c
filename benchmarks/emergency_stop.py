"""Wall time from starting `plumeswarm stop` until every motor is off and every track is at rest.

`drive` runs three Al-Faths on the compiled firmware. Two turn on the spot at full speed, and the
third's strategy hangs in a busy loop. Usage: emergency_stop.py [BUSY_PROCESS_COUNT ...]
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import rclpy
from std_srvs.srv import SetBool

from plumeswarm.alfath.fleet import load_fleet
from plumeswarm.ros.environment import require_ros, reserve_free_domain
from plumeswarm.twin.free_space_rig import FreeSpaceRig

TRIAL_COUNT, OBSERVATION_S, TIMEOUT_S = 10, 1.0, 600
COMMAND = [sys.executable, "-P", "-m", "plumeswarm"]
STARTS = [{"start": {"x": 5, "y": 2 + 3 * index, "heading_deg": 0}} for index in range(3)]
SCENARIO = {
    "arena": {"size": [10, 10]},
    "sources": [{"x": 1, "y": 1}],
    "robots": {"count": 3, "max_turn_rate": 3},
    "task": {"dt": 0.2, "time_limit": 3000},
}
STRATEGY = """
from plumeswarm import strategies as s

@s.strategy()
def turn_or_hang(robot):
    while robot.id == 2 and robot.time < 1e9:
        robot.x += 1.0
    s.drive(robot, 0.0, 3.0)
"""


class ObservedRig(FreeSpaceRig):
    """Records the last wall time at which a motor was powered, and at which a track moved."""

    powered_time = moving_time = 0.0

    @contextlib.contextmanager
    def run_in_real_time(self):
        has_ended, start_time = threading.Event(), time.monotonic() - self.now

        def advance_continuously():
            while not has_ended.wait(max(0, start_time + self.now - time.monotonic())):
                self.advance(0.005)
                if any(any(robot.duty) for robot in self.robots.values()):
                    self.powered_time = time.monotonic()
                if any(any(robot.speed) for robot in self.robots.values()):
                    self.moving_time = time.monotonic()

        thread = threading.Thread(target=advance_continuously)
        thread.start()
        try:
            yield
        finally:
            has_ended.set()
            thread.join()


@contextlib.contextmanager
def start_process(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def measure_stop(rig, node, arm_client):
    """Return the seconds until the motors are off, the tracks rest, and the command exits."""
    rclpy.spin_until_future_complete(node, arm_client.call_async(SetBool.Request(data=True)))
    wait_until(lambda: all(rig.robots[index].speed[1] > 0.25 for index in (0, 1)))
    start_time = time.monotonic()
    subprocess.run([*COMMAND, "stop"], check=True, stdout=subprocess.DEVNULL)
    exit_time = time.monotonic()
    time.sleep(OBSERVATION_S)
    end_times = rig.powered_time, rig.moving_time, exit_time
    subprocess.run([*COMMAND, "stop", "--release"], check=True, stdout=subprocess.DEVNULL)
    return [end_time - start_time for end_time in end_times]


def print_latencies(rig, node, arm_client, busy_count):
    with contextlib.ExitStack() as stack:
        for _ in range(busy_count):
            stack.enter_context(start_process(sys.executable, "-c", "while True: pass"))
        trials = [measure_stop(rig, node, arm_client) for _ in range(TRIAL_COUNT)]
    print(f"{busy_count} busy processes and a hung strategy, {TRIAL_COUNT} trials:")
    labels = "motors off", "tracks at rest", "command exits"
    for label, values in zip(labels, zip(*trials, strict=True), strict=True):
        print(f"  {label}: median {statistics.median(values):.2f} s, max {max(values):.2f} s")


require_ros()
with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
    os.environ |= {"XDG_STATE_HOME": directory, "XDG_CONFIG_HOME": directory}
    os.environ.pop("ROS_DOMAIN_ID", None)
    domain, fleet = reserve_free_domain(), {"ports": [{"device": "radio"}], "robots": STARTS}
    Path("fleet.yaml").write_text(json.dumps(fleet))
    Path("room.yaml").write_text(json.dumps(SCENARIO))
    Path("hang.py").write_text(STRATEGY)
    rclpy.init(domain_id=domain)
    node = rclpy.create_node("benchmark")
    client = node.create_client(SetBool, "swarm/arm")
    drive = *COMMAND, "drive", "fleet.yaml", "room.yaml", "--strategy", "hang.py", "--no-record"
    environment = os.environ | {"ROS_DOMAIN_ID": str(domain)}
    with ObservedRig(load_fleet("fleet.yaml")) as rig, rig.run_in_real_time():
        Path("radio").symlink_to(rig.port)
        with start_process(
            *drive, env=environment, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ):
            assert client.wait_for_service(TIMEOUT_S), "drive did not start"
            for count in map(int, sys.argv[1:] or [0, 8]):
                print_latencies(rig, node, client, count)
    rclpy.shutdown()
