"""Fitting a lens's focal length and distortion to views of the printed chessboard."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from plumeswarm.utils.errors import InputError
from plumeswarm.vision.tracking import check_size
from plumeswarm.vision.video import Video

BOARD = (9, 6)
"""The inner corners along each side."""
MIN_VIEWS, VIEWS_PER_FILE = 6, 40
MAX_FOCAL_RELATIVE_SD = 0.02


def _find_board_corners(frame: np.ndarray) -> np.ndarray | None:
    grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    flags = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK
    is_found, corners = cv2.findChessboardCorners(grey, BOARD, flags=flags)
    if not is_found:
        return None
    grid = corners.reshape(BOARD[1], BOARD[0], 2)
    pitch = min(np.linalg.norm(np.diff(grid, axis=axis), axis=2).min() for axis in (0, 1))
    window = int(np.clip(pitch / 3, 2, 11))
    criteria = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.01)
    return cv2.cornerSubPix(grey, corners, (window, window), (-1, -1), criteria)


def measure_lens(paths: Sequence[Path], size: list[int]) -> tuple[dict[str, Any], float]:
    """Return the `focal`, `centre` and `distortion` keys, and the RMS reprojection error (px)."""
    views, error_context = [], ", ".join(map(str, paths[:2])) + ", ..." * (len(paths) > 2)
    for path in paths:
        video = Video(path)
        check_size(video.first_frame, size, str(path))
        frame_step = -(-video.frame_count // VIEWS_PER_FILE)
        corner_sets = (
            _find_board_corners(frame) for k, (_, frame) in enumerate(video) if k % frame_step == 0
        )
        views += [corners for corners in corner_sets if corners is not None]
    if len(views) < MIN_VIEWS:
        raise InputError(
            f"{error_context}: {len(views)} views show the whole board; {MIN_VIEWS} needed"
        )
    views = views[:: -(-len(views) // VIEWS_PER_FILE)]
    board = np.array([[x, y, 0] for y in range(BOARD[1]) for x in range(BOARD[0])], np.float32)
    no_estimate: Any = None
    error, matrix, distortion, _, rotations, deviations, *_ = cv2.calibrateCameraExtended(
        [board] * len(views), views, size, no_estimate, no_estimate, flags=cv2.CALIB_FIX_K3
    )
    normals = np.array([cv2.Rodrigues(rotation)[0][:, 2] for rotation in rotations])
    has_varied_tilt = np.abs(normals @ normals.T).min() < np.cos(np.radians(10))
    if not (has_varied_tilt and deviations.ravel()[0] < MAX_FOCAL_RELATIVE_SD * matrix[0, 0]):
        raise InputError(
            f"{error_context}: the views do not determine the focal length; tilt the board more"
        )
    lens = {"focal": matrix.diagonal()[:2], "centre": matrix[:2, 2], "distortion": distortion}
    return {key: np.ravel(values).round(6).tolist() for key, values in lens.items()}, error
