"""External robots: the topics that a fleet file names, and the message types that they may have."""

import cmath
import math
import posixpath
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from pydantic import Field

from plumeswarm.messages import olfaction, primitives, robot
from plumeswarm.messages.topics import Message, make_message
from plumeswarm.messages.transforms import Pose2D, get_frame_id, project_pose
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.yaml_loader import Section, read_yaml, validate_model

TopicName = Annotated[str, Field(pattern=r"^/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*$")]

DEFAULT_ARENA_FRAMES = ("map", "world")


class ExternalTopics(Section):
    """An external robot's topics. Their types are read from the ROS graph or the bag."""

    pose: TopicName = Field(description="PoseStamped, PoseWithCovarianceStamped or Odometry")
    odom: TopicName | None = Field(
        None, description="Odometry, which carries `pose` forward; the `odom` beside an `amcl_pose`"
    )
    gas: TopicName | None = Field(
        None, description="ppm: Float32, Float64, PointCloud2 or GasSensor; unused in mixed reality"
    )
    wind: TopicName | None = Field(
        None, description="Vector3, Vector3Stamped or Anemometer; else the fleet's"
    )
    cmd_vel: TopicName = Field(
        description="Twist or TwistStamped, whichever the robot subscribes to"
    )
    tf: TopicName = Field("/tf", description="its transforms; static ones are on this + `_static`")
    frame: str | None = Field(
        None, min_length=1, description="the arena's frame; else `map`, or failing that `world`"
    )

    @property
    def odometry_topic(self) -> str | None:
        """The topic `odom`, or by default the one that Nav2 has beside `amcl_pose`."""
        namespace, name = posixpath.split(self.pose)
        return self.odom or (posixpath.join(namespace, "odom") if name == "amcl_pose" else None)

    @property
    def arena_frames(self) -> tuple[str, ...]:
        """The frames that may be the arena's, in order of preference."""
        return (self.frame.lstrip("/"),) if self.frame else DEFAULT_ARENA_FRAMES

    @property
    def reading_topics(self) -> dict[str, str]:
        """Each of `pose`, `odom`, `gas` and `wind` that the file names, with its topic."""
        return self.model_dump(include={"pose", "odom", "gas", "wind"}, exclude_none=True)

    @property
    def optional_topics(self) -> dict[str, str]:
        """The default `odom`, `tf` and `tf_static`, which are used if they exist."""
        topics = {"tf": self.tf, "tf_static": f"{self.tf}_static"}
        if self.odometry_topic and not self.odom:
            topics["odom"] = self.odometry_topic
        return topics

    @property
    def input_topics(self) -> list[str]:
        """Every topic that is read from the robot."""
        return [*self.reading_topics.values(), *self.optional_topics.values()]


class StartPose(Section):
    """A robot's pose in the arena when its node starts."""

    x: float = Field(description="m")
    y: float = Field(description="m")
    heading_deg: float | None = Field(
        None, ge=-360, le=360, description="from the compass if absent"
    )


class ExternalRobotConfig(Section):
    """The keys of a fleet file's robot that apply to an external robot."""

    topics: ExternalTopics
    start: StartPose | None = None

    @property
    def start_pose(self) -> Pose2D | None:
        """The pose `start`, if it has a heading."""
        if self.start is None or self.start.heading_deg is None:
            return None
        return Pose2D(self.start.x, self.start.y, math.radians(self.start.heading_deg))


def read_external_robots(path: Path) -> dict[int, ExternalRobotConfig]:
    """Return the robots with `topics` in the fleet file at `path`, by index."""
    robots = read_yaml(path).get("robots")
    if not isinstance(robots, list):
        raise InputError(f"{path}: robots: should be a list, got {type(robots).__name__}")
    return {
        index: validate_model(
            ExternalRobotConfig,
            {key: entry.get(key) for key in ExternalRobotConfig.model_fields},
            str(path),
            f"robots.{index}",
        )
        for index, entry in enumerate(robots)
        if isinstance(entry, dict) and entry.get("topics") is not None
    }


def get_pose_field(message: Message) -> Message:
    """Return the geometry_msgs/Pose in a message of one of the `pose` types."""
    return getattr(message.pose, "pose", message.pose)


