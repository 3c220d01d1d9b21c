"""The `doctor` checks of ports and robots. They arm no robot."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from plumeswarm.alfath.base_station import RadioChannel
from plumeswarm.alfath.link_monitor import pack_identify_request, pack_wildcard_queries
from plumeswarm.alfath.protocol import IDENTITY, RESPONSE, WIRE
from plumeswarm.alfath.requests import send_request
from plumeswarm.alfath.robot_proxy import RobotProxy
from plumeswarm.alfath.standalone_session import StandaloneSession
from plumeswarm.messages.primitives import ERROR, OK, WARN

LINK_TEST_S = 2.0
MIN_RESPONSE_RATE = 0.5
EXPECTED_VERSIONS = WIRE.FIRMWARE_VERSION, WIRE.TRACK_FIRMWARE_VERSION, WIRE.TRACK_FIRMWARE_VERSION


class DiagnosticResult(NamedTuple):
    """One line of the report."""

    level: int
    subject: str
    text: str


def _query_any_fleet(session: StandaloneSession, channel: RadioChannel, robot_id: int) -> bool:
    """Return whether a robot of any fleet has `robot_id`. The link monitor sees its replies."""
    queries = zip(pack_wildcard_queries(robot_id), (IDENTITY, RESPONSE), strict=True)
    replies = [
        send_request(session, channel, query, layout, lambda reply: reply.id == robot_id)
        for query, layout in queries
    ]
    return any(replies)


def _get_port_hint(device: Path) -> str:
    if not device.exists():
        return "; plug it in, or correct `device`: `plumeswarm doctor` lists the ports"
    if not os.access(device, os.R_OK | os.W_OK):
        return f"; join its group (`sudo usermod -aG {device.group()} $USER`) and log in again"
    return ""


def _check_firmware(
    session: StandaloneSession, channel: RadioChannel, robot: RobotProxy
) -> tuple[int, str]:
    def is_match(reply: Any) -> bool:
        return (reply.id, reply.fleet_id) == (robot.id, channel.fleet_id)

    request = pack_identify_request(robot.id, channel.fleet_id)
    if (response := send_request(session, channel, request, RESPONSE, is_match)) is None:
        _query_any_fleet(session, channel, robot.id)
        flash_command = channel.monitor.format_flash_command(robot.id)
        cause = robot.link_error or f"check its power, its radio's channel and {flash_command}"
        return ERROR, f"no answer; {cause}"
    versions = response.firmware, response.left_firmware, response.right_firmware
    text = f"firmware {'/'.join(str(version or 'none') for version in versions)} (main/left/right)"
    if versions == EXPECTED_VERSIONS:
        return OK, text
    return WARN, f"{text}; this release has {'/'.join(map(str, EXPECTED_VERSIONS))}"


def _check_channel(session: StandaloneSession, channel: RadioChannel) -> Iterator[DiagnosticResult]:
    radio = channel.radio
    radio.receive_messages(session.clock())
    if radio.error:
        hint = _get_port_hint(Path(radio.device))
        yield DiagnosticResult(ERROR, radio.device, radio.error + hint)
        return
    settings = f"{radio.baud} baud, {1 / channel.schedule.cycle_s:.1f} cycles a second"
    yield DiagnosticResult(OK, radio.device, f"open at {settings}, fleet_id {channel.fleet_id}")
    results = [_check_firmware(session, channel, robot) for robot in channel.robots]
    for robot, (level, text) in zip(channel.robots, results, strict=True):
        yield DiagnosticResult(level, f"robot_{robot.index}", text)
    has_error = any(level == ERROR for level, _ in results)
    if has_error and _query_any_fleet(session, channel, WIRE.NO_ID):
        yield DiagnosticResult(ERROR, radio.device, "a robot here has no id: `make flash ID=...`")


def _check_robot(
    session: StandaloneSession, channel: RadioChannel, robot: RobotProxy
) -> Iterator[tuple[int, str]]:
    rate = min(1.0, (len(robot.reading_times) - 1) / max(1, channel.broadcast_count - 1))
    yield WARN if rate < MIN_RESPONSE_RATE else OK, f"answered {rate:.0%} of commands"
    ohms = " and ".join(f"{rs / 1000:.1f}" if rs else "?" for rs in robot.resistances)
    ranges = ", ".join(f"{metres:.2f}" for metres in robot.ranges) or "none"
    bearing = "?" if robot.reading.compass == WIRE.NO_VALUE else robot.reading.compass / 10
    volts = robot.battery_voltage
    yield OK, f"{volts:.2f} V; Rs {ohms} kOhm; compass {bearing} deg; sonars {ranges} m"
    yield from robot.list_faults(session.clock())
    for key, subcommand in ("r0_ohm", "gas"), ("ticks_per_metre", "wheels"):
        if key not in robot.config.model_fields_set:
            yield WARN, f"has no {key}: run `plumeswarm calibrate {subcommand}`"
    if not (robot.config.start or session.fleet.tracker):
        yield WARN, "will have no pose: give it a `start`, or the fleet a `tracker`"


def diagnose_fleet(session: StandaloneSession) -> Iterator[DiagnosticResult]:
    """Yield the results for each port and firmware, then for each answering robot's sensors."""
    channels = session.station.channels
    for channel in channels:
        yield from _check_channel(session, channel)
    if any(not channel.radio.error for channel in channels):
        session.poll_for(LINK_TEST_S)
    for channel in channels:
        for robot in channel.robots:
            if robot.reading:
                for level, text in _check_robot(session, channel, robot):
                    yield DiagnosticResult(level, f"robot_{robot.index}", text)
