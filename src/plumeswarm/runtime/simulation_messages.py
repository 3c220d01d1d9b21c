"""A `World` as messages: the run's description, the ground truth and each robot's readings."""

import cmath
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from plumeswarm import __version__
from plumeswarm.control.strategy import Strategy
from plumeswarm.core.geometry import DistanceMap
from plumeswarm.core.records import BODY
from plumeswarm.jit.decorators import Array
from plumeswarm.messages import primitives, robot
from plumeswarm.messages.primitives import make_float_cloud, make_header
from plumeswarm.messages.templates import (
    POSE_STRUCT,
    MessageTemplate,
    TransformsTemplate,
    pack_poses,
)
from plumeswarm.messages.topics import Message, make_message, robot_topic
from plumeswarm.messages.transforms import Pose2D
from plumeswarm.scenario import Scenario
from plumeswarm.world.atmosphere import Atmosphere
from plumeswarm.world.radio import get_table_index
from plumeswarm.world.scoring import Verdict
from plumeswarm.world.world import World

type TopicMessages = Iterator[tuple[str, Message]]
"""Pairs of a topic and a message."""

INFO_FORMAT = 1
MAX_DISPLAY_POINTS = 4000
WIND_ARROWS_PER_SIDE = 10
INDOOR_WIND_SAMPLES_PER_SIDE = 48
"""Along the longer side of an arena with obstacles, where streamlines need a finer grid."""
MIN_DISPLAY_PPM = 0.01
OPEN_MAP_CELLS = 200
"""Cells along the longer side of an open arena's map."""
EVENT_NAMES = {Verdict.FOUND: "found", Verdict.FALSE: "false", Verdict.IGNORED: "ignored"}


def make_run_info_message(
    scenario: Scenario, strategy: Strategy, seed: int, **extra_fields: Any
) -> Message:
    """Return `run/info`: everything that is needed to repeat the run."""
    return primitives.make_json_message(
        {
            "format": INFO_FORMAT,
            "version": __version__,
            "scenario": scenario.model_dump(),
            "strategy": {"name": strategy.name, **strategy.params.model_dump()},
            "seed": seed,
            **extra_fields,
        }
    )


def make_map_message(floor: DistanceMap) -> Message:
    """Return `map`: the obstacles, or for an open arena a border just outside its edge."""
    bounds = floor.bounds
    if floor.distances.size:
        occupancy = 100 * (floor.distances < 0)
        return primitives.make_occupancy_grid(0, bounds.x_min, bounds.y_min, bounds.cell, occupancy)
    width, height = bounds.x_max - bounds.x_min, bounds.y_max - bounds.y_min
    cell = max(width, height) / OPEN_MAP_CELLS
    interior = np.zeros((math.ceil(height / cell - 1e-9), math.ceil(width / cell - 1e-9)))
    bordered = np.pad(interior, 1, constant_values=100)
    x_min, y_min = bounds.x_min - cell, bounds.y_min - cell
    return primitives.make_occupancy_grid(0, x_min, y_min, cell, bordered)


def _make_wind_grid(floor: DistanceMap) -> Array:
    """Return the rows of x and y (m) at which `truth/wind` is sampled, with x varying fastest."""
    bounds = floor.bounds
    low, sizes = (
        (bounds.x_min, bounds.y_min),
        (bounds.x_max - bounds.x_min, bounds.y_max - bounds.y_min),
    )
    counts = [WIND_ARROWS_PER_SIDE] * 2
    if floor.distances.size:
        counts = [max(2, round(INDOOR_WIND_SAMPLES_PER_SIDE * size / max(sizes))) for size in sizes]
    x, y = np.meshgrid(*((np.arange(count) + 0.5) / count for count in counts))
    return low + np.column_stack([x.ravel(), y.ravel()]) * sizes


def make_atmosphere_messages(time_ns: int, atmosphere: Atmosphere) -> TopicMessages:
    """Yield `plume` and `truth/wind`, for display. A large plume is thinned evenly."""
    header, gas = make_header(time_ns), atmosphere.get_display_points(MAX_DISPLAY_POINTS)
    columns = {name: gas[name] for name in ("x", "y", "z", "radius", "ppm")}
    log10_ppm = np.log10(gas["ppm"].clip(MIN_DISPLAY_PPM)).round(1)  # rviz's scale is linear
    yield "plume", make_float_cloud(header, **columns, log10_ppm=log10_ppm)
    points = _make_wind_grid(atmosphere.floor)
    (x, y), (u, v) = points.T, atmosphere.sample_wind(points).T
    yield "truth/wind", make_float_cloud(header, x=x, y=y, z=0.0, u=u, v=v)


@functools.cache
def _get_poses_template(pose_count: int) -> MessageTemplate:
    poses = [primitives.make_pose(0.0, 0.0, 0.0)] * pose_count
    prototype = make_message("geometry_msgs/PoseArray", make_header(0), poses)
    return MessageTemplate(prototype, f"{pose_count * POSE_STRUCT.size}s")


def make_referee_messages(world: World, start_ns: int = 0) -> TopicMessages:
    """Yield `truth/poses`; `truth/sources` at the start and on a find; and each verdict's event.

    Stamps are the world's time plus `start_ns`.
    """
    stamp_ns, verdicts = start_ns + world.time_ns, world.scorer.verdicts
    header = make_header(stamp_ns)
    poses = world.poses.tolist()
    yield "truth/poses", _get_poses_template(len(poses)).fill_message(stamp_ns, pack_poses(poses))
    if world.time_ns == 0 or Verdict.FOUND in verdicts.tolist():
        sources = world.atmosphere.get_sources()
        columns = {name: sources[name] for name in ("x", "y", "z", "strength")}
        columns |= {"found": np.isfinite(world.scorer.found_times), "closed": sources["closed"]}
        yield "truth/sources", make_float_cloud(header, **columns)
    for index in np.flatnonzero(verdicts).tolist():
        reading, command = world.readings[index], world.commands[index]
        x, y = command.declared_x, command.declared_y
        if reading.found:
            x, y = reading.found_x, reading.found_y
        event = {"time": world.time_ns / 1e9, "event": EVENT_NAMES[verdicts[index]], "robot": index}
        yield "truth/events", primitives.make_json_message(event | {"x": x, "y": y})
        if reading.found:
            yield robot_topic(index, "found"), robot.make_point_message(stamp_ns, x, y)


