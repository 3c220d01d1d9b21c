"""Tracking in recorded videos, with a pose table and annotated videos as output."""

import collections
import contextlib
import heapq
import itertools
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from plumeswarm.utils.csv_writer import write_csv
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.files import to_opencv_path
from plumeswarm.utils.progress import show_progress
from plumeswarm.vision.annotation import annotate_detections
from plumeswarm.vision.camera import project_points
from plumeswarm.vision.config import TrackerConfig
from plumeswarm.vision.tracking import Detection, MarkerTracker
from plumeswarm.vision.video import Video

COLUMNS = ("frame", "time", "robot", "state", *Detection._fields[1:], "u", "v")


def _merge_frames(videos: Mapping[int, Video]) -> Iterator[tuple[float, dict[int, np.ndarray]]]:
    """Yield each time (s) in order, with the frames captured then by camera index."""
    streams = [zip(video, itertools.repeat(camera)) for camera, video in videos.items()]
    merged = heapq.merge(*streams, key=lambda item: item[0][0])
    for time, items in itertools.groupby(merged, key=lambda item: item[0][0]):
        yield time, {camera: frame for (_, frame), camera in items}


class _AsyncVideoWriter:
    """Encodes a video on a background thread, with at most one frame pending."""

    def __init__(self, path: Path, source: Video) -> None:
        self.path, size = path, source.first_frame.shape[1::-1]
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        self._writer = cv2.VideoWriter(
            to_opencv_path(path), codec, round(source.frame_rate, 2), size
        )
        if not self._writer.isOpened():
            raise InputError(f"{path}: OpenCV cannot write it; try --no-video")
        self._thread, self._pending = ThreadPoolExecutor(1), list[Future[Any]]()

    def write_frame(self, image: np.ndarray) -> None:
        if self._pending:
            self._pending.pop().result()
        self._pending.append(self._thread.submit(self._writer.write, image))

    def close(self) -> None:
        self._thread.shutdown()
        self._writer.release()


def track_videos(
    config: TrackerConfig,
    videos: Mapping[int, Video],
    output_directory: Path,
    annotated: bool = True,
) -> dict[str, Any]:
    """Write `poses.csv` and `camera_N.mp4` for videos that start together. Return a summary."""
    tracker, writers = MarkerTracker(config), dict[int, _AsyncVideoWriter]()
    detection_counts = collections.Counter(dict.fromkeys(range(len(config.markers.own)), 0))
    summary: dict[str, Any] = {"frames": 0, "poses": str(output_directory / "poses.csv")}

    def generate_rows() -> Iterator[tuple[object, ...]]:
        for frame_index, (time, frames) in enumerate(_merge_frames(videos)):
            detections = {d.robot: d for d in tracker.track_frames(time, frames)}
            detection_counts.update(detections.keys())
            lost = sorted(detection_counts.keys() - detections.keys())
            for camera in writers.keys() & frames.keys():
                writers[camera].write_frame(
                    annotate_detections(frames[camera], tracker, camera, detections.values(), lost)
                )
            for robot in sorted(detection_counts):
                if detection := detections.get(robot):
                    position, height = np.array([[detection.x, detection.y]]), config.markers.height
                    pixel = (
                        project_points(config.cameras[detection.camera], position, height)[0]
                        .round(2)
                        .tolist()
                    )
                    yield (
                        frame_index,
                        time,
                        robot,
                        "seen",
                        *(round(v, 5) for v in detection[1:]),
                        *pixel,
                    )
                else:
                    yield frame_index, time, robot, "lost", *[""] * (len(COLUMNS) - 4)
            summary["frames"] = frame_index + 1
            update_progress(frame_index + 1, f"{len(detections)} robots")

    with contextlib.ExitStack() as stack:
        update_progress = stack.enter_context(
            show_progress(max(v.frame_count for v in videos.values()), "frames")
        )
        for camera, video in videos.items() if annotated else ():
            writers[camera] = _AsyncVideoWriter(output_directory / f"camera_{camera}.mp4", video)
            stack.callback(writers[camera].close)
        write_csv(output_directory / "poses.csv", COLUMNS, generate_rows())
    robots = [
        {"robot": robot, "frames_seen": count} for robot, count in sorted(detection_counts.items())
    ]
    return summary | {"videos": [str(writer.path) for writer in writers.values()], "robots": robots}
