"""The fleet file: ports, robots and their calibration. Angles run anticlockwise from east."""

import cmath
import math
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from plumeswarm.alfath.fleet_id import MAX_FLEET_ID, load_default_fleet_id
from plumeswarm.alfath.protocol import WIRE, SlotSchedule, compute_channel_capacity
from plumeswarm.core.mox_sensor import DATA_SHEETS, MoxDataSheet
from plumeswarm.messages.external_robot import ExternalTopics, TopicName
from plumeswarm.messages.external_robot import StartPose as StartPose
from plumeswarm.scenario import Scenario, load_scenario
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.yaml_loader import Section, read_yaml, validate_model

MAX_ROBOTS = 255
MAX_GUARD_ANGLE_DEG = 60
"""A sonar within this angle of the heading inhibits forward motion near an obstacle."""

Degrees = Annotated[float, Field(ge=-360, le=360)]


def _compute_separation_deg(first_deg: float, second_deg: float) -> float:
    return abs(math.remainder(first_deg - second_deg, 360))


class PortConfig(Section):
    """A serial port, and the radio channel behind it."""

    device: str = Field(min_length=1, description="such as /dev/ttyUSB0 or COM3")
    baud: Literal[9600, 19200, 38400, 57600] = Field(19200, description="as the robots are flashed")
    turnaround: float = Field(0.015, ge=0, le=0.1, description="s that a radio takes to send")


class BodyConfig(Section):
    """The hardware that all the Al-Faths have."""

    sonars_deg: list[Degrees] = Field(
        [0.0], max_length=WIRE.MAX_SONARS, description="from the heading, by I2C address"
    )
    gas_model: Literal["tgs2600", "tgs2620"] = Field("tgs2600", description="both gas sensors")
    load_ohm: float = Field(10e3, ge=100, le=1e7, description="each gas sensor's load resistor")
    max_track_speed: float = Field(0.3, gt=0, le=0.3, description="m/s")
    battery_divider: float = Field(3.0, ge=1, le=20, description="battery volts per ADC volt")
    battery_low: float = Field(6.4, ge=0, le=100, description="V under which there is a warning")
    anemometer_full_scale: float = Field(5.0, gt=0, le=100, description="m/s that give 5 V")

    @property
    def gas_sheet(self) -> MoxDataSheet:
        """The gas sensors' data sheet."""
        return DATA_SHEETS[self.gas_model]

    @property
    def guard_mask(self) -> int:
        """The bit mask of the sonars that face forward."""
        return sum(
            1 << index
            for index, angle_deg in enumerate(self.sonars_deg)
            if _compute_separation_deg(angle_deg, 0) <= MAX_GUARD_ANGLE_DEG
        )

    def find_sonar(self, angle_deg: float) -> int | None:
        """Return the index of the sonar at `angle_deg` from the heading, or None."""
        for index, sonar_deg in enumerate(self.sonars_deg):
            if _compute_separation_deg(sonar_deg, angle_deg) < 0.5:
                return index
        return None

    @model_validator(mode="after")
    def _check_first_sonar(self) -> Self:
        if self.sonars_deg and not self.guard_mask & 1:
            raise ValueError(
                f"sonars_deg: the first must face forward, within {MAX_GUARD_ANGLE_DEG} degrees; "
                f"got {self.sonars_deg[0]:g}"
            )
        return self


