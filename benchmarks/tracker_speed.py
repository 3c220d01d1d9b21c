"""CPU time per 1080p frame for 20 robots: our whole tracker against OpenCV's ArUco detector alone.

Both get one thread and the same moving poses, each with its own kind of marker. ArUco runs with
its default parameters, which skip sub-pixel refinement. Decoding is left out.
"""

import time

import cv2
import numpy as np

from plumeswarm.vision.camera import make_overhead_config
from plumeswarm.vision.config import Markers
from plumeswarm.vision.render import CLEAN, WEBCAM, Renderer
from plumeswarm.vision.tracking import MarkerTracker

ROBOTS, FRAMES = 20, 60

cv2.setNumThreads(1)
colour_config = make_overhead_config((4.88, 4.88), (1920, 1080))
aruco_config = colour_config.model_copy(update={"markers": Markers(kind="aruco", height=0.2)})
aruco = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50))
centres = np.array([[0.5 + 0.97 * (k % 5), 0.6 + 1.2 * (k // 5)] for k in range(ROBOTS)])

for name, degradation in ("clean", CLEAN), ("webcam", WEBCAM):
    tracker, rows = MarkerTracker(colour_config), []
    renderers = [
        Renderer(config, degradation=degradation, seed=2001)
        for config in (colour_config, aruco_config)
    ]
    for frame in range(FRAMES):
        angles = 0.05 * frame + np.arange(ROBOTS)
        poses = np.column_stack([centres + 0.25 * np.c_[np.sin(angles), -np.cos(angles)], angles])
        colour_frame, aruco_frame = (renderer.render(poses) for renderer in renderers)
        start = time.process_time()
        detections = tracker.track_frames(frame / 30, {0: colour_frame})
        split_time = time.process_time()
        corners = aruco.detectMarkers(aruco_frame)[0]
        rows.append(
            [split_time - start, time.process_time() - split_time, len(detections), len(corners)]
        )
    tracker_ms, aruco_ms = 1e3 * np.median(rows, axis=0)[:2]
    tracker_count, aruco_count = np.mean(rows, axis=0)[2:]
    print(
        f"{name}: tracker {tracker_ms:.2f} ms ({tracker_count:.1f} robots), "
        f"ArUco {aruco_ms:.2f} ms "
        f"({aruco_count:.1f} robots): {aruco_ms / tracker_ms:.1f}x"
    )
