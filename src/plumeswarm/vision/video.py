"""Reading frames from files and camera devices."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from plumeswarm.utils.errors import HardwareError, InputError
from plumeswarm.utils.files import to_opencv_path
from plumeswarm.vision.config import MAX_SIDE_PX

WARM_UP_FRAMES = 20
"""The frames discarded while a webcam's automatic exposure converges."""


def is_device(source: int | str) -> bool:
    """Return whether `source` is a camera's index or device path."""
    return str(source).isdecimal() or str(source).startswith("/dev/")


def open_capture(source: int | str, size: list[int] | None = None) -> cv2.VideoCapture:
    """Return a capture, which may not be open. A device is set to MJPG frames of `size` (px)."""
    if not is_device(source):
        return cv2.VideoCapture(to_opencv_path(Path(str(source))))
    backend = cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
    capture = cv2.VideoCapture(int(source) if str(source).isdecimal() else source, backend)
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    if size:
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
    return capture


class Video:
    """A video file, an image, or an image sequence such as `frame_%04d.png`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not (path.is_file() or "%" in path.name):
            raise InputError(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
        self._capture = open_capture(str(path.absolute()))
        is_valid, self.first_frame = self._capture.read()
        if not is_valid or path.suffix.lower() == ".txt":  # FFmpeg renders text as video
            raise InputError(f"{path}: is no picture or video that OpenCV can read")
        if max(self.first_frame.shape) > MAX_SIDE_PX:
            raise InputError(f"{path}: frames are larger than the limit of {MAX_SIDE_PX} px")
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self.frame_rate = rate if 0 < rate < 10_000 else 30.0
        self.frame_count = max(1, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        """According to the file's header."""
        self.read_count = 0

    def __iter__(self) -> Iterator[tuple[float, np.ndarray]]:
        """Yield each frame's time (s) and image.

        Use the file's timestamps, as the rate may vary.
        """
        time, is_valid, frame = 0.0, True, self.first_frame
        start = self._capture.get(cv2.CAP_PROP_POS_MSEC)
        while is_valid:
            self.read_count += 1
            yield round(time, 6), frame
            is_valid, frame = self._capture.read()
            timestamp = (self._capture.get(cv2.CAP_PROP_POS_MSEC) - start) / 1000
            time = timestamp if timestamp > time else time + 1 / self.frame_rate
        self._capture.release()


def read_frame(source: str, frame_index: int = 0, size: list[int] | None = None) -> np.ndarray:
    """Return the BGR frame `frame_index` of a file, or of a device after its warm-up."""
    if not is_device(source):
        count = 0
        for count, (_, frame) in enumerate(Video(Path(source)), 1):
            if count > frame_index:
                return frame
        raise InputError(f"{source}: has no frame {frame_index}; the last is {count - 1}")
    with contextlib.ExitStack() as stack:
        capture = open_capture(source, size)
        stack.callback(capture.release)
        for _ in range(WARM_UP_FRAMES + frame_index):
            is_valid, frame = capture.read()
            if not is_valid:
                raise HardwareError(
                    f"camera {source}: returned no frame; it is unplugged or in use"
                )
    return frame
