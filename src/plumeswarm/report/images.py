"""Grids as PNG images that are embedded in a page."""

import base64
import io
import math

import numpy as np
from PIL import Image

from plumeswarm.jit.decorators import Array

type Colour = tuple[int, int, int]

PLUME: Colour = (91, 64, 158)
PLUME_OPACITY = 0.8
BELIEF: Colour = (235, 170, 0)
WALL: Colour = (51, 65, 85)
RAMP = ("#f3f0fa", "#cfc1ec", "#a281d4", "#8b3fa8", "#c2327a", "#f06a3a", "#fcc13c")
"""The colour map, from the lowest concentration to the highest."""
SHADES = 32
MAX_WALL_PIXELS = 1200


def make_data_uri(media_type: str, content: bytes) -> str:
    """Return `content` as a base64 data URI."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _encode_png(image: Image.Image) -> str:
    content = io.BytesIO()
    image.save(content, "PNG", compress_level=3)
    return make_data_uri("image/png", content.getvalue())


def encode_tinted_image(shades: Array, colour: Colour, opacity: float = 1.0) -> str:
    """Return a data URI of one `colour` whose alpha is `shades`, 0 to 1. Row 0 is at the bottom."""
    image = Image.fromarray((shades[::-1] * (SHADES - 1) + 0.5).astype(np.uint8))
    rgba = np.empty((SHADES, 4), np.uint8)
    rgba[:, :3], rgba[:, 3] = colour, np.arange(SHADES) * (255 * opacity / (SHADES - 1)) + 0.5
    image.putpalette(rgba.tobytes(), "RGBA")
    return _encode_png(image)


def encode_colour_mapped_image(shades: Array, opacity: Array) -> str:
    """Return a data URI of `shades`, 0 to 1, mapped through `RAMP`. Row 0 is at the bottom."""
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in RAMP])
    ramp_positions = np.nan_to_num(shades).clip(0, 1) * (len(RAMP) - 1)
    channels = [np.interp(ramp_positions, range(len(RAMP)), channel) for channel in stops.T]
    return _encode_png(
        Image.fromarray(np.dstack([*channels, 255 * opacity])[::-1].round().astype(np.uint8))
    )


def compute_wall_mask(cells: Array) -> Array:
    """Return 1 where an OccupancyGrid's `cells` are not free. Downsampling keeps thin walls."""
    walls = Image.fromarray(np.where((cells > 50) | (cells < 0), 255, 0).astype(np.uint8))
    return (np.asarray(walls.reduce(math.ceil(max(cells.shape) / MAX_WALL_PIXELS))) > 0) * 1.0
