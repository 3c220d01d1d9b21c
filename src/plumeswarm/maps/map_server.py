"""Reading the maps of ROS's map_server: a YAML file that names an image."""

import base64
import difflib
import io
import math
import warnings
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field

from plumeswarm.maps.occupancy_grid import MAX_GRID_CELLS, MAX_GRID_SIDE, OccupancyGrid
from plumeswarm.maps.schema import GeometryError, MapCopy, Metres, list_built_in_maps
from plumeswarm.utils.limits import MAX_ARENA_M, MAX_MAP_PIXELS
from plumeswarm.utils.memoization import get_file_signature, log_once, memoize
from plumeswarm.utils.yaml_loader import Section, read_yaml, validate_model

BORDER_M = 0.5
"""A map is cropped to its free space and this margin around it."""

MAX_COPY_LENGTH = 64_000
"""Characters. A map whose encoding is longer is not embedded, so that scenarios remain small."""

UNKNOWN_VALUE = 205
"""The 8-bit value that map_saver writes for unknown cells."""
UNKNOWN_TOLERANCE = 14
"""How far resampling, JPEG compression or retouching may move `UNKNOWN_VALUE`."""

IMAGE_FORMATS = ["PPM", "PNG", "BMP", "JPEG"]


class MapMetadata(Section):
    """The keys that map_server reads. Other keys are ignored, as map_server ignores them."""

    model_config = ConfigDict(extra="ignore", strict=False)
    image: str
    resolution: float = Field(ge=1e-4, le=100)
    origin: list[Metres] = Field(min_length=2, max_length=3)
    negate: Literal[0, 1, False, True] = 0
    occupied_thresh: float = Field(0.65, ge=0, le=1)
    free_thresh: float = Field(0.196, ge=0, le=1)
    mode: Literal["trinary", "scale", "raw"] = "trinary"


def _read_metadata(path: Path) -> MapMetadata:
    if path.suffix.lower() in (".pgm", ".png"):
        raise GeometryError(f"{path}: is an image; name the map's YAML file, which gives its scale")
    data = read_yaml(path)
    for key in data:
        if matches := difflib.get_close_matches(
            key, MapMetadata.model_fields.keys() - data, 1, 0.8
        ):
            raise GeometryError(f"{path}: {key}: unknown key; did you mean '{matches[0]}'?")
    origin = data.get("origin")
    if isinstance(origin, list) and len(origin) == 3 and str(origin[2]).lower().endswith("nan"):
        log_once(f"{path}: origin: the yaw is {origin[2]}, and is read as 0")
        origin[2] = 0.0
    metadata = validate_model(MapMetadata, data, str(path))
    if metadata.free_thresh > metadata.occupied_thresh:
        raise GeometryError(
            f"{path}: free_thresh: {metadata.free_thresh:g} is above "
            f"occupied_thresh ({metadata.occupied_thresh:g})"
        )
    return metadata


