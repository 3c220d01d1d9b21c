"""The wire protocol. Its constants and layouts are parsed from `firmware/protocol.h`."""

import binascii
import math
import re
import struct
from collections import namedtuple
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from cobs import cobs

from plumeswarm.utils.package_data import FIRMWARE

_STRUCT_CODES = {"uint8_t": "B", "int16_t": "h", "uint16_t": "H", "uint32_t": "I"}
_HEADER = (FIRMWARE / "protocol.h").read_text()


def parse_defines(header: str) -> SimpleNamespace:
    """Return the integer constants that the text of a C `header` defines."""
    definitions = re.findall(r"^#define (\w+) (\d\w*)", header, re.MULTILINE)
    return SimpleNamespace(**{name: int(value, 0) for name, value in definitions})


WIRE = parse_defines(_HEADER)

CRC_BYTES, CRC_SEED = 2, 0xFFFF
FRAME_OVERHEAD = CRC_BYTES + 3
FLEET_ID_BYTES = 4
BITS_PER_BYTE = 10
GUARD_INTERVAL_S = 0.002
"""Idle time after each transmission, since the robots' timers have 1 ms resolution."""
MIN_CYCLE_S, MAX_CYCLE_S = 0.05, 0.2


class MessageLayout:
    """The binary layout of one MESSAGE struct in the header."""

    def __init__(self, name: str) -> None:
        body = _HEADER.partition(f"MESSAGE {name} {{")[2].partition("};")[0]
        fields = re.findall(r"^ +(\w+) (\w+);", body, re.MULTILINE)
        self._struct = struct.Struct("<" + "".join(_STRUCT_CODES[c_type] for c_type, _ in fields))
        self._record: Any = namedtuple(name, [field for _, field in fields])  # type: ignore[misc]
        self.size = self._struct.size
        self.message_type = getattr(WIRE, f"TYPE_{name.upper()}", None)

    def pack_message(self, **fields: int) -> bytes:
        """Return the bytes of `fields`, preceded by the version and type if the struct has them."""
        header = (
            {"version": WIRE.PROTOCOL_VERSION, "type": self.message_type}
            if self.message_type
            else {}
        )
        return self._struct.pack(*self._record(**header | fields))

    def unpack_message(self, message: bytes, trailing: int = 0) -> Any:
        """Return the fields of `message`; None unless its type and size (plus `trailing`) match."""
        if len(message) != self.size + trailing:
            return None
        fields = self._record(*self._struct.unpack_from(message))
        return fields if fields.type == self.message_type else None


COMMAND, SETPOINT, READING, QUERY, IDENTITY, REQUEST, RESPONSE = map(
    MessageLayout, ("command", "setpoint", "reading", "query", "identity", "request", "response")
)


def encode_frame(message: bytes) -> bytes:
    """Return the frame of `message`. Its leading zero terminates any preceding noise."""
    crc = binascii.crc_hqx(message, CRC_SEED).to_bytes(CRC_BYTES, "big")
    return b"\0" + cobs.encode(message + crc) + b"\0"


class FrameParser:
    """Extracts messages from a byte stream, and counts the invalid frames.

    With `fleet_id`, a reading is valid only if its CRC also covers that ID.
    """

    MAX_ENCODED_BYTES = WIRE.MAX_MESSAGE + CRC_BYTES + 1

    def __init__(self, fleet_id: int | None = None) -> None:
        prefix = b"" if fleet_id is None else fleet_id.to_bytes(FLEET_ID_BYTES, "little")
        self._crc_seeds = {WIRE.TYPE_READING: binascii.crc_hqx(prefix, CRC_SEED)}
        self.rejected_count = 0
        self._partial_frame = b""

    def parse_bytes(self, data: bytes) -> Iterator[bytes]:
        """Yield the message of each valid frame that `data` completes."""
        *encoded_frames, remainder = (self._partial_frame + data).split(b"\0")
        self._partial_frame = remainder[: self.MAX_ENCODED_BYTES + 1]
        for encoded in filter(None, encoded_frames):
            try:
                body = cobs.decode(encoded) if len(encoded) <= self.MAX_ENCODED_BYTES else b""
            except cobs.DecodeError:
                body = b""
            if len(body) > CRC_BYTES and not binascii.crc_hqx(
                body, self._crc_seeds.get(body[1], CRC_SEED)
            ):
                yield body[:-CRC_BYTES]
            else:
                self.rejected_count += 1


class SlotSchedule(NamedTuple):
    """A channel's time-division schedule: one broadcast, then one slot per robot."""

    broadcast_s: float
    slot_ms: int
    cycle_s: float

    @classmethod
    def for_channel(
        cls, robot_count: int, sonar_count: int, baud: int, turnaround: float
    ) -> "SlotSchedule":
        """Return the shortest collision-free schedule. `turnaround` is the radio's latency, s."""

        def compute_airtime(size: int) -> float:
            return turnaround + (size + FRAME_OVERHEAD) * BITS_PER_BYTE / baud

        broadcast = compute_airtime(COMMAND.size + robot_count * SETPOINT.size)
        slot_ms = math.ceil(
            1000 * (compute_airtime(READING.size + 2 * sonar_count) + GUARD_INTERVAL_S)
        )
        cycle = broadcast + GUARD_INTERVAL_S + robot_count * slot_ms / 1000
        return cls(broadcast, slot_ms, max(cycle, MIN_CYCLE_S))


def compute_channel_capacity(sonar_count: int, baud: int, turnaround: float) -> int:
    """Return the maximum robot count whose cycle, less the fleet ID, is at most MAX_CYCLE_S."""
    max_cycle = MAX_CYCLE_S + FLEET_ID_BYTES * BITS_PER_BYTE / baud + 1e-9  # rounding
    counts = range(1, WIRE.MAX_SETPOINTS + 1)
    return sum(
        SlotSchedule.for_channel(n, sonar_count, baud, turnaround).cycle_s <= max_cycle
        for n in counts
    )
