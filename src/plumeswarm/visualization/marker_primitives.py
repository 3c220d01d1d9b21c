"""Builders of single rviz markers."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from plumeswarm.messages import primitives
from plumeswarm.messages.topics import Message, make_message

type Triple = tuple[float, float, float]

ADD, DELETE = 0, 2
"""Values of a marker's `action`."""
_NO_BYTES = np.zeros(0, np.uint8)
_CONSTANT_FIELDS = {
    "header": primitives.make_header(0),  # rviz shows an unstamped marker whatever its clock says
    "lifetime": make_message("builtin_interfaces/Duration", 0, 0),
    "frame_locked": False,
    "colors": [],
    "texture_resource": "",
    "texture": make_message(
        "sensor_msgs/CompressedImage", primitives.make_header(0), "", _NO_BYTES
    ),
    "uv_coordinates": [],
    "mesh_resource": "",
    "mesh_file": make_message("visualization_msgs/MeshFile", "", _NO_BYTES),
    "mesh_use_embedded_materials": False,
}


class MarkerType(IntEnum):
    """Values of a marker's `type`."""

    ARROW = 0
    CUBE = 1
    SPHERE = 2
    CYLINDER = 3
    LINE_STRIP = 4
    LINE_LIST = 5
    CUBE_LIST = 6
    TEXT = 9
    TRIANGLE_LIST = 11


def make_marker(
    namespace: str,
    marker_id: int,
    marker_type: MarkerType,
    scale: Triple,
    colour: Sequence[float],
    pose: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
    points: Sequence[Message] = (),
    text: str = "",
    action: int = ADD,
) -> Message:
    """Return a Marker. `colour` is RGB or RGBA, and `pose` is x, y (m), heading (rad) and z (m)."""
    return make_message(
        "visualization_msgs/Marker",
        ns=namespace,
        id=marker_id,
        type=marker_type.value,
        action=action,
        pose=primitives.make_pose(*pose),
        scale=primitives.make_vector(*scale),
        color=make_message("std_msgs/ColorRGBA", *(*colour, 1.0)[:4]),
        points=list(points),
        text=text,
        **_CONSTANT_FIELDS,
    )


def make_line_marker(
    namespace: str,
    marker_id: int,
    marker_type: MarkerType,
    width: float,
    colour: Sequence[float],
    points: Sequence[Message],
) -> Message:
    """Return a LINE_STRIP or LINE_LIST through `points`, `width` m wide."""
    return make_marker(namespace, marker_id, marker_type, (width, 0, 0), colour, points=points)


def make_text_marker(
    namespace: str, marker_id: int, text: str, height: float, colour: Sequence[float], at: Triple
) -> Message:
    """Return a label of `height` m, centred on `at`. rviz2 draws spaces far too wide: use none."""
    pose = at[0], at[1], 0.0, at[2]
    return make_marker(
        namespace, marker_id, MarkerType.TEXT, (0, 0, height), colour, pose, (), text
    )


def make_marker_array(markers: Sequence[Message]) -> Message:
    """Return a MarkerArray."""
    return make_message("visualization_msgs/MarkerArray", list(markers))


def make_planar_points(positions: np.ndarray, z: float = 0.0) -> list[Message]:
    """Return a geometry_msgs/Point at height `z` (m) for each complex number in `positions`."""
    return [primitives.make_point(p.real, p.imag, z) for p in positions.ravel().tolist()]