def _read_pixels(
    source: Path | io.BytesIO, error_context: str
) -> tuple[NDArray[Any], int, NDArray[np.bool_] | np.bool_]:
    """Return each pixel's integer brightness, the brightness of white, and the opacity mask."""
    from PIL import Image, UnidentifiedImageError

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(source, formats=IMAGE_FORMATS) as image,
        ):
            if image.width * image.height > MAX_MAP_PIXELS:
                raise Image.DecompressionBombError
            if image.mode.startswith("I"):
                return np.asarray(image).astype(np.uint16), 65535, np.True_
            if image.mode in ("1", "L") and "transparency" not in image.info:
                return np.asarray(image.convert("L")), 255, np.True_
            pixels = np.asarray(image.convert("RGBA"))
            return pixels[..., :3].sum(axis=2, dtype=np.uint16), 765, pixels[..., 3] == 255
    except Image.DecompressionBombError:
        cause = f"has more than the limit of {MAX_MAP_PIXELS:,} pixels"
    except UnidentifiedImageError:
        cause = "is not a PGM, PNG, BMP or JPEG image"
    except (OSError, ValueError, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or f"is corrupt or truncated ({error})"
    raise GeometryError(f"{error_context}: {cause}")


def _classify_pixels(metadata: MapMetadata, path: Path) -> NDArray[np.bool_]:
    """Return which pixels of the map at `path` are free. Row 0 has the lowest y."""
    image_path = path.parent / metadata.image
    pixels, white, opaque = _read_pixels(image_path, f"{path}: image: {image_path}")
    brightness = np.arange(white + 1) / white
    occupancy = brightness if metadata.negate else 1 - brightness
    if metadata.mode == "raw":  # the pixel value is the percentage
        occupancy = brightness * 255 / 100
    is_free = (occupancy < metadata.free_thresh) | (occupancy == 0)
    # Nav2's map_saver writes a free_thresh of 0.25, which would make its own unknown value free.
    offsets = abs(brightness * 255 - UNKNOWN_VALUE)
    is_near_unknown = offsets <= UNKNOWN_TOLERANCE
    if metadata.mode == "trinary" and is_free[offsets.argmin()]:
        near_values = pixels[is_near_unknown[pixels]]
        if 2 * (offsets < 1.5)[near_values].sum() > near_values.size:
            is_free &= ~is_near_unknown
    return (is_free[pixels] & opaque)[::-1]


def _crop_to_free_space(
    free: NDArray[np.bool_], resolution: float, origin: complex, rotation: complex
) -> tuple[NDArray[np.bool_], complex]:
    """Return `free` cropped to its free cells plus `BORDER_M`, and the new origin (m)."""
    border = math.ceil(BORDER_M / resolution)
    rows, columns = np.flatnonzero(free.any(axis=1)), np.flatnonzero(free.any(axis=0))
    first_row, first_column = max(rows[0] - border, 0), max(columns[0] - border, 0)
    cropped = free[first_row : rows[-1] + 1 + border, first_column : columns[-1] + 1 + border]
    return cropped, origin + complex(first_column, first_row) * resolution * rotation


def _resample_axis_aligned(
    free: NDArray[np.bool_], resolution: float, origin: complex, rotation: complex
) -> tuple[NDArray[np.bool_], complex]:
    """Return a rotated image resampled conservatively along the axes, and its origin (m)."""
    from scipy import ndimage

    row_count, column_count = free.shape
    corners = np.array([0, column_count, 1j * row_count, column_count + 1j * row_count]) * rotation
    low = complex(corners.real.min(), corners.imag.min())
    shape = [math.ceil(np.ptp(side) - 0.01) for side in (corners.imag, corners.real)]
    start = (low + 0.5 + 0.5j) / rotation - (0.5 + 0.5j)
    matrix = [[rotation.real, -rotation.imag], [rotation.imag, rotation.real]]
    coverage = ndimage.affine_transform(
        free * np.uint8(255), matrix, (start.imag, start.real), shape, order=1, mode="grid-constant"
    )
    return coverage > 245, origin + low * resolution


@memoize
def _read_grid(path: Path, metadata_json: str, _image_signature: object) -> OccupancyGrid:
    metadata = MapMetadata.model_validate_json(metadata_json)
    free, resolution = _classify_pixels(metadata, path), metadata.resolution
    if not free.any():
        raise GeometryError(f"{path}: no pixel is free; check negate and free_thresh")
    x, y, yaw = (*metadata.origin, 0.0)[:3]
    rotation = complex(math.cos(yaw), math.sin(yaw))
    free, low = _crop_to_free_space(free, resolution, complex(x, y), rotation)
    if max(free.shape) * resolution > MAX_ARENA_M:
        raise GeometryError(
            f"{path}: resolution: {resolution:g} makes it wider than the limit of {MAX_ARENA_M:,} m"
        )
    if abs(rotation - 1) * max(free.shape) > 0.5:
        free, low = _resample_axis_aligned(free, resolution, low, rotation)
    high = low + complex(*free.shape[::-1]) * resolution
    x_min, y_min, x_max, y_max = (
        round(float(side), 9) for side in (low.real, low.imag, high.real, high.imag)
    )
    factor = math.ceil(max(math.sqrt(free.size / MAX_GRID_CELLS), max(free.shape) / MAX_GRID_SIDE))
    return OccupancyGrid(free, resolution, (x_min, y_min, x_max, y_max)).merge_cells(factor)


def list_map_files(name: str) -> tuple[Path, Path]:
    """Return the YAML file and the image of `name`, a built-in map or the path of a YAML file."""
    path = list_built_in_maps().get(name, Path(name))
    return path, path.parent / _read_metadata(path).image


def read_map(name: str) -> OccupancyGrid:
    """Return the grid of `name`, a built-in map or a YAML file. Unknown cells are occupied."""
    path = list_built_in_maps().get(name, Path(name))
    metadata = _read_metadata(path)
    signature = get_file_signature(path.parent / metadata.image)
    return _read_grid(path, metadata.model_dump_json(), signature)


def encode_map_copy(grid: OccupancyGrid, identifier: str) -> dict[str, Any] | None:
    """Return the fields of a `MapCopy` of `grid`; None if it exceeds `MAX_COPY_LENGTH`."""
    from PIL import Image

    buffer = io.BytesIO()
    Image.fromarray(grid.free).save(buffer, "PNG")
    png = base64.b64encode(buffer.getvalue()).decode()
    fields = {"of": identifier, "extent": list(grid.extent), "cell": grid.resolution, "png": png}
    return fields if len(png) <= MAX_COPY_LENGTH else None


def decode_map_copy(copy: MapCopy, key: str) -> OccupancyGrid:
    """Return the grid in `copy`, which errors call `key`."""
    free = _read_pixels(io.BytesIO(base64.b64decode(copy.png)), f"{key}.png")[0] > 0
    x_min, y_min, x_max, y_max = copy.extent
    if not np.allclose(np.array([y_max - y_min, x_max - x_min]) / copy.cell, free.shape, 0, 1):
        raise GeometryError(f"{key}: its image does not match its extent; delete the key")
    return OccupancyGrid(free, copy.cell, (x_min, y_min, x_max, y_max))