class WindSource(Section):
    """The source of `robot_N/wind`."""

    source: Literal["fan", "robot", "topic"] = Field("fan", description="set, on board, or fixed")
    speed: float | None = Field(None, ge=0, le=50, description="fan: m/s; else the scenario's")
    towards_deg: Degrees | None = Field(None, description="fan: the way the air moves; likewise")
    topic: TopicName | None = Field(None, description="topic: that of a fixed anemometer")
    facing_deg: Degrees = Field(0.0, description="topic: its heading, if it reports a bearing")

    def compute_fan_velocity(self, scenario: Scenario) -> tuple[float, float]:
        """Return the fan's wind as (vx, vy), in m/s."""
        speed = scenario.wind.speed if self.speed is None else self.speed
        towards = scenario.wind.towards_deg if self.towards_deg is None else self.towards_deg
        wind = cmath.rect(speed, math.radians(towards))
        return wind.real, wind.imag

    @model_validator(mode="after")
    def _check_source_keys(self) -> Self:
        if self.source == "topic" and self.topic is None:
            raise ValueError("topic: is required with 'source: topic'")
        for key, source in ("topic", "topic"), ("speed", "fan"), ("towards_deg", "fan"):
            if getattr(self, key) is not None and self.source != source:
                raise ValueError(f"{key}: has no effect without 'source: {source}'")
        return self


class RobotConfig(Section):
    """One robot: an Al-Fath, or an external robot if it has `topics`."""

    id: int | None = Field(None, ge=0, lt=WIRE.NO_ID, description="as flashed; else its index")
    port: int = Field(0, ge=0, description="its index in `ports`")
    start: StartPose | None = Field(None, description="needed where no camera sees it")
    ticks_per_metre: list[Annotated[float, Field(ge=100, le=100_000)]] = Field(
        [10_000.0] * 2, min_length=2, max_length=2, description="left and right encoder edges"
    )
    track_width: float = Field(0.2, ge=0.02, le=2, description="m, effective: slip included")
    r0_ohm: list[Annotated[float, Field(ge=1, le=1e9)]] | None = Field(
        None, min_length=2, max_length=2, description="left and right R0; else the data sheet's"
    )
    vane_offset_deg: Degrees = Field(0.0, description="what its vane reads with wind from ahead")
    topics: ExternalTopics | None = Field(None, description="instead of the above, but `start`")

    @model_validator(mode="after")
    def _check_robot_type(self) -> Self:
        if self.topics and (extra_keys := sorted(self.model_fields_set - {"topics", "start"})):
            raise ValueError(f"{extra_keys[0]}: is for an Al-Fath, not a robot with its own topics")
        return self