def _zip_fields(records: Array, *names: str) -> Iterator[Any]:
    """Return an iterator over the fields `names` of each record, as Python values."""
    return zip(*(records[name].tolist() for name in names), strict=True)


def _make_sensor_messages(world: World, time_ns: int) -> TopicMessages:
    """Yield every robot's readings."""
    rows = zip(
        _zip_fields(world.readings, "x", "y", "heading"),
        _zip_fields(world.readings, "gas_left", "gas_right", "wind_x", "wind_y", "ranges"),
        _zip_fields(world.state.sensors.specs, "position_noise", "gas_offset"),
        _zip_fields(world.bodies, "sonar_count", "sonar_range"),
        strict=True,
    )
    for index, (pose, reading, (position_sd, gas_offset), (sonar_count, max_range)) in enumerate(
        rows
    ):
        left, right, u, v, ranges = reading
        pose_message = robot.make_pose_message(time_ns, Pose2D(*pose), position_sd, 0.0)
        yield robot_topic(index, "pose"), pose_message
        yield (
            robot_topic(index, "gas"),
            robot.make_gas_message(time_ns, index, left, right, gas_offset),
        )
        yield robot_topic(index, "wind"), robot.make_wind_message(time_ns, u, v)
        for sonar in range(sonar_count):
            range_message = robot.make_range_message(
                time_ns, index, sonar, ranges[sonar], max_range
            )
            yield robot_topic(index, f"range_{sonar}"), range_message


def make_step_messages(world: World, beacon_dtype: np.dtype[Any]) -> TopicMessages:
    """Yield the clock, the ground truth and every robot's inputs for the current step."""
    time_ns, radio = world.time_ns, world.radio
    yield "/clock", make_message("rosgraph_msgs/Clock", primitives.make_stamp(time_ns))
    yield from make_referee_messages(world)
    yield from _make_sensor_messages(world, time_ns)
    tables: dict[int, Array] = {}  # robots share a table if the radio is perfect
    for index, has_found in enumerate(world.readings["found"].tolist()):
        table_index = get_table_index.py_func(radio, index)  # type: ignore[attr-defined]
        if table_index not in tables:
            tables[table_index] = radio.received[table_index, radio.arrived[table_index]]
        find = world.readings[index] if has_found else None
        heard = robot.make_heard_message(time_ns, tables[table_index], beacon_dtype, find)
        yield robot_topic(index, "heard"), heard


def make_transform(
    time_ns: int, parent: str, child: str, x: float, y: float, heading: float
) -> Message:
    """Return the `/tf` entry that puts frame `child` at x, y (m) and heading (rad) in `parent`."""
    translation, rotation = primitives.make_vector(x, y), primitives.make_quaternion(heading)
    transform = make_message("geometry_msgs/Transform", translation, rotation)
    header = make_header(time_ns, parent)
    return make_message("geometry_msgs/TransformStamped", header, child, transform)


def make_robot_transforms(
    time_ns: int,
    index: int,
    map_pose: Pose2D,
    odometry_pose: Pose2D,
    radius: float,
    sonars_deg: Sequence[float],
) -> list[Message]:
    """Return one robot's `/tf` entries: `map` to `odom` to `base_link` to each sonar."""
    odom, base_link = robot_topic(index, "odom"), robot_topic(index, "base_link")
    rotation = map_pose.heading - odometry_pose.heading
    offset = complex(*map_pose[:2]) - complex(*odometry_pose[:2]) * cmath.rect(1, rotation)
    transforms = [
        make_transform(time_ns, "map", odom, offset.real, offset.imag, rotation),
        make_transform(time_ns, odom, base_link, *odometry_pose),
    ]
    for sonar, angle in enumerate(map(math.radians, sonars_deg)):
        x, y = radius * math.cos(angle), radius * math.sin(angle)
        frame = robot_topic(index, f"sonar_{sonar}")
        transforms.append(make_transform(time_ns, base_link, frame, x, y, angle))
    return transforms


@functools.lru_cache(4)
def _get_tf_template(body_bytes: bytes) -> TransformsTemplate:
    """Return the template of `/tf` for the `BODY` records in `body_bytes`."""
    transforms: list[Message] = []
    base_link_indices, origin = [], Pose2D(0.0, 0.0, 0.0)
    for index, body in enumerate(np.frombuffer(body_bytes, BODY)):
        base_link_indices.append(len(transforms) + 1)
        sonars_deg = np.degrees(body["sonar_angles"][: body["sonar_count"]]).tolist()
        transforms += make_robot_transforms(
            TransformsTemplate.PROTOTYPE_STAMP_NS, index, origin, origin, body["radius"], sonars_deg
        )
    return TransformsTemplate(make_message("tf2_msgs/TFMessage", transforms), base_link_indices)


def make_tf_message(world: World) -> Message:
    """Return `/tf`. Simulated odometry does not drift, so each `odom` frame lies on `map`."""
    poses = _zip_fields(world.readings, "x", "y", "heading")
    return _get_tf_template(world.bodies.tobytes()).fill_message(world.time_ns, poses)
