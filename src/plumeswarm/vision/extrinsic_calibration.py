"""Fitting a camera's pose and lens to points with known positions on the floor."""

import collections
import math
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import cv2
import numpy as np
from pydantic import Field, model_validator
from scipy.optimize import least_squares

from plumeswarm.utils.errors import InputError
from plumeswarm.utils.yaml_loader import Section, read_yaml, validate_model
from plumeswarm.vision.camera import get_camera_matrix, project_points
from plumeswarm.vision.config import PRINTED_COUNTS, Camera, Number
from plumeswarm.vision.detectors import find_aruco
from plumeswarm.vision.markers import MAX_FLOOR_MARKS

MIN_POINTS, MAX_POINTS = 4, 2000
MIN_POINTS_FOR_DISTORTION, MIN_POINTS_FOR_INTRINSICS = 6, 12
"""The points needed to fit k1; and also k2, the principal point and the pixel aspect."""
MAX_ERROR = 0.01
"""The maximum RMS reprojection error, as a fraction of the frame's diagonal."""
HEIGHT_SD = 0.01
"""The standard deviation of the measured camera height, m."""


class Point(Section):
    """A floor position, with either the index of its floor mark or its pixel."""

    mark: int | None = Field(None, ge=0, lt=MAX_FLOOR_MARKS)
    pixel: list[Number] | None = Field(None, min_length=2, max_length=2, description="[u, v]")
    x: Number = Field(description="m")
    y: Number = Field(description="m")

    @model_validator(mode="after")
    def _check_mark_or_pixel(self) -> Self:
        if (self.mark is None) == (self.pixel is None):
            raise ValueError("needs either `mark` or `pixel`")
        return self


class Points(Section):
    """The root of a points file."""

    format: Literal[1] = 1
    points: list[Point] = Field(min_length=MIN_POINTS, max_length=MAX_POINTS)


class Correspondences(NamedTuple):
    """The pixels and floor positions (m) of the points in one camera's view."""

    error_context: str
    names: list[str]
    pixels: np.ndarray
    positions: np.ndarray

    def compute_errors(self, camera: Camera) -> np.ndarray:
        """Return each point's reprojection error, px."""
        return np.linalg.norm(project_points(camera, self.positions, 0.0) - self.pixels, axis=1)