class Fleet(Section):
    """A team of physical robots. A robot's index in `robots` is the N of `robot_N`."""

    format: Literal[1] = Field(1, description="the version of this format")
    fleet_id: int | None = Field(
        None, ge=1, le=MAX_FLEET_ID, description="as flashed; else this user's default"
    )
    ports: list[PortConfig] = Field([], max_length=MAX_ROBOTS)
    robots: list[RobotConfig] = Field(min_length=1, max_length=MAX_ROBOTS)
    body: BodyConfig = BodyConfig()
    wind: WindSource = WindSource()
    north_deg: Degrees | None = Field(
        None, description="magnetic north in the arena; else learned from `start` or the camera"
    )
    tracker: str | None = Field(None, min_length=1, description="the cameras' file, from this one")
    _origin: Path = PrivateAttr(Path("fleet"))

    @property
    def origin(self) -> Path:
        """The path of the fleet file."""
        return self._origin

    @property
    def tracker_file(self) -> Path | None:
        """The tracker's configuration, if cameras watch the fleet."""
        return self._origin.parent / Path(self.tracker).expanduser() if self.tracker else None

    @property
    def alfaths(self) -> dict[int, RobotConfig]:
        """The robots that the bridge drives, by index."""
        return {index: robot for index, robot in enumerate(self.robots) if robot.topics is None}

    @property
    def channels(self) -> dict[int, list[int]]:
        """The robot indices of each port in use, by ascending port index."""
        alfaths = self.alfaths
        ports = sorted({robot.port for robot in alfaths.values()})
        return {port: [i for i, robot in alfaths.items() if robot.port == port] for port in ports}

    def get_fleet_id(self) -> int:
        """Return the ID that separates this fleet from others on a radio channel."""
        return self.fleet_id or load_default_fleet_id()

    def get_radio_id(self, index: int) -> int:
        """Return the radio address of robot `index`."""
        configured_id = self.robots[index].id
        return index if configured_id is None else configured_id

    def get_r0(self, index: int) -> list[float]:
        """Return R0 (ohm) of the left and right gas sensors of robot `index`."""
        return self.robots[index].r0_ohm or [self.body.gas_sheet.r0_ohm] * 2

    def compute_schedule(self, port_index: int) -> SlotSchedule:
        """Return the time slots in which a port's robots share its channel."""
        port, robot_count = self.ports[port_index], len(self.channels[port_index])
        sonar_count = len(self.body.sonars_deg)
        return SlotSchedule.for_channel(robot_count, sonar_count, port.baud, port.turnaround)

    def apply_guard_distance(self, scenario: Scenario) -> Scenario:
        """Return `scenario` with `robots.standoff` raised to the firmware's guard distance."""
        guard_m = WIRE.GUARD_CM / 100 if self.alfaths and self.body.sonars_deg else 0.0
        return load_scenario(scenario, {"robots.standoff": max(guard_m, scenario.robots.standoff)})

    def check_scenario(self, scenario: Scenario, has_real_gas: bool = True) -> None:
        """Raise `InputError` if these robots cannot run `scenario`.

        `has_real_gas` is false in mixed reality, which does not use the robots' gas sensors.
        """
        origin, robots = scenario.origin, scenario.robots
        if robots.count != len(self.robots):
            raise InputError(
                f"{origin}: robots.count: is {robots.count}, but {self.origin} lists "
                f"{len(self.robots)}"
            )
        for index, robot in enumerate(self.robots):
            if has_real_gas and robot.topics and not robot.topics.gas:
                raise InputError(
                    f"{self.origin}: robots.{index}.topics.gas: is required, except with `mixed`"
                )
        if not self.alfaths:
            return
        if robots.drive != "differential":
            raise InputError(
                f"{origin}: robots.drive: is {robots.drive}; an Al-Fath is differential"
            )
        for angle in scenario.sensors.sonar.angles_deg:
            if self.body.find_sonar(angle) is None:
                raise InputError(
                    f"{origin}: sensors.sonar.angles_deg: {self.origin} has no sonar at {angle:g}"
                )
        clean_air_ppm = self.body.gas_sheet.floor_ppm
        if has_real_gas and scenario.sensors.gas.threshold_ppm <= clean_air_ppm:
            raise InputError(
                f"{origin}: sensors.gas.threshold: must be above {clean_air_ppm:.2f}, which the "
                f"{self.body.gas_model} of {self.origin} reads in clean air"
            )

    @model_validator(mode="after")
    def _check_robot_ids(self) -> Self:
        index_by_address: dict[tuple[int, int], int] = {}
        for index, robot in self.alfaths.items():
            key, radio_id = f"robots.{index}", self.get_radio_id(index)
            if robot.port >= len(self.ports):
                raise ValueError(f"{key}.port: `ports` has no entry {robot.port}, counting from 0")
            if (other := index_by_address.setdefault((robot.port, radio_id), index)) != index:
                raise ValueError(f"{key}.id: robot {other} is {radio_id} on that port")
            if robot.start and robot.start.heading_deg is None and self.north_deg is None:
                raise ValueError(f"{key}.start.heading_deg: is required without north_deg")
        return self

    @model_validator(mode="after")
    def _check_channel_capacity(self) -> Self:
        devices = [port.device for port in self.ports]
        for index, robots in self.channels.items():
            port = self.ports[index]
            if devices.index(port.device) != index:
                raise ValueError(f"ports.{index}.device: {port.device} is listed twice")
            capacity = compute_channel_capacity(
                len(self.body.sonars_deg), port.baud, port.turnaround
            )
            if len(robots) > capacity:
                raise ValueError(
                    f"ports.{index}: has {len(robots)} robots, but {port.baud} baud carries "
                    f"{capacity}; raise the baud rate, or add a port on another channel"
                )
        return self


def load_fleet(path: Path | str) -> Fleet:
    """Return the validated fleet of the YAML file at `path`."""
    fleet = validate_model(Fleet, read_yaml(Path(path)), str(path))
    fleet._origin = Path(path)
    return fleet
