"""Planar pose algebra, and a TF tree that needs no ROS."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from plumeswarm.jit.decorators import Array
from plumeswarm.messages.topics import Message

TRANSFORM_TIMEOUT_S = 3.0
"""A dynamic transform that is older than this no longer counts."""


class Pose2D(NamedTuple):
    """A planar pose or rigid transform: x and y in m, and the heading in rad."""

    x: float
    y: float
    heading: float


def compose_poses(parent: Pose2D, child: Pose2D) -> Pose2D:
    """Return `child`, which is relative to `parent`, in the frame that `parent` is given in."""
    offset = complex(child.x, child.y) * cmath.rect(1, parent.heading)
    heading = math.remainder(parent.heading + child.heading, math.tau)
    return Pose2D(parent.x + offset.real, parent.y + offset.imag, heading)


def invert_pose(pose: Pose2D) -> Pose2D:
    """Return the transform that composes with `pose` to the identity."""
    offset = -complex(pose.x, pose.y) * cmath.rect(1, -pose.heading)
    return Pose2D(offset.real, offset.imag, -pose.heading)


def project_pose(pose: Message) -> Pose2D:
    """Return the position and yaw of a geometry_msgs/Pose, which may be tilted."""
    q = pose.orientation
    yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2)
    return Pose2D(pose.position.x, pose.position.y, yaw)


def make_matrix(translation: Message, rotation: Message) -> Array:
    """Return the 4 x 4 matrix of a translation and a quaternion. A zero one is no rotation."""
    from scipy.spatial.transform import Rotation  # slow to import, and needed only with TF

    matrix, quaternion = np.eye(4), [rotation.x, rotation.y, rotation.z, rotation.w]
    matrix[:3, 3] = translation.x, translation.y, translation.z
    if math.hypot(*quaternion) > 0:
        matrix[:3, :3] = Rotation.from_quat(quaternion).as_matrix()
    return matrix


def project_matrix(matrix: Array) -> Pose2D:
    """Return the position and yaw of a 4 x 4 matrix."""
    return Pose2D(float(matrix[0, 3]), float(matrix[1, 3]), math.atan2(matrix[1, 0], matrix[0, 0]))


def get_frame_id(message: Message) -> str:
    """Return a message's frame without ROS 1's leading slash; empty if it has no header."""
    return message.header.frame_id.lstrip("/") if hasattr(message, "header") else ""


class _Edge(NamedTuple):
    parent: str
    transform: Message
    expiry_time: float


class TransformTree:
    """The latest transform from each frame to its parent. Times are arrival times, in s."""

    def __init__(self) -> None:
        self._edges: dict[str, _Edge] = {}

    def add_transforms(self, time: float, message: Message, is_static: bool) -> None:
        """Store the finite transforms of a tf2_msgs/TFMessage."""
        expiry_time = math.inf if is_static else time + TRANSFORM_TIMEOUT_S
        for stamped in message.transforms:
            t, q = stamped.transform.translation, stamped.transform.rotation
            if math.isfinite(t.x + t.y + t.z + q.x + q.y + q.z + q.w):
                edge = _Edge(get_frame_id(stamped), stamped.transform, expiry_time)
                self._edges[stamped.child_frame_id.lstrip("/")] = edge

    def find_transform(self, target: str, source: str) -> tuple[Array, float] | None:
        """Return the matrix from `source` to `target` coordinates, and the time when it expires.

        Return None if the two frames are not connected.
        """
        source_chain, target_chain = self._list_ancestors(source), self._list_ancestors(target)
        common = next((frame for frame in source_chain if frame in target_chain), None)
        if common is None:
            return None
        matrices, expiry_time = [], math.inf
        for chain in source_chain, target_chain:
            matrix = np.eye(4)
            for frame in chain[: chain.index(common)]:
                _, transform, edge_expiry_time = self._edges[frame]
                matrix = make_matrix(transform.translation, transform.rotation) @ matrix
                expiry_time = min(expiry_time, edge_expiry_time)
            matrices.append(matrix)
        return np.linalg.solve(matrices[1], matrices[0]), expiry_time

    def _list_ancestors(self, frame: str) -> list[str]:
        """Return `frame` and its ancestors, up to the root or the end of a cycle."""
        chain = {frame: None}
        while frame in self._edges and (frame := self._edges[frame].parent) not in chain:
            chain[frame] = None
        return list(chain)
