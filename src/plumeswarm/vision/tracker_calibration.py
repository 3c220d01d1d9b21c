"""Updating a tracker config from one frame: a camera's geometry, or its markers' colours."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from plumeswarm.utils.errors import InputError, StorageError
from plumeswarm.utils.yaml_loader import validate_model
from plumeswarm.vision import camera_info
from plumeswarm.vision.annotation import annotate_calibration, annotate_detections
from plumeswarm.vision.colour_calibration import check_not_printed, learn_markers, resample_colours
from plumeswarm.vision.config import TrackerConfig, load_config
from plumeswarm.vision.extrinsic_calibration import fit_camera, read_correspondences
from plumeswarm.vision.intrinsic_calibration import measure_lens
from plumeswarm.vision.tracking import Detection, MarkerTracker, check_size


class CameraCalibration(NamedTuple):
    """The updated config, the annotated frame, and the reprojection errors in px."""

    config: TrackerConfig
    annotated_frame: np.ndarray
    point_errors: dict[str, float]
    lens_error: float | None
    """None unless the lens was fitted to views of the board."""


class ColourCalibration(NamedTuple):
    """The updated config, the annotated frame, and the robots that the config detects in it."""

    config: TrackerConfig
    annotated_frame: np.ndarray
    detections: list[Detection]
    has_new_markers: bool


def load_config_data(
    path: Path, marker_height: float | None, marker_size: float | None, aruco: bool
) -> dict[str, Any]:
    """Return the data of the tracker file at `path`, or of a new one, with these marker keys."""
    data = load_config(path).model_dump() if path.exists() else {"markers": {}, "cameras": []}
    overrides = {"height": marker_height, "size": marker_size}
    data["markers"] |= {key: value for key, value in overrides.items() if value is not None}
    data["markers"] |= {"kind": "aruco", "own": []} if aruco else {}
    return data


def _load_lens(
    paths: Sequence[Path], size: list[int]
) -> tuple[dict[str, Any] | None, float | None]:
    """Return the lens of `paths` if there are any, and its RMS error (px) if it was fitted."""
    info_paths = [path for path in paths if path.suffix.lower() in camera_info.SUFFIXES]
    if not info_paths:
        return measure_lens(paths, size) if paths else (None, None)
    if len(paths) > 1:
        raise InputError(f"{info_paths[0]}: a camera_info file must be the only lens file")
    return camera_info.read_camera_info(paths[0], size), None


def calibrate_geometry(
    data: dict[str, Any],
    camera_index: int,
    frame: np.ndarray,
    points_path: Path,
    *,
    camera_height: float | None,
    lens_paths: Sequence[Path],
    live_source: str,
    error_context: str,
) -> CameraCalibration:
    """Return the config `data` with camera `camera_index` fitted to the floor points in `frame`.

    A `camera_index` one past the last appends a camera. `camera_height` is in m. `lens_paths` are
    views of the chessboard, or one camera_info file.
    """
    size, points = list(frame.shape[1::-1]), read_correspondences(points_path, frame)
    lens, lens_error = _load_lens(lens_paths, size)
    camera, cameras = fit_camera(points, size, camera_height, lens), list(data["cameras"])
    entry = cameras[camera_index] if camera_index < len(cameras) else {"source": camera_index}
    entry = entry | camera.model_dump(exclude_unset=True)
    if live_source:
        entry["source"] = int(live_source) if live_source.isdecimal() else live_source
    cameras[camera_index : camera_index + 1] = [entry]
    return CameraCalibration(
        validate_model(TrackerConfig, data | {"cameras": cameras}, error_context),
        annotate_calibration(frame, camera, points.names, points.pixels, points.positions),
        dict(zip(points.names, points.compute_errors(camera).tolist(), strict=True)),
        lens_error,
    )


def calibrate_markers(
    config: TrackerConfig,
    camera_index: int,
    frame: np.ndarray,
    *,
    relearn: bool,
    selections: Sequence[Sequence[Sequence[int]]],
    facing: Sequence[float],
    error_context: str,
) -> ColourCalibration | None:
    """Return `config` with the colours of its markers in `frame`, or with newly learned markers.

    Markers are learned with `relearn`, or if the config has no calibrated ones and `frame` shows no
    printed one. Return None if its calibrated markers are not in `frame`. `selections` (px) and
    `facing` (rad) are as in `learn_markers`.
    """
    check_size(frame, config.cameras[camera_index].size, error_context)
    arguments, updated = (config, camera_index, frame, error_context), None
    if not relearn and config.markers.kind != "aruco":
        updated = resample_colours(*arguments)
    has_new_markers = updated is None
    if updated is None:
        if not relearn:
            if config.markers.kind != "printed" or any(c.colours for c in config.cameras):
                return None
            check_not_printed(*arguments)
        updated = learn_markers(*arguments, list(map(np.array, selections)), facing)
    tracker = MarkerTracker(updated)
    detections = tracker.track_frames(0.0, {camera_index: frame})
    annotated_frame = annotate_detections(frame, tracker, camera_index, detections)
    return ColourCalibration(updated, annotated_frame, detections, has_new_markers)


def write_new_png(path: Path, image: np.ndarray) -> None:
    """Write the BGR `image` to `path`, which must not exist."""
    try:
        with path.open("xb") as file:
            file.write(cv2.imencode(".png", image)[1].tobytes())
    except OSError as error:
        raise StorageError(f"{path}: {error.strerror}") from None
