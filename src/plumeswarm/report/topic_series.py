"""A robot's small messages as rows of numbers, decoded a batch at a time."""

import contextlib
from array import array
from collections.abc import Callable

import numpy as np

from plumeswarm.bags.bag_message import BagMessage
from plumeswarm.jit.decorators import Array
from plumeswarm.messages import primitives
from plumeswarm.messages.external_robot import ExternalRobot
from plumeswarm.messages.robot import get_twist_velocity
from plumeswarm.messages.topics import TOPIC_TYPES
from plumeswarm.utils.errors import InputError

COLUMNS = {
    "pose": ("x_m", "y_m", "heading_rad"),
    "gas": ("left_ppm", "right_ppm"),
    "wind": ("east_m_s", "north_m_s"),
    "cmd_vel": ("forward_m_s", "sideways_m_s", "turn_rad_s"),
    "declaration": ("x_m", "y_m"),
    "beacon": ("niche", "role", "best", "best_x", "best_y"),
}
"""The columns that are stored for each topic of a robot, after the time in seconds."""
MAX_MAGNITUDE = 1e12
"""A larger value comes from a corrupt message."""


def _view_last_doubles(raw: Array, count: int) -> Array:
    return raw[:, -8 * count :].view("<f8")


def _decode_poses(raw: Array, first_message: BagMessage) -> Array:
    x, y, _, qx, qy, qz, qw = _view_last_doubles(raw, 7 + 36).T[:7]
    heading = np.arctan2(2 * (qw * qz + qx * qy), qw**2 + qx**2 - qy**2 - qz**2)
    return np.column_stack([x, y, heading])


def _decode_points(raw: Array, first_message: BagMessage) -> Array:
    points = primitives.get_cloud_points(first_message.decode_message())
    start = 4 + first_message.data.rindex(points.nbytes.to_bytes(4, "little") + points.tobytes())
    return raw[:, start : start + points.nbytes].view(points.dtype)


def _get_beacon_columns(beacons: Array) -> Array:
    columns = np.column_stack([beacons[name] for name in COLUMNS["beacon"]]).astype(float)
    return np.nan_to_num(columns).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)


_BULK_DECODERS: dict[str, Callable[[Array, BagMessage], Array]] = {
    "pose": _decode_poses,
    "gas": lambda raw, first_message: _decode_points(raw, first_message)["ppm"][:, [0, -1]],
    "beacon": lambda raw, first_message: _get_beacon_columns(
        _decode_points(raw, first_message)[:, 0]
    ),
    "wind": lambda raw, _: _view_last_doubles(raw, 3)[:, :2],
    "cmd_vel": lambda raw, _: _view_last_doubles(raw, 6)[:, [0, 1, 5]],
}
"""Decoders of equally long messages of the types in `TOPIC_TYPES`, given as [message, byte]."""


class TopicSeries:
    """One topic of one robot. `on_decode_error` receives the topic of each malformed message."""

    def __init__(
        self,
        robot: ExternalRobot,
        name: str,
        batch_size: int,
        on_decode_error: Callable[[str], None],
    ) -> None:
        self._robot, self._name, self._batch_size, self._on_decode_error = (
            robot,
            name,
            batch_size,
            on_decode_error,
        )
        self._pending: list[BagMessage] = []
        self._times, self._values = array("q"), array("d")

    def add_message(self, bag_message: BagMessage) -> None:
        """Queue `bag_message`, and decode the queue when it is full."""
        self._pending.append(bag_message)
        if len(self._pending) >= self._batch_size:
            self._decode_pending()

    def to_arrays(self) -> tuple[Array, Array]:
        """Return the sorted, unique stamps (ns) and their rows of values, without NaN rows."""
        self._decode_pending()
        times = np.asarray(self._times, np.int64)
        values = np.asarray(self._values).reshape(-1, len(COLUMNS[self._name]))
        is_valid = (abs(values) <= MAX_MAGNITUDE).all(axis=1)
        stamps, first_indices = np.unique(times[is_valid], return_index=True)
        return stamps, values[is_valid][first_indices]

    def _decode_pending(self) -> None:
        bag_messages, self._pending = self._pending, []
        if bag_messages:
            values = self._decode_in_bulk(bag_messages)
            self._times.extend(bag_message.time_ns for bag_message in bag_messages)
            if values is None:
                self._values.extend(
                    value
                    for bag_message in bag_messages
                    for value in self._decode_or_skip(bag_message)
                )
            else:
                self._values.frombytes(values.astype(float).tobytes())

    def _decode_in_bulk(self, bag_messages: list[BagMessage]) -> Array | None:
        """Return the values at fixed offsets; None unless they match the first and last decoded."""
        first_message, last_message, payloads = (
            bag_messages[0],
            bag_messages[-1],
            [bag_message.data for bag_message in bag_messages],
        )
        is_uniform = len(payloads) > 2 and len(set(map(len, payloads))) == 1
        if (
            is_uniform
            and first_message.message_type == TOPIC_TYPES[f"robot_N/{self._name}"]
            and self._name in _BULK_DECODERS
        ):
            with contextlib.suppress(Exception), np.errstate(all="ignore"):
                raw = np.frombuffer(b"".join(payloads), np.uint8).reshape(len(payloads), -1)
                values = _BULK_DECODERS[self._name](raw, first_message)
                if np.allclose(
                    values[[0, -1]],
                    [self._decode_one(first_message), self._decode_one(last_message)],
                    1e-12,
                    0,
                ):
                    return values
        return None

    def _decode_or_skip(self, bag_message: BagMessage) -> tuple[float, ...]:
        try:
            return self._decode_one(bag_message)
        except InputError as error:
            raise InputError(f"{bag_message.topic}: {error}") from None
        except Exception:  # corrupt bytes can raise any exception
            self._on_decode_error(bag_message.topic)
            return self._make_nan_row()

    def _decode_one(self, bag_message: BagMessage) -> tuple[float, ...]:
        message, name = bag_message.decode_message(), self._name
        if name == "cmd_vel":
            return get_twist_velocity(message)
        if name == "beacon":
            return tuple(_get_beacon_columns(primitives.get_cloud_points(message))[0].tolist())
        if name == "declaration":
            return message.point.x, message.point.y
        return (
            self._robot.latest[name]
            if self._robot.on_message(name, message)
            else self._make_nan_row()
        )

    def _make_nan_row(self) -> tuple[float, ...]:
        return (np.nan,) * len(COLUMNS[self._name])
