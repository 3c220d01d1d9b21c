"""Finding out why a robot does not answer, and detecting a second host with the same fleet ID."""

import itertools
from collections.abc import Sequence

from plumeswarm.alfath.protocol import COMMAND, IDENTITY, QUERY, REQUEST, RESPONSE, WIRE
from plumeswarm.alfath.robot_proxy import LINK_TIMEOUT_S, RobotProxy

QUERY_PERIOD_S = 1.0


def pack_identify_request(robot_id: int, fleet_id: int) -> bytes:
    """Return the request for the firmware versions and fleet ID of `robot_id` in `fleet_id`."""
    return REQUEST.pack_message(
        sequence=0, id=robot_id, fleet_id=fleet_id, operation=WIRE.OPERATION_IDENTIFY, argument=0
    )


def pack_wildcard_queries(robot_id: int) -> list[bytes]:
    """Return the messages that `robot_id` answers in any fleet, and with any protocol version."""
    return [
        QUERY.pack_message(sequence=0, id=robot_id),
        pack_identify_request(robot_id, WIRE.ANY_FLEET_ID),
    ]


class LinkMonitor:
    """Sets `link_error` and `conflict_time` of the `robots` on one channel."""

    def __init__(self, fleet_id: int, baud: int, robots: Sequence[RobotProxy]) -> None:
        self._fleet_id, self._baud = fleet_id, baud
        self._robots = {robot.id: robot for robot in robots}
        self._queries = itertools.cycle(
            (robot, query) for robot in robots for query in pack_wildcard_queries(robot.id)
        )
        self._query_time: float | None = None

    def format_flash_command(self, robot_id: int) -> str:
        """Return the quoted command that flashes the main board of `robot_id` for this channel."""
        return f"`make flash ID={robot_id} BAUD={self._baud} FLEET_ID={self._fleet_id}`"

    def get_due_query(self, now: float) -> bytes | None:
        """Return a query for a robot that does not answer, if one is due at `now` (s).

        A query replaces one command cycle, so none is due while any robot is armed.
        """
        if self._query_time is None or any(robot.armed for robot in self._robots.values()):
            self._query_time = now
        if abs(now - self._query_time) < QUERY_PERIOD_S:
            return None
        self._query_time = now
        for robot, query in itertools.islice(self._queries, 2 * len(self._robots)):
            if not robot.has_reading_within(LINK_TIMEOUT_S, now):
                return query
        return None

    def on_message(self, message: bytes, now: float) -> None:
        """Inspect a `message` other than a reading, which was received at `now` (s)."""
        command = COMMAND.unpack_message(message[: COMMAND.size])
        if command and (command.version, command.fleet_id) == (
            WIRE.PROTOCOL_VERSION,
            self._fleet_id,
        ):
            for robot in self._robots.values():
                robot.conflict_time = now
        identity, response = IDENTITY.unpack_message(message), RESPONSE.unpack_message(message)
        if identity and identity.version != WIRE.PROTOCOL_VERSION and identity.id in self._robots:
            self._robots[identity.id].link_error = (
                f"its firmware has protocol {identity.version}, expected {WIRE.PROTOCOL_VERSION}: "
                f"reflash its main board with {self.format_flash_command(identity.id)}"
            )
        if response and response.fleet_id != self._fleet_id and response.id in self._robots:
            is_unset = response.fleet_id in (WIRE.NO_FLEET_ID, WIRE.ANY_FLEET_ID)
            self._robots[response.id].link_error = (
                f"a robot with its id has fleet_id {'unset' if is_unset else response.fleet_id}, "
                f"expected {self._fleet_id}: if that is this robot, reflash it with "
                f"{self.format_flash_command(response.id)}"
            )
