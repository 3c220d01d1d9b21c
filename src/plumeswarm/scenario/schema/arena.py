"""The `arena` section: a rectangle, a map or meshes, and the obstacles in it."""

from typing import Any, Self

from pydantic import model_validator

from plumeswarm.maps import grid_builder
from plumeswarm.maps.map_server import encode_map_copy, read_map
from plumeswarm.maps.occupancy_grid import OccupancyGrid
from plumeswarm.maps.schema import Geometry
from plumeswarm.maps.shapes import Extent, Range
from plumeswarm.maps.voxel_grid import VoxelGrid, choose_voxel_size


class Arena(Geometry):
    """The geometry: give `size`, `map` or `meshes`."""

    __hash__ = Geometry.__hash__

    @model_validator(mode="before")
    @classmethod
    def _embed_map_copy(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        name, copy = data.get("map"), data.get("map_copy")
        if not isinstance(name, str):
            return data | {"map_copy": None}
        if isinstance(copy, dict) and copy.get("of") == name:
            return data
        return data | {"map_copy": encode_map_copy(read_map(name), name)}

    @model_validator(mode="after")
    def _validate_geometry(self) -> Self:
        if self.size is None and self.map is None and not self.has_meshes:
            raise ValueError(
                "needs `size: [east, north]`, `map: FILE.yaml` or `meshes: [FILE.stl]`"
            )
        if self.size is not None and self.map is not None:
            raise ValueError("has both `size` and `map`; keep one")
        if self.free_point and not self.has_meshes:
            raise ValueError("free_point: applies only with meshes")
        if self.mesh_copy and self.mesh_copy.of != self.mesh_identifier:
            object.__setattr__(self, "mesh_copy", None)
        if self.has_meshes and self.mesh_copy is None:
            object.__setattr__(self, "mesh_copy", grid_builder.encode_mesh_copy(self))
        grid_builder.validate_heights(self)
        if self.has_obstacles and not self.occupancy_grid.free.any():
            raise ValueError("the obstacles leave no free space between the floor and the sensors")
        return self

    @property
    def extent(self) -> Extent:
        """x_min, y_min, x_max, y_max, in m."""
        return (0.0, 0.0, self.size[0], self.size[1]) if self.size else self.occupancy_grid.extent

    @property
    def z_range(self) -> Range:
        """The z of the bottom of the air and of the ceiling, in m."""
        return grid_builder.get_z_range(self)

    @property
    def occupancy_grid(self) -> OccupancyGrid:
        """The robots' floor map. Equal arenas share it, so it must not be modified."""
        return grid_builder.build_occupancy_grid(self)

    @property
    def voxel_size(self) -> float:
        """`resolution`, or its default for this arena, in m."""
        return self.resolution or choose_voxel_size(self.extent, self.z_range)

    def build_voxel_grid(
        self,
        resolution: float | None = None,
        z_resolution: float | None = None,
        conservative: bool = True,
    ) -> VoxelGrid:
        """Return the geometry as voxels. Equal calls share one grid, so it must not be modified.

        `resolution` (m) defaults to `voxel_size`, and `z_resolution` (m) to `resolution`.
        `maps.extrusion` describes `conservative`; meshes are always voxelized conservatively.
        """
        resolution = resolution or self.voxel_size
        return grid_builder.build_voxel_grid(
            self, resolution, z_resolution or resolution, conservative
        )
