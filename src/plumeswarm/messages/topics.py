"""Topic names, message types and CDR serialisation. A name is relative unless it starts with /."""

import functools
import re
from typing import Any

from rosbags.typesys import Stores, get_typestore

from plumeswarm.messages import point_cloud_codec

type Message = Any
"""An instance of a message class, which `rosbags` generates at run time."""

TYPESTORE = get_typestore(Stores.ROS2_JAZZY)
_POINT_CLOUD_CODEC = point_cloud_codec.PointCloudCodec(TYPESTORE)

TOPIC_TYPES = {
    "robot_N/pose": "geometry_msgs/msg/PoseWithCovarianceStamped",
    "robot_N/camera_pose": "geometry_msgs/msg/PoseWithCovarianceStamped",
    "robot_N/odom": "nav_msgs/msg/Odometry",
    "robot_N/battery": "sensor_msgs/msg/BatteryState",
    "robot_N/gas": "sensor_msgs/msg/PointCloud2",
    "robot_N/wind": "geometry_msgs/msg/Vector3Stamped",
    "robot_N/range_N": "sensor_msgs/msg/Range",
    "robot_N/cmd_vel": "geometry_msgs/msg/TwistStamped",
    "robot_N/beacon": "sensor_msgs/msg/PointCloud2",
    "robot_N/heard": "sensor_msgs/msg/PointCloud2",
    "robot_N/declaration": "geometry_msgs/msg/PointStamped",
    "robot_N/found": "geometry_msgs/msg/PointStamped",
    "robot_N/belief": "nav_msgs/msg/OccupancyGrid",
    "camera_N/image": "sensor_msgs/msg/Image",
    "camera_N/debug": "sensor_msgs/msg/Image",
    "swarm/state": "std_msgs/msg/String",
    "twin/seen": "std_msgs/msg/Header",
    "map": "nav_msgs/msg/OccupancyGrid",
    "plume": "sensor_msgs/msg/PointCloud2",
    "markers": "visualization_msgs/msg/MarkerArray",
    "markers/obstacles": "visualization_msgs/msg/MarkerArray",
    "markers/streamlines": "visualization_msgs/msg/MarkerArray",
    "truth/poses": "geometry_msgs/msg/PoseArray",
    "truth/sources": "sensor_msgs/msg/PointCloud2",
    "truth/wind": "sensor_msgs/msg/PointCloud2",
    "truth/events": "std_msgs/msg/String",
    "run/info": "std_msgs/msg/String",
    "run/result": "std_msgs/msg/String",
    "/clock": "rosgraph_msgs/msg/Clock",
    "/diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
    "/tf": "tf2_msgs/msg/TFMessage",
}


class EncodedMessage:
    """A read-only message that is held as CDR bytes, and decoded only if a field is read."""

    __slots__ = ("__msgtype__", "_decoded", "cdr_bytes")

    def __init__(self, message_type: str, cdr_bytes: bytes) -> None:
        self.__msgtype__, self.cdr_bytes, self._decoded = message_type, cdr_bytes, None

    def __getattr__(self, name: str) -> Any:
        if self._decoded is None:
            self._decoded = deserialise_message(self.cdr_bytes, self.__msgtype__)
        return getattr(self._decoded, name)


def robot_topic(index: int, name: str) -> str:
    """Return the relative name of robot `index`'s topic or TF frame `name`: `robot_3/pose`."""
    return f"robot_{index}/{name}"


@functools.lru_cache(4096)
def get_topic_type(topic: str) -> str:
    """Return the message type of `topic`, which is a key of `TOPIC_TYPES` with any indices."""
    return TOPIC_TYPES[re.sub(r"_\d+", "_N", topic)]


def make_message(message_type: str, *fields: Any, **named_fields: Any) -> Message:
    """Return a message of `message_type`, which is written like `"geometry_msgs/Point"`."""
    return TYPESTORE.types[message_type.replace("/", "/msg/")](*fields, **named_fields)


def serialise_message(message: Message) -> bytes:
    """Return the CDR bytes of `message`, as DDS carries them and bags store them."""
    if type(message) is EncodedMessage:
        return message.cdr_bytes
    if message.__msgtype__ == point_cloud_codec.POINT_CLOUD_TYPE:
        return _POINT_CLOUD_CODEC.encode_message(message)
    return bytes(TYPESTORE.serialize_cdr(message, message.__msgtype__))


def deserialise_message(data: bytes, message_type: str) -> Message:
    """Return the message in CDR `data`; `message_type` is like `"std_msgs/msg/String"`."""
    return (
        _POINT_CLOUD_CODEC.decode_message(data)
        if message_type == point_cloud_codec.POINT_CLOUD_TYPE
        else TYPESTORE.deserialize_cdr(data, message_type)
    )
