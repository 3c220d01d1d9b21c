"""Messages that are built directly as CDR bytes, for the topics that are sent on every step.

Building and serialising a message's objects costs about ten times as much as filling in a template.
"""

import math
import re
import struct
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from plumeswarm.messages.topics import EncodedMessage, Message, serialise_message

POSE_STRUCT = struct.Struct("<2d24x2d")  # x and y, and the quaternion's z and w
_STAMP = struct.Struct("<iI")
_STAMP_OFFSET = 4  # after the encapsulation header


def pack_stamp(time_ns: int) -> bytes:
    """Return `time_ns` as the CDR bytes of a builtin_interfaces/Time."""
    return _STAMP.pack(*divmod(time_ns, 10**9))


def pack_poses(poses: Iterable[Sequence[float]]) -> bytes:
    """Return each x, y (m) and heading (rad) as the CDR bytes of a level Pose or Transform."""
    return b"".join(
        [POSE_STRUCT.pack(x, y, math.sin(yaw / 2), math.cos(yaw / 2)) for x, y, yaw in poses]
    )


class MessageTemplate:
    """Stamped messages that differ from `prototype` only in the stamp and their last bytes.

    `tail_format` is the `struct` format of those bytes. The typestore lays out the rest.
    """

    def __init__(self, prototype: Message, tail_format: str) -> None:
        data, self._tail = serialise_message(prototype), struct.Struct(f"<{tail_format}")
        self._message_type, self._encapsulation = prototype.__msgtype__, data[:_STAMP_OFFSET]
        self._middle = data[_STAMP_OFFSET + _STAMP.size : len(data) - self._tail.size]

    def fill_message(self, time_ns: int, *tail_values: Any) -> Message:
        """Return the message that is stamped `time_ns` and ends with `tail_values`."""
        parts = (
            self._encapsulation,
            pack_stamp(time_ns),
            self._middle,
            self._tail.pack(*tail_values),
        )
        return EncodedMessage(self._message_type, b"".join(parts))


class TransformsTemplate:
    """TFMessages that differ from `prototype` only in their stamps and in some planar transforms.

    Every transform of `prototype` is stamped `PROTOTYPE_STAMP_NS`, which marks where each starts.
    """

    PROTOTYPE_STAMP_NS = 0x7EDCBA98 * 10**9 + 0x1A2B3C4D

    def __init__(self, prototype: Message, variable_indices: Sequence[int]) -> None:
        data, self._message_type = serialise_message(prototype), prototype.__msgtype__
        marker = re.escape(pack_stamp(self.PROTOTYPE_STAMP_NS))
        starts = np.array([match.start() for match in re.finditer(marker, data)])
        ends = np.append(starts[1:], len(data))[list(variable_indices)]
        self._stamp_offsets = starts[:, None] + np.arange(_STAMP.size)
        self._pose_offsets = (ends[:, None] + np.arange(-POSE_STRUCT.size, 0)).ravel()
        self._buffer = np.frombuffer(data, np.uint8).copy()

    def fill_message(self, time_ns: int, poses: Iterable[Sequence[float]]) -> Message:
        """Return the message at `time_ns`, with an x, y and heading per variable transform."""
        self._buffer[self._stamp_offsets] = np.frombuffer(pack_stamp(time_ns), np.uint8)
        self._buffer[self._pose_offsets] = np.frombuffer(pack_poses(poses), np.uint8)
        return EncodedMessage(self._message_type, self._buffer.tobytes())
