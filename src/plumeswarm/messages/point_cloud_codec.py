"""A CDR codec for PointCloud2 that encodes and decodes each list of fields only once.

Beacons have about 30 fields and are sent on every step, and the generic codec spends nearly all its
time on that constant list. It is 4-byte aligned, so its bytes are identical in every message.
"""

import struct
from typing import Any

import numpy as np
from rosbags.typesys.store import Typestore

POINT_CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
LITTLE_ENDIAN = b"\0\1\0\0"
MAX_LAYOUTS = 32

_PREFIX = struct.Struct("<4siII")  # encapsulation, stamp and length of frame_id
_SHAPE = struct.Struct("<II")
_STEPS = struct.Struct("<III")  # point_step, row_step and the length of the data


class PointCloudCodec:
    """Caches each layout from the typestore's encoding of the first message that has it."""

    def __init__(self, typestore: Typestore) -> None:
        self._typestore = typestore
        self._classes: list[Any] = [
            typestore.types[message_type]
            for message_type in (
                POINT_CLOUD_TYPE,
                "std_msgs/msg/Header",
                "builtin_interfaces/msg/Time",
            )
        ]
        self._layouts: dict[int, tuple[bytes, list[Any]]] = {}

    def _cache_layout(self, cloud: Any, data: bytes) -> None:
        if len(self._layouts) < MAX_LAYOUTS and not cloud.is_bigendian:
            layout_offset = _get_header_end(data) + _SHAPE.size
            layout = data[layout_offset : -1 - len(cloud.data) - _STEPS.size]
            self._layouts[id(cloud.fields)] = layout, cloud.fields

    def encode_message(self, cloud: Any) -> bytes:
        """Return the CDR bytes of `cloud`."""
        if (cached_layout := self._layouts.get(id(cloud.fields))) is None:
            data = bytes(self._typestore.serialize_cdr(cloud, POINT_CLOUD_TYPE))
            self._cache_layout(cloud, data)
            return data
        stamp, frame = cloud.header.stamp, cloud.header.frame_id.encode() + b"\0"
        parts = (
            _PREFIX.pack(LITTLE_ENDIAN, stamp.sec, stamp.nanosec, len(frame)),
            frame + bytes(-len(frame) % 4),
            _SHAPE.pack(cloud.height, cloud.width),
            cached_layout[0],
            _STEPS.pack(cloud.point_step, cloud.row_step, len(cloud.data)),
            cloud.data,
            bytes([cloud.is_dense]),
        )
        return b"".join(parts)

    def decode_message(self, data: bytes) -> Any:
        """Return the PointCloud2 in `data`. The typestore decodes unknown or malformed layouts."""
        data = bytes(data)
        if len(data) > _PREFIX.size and data[:2] == LITTLE_ENDIAN[:2]:
            shape_offset = _get_header_end(data)
            for layout, fields in tuple(self._layouts.values()):
                steps_offset = shape_offset + _SHAPE.size + len(layout)
                if data.startswith(layout, shape_offset + _SHAPE.size) and steps_offset + 12 < len(
                    data
                ):
                    if cloud := self._decode_cached_layout(
                        data, shape_offset, fields, steps_offset
                    ):
                        return cloud
                    return self._typestore.deserialize_cdr(data, POINT_CLOUD_TYPE)
        cloud = self._typestore.deserialize_cdr(data, POINT_CLOUD_TYPE)
        if data[:2] == LITTLE_ENDIAN[:2]:
            self._cache_layout(cloud, bytes(self._typestore.serialize_cdr(cloud, POINT_CLOUD_TYPE)))
        return cloud

    def _decode_cached_layout(
        self, data: bytes, shape_offset: int, fields: list[Any], steps_offset: int
    ) -> Any:
        *steps, data_size = _STEPS.unpack_from(data, steps_offset)
        data_offset = steps_offset + _STEPS.size
        if not 0 < len(data) - data_offset - data_size <= 4:
            return None
        (cloud_class, header_class, time_class), (_, *stamp, frame_length) = (
            self._classes,
            _PREFIX.unpack_from(data),
        )
        cloud_header = header_class(
            time_class(*stamp), data[_PREFIX.size : _PREFIX.size + frame_length - 1].decode()
        )
        shape, points = (
            _SHAPE.unpack_from(data, shape_offset),
            np.frombuffer(data, "u1", data_size, data_offset),
        )
        return cloud_class(
            cloud_header, *shape, fields, False, *steps, points, bool(data[data_offset + data_size])
        )


def _get_header_end(data: bytes) -> int:
    """Return the offset of the first aligned byte after the header."""
    frame_length = _PREFIX.unpack_from(data)[-1]
    return _PREFIX.size + frame_length + -frame_length % 4
