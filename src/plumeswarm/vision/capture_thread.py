"""A thread that reads a camera or plays a video, and keeps only the latest frame."""

import collections
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np

from plumeswarm.vision.config import Camera
from plumeswarm.vision.video import Video, open_capture

REOPEN_INTERVAL_S = 0.5


class CaptureThread:
    """A frame source whose timestamps come from `get_time_ns`.

    A `live` source is reopened after a failure. A video plays once, paced by `get_time_ns`.
    """

    def __init__(self, camera: Camera, get_time_ns: Callable[[], int], live: bool) -> None:
        self._camera, self._get_time_ns = camera, get_time_ns
        self._video = None if live else Video(Path(str(camera.source)))
        self._latest = collections.deque[tuple[int, np.ndarray]](maxlen=1)
        self._closing = threading.Event()
        self.dropped_count = 0
        """The number of frames overwritten before `pop_frame` returned them."""
        self.disconnected = False
        self._thread = threading.Thread(
            target=self._read_video if self._video else self._read_device
        )
        self._thread.daemon = True
        self._thread.start()

    @property
    def ended(self) -> bool:
        """Whether a video's last frame has been consumed."""
        return not (self._thread.is_alive() or self._latest)

    def pop_frame(self) -> tuple[int, np.ndarray] | None:
        """Remove and return the latest capture time (ns) and frame; None if there is no new one."""
        return self._latest.pop() if self._latest else None

    def close(self) -> None:
        """Stop reading."""
        self._closing.set()
        self._thread.join(2.0)

    def _store_frame(self, time_ns: int, frame: np.ndarray) -> None:
        self.dropped_count += len(self._latest)
        self._latest.append((time_ns, frame))

    def _read_device(self) -> None:
        while not self._closing.is_set():
            capture = open_capture(self._camera.source, self._camera.size)
            while not self._closing.is_set() and capture.grab():
                time_ns = max(0, self._get_time_ns() - round(self._camera.latency * 1e9))
                is_valid, frame = capture.retrieve()
                if is_valid:
                    self.disconnected = False
                    self._store_frame(time_ns, frame)
            capture.release()
            self.disconnected = True
            self._closing.wait(REOPEN_INTERVAL_S)

    def _read_video(self) -> None:
        while not (start_ns := self._get_time_ns()):  # simulated time is 0 before /clock
            if self._closing.wait(0.01):
                return
        for time, frame in self._video or ():
            due_ns = start_ns + round(time * 1e9)
            while (remaining_ns := due_ns - self._get_time_ns()) > 0 and not self._closing.is_set():
                self._closing.wait(min(remaining_ns / 1e9, 0.02))
            if self._closing.is_set():
                return
            self._store_frame(due_ns, frame)