def _find_marks(frame: np.ndarray) -> dict[int, np.ndarray]:
    """Return the centre pixel of each floor mark by index, omitting any detected twice."""
    zoom = 2 if frame.shape[1] < 2500 else 1  # upscaling helps ArUco with small marks
    detections = find_aruco(
        cv2.resize(frame, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    )
    counts, centres = collections.Counter(marker_id for marker_id, _ in detections), {}
    for marker_id, corners in detections:
        a, b, c, d = np.column_stack([(corners + 0.5) / zoom - 0.5, np.ones(4)])
        intersection = np.cross(np.cross(a, c), np.cross(b, d))
        if counts[marker_id] == 1:
            centres[marker_id - PRINTED_COUNTS["aruco"]] = intersection[:2] / intersection[2]
    return centres


def read_correspondences(path: Path, frame: np.ndarray) -> Correspondences:
    """Return the points of the file at `path` that are visible in `frame`."""
    points = validate_model(Points, read_yaml(path), str(path)).points
    mark_indices = [point.mark for point in points if point.mark is not None]
    if duplicates := [
        mark for mark, count in collections.Counter(mark_indices).items() if count > 1
    ]:
        raise InputError(f"{path}: points: mark {duplicates[0]} is listed twice")
    marks, rows = _find_marks(frame) if mark_indices else {}, {}
    for index, point in enumerate(points):
        if point.pixel:
            if not all(-1 <= p <= s for p, s in zip(point.pixel, frame.shape[1::-1], strict=True)):
                size = f"{frame.shape[1]}x{frame.shape[0]}"
                raise InputError(f"{path}: points.{index}.pixel: is outside the {size} frame")
            rows[f"points.{index}"] = [*point.pixel, point.x, point.y]
        elif point.mark in marks:
            rows[f"mark {point.mark}"] = [*marks[point.mark], point.x, point.y]
    if len(rows) < MIN_POINTS:
        raise InputError(
            f"{path}: points: the frame shows {len(rows)} of them, and {MIN_POINTS} are needed; "
            "a mark must be uncovered and 20 px wide or more"
        )
    pixels, positions = np.hsplit(np.array(list(rows.values())), 2)
    for coordinates in pixels, positions:
        length, width = np.linalg.svd(coordinates - coordinates.mean(axis=0), compute_uv=False)
        if width <= 0.02 * length or len(np.unique(coordinates, axis=0)) < MIN_POINTS:
            raise InputError(f"{path}: points: lie on one line or repeat; spread them out")
    if np.linalg.det((positions - positions.mean(axis=0)).T @ pixels) > 0:
        raise InputError(
            f"{path}: points: are mirrored or out of order; seen from above, y is a quarter turn "
            "anticlockwise from x (with x to the right, y points up the picture)"
        )
    return Correspondences(str(path), list(rows), pixels, positions)


def _make_camera(values: np.ndarray, size: list[int], lens: dict[str, Any] | None) -> Camera:
    """Return the camera of `values`: pose, log focal length, k1, k2, centre offset, log aspect."""
    focal, k1, k2, right, down, aspect = values[6:].tolist()
    lens = lens or {
        "focal": [size[0] * math.exp(focal), size[0] * math.exp(focal + aspect)],
        "centre": [(size[0] - 1) / 2 + right * size[0], (size[1] - 1) / 2 + down * size[0]],
        "distortion": [k1, k2, 0.0, 0.0, 0.0],
    }
    pose = {"rotation": values[:3].tolist(), "position": values[3:6].tolist()}
    return Camera.model_construct(size=size, **pose, **lens)


def _estimate_initial_parameters(
    points: Correspondences,
    size: list[int],
    height: float | None,
    lens: dict[str, Any] | None,
) -> np.ndarray:
    values, centroid = np.zeros(12), points.positions.mean(axis=0)
    object_points = np.column_stack([points.positions - centroid, np.zeros(len(points.positions))])
    for _ in range(3):
        camera = _make_camera(values, size, lens)
        intrinsics = get_camera_matrix(camera), np.array(camera.distortion)
        _, rotation, translation = cv2.solvePnP(object_points, points.pixels.copy(), *intrinsics)
        position = -cv2.Rodrigues(rotation)[0].T @ translation.ravel() + [*centroid, 0]
        values[:6] = *rotation.ravel(), *position
        if height and position[2] > 0:
            values[6] += np.clip(math.log(height / position[2]), -1, 1)
    return values


def fit_camera(
    points: Correspondences,
    size: list[int],
    height: float | None,
    lens: dict[str, Any] | None = None,
) -> Camera:
    """Return the least-squares camera for `points`; `height` (m) and `lens` are optional.

    In a view from directly above, height and focal length are ambiguous, yet parallax depends on
    them, so one should be given. Priors keep unobservable parameters at a typical webcam's values.
    """
    count = len(points.pixels)
    parameter_count = (
        6
        if lens
        else 7
        if count < MIN_POINTS_FOR_DISTORTION
        else 8
        if count < MIN_POINTS_FOR_INTRINSICS
        else 12
    )
    prior_sd = np.array([1.0, 0.5, 0.3, 0.01, 0.01, 0.003])

    def make_camera(parameters: np.ndarray) -> Camera:
        return _make_camera(
            np.concatenate([parameters, np.zeros(12 - parameter_count)]), size, lens
        )

    def compute_residuals(parameters: np.ndarray, pixel_sd: float) -> np.ndarray:
        reprojection = (
            project_points(make_camera(parameters), points.positions, 0.0) - points.pixels
        ) / pixel_sd
        height_residual = [(parameters[5] - height) / HEIGHT_SD] if height else []
        return np.concatenate(
            [
                reprojection.ravel(),
                parameters[6:] / prior_sd[: parameter_count - 6],
                height_residual,
            ]
        )

    try:
        values, pixel_sd = (
            _estimate_initial_parameters(points, size, height, lens)[:parameter_count],
            1.0,
        )
        for _ in range(2):  # the second pass uses the first pass's residual variance
            values = least_squares(compute_residuals, values, x_scale="jac", args=(pixel_sd,)).x
            errors = points.compute_errors(make_camera(values))
            pixel_sd = max(0.2, math.sqrt((errors**2).sum() / max(2 * count - parameter_count, 1)))
    except (cv2.error, ValueError, OverflowError):
        raise InputError(f"{points.error_context}: points: no camera pose fits them") from None
    camera, rms = make_camera(values), math.sqrt((errors**2).mean())
    if not rms < MAX_ERROR * math.hypot(*size) or values[5] <= 0:
        raise InputError(
            f"{points.error_context}: {points.names[errors.argmax()]}: is {errors.max():.0f} px "
            f"off ({rms:.0f} px RMS over all points); check its position, the units and the height"
        )
    if height and abs(values[5] - height) > 0.05 * height:
        raise InputError(
            f"{points.error_context}: the points put the camera at {values[5]:.2f} m, not {height}"
        )
    spans = np.ptp(points.positions, axis=0), np.ptp(points.pixels, axis=0)
    metres_per_pixel = np.linalg.norm(spans[0]) / np.linalg.norm(spans[1])
    fields = camera.model_dump(include={"focal", "centre", "distortion", "position", "rotation"})
    fields["error"] = pixel_sd * metres_per_pixel
    rounded = {key: np.round(value, 6).tolist() for key, value in fields.items()}
    return validate_model(
        Camera, {"size": size, **rounded}, points.error_context, "the fitted camera"
    )
