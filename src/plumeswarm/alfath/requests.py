"""Request-response exchanges with one robot, outside the command cycle."""

from collections.abc import Callable
from typing import Any

from plumeswarm.alfath.base_station import RadioChannel
from plumeswarm.alfath.protocol import REQUEST, RESPONSE, WIRE, MessageLayout
from plumeswarm.alfath.standalone_session import POLL_PERIOD_S, StandaloneSession
from plumeswarm.utils.errors import HardwareError, InputError

ATTEMPT_COUNT = 3
RESPONSE_TIMEOUT_S, SONAR_TIMEOUT_S = 0.3, 1.0
SONAR_SEQUENCE = 1
"""Distinguishes the response to an address change from those to identify requests, which use 0."""
SRF08_ADDRESS_COUNT, SRF08_FIRST_ADDRESS = 16, 0xE0


def send_request(
    session: StandaloneSession,
    channel: RadioChannel,
    request: bytes,
    layout: MessageLayout,
    is_match: Callable[[Any], bool],
    timeout: float = RESPONSE_TIMEOUT_S,
) -> Any:
    """Return the fields of the first matching reply, or None if each attempt times out (s)."""
    for _ in range(ATTEMPT_COUNT):
        channel.radio.send_messages(request)
        deadline = session.clock() + timeout
        while (now := session.clock()) < deadline:
            for message in channel.radio.receive_messages(now):
                channel.monitor.on_message(message, now)
                if (reply := layout.unpack_message(message)) and is_match(reply):
                    return reply
            session.sleep(POLL_PERIOD_S)
    return None


def format_sonar_address(sonar_index: int) -> str:
    """Return the I2C address of sonar `sonar_index` in the data sheet's 8-bit notation."""
    return f"0x{SRF08_FIRST_ADDRESS + 2 * sonar_index:X}"


def set_sonar_address(session: StandaloneSession, robot_index: int, sonar_index: int) -> None:
    """Give the only SRF08 on a robot's bus the address of `sonar_index`, and verify it."""
    if not 0 <= sonar_index < WIRE.MAX_SONARS:
        raise InputError(f"sonar_index: must be from 0 to {WIRE.MAX_SONARS - 1}, got {sonar_index}")
    robot = session.wait_for_robot(robot_index)
    channel = next(channel for channel in session.station.channels if robot in channel.robots)
    session.sleep(channel.schedule.cycle_s)  # until the other robots' slots have passed
    header = {"sequence": SONAR_SEQUENCE, "id": robot.id, "fleet_id": channel.fleet_id}
    request = REQUEST.pack_message(
        **header, operation=WIRE.OPERATION_SET_SONAR_ADDRESS, argument=sonar_index
    )

    def is_match(reply: Any) -> bool:
        return header.items() <= reply._asdict().items()

    response = send_request(session, channel, request, RESPONSE, is_match, SONAR_TIMEOUT_S)
    if response is None:
        raise HardwareError(f"robot_{robot_index}: did not confirm the address change; repeat it")
    if response.sonar_mask != 1 << sonar_index:
        indices = [k for k in range(SRF08_ADDRESS_COUNT) if response.sonar_mask >> k & 1]
        hint = "power-cycle it and repeat" if len(indices) == 1 else "connect exactly one"
        raise HardwareError(
            f"robot_{robot_index}: expected one sonar at {format_sonar_address(sonar_index)}, "
            f"found {', '.join(map(format_sonar_address, indices)) or 'none'}; {hint}"
        )
