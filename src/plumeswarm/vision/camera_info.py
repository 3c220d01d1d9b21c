"""Reading a lens from a ROS camera_info YAML file, as `camera_calibration` writes it."""

from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from pydantic import AliasChoices, ConfigDict, Field

from plumeswarm.utils.errors import InputError
from plumeswarm.utils.yaml_loader import Section, read_yaml, validate_model
from plumeswarm.vision.config import Number

SUFFIXES = (".yaml", ".yml")
COEFFICIENT_COUNTS = {
    "plumb_bob": (4, 5),
    "rational_polynomial": (8, 12, 14),
    "equidistant": (4,),
}
MAX_MODEL_ERROR_PX = 1.0
"""The maximum pixel error from ignoring skew, or from converting to the `plumb_bob` model."""


class Matrix(Section):
    """A matrix in row-major order. `rows` and `cols` are implied by its key."""

    model_config = ConfigDict(extra="ignore")
    data: list[Number] = Field(max_length=14)


class CameraInfo(Section):
    """The keys that describe the raw image. Rectification and projection do not apply to it."""

    model_config = ConfigDict(extra="ignore")
    image_width: int
    image_height: int
    camera_matrix: Matrix
    distortion_model: Literal["plumb_bob", "rational_polynomial", "equidistant"] = Field(
        "plumb_bob", validation_alias=AliasChoices("distortion_model", "camera_model")
    )
    distortion_coefficients: Matrix


def _fit_plumb_bob(info: CameraInfo, matrix: np.ndarray) -> tuple[list[float], float]:
    """Return the least-squares [k1, k2, p1, p2, k3] over the frame, and their worst error (px)."""
    coefficients = np.array(info.distortion_coefficients.data)
    axes = np.linspace(0, info.image_width - 1, 33), np.linspace(0, info.image_height - 1, 25)
    pixels, zero = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 1, 2), np.zeros(3)
    model: Any = cv2.fisheye if info.distortion_model == "equidistant" else cv2
    rays = cv2.convertPointsToHomogeneous(model.undistortPoints(pixels, matrix, coefficients))
    rays = rays.reshape(-1, 1, 3).astype(float)
    expected = model.projectPoints(rays, zero, zero, matrix, coefficients)[0].ravel()
    pinhole, jacobian = cv2.projectPoints(rays, zero, zero, matrix, np.zeros(5))
    offsets, design = expected - pinhole.ravel(), jacobian[:, 10:]  # linear in the coefficients
    if not (np.isfinite(offsets).all() and np.isfinite(design).all()):
        return [], np.inf
    fitted = np.linalg.lstsq(design, offsets, rcond=None)[0]
    return fitted.tolist(), float(np.abs(design @ fitted - offsets).max())


def read_camera_info(path: Path, size: list[int]) -> dict[str, Any]:
    """Return the `focal`, `centre` and `distortion` keys for frames of `size` (px)."""
    info = validate_model(CameraInfo, read_yaml(path), str(path))
    if [info.image_width, info.image_height] != size:
        raise InputError(
            f"{path}: image_width, image_height: are {info.image_width}x{info.image_height}, but "
            f"the frame is {size[0]}x{size[1]}; capture it at the calibrated resolution"
        )
    values = info.camera_matrix.data
    if [*values[3:4], *values[6:]] != [0, 0, 0, 1] or min(values[0], values[4]) <= 0:
        raise InputError(
            f"{path}: camera_matrix.data: expected [fx, 0, cx, 0, fy, cy, 0, 0, 1] with positive "
            f"fx and fy, got {values}"
        )
    fx, skew, cx, _, fy, cy = values[:6]
    if abs(skew) * size[1] / 2 / fy > MAX_MODEL_ERROR_PX:
        raise InputError(f"{path}: camera_matrix.data.1: a skew of {skew:g} is not supported")
    model, coefficients = info.distortion_model, info.distortion_coefficients.data
    if len(coefficients) not in COEFFICIENT_COUNTS[model]:
        raise InputError(
            f"{path}: distortion_coefficients.data: has {len(coefficients)} values, but {model} "
            f"has {' or '.join(map(str, COEFFICIENT_COUNTS[model]))}"
        )
    distortion = [*coefficients, 0.0][:5]
    if model == "equidistant" or any(coefficients[5:]):
        distortion, error = _fit_plumb_bob(info, np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]))
        if error > MAX_MODEL_ERROR_PX:
            raise InputError(
                f"{path}: distortion_model: the nearest plumb_bob lens is {error:.1f} px from this "
                f"{model} one, above the limit of {MAX_MODEL_ERROR_PX:g}; track rectified frames"
            )
    return {"focal": [fx, fy], "centre": [cx, cy], "distortion": distortion}
