"""The keys that describe an arena's geometry."""

import hashlib
import math
from pathlib import Path
from typing import Annotated

from pydantic import Field

from plumeswarm.maps.shapes import Box, Cylinder, Range, Shape
from plumeswarm.utils import limits
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.package_data import CONFIG
from plumeswarm.utils.yaml_loader import Section, sparse_field

Metres = Annotated[float, Field(ge=-1e7, le=1e7)]
Interval = Annotated[list[Metres], Field(min_length=2, max_length=2)]
DEFAULT_SENSOR_HEIGHT = 0.3
"""m."""
MAX_MESH_FILES = 1_000

Size = Annotated[
    list[Annotated[float, Field(ge=0.1, le=limits.MAX_ARENA_M)]], Field(min_length=2, max_length=2)
]


class GeometryError(InputError):
    """A map, mesh or shape is unreadable, inconsistent or past a limit."""


def list_built_in_maps() -> dict[str, Path]:
    """Return the YAML file of each built-in map, by name."""
    return {path.stem: path for path in sorted((CONFIG / "maps").glob("*.yaml"))}


class MapCopy(Section):
    """An embedded occupancy grid, so that bags and results open without the map file."""

    of: str = Field(description="identifies the input that this is a copy of")
    extent: list[Metres] = Field(min_length=4, max_length=4, description="m: low x, y; high x, y")
    cell: float = Field(ge=1e-4, description="m")
    png: str = Field(description="base64; white is free, and the first row has the lowest y")


class MeshCopy(MapCopy):
    """An embedded floor map of meshes, with their vertical range."""

    z: Interval = Field(description="m: [low, high]")


def to_range(interval: list[float] | None) -> Range:
    """Return `interval` in ascending order; an unbounded range if it is None."""
    return (min(interval), max(interval)) if interval else (-math.inf, math.inf)


class Rectangle(Section):
    """An axis-aligned wall or block."""

    x: Interval = Field(description="m: [low, high]")
    y: Interval = Field(description="m: [low, high]")
    z: Interval | None = sparse_field(None, description="m: [low, high]; full height if absent")


class Circle(Section):
    """A vertical cylinder."""

    x: Metres = Field(description="m")
    y: Metres = Field(description="m")
    radius: float = Field(gt=0, le=limits.MAX_ARENA_M, description="m")
    z: Interval | None = sparse_field(None, description="m: [low, high]; full height if absent")


class Geometry(Section):
    """A rectangle, a map or meshes, and the obstacles in it."""

    size: Size | None = Field(None, description="m: [east, north], from the origin")
    map: str | None = Field(None, description="a ROS map_server YAML file, or `office`")
    rectangles: list[Rectangle] = Field([], max_length=limits.MAX_OBSTACLES)
    circles: list[Circle] = Field([], max_length=limits.MAX_OBSTACLES)
    height: Metres | None = sparse_field(
        None, description="m: the ceiling's z; 2.5 above the floor, or the meshes' top, if absent"
    )
    floor: Metres | None = sparse_field(
        None, description="m: the z that robots drive at; 0, or the meshes' bottom, if absent"
    )
    meshes: list[str] = sparse_field(
        [], max_length=MAX_MESH_FILES, description="STL files of walls and furniture, in m"
    )
    outlet_meshes: list[str] = sparse_field(
        [], max_length=MAX_MESH_FILES, description="STL files of the surfaces that gas leaves by"
    )
    free_point: list[Metres] | None = sparse_field(
        None,
        min_length=3,
        max_length=3,
        description="m: [x, y, z] in the air among the meshes; their largest cavity if absent",
    )
    resolution: float | None = sparse_field(
        None, ge=0.001, le=100, description="m: the voxel size; usually 0.1 if absent"
    )
    map_copy: MapCopy | None = Field(None, repr=False, description="filled in on loading")
    mesh_copy: MeshCopy | None = sparse_field(None, repr=False, description="filled in on loading")
    sensor_z: float = Field(DEFAULT_SENSOR_HEIGHT, exclude=True, repr=False)
    """`sensors.height`, which `Scenario` copies here: what lies above it does not block robots."""

    def __hash__(self) -> int:
        return hash((self.map, len(self.rectangles), len(self.circles), *self.meshes))

    @property
    def has_meshes(self) -> bool:
        """Whether it names an STL file."""
        return bool(self.meshes or self.outlet_meshes)

    @property
    def has_obstacles(self) -> bool:
        """Whether it has a map, a shape or a mesh."""
        return bool(self.map is not None or self.rectangles or self.circles or self.has_meshes)

    @property
    def mesh_identifier(self) -> str:
        """A hash of the keys that `mesh_copy` depends on."""
        keys = self.model_dump_json(exclude={"rectangles", "circles", "map_copy", "mesh_copy"})
        return hashlib.sha256(f"{keys}{self.sensor_z}".encode()).hexdigest()[:16]

    @property
    def shapes(self) -> dict[str, Shape]:
        """The rectangles and circles, by their dotted key."""
        shapes = dict[str, Shape]()
        for index, box in enumerate(self.rectangles):
            shapes[f"rectangles.{index}"] = Box(to_range(box.x), to_range(box.y), to_range(box.z))
        for index, disc in enumerate(self.circles):
            shapes[f"circles.{index}"] = Cylinder(disc.x, disc.y, disc.radius, to_range(disc.z))
        return shapes
