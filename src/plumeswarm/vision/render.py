"""Synthetic camera frames of robots on a floor, for the twin, the tests and the benchmarks.

OpenCV projects the points, so they share no code with the tracker's back-projection. Only the tiles
around robots are redrawn for each frame.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from plumeswarm.vision.camera import get_rotation_matrix, project_points
from plumeswarm.vision.config import PRINTED_COLOURS, TrackerConfig
from plumeswarm.vision.markers import (
    CORNERS,
    Shape,
    make_disc,
    make_floor_mark_shapes,
    make_marker_shapes,
)

SUPERSAMPLING = 4
"""Shapes are drawn at this scale, then downsampled."""
TILE_PX = 16
"""The side of a JPEG macroblock, which is encoded independently."""
FLOOR_RGB, BODY_RGB, OCCLUDER_RGB = (150, 148, 142), (38, 38, 42), (95, 92, 90)

Box = tuple[slice, slice]


@dataclass(frozen=True)
class ImageDegradation:
    """Imperfections of real images. All are off by default."""

    light: float = 0.0
    """The fraction of illumination lost at the darkest point."""
    blur: float = 0.0
    """The standard deviation of a Gaussian blur, px."""
    noise: float = 0.0
    """The standard deviation of the sensor noise, in 8-bit levels."""
    jpeg: int = 0
    """JPEG quality from 1 to 100; 0 for no compression."""
    clutter: int = 0
    """The number of objects on the floor that have marker colours."""


CLEAN = ImageDegradation()
WEBCAM = ImageDegradation(light=0.5, blur=0.9, noise=4.0, jpeg=70, clutter=60)


class Renderer:
    """Renders one camera's view. `marks` maps a floor mark's index to its position (m)."""

    def __init__(
        self,
        config: TrackerConfig,
        camera: int = 0,
        robot_radius: float = 0.15,
        marks: Mapping[int, tuple[float, float]] | None = None,
        degradation: ImageDegradation = CLEAN,
        seed: int = 0,
        floor: Sequence[int] = FLOOR_RGB,
    ) -> None:
        self._camera, self._height = config.cameras[camera], config.markers.height
        self._degradation, self._random = degradation, np.random.default_rng([seed, camera])
        self._rotation = get_rotation_matrix(self._camera)
        self._max_view_tangent = 0.8 * math.hypot(*self._camera.size) / min(self._camera.focal)
        body = Shape(make_disc(0, 0, robot_radius), BODY_RGB)
        marker_shapes = make_marker_shapes(config.markers, config.get_colours(camera))
        self._robot_shapes = [[body, *shapes] for shapes in marker_shapes]

        width, height = self._camera.size
        self._floor = np.full((height, width, 3), floor[::-1], np.uint8)
        for shape, pose in self._generate_clutter(config, np.random.default_rng(seed)):
            self._draw_shapes(self._floor, [shape], pose, 0.0)
        for mark, (x, y) in (marks or {}).items():
            self._draw_shapes(self._floor, make_floor_mark_shapes(mark), (x, y, math.pi / 2), 0.0)
        self._backgrounds = [self._floor]
        if degradation != CLEAN:
            gains = 1 - degradation.light * self._random.permutation(np.linspace(0, 1, 12))
            light = np.repeat(gains.reshape(3, 4, 1), 3, axis=2).astype(np.float32)
            self._light = cv2.resize(light, (width, height))
            self._noise = self._random.standard_normal((height + 64, width + 64, 3), np.float32)
            self._noise *= degradation.noise
            full_frame = slice(0, height), slice(0, width)
            self._backgrounds = [self._degrade_region(self._floor, full_frame) for _ in range(3)]
            self._canvas = self._floor.copy()

    def render(self, poses: np.ndarray, occluders: Sequence[Sequence[float]] = ()) -> np.ndarray:
        """Return a BGR frame. Row N of `poses` is robot N's x, y (m) and heading (rad), or NaN.

        `occluders` are grey discs just above the robots, each [x, y, radius] in m.
        """
        if len(poses) > len(self._robot_shapes):
            raise ValueError(f"poses has {len(poses)} rows for {len(self._robot_shapes)} markers")
        frame = self._backgrounds[self._random.integers(len(self._backgrounds))].copy()
        canvas = frame if self._degradation == CLEAN else self._canvas
        objects = list(zip(self._robot_shapes, poses, strict=False))
        objects += [
            ([Shape(make_disc(0, 0, radius), OCCLUDER_RGB)], (x, y, 0.0))
            for x, y, radius in occluders
        ]
        boxes = [self._draw_shapes(canvas, shapes, pose, self._height) for shapes, pose in objects]
        if canvas is not frame:
            for box in filter(None, boxes):
                frame[box] = self._degrade_region(canvas, box)
            for box in filter(None, boxes):
                canvas[box] = self._floor[box]
        return frame

    def _generate_clutter(
        self, config: TrackerConfig, random: np.random.Generator
    ) -> list[tuple[Shape, Sequence[float]]]:
        """Return discs and rectangles of log-normal size with poses, equal for all cameras."""
        positions = np.array([camera.position for camera in config.cameras])
        margin, objects = 0.45 * positions[:, 2].max(), []
        low, high = positions[:, :2].min(axis=0) - margin, positions[:, :2].max(axis=0) + margin
        for index in range(self._degradation.clutter):
            sides = 0.075 * random.lognormal(0, 0.6, 2)
            outline = CORNERS * sides if index % 2 else make_disc(0, 0, sides[0] / 2)
            rgb = list(PRINTED_COLOURS.values())[random.integers(len(PRINTED_COLOURS))]
            objects.append(
                (Shape(outline, rgb), [*random.uniform(low, high), random.uniform(0, 7)])
            )
        return list(objects)

    def _draw_shapes(
        self, image: np.ndarray, shapes: list[Shape], pose: Sequence[float], height: float
    ) -> Box | None:
        """Draw `shapes` at `pose`. Return the tiles that they and their blur touch, if any."""
        x, y, heading = pose
        right, down, depth = self._rotation @ (np.array([x, y, height]) - self._camera.position)
        if (
            not math.hypot(right, down) < self._max_view_tangent * depth
        ):  # outside the lens model's range
            return None
        cos, sin = math.cos(heading), math.sin(heading)
        outlines = np.vstack([shape.outline for shape in shapes])
        pixels = project_points(self._camera, outlines @ [[cos, sin], [-sin, cos]] + (x, y), height)
        low = np.clip(pixels.min(axis=0) - 1, 0, self._camera.size).astype(int)
        high = np.clip(pixels.max(axis=0) + 2, 0, self._camera.size).astype(int)
        if (high <= low).any():
            return None
        view = image[low[1] : high[1], low[0] : high[0]]
        widened = cv2.resize(view, None, fx=SUPERSAMPLING, fy=1, interpolation=cv2.INTER_NEAREST)
        supersampled = np.repeat(widened, SUPERSAMPLING, axis=0)
        fixed_point = np.rint(((pixels - low + 0.5) * SUPERSAMPLING - 0.5) * 16).astype(np.int32)
        start = 0
        for outline, rgb in shapes:
            cv2.fillConvexPoly(
                supersampled, fixed_point[start : start + len(outline)], rgb[::-1], shift=4
            )
            start += len(outline)
        halved = cv2.resize(supersampled, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        view[:] = cv2.resize(halved, view.shape[1::-1], interpolation=cv2.INTER_AREA)
        margin = math.ceil(3 * self._degradation.blur)
        left, top = np.maximum(low - margin, 0) // TILE_PX * TILE_PX
        right_edge, bottom = -(-(high + margin) // TILE_PX) * TILE_PX
        return slice(top, bottom), slice(left, right_edge)

    def _degrade_region(self, clean_image: np.ndarray, box: Box) -> np.ndarray:
        """Return `box` of `clean_image` after illumination, blur, noise and JPEG compression."""
        degradation = self._degradation
        image = clean_image[box] * self._light[box]
        if degradation.blur:
            image = cv2.GaussianBlur(image, (0, 0), degradation.blur)
        row, column = self._random.integers(64, size=2)
        image += self._noise[row:, column:][: image.shape[0], : image.shape[1]]
        image = cv2.convertScaleAbs(image)
        if degradation.jpeg:
            encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, degradation.jpeg])[1]
            image = cv2.imdecode(encoded, cv2.IMREAD_COLOR)
        return image
