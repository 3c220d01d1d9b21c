"""Builders and accessors for stamps, poses, JSON strings, point clouds and grids."""

import functools
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from plumeswarm.jit.decorators import Array
from plumeswarm.messages.topics import Message, make_message

_POINT_TYPES = [np.dtype(datatype) for datatype in ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8")]
"""In the order of PointField's `datatype`, which counts from 1."""


def make_stamp(time_ns: int) -> Message:
    """Return `time_ns` as a builtin_interfaces/Time."""
    return make_message("builtin_interfaces/Time", *divmod(time_ns, 10**9))


@functools.lru_cache(1024)
def make_header(time_ns: int, frame: str = "map") -> Message:
    """Return a std_msgs/Header. It is cached, so callers must not modify it."""
    return make_message("std_msgs/Header", make_stamp(time_ns), frame)


def get_stamp_ns(message: Message) -> int:
    """Return the header stamp of `message`, in ns."""
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def make_point(x: float, y: float, z: float = 0.0) -> Message:
    """Return a geometry_msgs/Point."""
    return make_message("geometry_msgs/Point", x, y, z)


def make_vector(x: float, y: float, z: float = 0.0) -> Message:
    """Return a geometry_msgs/Vector3."""
    return make_message("geometry_msgs/Vector3", x, y, z)


def make_quaternion(heading: float) -> Message:
    """Return the rotation by `heading` (rad) about the z axis."""
    return make_message(
        "geometry_msgs/Quaternion", 0.0, 0.0, math.sin(heading / 2), math.cos(heading / 2)
    )


def make_pose(x: float, y: float, heading: float, z: float = 0.0) -> Message:
    """Return a level geometry_msgs/Pose from a position (m) and `heading` (rad)."""
    return make_message("geometry_msgs/Pose", make_point(x, y, z), make_quaternion(heading))


def get_planar_pose(pose: Message) -> tuple[float, float, float]:
    """Return the x, y (m) and heading (rad) of a level geometry_msgs/Pose."""
    heading = 2 * math.atan2(pose.orientation.z, pose.orientation.w)
    if abs(heading) > math.pi + 1e-6:  # pi, rounded to float32, stays as it is
        heading -= math.copysign(math.tau, heading)
    return pose.position.x, pose.position.y, heading


def make_json_message(data: Mapping[str, Any]) -> Message:
    """Return a std_msgs/String that holds `data` as JSON."""
    return make_message("std_msgs/String", json.dumps(data))


@functools.cache
def _make_point_fields(dtype: np.dtype[Any]) -> list[Message]:
    """Return the PointFields of `dtype`. A bool becomes a uint8, and an int64 two uint32s."""
    fields = []
    for name, (field_dtype, offset, *_) in (dtype.fields or {}).items():
        element_dtype = (
            field_dtype.base
            if field_dtype.base in _POINT_TYPES
            else np.dtype(f"u{min(field_dtype.base.itemsize, 4)}")
        )
        datatype, count = (
            _POINT_TYPES.index(element_dtype) + 1,
            field_dtype.itemsize // element_dtype.itemsize,
        )
        fields.append(make_message("sensor_msgs/PointField", name, offset, datatype, count))
    return fields


def make_point_cloud(header: Message, rows: Array) -> Message:
    """Return a PointCloud2 with a point for each of `rows`, and the fields of their dtype."""
    data = np.frombuffer(rows.tobytes(), np.uint8)
    fields, point_step = _make_point_fields(rows.dtype), rows.dtype.itemsize
    return make_message(
        "sensor_msgs/PointCloud2",
        header,
        1,
        len(rows),
        fields,
        False,
        point_step,
        data.size,
        data,
        True,
    )


def make_float_cloud(header: Message, **columns: Any) -> Message:
    """Return a PointCloud2 of float32 `columns`. All but the first may be scalars."""
    rows = np.zeros(len(next(iter(columns.values()))), [(name, "f4") for name in columns])
    for name, column in columns.items():
        rows[name] = column
    return make_point_cloud(header, rows)


@functools.cache
def _make_cloud_dtype(
    fields: tuple[tuple[str, int, int, int], ...], point_step: int
) -> np.dtype[Any]:
    formats = [
        (_POINT_TYPES[datatype - 1], (count,) if count > 1 else ())
        for *_, datatype, count in fields
    ]
    names, offsets = [field[0] for field in fields], [field[1] for field in fields]
    return np.dtype(
        {"names": names, "offsets": offsets, "formats": formats, "itemsize": point_step}
    )


def get_cloud_points(cloud: Message) -> Array:
    """Return the points of a PointCloud2 as a structured array, without copying."""
    fields = tuple((f.name, f.offset, f.datatype, f.count) for f in cloud.fields)
    return np.frombuffer(cloud.data, _make_cloud_dtype(fields, cloud.point_step))


def make_occupancy_grid(
    time_ns: int, x_min: float, y_min: float, resolution: float, percent: Array
) -> Message:
    """Return an OccupancyGrid of `percent` [row, column], with cells of `resolution` m."""
    rows, columns = percent.shape
    info = make_message(
        "nav_msgs/MapMetaData",
        make_stamp(time_ns),
        resolution,
        columns,
        rows,
        make_pose(x_min, y_min, 0.0),
    )
    return make_message(
        "nav_msgs/OccupancyGrid", make_header(time_ns), info, percent.astype(np.int8).ravel()
    )


OK, WARN, ERROR = 0, 1, 2
"""The levels of diagnostic_msgs/DiagnosticStatus."""


def make_diagnostics(time_ns: int, name: str, level: int, text: str, **values: Any) -> Message:
    """Return a DiagnosticArray with one status, whose key-value pairs are `values`."""
    pairs = [
        make_message("diagnostic_msgs/KeyValue", key, str(value)) for key, value in values.items()
    ]
    status = make_message("diagnostic_msgs/DiagnosticStatus", level, name, text, "", pairs)
    return make_message("diagnostic_msgs/DiagnosticArray", make_header(time_ns), [status])
