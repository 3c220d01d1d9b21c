"""Shared by the Al-Fath tests: fleets, and the compiled firmware on an empty floor."""

import contextlib
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import run_command

from plumeswarm.alfath.base_station import BaseStation
from plumeswarm.alfath.fleet import Fleet
from plumeswarm.alfath.rig_clock import ClockServer
from plumeswarm.alfath.standalone_session import StandaloneSession
from plumeswarm.alfath.toolchain import build_rig
from plumeswarm.runtime.safety import SafetyLimits
from plumeswarm.twin import free_space_rig
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.yaml_loader import dump_yaml, validate_model

STEP = 0.01


def require_rig():
    """Return the firmware's build directory. Without a toolchain, skip the test except in CI."""
    try:
        return build_rig()
    except InputError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


def make_fleet_data(count=1, robot=None, **keys):
    robots = [
        {"start": {"x": 1, "y": 1 + n, "heading_deg": 0}, **(robot or {})} for n in range(count)
    ]
    return {"ports": [{"device": "unused"}], "robots": robots} | keys


def make_fleet(*arguments, **keys):
    return validate_model(Fleet, make_fleet_data(*arguments, **keys), "fleet")


def write_fleet_file(directory, *arguments, **keys):
    path = directory / "fleet.yaml"
    path.write_text(dump_yaml(make_fleet_data(*arguments, **keys)))
    return path


def run_command_on_rig(rig, *arguments):
    """Run the CLI against `rig` in lock step, and return the completed process."""
    with contextlib.closing(ClockServer(rig)) as server, ThreadPoolExecutor(1) as executor:
        future = executor.submit(run_command, *arguments, "--port", rig.port)
        while not future.done():
            server.serve_step()
    return future.result()


def make_session(rig, fleet):
    """Return a session for `fleet` on `rig`'s port, whose sleeps advance the simulated time."""
    return StandaloneSession(
        fleet, rig.port, lambda: rig.now, lambda seconds: rig.advance(max(seconds, STEP))
    )


class RequiredRig(free_space_rig.FreeSpaceRig):
    def __init__(self, fleet, seed=0):
        require_rig()
        super().__init__(fleet, seed)

    @contextlib.contextmanager
    def run_in_real_time(self):
        """Advance on a background thread, paced by the wall clock, until the context exits."""
        stop_event, start_time = threading.Event(), time.monotonic() - self.now

        def advance_continuously():
            while not stop_event.wait(max(0, start_time + self.now - time.monotonic())):
                self.advance(0.005)

        thread = threading.Thread(target=advance_continuously)
        thread.start()
        try:
            yield self
        finally:
            stop_event.set()
            thread.join()


class RigWithStation(RequiredRig):
    """A rig with a base station that has already synchronised with its robots."""

    def __init__(self, fleet, limits=None, seed=0):
        super().__init__(fleet, seed)
        self.station = BaseStation(fleet, limits or SafetyLimits(), self.port)
        self.proxy, self.robot = self.station.robots[0], self.robots[0]
        self.run(0.8)

    def run(self, seconds, twist=None, on_step=None):
        """Simulate `seconds`, commanding `twist` (m/s, rad/s) to every robot if it is given."""
        for _ in range(round(seconds / STEP)):
            for proxy in self.station.robots.values() if twist else ():
                proxy.set_command(*twist, self.now)
            self.station.poll_radio(self.now)
            self.advance(STEP)
            if on_step:
                on_step()

    def accelerate_to(self, speed=0.2):
        """Arm, and drive straight until the tracks reach `speed` (m/s)."""
        self.station.set_armed(True)
        self.run(1, (speed, 0))
        assert self.robot.speed == pytest.approx((speed, speed), rel=0.1)
        return self

    def get_problem_text(self, index=0):
        return "; ".join(text for _, text in self.station.robots[index].list_faults(self.now))

    def close(self):
        self.station.close()
        super().close()
