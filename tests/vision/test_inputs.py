"""Frames from capture threads and from messages."""

import cv2
import numpy as np
import pytest
from helpers import wait_until

from plumeswarm.messages.images import decode_image
from plumeswarm.messages.primitives import make_header
from plumeswarm.messages.topics import make_message
from plumeswarm.utils.errors import InputError
from plumeswarm.vision.camera import make_overhead_config
from plumeswarm.vision.capture_thread import CaptureThread
from plumeswarm.vision.video import Video


def write_video(path):
    """Write ten frames at 10 Hz, frame k with grey level 20 k, and return `path`."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (32, 32))
    for k in range(10):
        writer.write(np.full((32, 32, 3), 20 * k, np.uint8))
    writer.release()
    return path


def make_camera(path):
    return make_overhead_config((1, 1)).cameras[0].model_copy(update={"source": str(path)})


def test_a_slow_consumer_gets_the_newest_frame(tmp_path):
    clock = [10**9]
    capture = CaptureThread(
        make_camera(write_video(tmp_path / "a.avi")), lambda: clock[0], live=False
    )
    assert wait_until(capture.pop_frame)[0] == 10**9
    clock[0] += 750_000_000
    wait_until(lambda: capture.dropped_count == 6)
    capture.close()
    stamp, frame = capture.pop_frame()
    assert (stamp, round(frame.mean() / 20), capture.pop_frame()) == (1_700_000_000, 7, None)


def test_a_live_source_is_reopened_after_a_failure(tmp_path):
    capture = CaptureThread(make_camera(tmp_path / "camera.avi"), lambda: 10**9, live=True)
    wait_until(lambda: capture.disconnected)
    assert capture.pop_frame() is None
    write_video(tmp_path / "a.avi").rename(tmp_path / "camera.avi")
    assert wait_until(capture.pop_frame)[0] == 950_000_000  # less the camera's latency
    capture.close()


def make_image(encoding, rows, padding=0):
    data = np.pad(np.array(rows, np.uint8), ((0, 0), (0, padding)))
    return make_message(
        "sensor_msgs/Image", make_header(0), 4, 4, encoding, 0, data.shape[1], data.ravel()
    )


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(
    ("encoding", "rows"),
    [
        ("bgr8", [[0, 0, 255] * 4] * 4),
        ("rgb8", [[255, 0, 0] * 4] * 4),
        ("rgba8", [[255, 0, 0, 9] * 4] * 4),
        ("yuv422_yuy2", [[82, 90, 82, 240] * 2] * 4),
        ("yuv422", [[90, 82, 240, 82] * 2] * 4),
        ("bayer_rggb8", [[255, 0] * 2, [0] * 4] * 2),
        ("bayer_gbrg8", [[0] * 4, [255, 0] * 2] * 2),
    ],
)
def test_red_is_decoded_from_every_encoding(encoding, rows, padding):
    assert decode_image(make_image(encoding, rows, padding))[1, 1].tolist() == pytest.approx(
        [0, 0, 255], abs=2
    )


@pytest.mark.parametrize(("encoding", "cause"), [("16UC1", "unknown encoding"), ("rgb8", "step")])
def test_a_bad_image_is_refused(encoding, cause):
    with pytest.raises(InputError, match=cause):
        decode_image(make_image(encoding, [[0] * 8] * 4))


def test_a_name_that_is_not_utf8_is_refused(tmp_path):
    path = tmp_path / "caf\udce9.png"
    path.write_bytes(cv2.imencode(".png", np.zeros((8, 8, 3), np.uint8))[1].tobytes())
    with pytest.raises(InputError, match="UTF-8"):
        Video(path)