def _read_stamped_wind(message: Message, heading: float) -> tuple[float, float]:
    wind = complex(message.vector.x, message.vector.y)
    if get_frame_id(message) not in ("", *DEFAULT_ARENA_FRAMES):
        wind *= cmath.rect(1, heading)
    return wind.real, wind.imag


type Reader = Callable[[Message, float], tuple[float, ...]]
"""From a message and its frame's heading (rad): a pose, left and right ppm, or the wind (m/s)."""

ODOMETRY_TYPE = "nav_msgs/msg/Odometry"
POSE_TYPES = (
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    ODOMETRY_TYPE,
)
READERS: dict[str, dict[str, Reader]] = {
    "pose": dict.fromkeys(POSE_TYPES, lambda message, _: project_pose(get_pose_field(message))),
    "gas": {
        "std_msgs/msg/Float32": lambda message, _: (message.data, message.data),
        "std_msgs/msg/Float64": lambda message, _: (message.data, message.data),
        "sensor_msgs/msg/PointCloud2": lambda message, _: tuple(
            primitives.get_cloud_points(message)["ppm"][[0, -1]]
        ),
        olfaction.GAS_SENSOR: lambda message, _: (olfaction.get_gas_ppm(message),) * 2,
    },
    "wind": {
        "geometry_msgs/msg/Vector3": lambda message, _: (message.x, message.y),
        "geometry_msgs/msg/Vector3Stamped": _read_stamped_wind,
        olfaction.ANEMOMETER: olfaction.get_wind_vector,
    },
}
ACCEPTED_TYPES = {name: tuple(readers) for name, readers in READERS.items()} | {
    "odom": (ODOMETRY_TYPE,),
    "cmd_vel": ("geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"),
    "tf": ("tf2_msgs/msg/TFMessage",),
    "tf_static": ("tf2_msgs/msg/TFMessage",),
}


def check_type(name: str, topic: str, message_type: str) -> None:
    """Raise InputError unless `message_type` is one of `ACCEPTED_TYPES[name]`."""
    if message_type not in ACCEPTED_TYPES[name]:
        expected = " or ".join(ACCEPTED_TYPES[name])
        raise InputError(f"topics.{name}: {topic} is a {message_type}, not {expected}")


class ExternalRobot:
    """Stores a robot's latest readings, and converts them to the messages of `robot_N/`."""

    def __init__(self, index: int, gas_offset: float = 0.0) -> None:
        self.index, self._gas_offset = index, gas_offset
        self.latest: dict[str, tuple[float, ...]] = {}

    def on_message(self, name: str, message: Message, heading: float | None = None) -> bool:
        """Store a `pose`, `gas` or `wind` message. Return False if it is not finite.

        `heading` is that of the message's frame, in rad; by default, the robot's.
        """
        if heading is None:
            heading = self.latest["pose"][2] if "pose" in self.latest else math.nan
        values = READERS[name][message.__msgtype__](message, heading)
        is_finite = all(map(math.isfinite, values))
        if is_finite:
            self.latest[name] = values
        return is_finite

    def make_reading_message(self, name: str, time_ns: int) -> Message:
        """Return the latest `pose`, `gas` or `wind`, stamped with `time_ns`."""
        values = self.latest[name]
        if name == "pose":
            return robot.make_pose_message(time_ns, Pose2D(*values), 0.0, 0.0)
        if name == "wind":
            return robot.make_wind_message(time_ns, *values)
        left, right = values if self._gas_offset else [sum(values) / 2] * 2
        return robot.make_gas_message(time_ns, self.index, left, right, self._gas_offset)


def make_command_message(
    message_type: str, time_ns: int, forward: float, sideways: float, turn: float
) -> Message:
    """Return a velocity (m/s and rad/s) as a Twist or TwistStamped, by `message_type`."""
    twist = robot.make_twist(forward, sideways, turn)
    if message_type.endswith("Stamped"):
        header = primitives.make_header(time_ns, "base_link")
        return make_message("geometry_msgs/TwistStamped", header, twist)
    return twist
