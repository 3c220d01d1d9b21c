"""Draws the messages that rviz displays in a viser scene. It knows nothing about robots or gas."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import trimesh
import viser

from plumeswarm.jit.decorators import Array
from plumeswarm.messages.grids import get_grid_extent, validate_grid
from plumeswarm.messages.primitives import get_cloud_points
from plumeswarm.messages.topics import Message
from plumeswarm.visualization import palette
from plumeswarm.visualization.marker_primitives import MarkerType

LINE_PIXELS = 1.5
CLOUD_POINTS_PER_SPAN = 170
"""A cloud point's diameter is the arena's longer side divided by this."""


@functools.cache
def _make_unit_mesh(marker_type: int) -> trimesh.Trimesh:
    """Return the shape of `marker_type` at scale 1. An arrow starts at the origin, along x."""
    if marker_type == MarkerType.ARROW:
        to_x_axis = trimesh.transformations.rotation_matrix(math.pi / 2, (0, 1, 0))
        return trimesh.creation.cone(1.0, 1.0, 12, to_x_axis)
    if marker_type == MarkerType.SPHERE:
        return trimesh.creation.icosphere(2, 0.5)
    if marker_type == MarkerType.CYLINDER:
        return trimesh.creation.cylinder(0.5, 1.0, 32)
    return trimesh.creation.box()


def _to_array(vectors: Iterable[Message], fields: str = "xyz") -> Array:
    rows = [[getattr(vector, field) for field in fields] for vector in vectors]
    return np.array(rows, np.float32).reshape(-1, len(fields))


def _to_bytes(colours: Array | Sequence[float]) -> Array:
    return np.round(255 * np.asarray(colours)).astype(np.uint8)


def _get_linear_colours(markers: Iterable[Message]) -> Array:
    """Return each marker's colour as linear RGB bytes, as viser's lines and instances expect."""
    return _to_bytes(_to_array((marker.color for marker in markers), "rgb") ** 2.2)


class ViserScene:
    """Each `draw_` method replaces what was last drawn for the same `layer`."""

    def __init__(self, scene: viser.SceneApi) -> None:
        self._scene, self._span = scene, 10.0
        self._handles: dict[str, Any] = {}
        self._marker_names: dict[str, set[str]] = {}
        scene.configure_default_lights(cast_shadow=False)

    def draw_markers(self, layer: str, markers: Iterable[Message]) -> None:
        """Draw `markers`, with one scene node for each namespace and type, or for each text."""
        groups: dict[tuple[str, int], list[Message]] = defaultdict(list)
        for marker in markers:
            suffix = marker.id if marker.type == MarkerType.TEXT else f"type {marker.type}"
            groups[f"/{layer} {marker.ns} {suffix}", marker.type].append(marker)
        for (name, marker_type), group in groups.items():
            if marker_type == MarkerType.TEXT:
                add_label = functools.partial(self._scene.add_label, anchor="center-center")
                position = _to_array([group[0].pose.position])[0]
                self._update_node(name, add_label, text=group[0].text, position=position)
            elif marker_type in (MarkerType.LINE_STRIP, MarkerType.LINE_LIST):
                self._draw_lines(name, group)
            elif marker_type == MarkerType.TRIANGLE_LIST:
                self._draw_triangles(name, group)
            else:
                self._draw_solids(name, group)
        names = {name for name, _ in groups}
        for name in self._marker_names.get(layer, set()) - names:
            self.remove_node(name)
        self._marker_names[layer] = names

    def draw_cloud(self, layer: str, cloud: Message, field: str) -> None:
        """Draw a PointCloud2, coloured from the lowest to the highest logarithm of `field`."""
        points = get_cloud_points(cloud)
        values = np.log10(points[field].clip(0.01))
        span = np.ptp(values) if values.size else 0.0
        fractions = (values - values.min(initial=np.inf)) / max(span, 1e-6)
        low, high = np.array([palette.LOW_GAS, palette.HIGH_GAS])
        self._update_node(
            f"/{layer}",
            functools.partial(
                self._scene.add_point_cloud, point_shape="circle", precision="float32"
            ),
            points=np.column_stack([points[axis] for axis in "xyz"]),
            colors=_to_bytes(low + fractions[:, None] * (high - low)),
            point_size=self._span / CLOUD_POINTS_PER_SPAN,
        )

    def draw_floor(self, layer: str, grid: Message) -> None:
        """Draw an OccupancyGrid as an opaque floor plan, whose size sets that of cloud points."""
        is_wall = validate_grid(grid).data != 0
        self._span = max(grid.info.width, grid.info.height) * grid.info.resolution
        colours = np.where(is_wall[..., None], palette.TEXT, palette.FLOOR)
        self._draw_image(layer, grid, colours, -self._span / 500)

    def draw_overlay(self, layer: str, grid: Message) -> None:
        """Draw an OccupancyGrid over the floor plan, more opaque where its values are higher."""
        shades = validate_grid(grid).data.clip(0, 100) / 100
        colours = np.empty((*shades.shape, 4))
        colours[..., :3], colours[..., 3] = palette.BELIEF, shades * (0.85 - 0.65 * shades.mean())
        self._draw_image(layer, grid, colours, -self._span / 1000)

    def remove_node(self, name: str) -> None:
        """Remove the scene node `name`, if it exists."""
        if handle := self._handles.pop(name, None):
            handle.remove()

    def _update_node(self, name: str, add_node: Callable[..., Any], **properties: Any) -> None:
        if name not in self._handles:
            self._handles[name] = add_node(name, **properties)
            return
        for key, value in properties.items():
            setattr(self._handles[name], key, value)

    def _draw_image(self, layer: str, grid: Message, colours: Array, z: float) -> None:
        x_min, y_min, x_max, y_max = get_grid_extent(grid)
        self._update_node(
            f"/{layer}",
            functools.partial(self._scene.add_image, format="png"),
            image=_to_bytes(colours),
            render_width=x_max - x_min,
            render_height=y_max - y_min,
            position=((x_min + x_max) / 2, (y_min + y_max) / 2, z),
        )

    def _draw_lines(self, name: str, markers: list[Message]) -> None:
        segments = []
        for marker in markers:
            points = _to_array(marker.points)
            is_strip = marker.type == MarkerType.LINE_STRIP
            segments.append(
                (points.repeat(2, axis=0)[1:-1] if is_strip else points).reshape(-1, 2, 3)
            )
        colours = _get_linear_colours(markers)
        self._update_node(
            name,
            functools.partial(
                self._scene.add_line_segments, thickness=LINE_PIXELS, thickness_units="screen"
            ),
            points=np.concatenate(segments),
            colors=colours.repeat([2 * len(s) for s in segments], axis=0).reshape(-1, 2, 3),
        )

    def _draw_triangles(self, name: str, markers: list[Message]) -> None:
        vertices = _to_array(itertools.chain.from_iterable(marker.points for marker in markers))
        colour = markers[0].color
        self._update_node(
            name,
            functools.partial(self._scene.add_mesh_simple, flat_shading=True),
            vertices=vertices,
            faces=np.arange(len(vertices), dtype=np.uint32).reshape(-1, 3),
            color=tuple(_to_bytes([colour.r, colour.g, colour.b]).tolist()),
            opacity=colour.a,
        )

    def _draw_solids(self, name: str, markers: list[Message]) -> None:
        mesh, opacity = _make_unit_mesh(markers[0].type), markers[0].color.a
        instances = [(m, position) for m in markers for position in m.points or [m.pose.position]]
        self._update_node(
            name,
            functools.partial(
                self._scene.add_batched_meshes_simple,
                vertices=mesh.vertices,
                faces=mesh.faces,
                lod="off",
                flat_shading=True,
                opacity=opacity if opacity < 1 else None,
            ),
            batched_positions=_to_array(position for _, position in instances),
            batched_wxyzs=_to_array((m.pose.orientation for m, _ in instances), "wxyz"),
            batched_scales=_to_array(m.scale for m, _ in instances),
            batched_colors=_get_linear_colours(m for m, _ in instances),
        )
