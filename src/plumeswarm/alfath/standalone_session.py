"""A base station without ROS, for calibrating and checking robots."""

import time
from collections.abc import Callable, Iterator
from typing import Self

from plumeswarm.alfath.base_station import BaseStation
from plumeswarm.alfath.fleet import Fleet
from plumeswarm.alfath.robot_proxy import LINK_TIMEOUT_S, RobotProxy
from plumeswarm.runtime.safety import SafetyLimits
from plumeswarm.utils.errors import HardwareError, InputError

POLL_PERIOD_S = 0.005
CONNECT_TIMEOUT_S = 3.0


class StandaloneSession:
    """A context manager that polls a station by `clock`, and stops every robot on exit."""

    def __init__(
        self,
        fleet: Fleet,
        port: str = "",
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.fleet, self.clock, self.sleep = fleet, clock, sleep
        self.station = BaseStation(fleet, SafetyLimits(), port)

    def iterate_polls(self, duration_s: float) -> Iterator[float]:
        """Poll the radios for `duration_s`, and yield the time (s) after each poll."""
        end_time = self.clock() + duration_s
        while (now := self.clock()) < end_time:
            self.station.poll_radio(now)
            yield now
            self.sleep(POLL_PERIOD_S)

    def poll_for(self, duration_s: float) -> None:
        """Poll the radios for `duration_s`."""
        for _ in self.iterate_polls(duration_s):
            pass

    def wait_for_robot(self, index: int) -> RobotProxy:
        """Return robot `index` once it has sent a reading, or raise `InputError`."""
        if index not in self.station.robots:
            known = ", ".join(map(str, self.station.robots)) or "none"
            raise InputError(f"robot: {self.fleet.origin} has no Al-Fath {index}, only: {known}")
        robot = self.station.robots[index]
        if any(
            robot.has_reading_within(LINK_TIMEOUT_S, now)
            for now in self.iterate_polls(CONNECT_TIMEOUT_S)
        ):
            return robot
        radio = next(channel.radio for channel in self.station.channels if robot in channel.robots)
        cause = radio.error or f"robot_{index} does not answer"
        cause += robot.link_error and f"; {robot.link_error}"
        raise HardwareError(f"{radio.device}: {cause}; run `plumeswarm doctor {self.fleet.origin}`")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.station.close()
