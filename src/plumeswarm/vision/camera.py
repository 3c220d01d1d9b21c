"""Camera geometry: projection to pixels, and back-projection to a horizontal plane."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from plumeswarm.jit.decorators import Array, Record, kernel, make_record, record
from plumeswarm.vision.config import Camera, Markers, TrackerConfig

OPTICS = record(
    **dict.fromkeys(("fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2", "k3", "x", "y"), float),
    drop=float,  # m from the camera down to the plane
    to_map=(float, (3, 3)),
)


def get_camera_matrix(camera: Camera) -> Array:
    """Return the 3x3 intrinsic matrix, in pixels."""
    (fx, fy), (cx, cy) = camera.focal, camera.centre
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def get_rotation_matrix(camera: Camera) -> Array:
    """Return the 3x3 rotation from the `map` frame to the camera frame."""
    return cv2.Rodrigues(np.array(camera.rotation))[0]


def project_points(camera: Camera, positions: Array, height: float | Array) -> Array:
    """Return the [u, v] pixels of [x, y] `positions` (m) at `height` (m) above the floor."""
    offsets = (
        np.column_stack([positions, np.broadcast_to(height, len(positions))]) - camera.position
    )
    rotation, distortion = np.array(camera.rotation), np.array(camera.distortion)
    return cv2.projectPoints(offsets, rotation, np.zeros(3), get_camera_matrix(camera), distortion)[
        0
    ][:, 0]


@kernel
def _unproject_pixel(optics: Record, u: float, v: float) -> tuple[float, float]:
    """Return (x, y) in m where the pixel's ray meets the plane.

    Return NaN if the ray misses the plane or undistortion does not converge.
    """
    distorted_x, distorted_y = (u - optics.cx) / optics.fx, (v - optics.cy) / optics.fy
    x, y = distorted_x, distorted_y
    for _ in range(200):
        r2 = x * x + y * y
        radial = 1 + r2 * (optics.k1 + r2 * (optics.k2 + r2 * optics.k3))
        residual_x = distorted_x - x * radial - 2 * optics.p1 * x * y - optics.p2 * (r2 + 2 * x * x)
        residual_y = distorted_y - y * radial - 2 * optics.p2 * x * y - optics.p1 * (r2 + 2 * y * y)
        if abs(residual_x) + abs(residual_y) < 1e-9:
            rotation = optics.to_map
            depth = -optics.drop / (rotation[2, 0] * x + rotation[2, 1] * y + rotation[2, 2])
            if depth <= 0 or radial <= 0:
                break
            ray_x = rotation[0, 0] * x + rotation[0, 1] * y + rotation[0, 2]
            ray_y = rotation[1, 0] * x + rotation[1, 1] * y + rotation[1, 2]
            return optics.x + depth * ray_x, optics.y + depth * ray_y
        x, y = x + residual_x / radial, y + residual_y / radial
    return math.nan, math.nan


@kernel
def _unproject_pixels(optics: Record, pixels: Array, out: Array) -> None:
    for row in range(len(pixels)):
        u, v = pixels[row, 0], pixels[row, 1]
        x, y = _unproject_pixel(optics, u, v)
        right_x, right_y = _unproject_pixel(optics, u + 1.0, v)
        down_x, down_y = _unproject_pixel(optics, u, v + 1.0)
        out[row, 0], out[row, 1] = x, y
        out[row, 2] = math.sqrt(abs((right_x - x) * (down_y - y) - (right_y - y) * (down_x - x)))


class HorizontalPlane:
    """The plane at `height` (m) above the floor, in one camera's view."""

    def __init__(self, camera: Camera, height: float) -> None:
        x, y, z = camera.position
        values = (*camera.focal, *camera.centre, *camera.distortion, x, y, z - height)
        fields = zip(OPTICS.names or (), (*values, get_rotation_matrix(camera).T), strict=True)
        self._optics = make_record(OPTICS, **dict(fields))

    def unproject_pixels(self, pixels: ArrayLike) -> np.ndarray:
        """Return x, y and the pixel's side length (m) for each [u, v]; NaN off the plane."""
        rows = np.array(pixels, float, order="C").reshape(-1, 2)
        out = np.empty((len(rows), 3))
        _unproject_pixels(self._optics, rows, out)
        return out


def make_overhead_config(
    arena: Sequence[float],
    size: Sequence[int] = (1280, 720),
    cameras: int = 1,
    marker_height: float = 0.2,
    marker_size: float | None = None,
) -> TrackerConfig:
    """Return a config of virtual webcams that divide `arena` (m) into strips along x.

    They are slightly misaligned, have barrel distortion, overlap, see 0.2 m past the walls, and
    read `camera_N/image`.
    """
    width, height = size
    focal, strip_width, camera_configs = 0.7 * width, arena[0] / cameras, []
    distance = 1.02 * focal * max((strip_width + 0.4) / width, (arena[1] + 0.4) / height)
    for index in range(cameras):
        misalignment = cv2.Rodrigues(np.array([0.01, -0.02, 0.015]) * (-1) ** index)[0]
        camera_configs.append(
            Camera(
                source=f"topic:camera_{index}/image",
                size=[width, height],
                focal=[focal, focal],
                centre=[0.503 * width, 0.496 * height],
                distortion=[-0.12, 0.03, 0.0, 0.0, 0.0],
                position=[(index + 0.5) * strip_width, arena[1] / 2, marker_height + distance],
                rotation=cv2.Rodrigues(misalignment @ np.diag([1.0, -1.0, -1.0]))[0]
                .ravel()
                .tolist(),
            )
        )
    return TrackerConfig(
        markers=Markers(height=marker_height, size=marker_size), cameras=camera_configs
    )
