"""Drawing detections and calibration residuals on a frame."""

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from plumeswarm.vision.camera import project_points
from plumeswarm.vision.config import Camera
from plumeswarm.vision.markers import make_disc
from plumeswarm.vision.tracking import Detection, MarkerTracker

DETECTED_BGR, LOST_BGR = (255, 255, 255), (80, 80, 255)


def draw_label(
    image: np.ndarray, text: str, pixel: Sequence[float], bgr: Sequence[int] = DETECTED_BGR
) -> None:
    """Draw `text` on black, with its lower left corner at `pixel`, clamped to the image."""
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, max(0.45, len(image) / 1400)
    (width, height), _ = cv2.getTextSize(text, font, scale, 1)
    u = int(np.clip(pixel[0], 2, image.shape[1] - width - 2))
    v = int(np.clip(pixel[1], height + 2, len(image) - 3))
    cv2.rectangle(image, (u - 2, v - height - 2), (u + width + 1, v + 3), (0, 0, 0), -1)
    cv2.putText(image, text, (u, v), font, scale, bgr, 1, cv2.LINE_AA)


def annotate_detections(
    frame: np.ndarray,
    tracker: MarkerTracker,
    camera: int,
    detections: Iterable[Detection],
    lost: Sequence[int] = (),
) -> np.ndarray:
    """Return a copy of `frame` with a numbered circle and a heading line for each robot."""
    image, config, radius = frame.copy(), tracker.config, 2 * tracker.radius
    for robot, x, y, heading, *_ in detections:
        heading_line = np.outer([radius, 1.8 * radius], [math.cos(heading), math.sin(heading)])
        positions = np.vstack([heading_line + np.array([x, y]), make_disc(x, y, radius)])
        pixels = project_points(config.cameras[camera], positions, config.markers.height)
        if (pixels.max(axis=0) > 0).all() and (pixels.min(axis=0) < frame.shape[1::-1]).all():
            fixed_point = np.rint(pixels * 16).astype(np.int32)
            cv2.polylines(
                image, [fixed_point[:2], fixed_point[2:]], True, DETECTED_BGR, 1, cv2.LINE_AA, 4
            )
            draw_label(image, str(robot), (pixels[2:, 0].max(), pixels[2:, 1].min()))
    if lost:
        draw_label(image, f"lost: {' '.join(map(str, lost))}", (6, 6), LOST_BGR)
    return image


def annotate_calibration(
    frame: np.ndarray,
    camera: Camera,
    names: Sequence[str],
    pixels: np.ndarray,
    positions: np.ndarray,
) -> np.ndarray:
    """Return a copy of `frame` with each point's observation (circle) and reprojection (cross)."""
    image = frame.copy()
    for name, observed, fitted in zip(
        names, pixels, project_points(camera, positions, 0.0), strict=True
    ):
        draw_label(image, name, observed + 14)
        cv2.circle(image, observed.round().astype(int).tolist(), 6, LOST_BGR, 1, cv2.LINE_AA)
        cv2.drawMarker(image, fitted.round().astype(int).tolist(), (0, 255, 0), markerSize=9)
    return image
