"""The `robots` and `radio` sections."""

from typing import Literal

from pydantic import Field

from plumeswarm.scenario.schema.regions import Region
from plumeswarm.utils import limits
from plumeswarm.utils.yaml_loader import Section


class RobotFailure(Section):
    """A robot that stops moving and transmitting."""

    robot: int = Field(ge=0, description="its index, from 0")
    at: float = Field(ge=0, description="s")


class RobotsConfig(Section):
    """The team. All robots have the same body."""

    count: int = Field(1, ge=1, le=limits.MAX_ROBOTS, description="robots in the team")
    drive: Literal["differential", "omni"] = Field("differential", description="the kinematics")
    radius: float = Field(0.15, ge=0.005, le=10, description="m")
    max_speed: float = Field(0.2, gt=0, le=30, description="m/s")
    max_turn_rate: float = Field(1.0, gt=0, le=30, description="rad/s")
    max_acceleration: float | None = Field(None, gt=0, description="m/s^2; unlimited if absent")
    max_turn_acceleration: float | None = Field(None, gt=0, description="rad/s^2, likewise")
    standoff: float = Field(0.0, ge=0, le=10, description="m of extra clearance from walls")
    start: list[Region] = Field(
        [], description="robot i of seed s starts in region (s + i) mod n; anywhere if absent"
    )
    external: list[int] = Field([], description="under ROS, robots that your own nodes drive")
    failures: list[RobotFailure] = Field([], description="robots that fail during the episode")


class RadioConfig(Section):
    """The channel that carries beacons."""

    range: float | None = Field(None, ge=0, description="m; unlimited if absent")
    loss: float = Field(0.0, ge=0, le=1, description="probability that a receiver misses a beacon")
    delay: float = Field(0.0, ge=0, description="s, in addition to the latency of one step")
