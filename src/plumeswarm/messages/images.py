"""Conversion between sensor_msgs/Image and BGR arrays."""

import cv2
import numpy as np

from plumeswarm.jit.decorators import Array
from plumeswarm.messages.primitives import make_header
from plumeswarm.messages.topics import Message, make_message
from plumeswarm.utils.errors import InputError, suggest_name

ENCODINGS = {
    "bgr8": (3, None),
    "rgb8": (3, cv2.COLOR_RGB2BGR),
    "bgra8": (4, cv2.COLOR_BGRA2BGR),
    "rgba8": (4, cv2.COLOR_RGBA2BGR),
    "mono8": (1, cv2.COLOR_GRAY2BGR),
    "yuv422": (2, cv2.COLOR_YUV2BGR_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2BGR_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2BGR_YUY2),
    # OpenCV names a Bayer pattern from its second row and column, and ROS from its first.
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2BGR),
}
"""Bytes per pixel, and OpenCV's conversion code to BGR."""


def make_image_message(time_ns: int, frame: Array, camera: int = 0) -> Message:
    """Return the message of a BGR `frame`, for `camera_N/image` or `camera_N/debug`."""
    height, width, _ = frame.shape
    message_header = make_header(time_ns, f"camera_{camera}")
    return make_message(
        "sensor_msgs/Image", message_header, height, width, "bgr8", 0, 3 * width, frame.reshape(-1)
    )


def decode_image(image: Message) -> Array:
    """Return the BGR frame of an Image message."""
    if image.encoding.lower() not in ENCODINGS:
        raise InputError(f"unknown encoding '{image.encoding}'; {suggest_name('', ENCODINGS)}")
    bytes_per_pixel, conversion = ENCODINGS[image.encoding.lower()]
    row_bytes, size = image.width * bytes_per_pixel, image.step * image.height
    if not (0 < row_bytes <= image.step and 0 < size <= len(image.data)) or (
        bytes_per_pixel == 2 and row_bytes % 4
    ):
        raise InputError(
            f"width {image.width}, height {image.height} and step {image.step} do not match "
            f"{len(image.data)} bytes of {image.encoding} data"
        )
    rows = np.frombuffer(image.data, np.uint8, size).reshape(image.height, image.step)
    pixels = rows[:, :row_bytes].reshape(image.height, image.width, bytes_per_pixel)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
