"""The markers of an arena with obstacles, which seldom change: 3D obstacles and streamlines."""

import itertools
from collections.abc import Iterator

import numpy as np

from plumeswarm.jit.decorators import Array
from plumeswarm.maps.voxel_grid import VoxelGrid
from plumeswarm.messages import primitives
from plumeswarm.messages.topics import Message
from plumeswarm.scenario import Scenario
from plumeswarm.visualization import palette
from plumeswarm.visualization.marker_primitives import (
    MarkerType,
    make_line_marker,
    make_marker,
    make_marker_array,
    make_planar_points,
)
from plumeswarm.visualization.streamlines import make_free_space_test, trace_streamlines

OBSTACLES_TOPIC, STREAMLINES_TOPIC = "markers/obstacles", "markers/streamlines"
MAX_VOXELS_PER_SIDE = 250
MAX_BOXES = 1000
"""The voxels are coarsened until their obstacles merge into this many boxes."""
MAX_SOLID_FRACTION = 0.95
"""A fuller layer is a floor or a ceiling, which would hide the rest."""
STREAMLINES_PERIOD_NS = 30 * 10**9
_BOX_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
_BOX_FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (1, 5, 7, 3)]
"""Anticlockwise from outside. The bottom is left out."""
_BOX_TRIANGLES = _BOX_CORNERS[np.array(_BOX_FACES)[:, [0, 1, 2, 0, 2, 3]].ravel()]


def _merge_cells(mask: Array) -> list[tuple[int, ...]]:
    """Return boxes that cover the true cells of `mask`: a start and an end index per axis."""
    if mask.ndim == 1:
        edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
        return list(map(tuple, edges.reshape(-1, 2).tolist()))
    boxes = []
    sections: set[tuple[int, ...]] = set()
    start_indices: dict[tuple[int, ...], int] = {}
    for index in range(len(mask) + 1):
        if index == len(mask):
            sections = set()
        elif index == 0 or (mask[index] != mask[index - 1]).any():
            sections = set(_merge_cells(mask[index]))
        for section in sorted(start_indices.keys() - sections):
            boxes.append((start_indices.pop(section), index, *section))
        start_indices = dict.fromkeys(sections, index) | start_indices
    return boxes


def find_obstacle_boxes(voxels: VoxelGrid) -> Array:
    """Return boxes that cover the solid voxels, as [box, axis (x, y, z), low or high], in m."""
    is_slab = voxels.solid.mean(axis=(1, 2), keepdims=True) > MAX_SOLID_FRACTION
    indices = np.reshape(_merge_cells(voxels.solid & ~is_slab), (-1, 3, 2))[:, ::-1]
    return np.array(voxels.origin)[:, None] + indices * np.array(voxels.cell_size)[:, None]


class SceneBuilder:
    """Builds the messages of `OBSTACLES_TOPIC` and `STREAMLINES_TOPIC`; none in an open arena."""

    def __init__(self, scenario: Scenario) -> None:
        self._arena, self._sensor_height = scenario.arena, scenario.sensors.height
        x_min, y_min, x_max, y_max = scenario.arena.extent
        self._span = max(x_max - x_min, y_max - y_min)
        self._wind_sum: Array | complex = 0j
        self._next_streamlines_ns = 0

    def make_obstacle_messages(self) -> Iterator[tuple[str, Message]]:
        """Yield the walls and furniture as translucent boxes."""
        if not self._arena.has_obstacles:
            return
        resolution = max(self._arena.voxel_size, self._span / MAX_VOXELS_PER_SIDE)
        while (
            len(boxes := find_obstacle_boxes(self._arena.build_voxel_grid(resolution))) > MAX_BOXES
        ):
            resolution *= 1.5
        vertices = boxes[:, np.arange(3), _BOX_TRIANGLES].reshape(-1, 3).tolist()
        if points := [primitives.make_point(*vertex) for vertex in vertices]:
            shape = MarkerType.TRIANGLE_LIST
            marker = make_marker("obstacles", 0, shape, (1, 1, 1), palette.OBSTACLE, points=points)
            yield OBSTACLES_TOPIC, make_marker_array([marker])

    def make_streamline_messages(self, wind: Message) -> Iterator[tuple[str, Message]]:
        """Add a `truth/wind` message to the mean, and yield its streamlines if they are due."""
        if not self._arena.has_obstacles:
            return
        samples, time_ns = primitives.get_cloud_points(wind).copy(), primitives.get_stamp_ns(wind)
        self._wind_sum = self._wind_sum + samples["u"] + 1j * samples["v"]
        if time_ns < self._next_streamlines_ns:
            return
        self._next_streamlines_ns = time_ns + STREAMLINES_PERIOD_NS
        samples["u"], samples["v"] = self._wind_sum.real, self._wind_sum.imag
        grid, segments = self._arena.occupancy_grid, []
        for line in trace_streamlines(samples, make_free_space_test(~grid.free, grid.extent)):
            positions = line @ (1, 1j)
            tail, tip = positions[positions.size // 2 - 1 :][:2]
            head = (tip - tail) / abs(tip - tail) * self._span / 120
            arrowhead = tip - head * np.array([0, 1 + 0.5j, 0, 1 - 0.5j])
            segments += [positions.repeat(2)[1:-1], arrowhead]
        if segments:
            points = make_planar_points(np.concatenate(segments), self._sensor_height)
            shape, width = MarkerType.LINE_LIST, self._span / 900
            marker = make_line_marker("streamlines", 0, shape, width, palette.WIND, points)
            yield STREAMLINES_TOPIC, make_marker_array([marker])
