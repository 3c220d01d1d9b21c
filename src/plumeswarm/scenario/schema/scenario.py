"""The top level of a scenario, and the checks that involve several sections."""

import math
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
    model_validator,
)

from plumeswarm.maps.map_server import list_map_files
from plumeswarm.maps.schema import DEFAULT_SENSOR_HEIGHT, to_range
from plumeswarm.maps.voxel_grid import VoxelGrid
from plumeswarm.scenario.schema.arena import Arena
from plumeswarm.scenario.schema.building import BuildingConfig
from plumeswarm.scenario.schema.regions import Region, get_coordinate_range
from plumeswarm.scenario.schema.robots import RadioConfig, RobotsConfig
from plumeswarm.scenario.schema.sensors import SensorsConfig
from plumeswarm.scenario.schema.sources import PlumeConfig, Source
from plumeswarm.scenario.schema.task import StrategyConfig, TaskConfig
from plumeswarm.scenario.schema.wind import WindConfig
from plumeswarm.scenario.wind_series import list_series_files
from plumeswarm.utils import limits
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.yaml_loader import Section, sparse_field, validate_model


def _to_mapping(section: Any) -> Any:
    return section.model_dump() if isinstance(section, BaseModel) else section


class Scenario(Section):
    """A world, a team and a task."""

    format: Literal[1] = Field(1, description="the version of this format")
    name: str = Field("scenario", max_length=200, description="the file's name if absent")
    building: BuildingConfig | None = sparse_field(None)
    arena: Arena
    wind: WindConfig = WindConfig()
    plume: PlumeConfig = PlumeConfig()
    sources: list[Source] = Field([], max_length=limits.MAX_SOURCES)
    robots: RobotsConfig = RobotsConfig()
    sensors: SensorsConfig = SensorsConfig()
    radio: RadioConfig = RadioConfig()
    task: TaskConfig = TaskConfig()
    strategy: StrategyConfig = StrategyConfig()
    _origin: str = PrivateAttr("")

    @model_validator(mode="before")
    @classmethod
    def _copy_sensor_height_to_arena(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not isinstance(_to_mapping(data.get("arena")), dict):
            return data
        arena, sensors = _to_mapping(data["arena"]), _to_mapping(data.get("sensors"))
        if "sensor_z" in arena:
            raise ValueError("arena.sensor_z: unknown key; set sensors.height")
        height = sensors.get("height") if isinstance(sensors, dict) else None
        if not isinstance(height, int | float) or not abs(height) < 1e300:
            height = DEFAULT_SENSOR_HEIGHT  # absent, or invalid and reported by `sensors`
        return data | {"arena": arena | {"sensor_z": float(height)}}

    @model_validator(mode="before")
    @classmethod
    def _generate_building(cls, data: Any) -> Any:
        """Add the layout of seed 0. Pydantic runs this before the validators above it."""
        if not isinstance(data, dict) or data.get("building") is None:
            return data
        try:
            building = BuildingConfig.model_validate(data["building"])
        except ValidationError:
            return data  # the field reports it, with its key
        return building.add_generated_keys({key: _to_mapping(data[key]) for key in data}, 0)

    @model_serializer(mode="wrap")
    def _omit_generated_keys(self, serialize: SerializerFunctionWrapHandler) -> Any:
        document = serialize(self)
        if self.building and "building" in document:
            self.building.remove_generated_keys(document)
        return document

    @property
    def has_layout_per_seed(self) -> bool:
        """Whether `building` generates a different arena for each seed."""
        return self.building is not None and self.building.seed is None

    def resolve_layout(self, seed: int) -> "Scenario":
        """Return the scenario of an episode's `seed`, with `building` replaced by explicit keys."""
        if self.building is None:
            return self
        document = self.building.add_generated_keys(self.model_dump() | {"building": None}, seed)
        origin = f"{self.origin}, seed {seed}" if self.has_layout_per_seed else self.origin
        scenario = validate_model(Scenario, document, origin)
        scenario._origin = origin
        return scenario

    @property
    def origin(self) -> str:
        """The file or name that it was loaded from, for error messages."""
        return self._origin or self.name

    @property
    def start_regions(self) -> list[Region]:
        """`robots.start`, or the whole arena if that is empty."""
        x_min, y_min, x_max, y_max = self.arena.extent
        return self.robots.start or [Region(x=[x_min, x_max], y=[y_min, y_max])]

    @property
    def has_gridded_wind(self) -> bool:
        """Whether the wind is solved among walls and vents, or read from a file."""
        wind = self.wind
        return bool(self.arena.has_obstacles or wind.inlets or wind.outlets or wind.file)

    @property
    def warm_up_duration(self) -> float:
        """Seconds of release before an episode: `plume.warm_up`, or 1.5 crossings of the arena.

        A gridded wind has slow regions, so its default is `plume.lifetime` or a longer time.
        """
        if self.plume.warm_up is not None:
            return self.plume.warm_up
        x_min, y_min, x_max, y_max = self.arena.extent
        duration = 1.5 * math.hypot(x_max - x_min, y_max - y_min) / max(self.wind.speed, 0.05)
        if not self.has_gridded_wind:
            return duration
        return self.plume.lifetime or max(duration, min(4 * duration, 300.0), 120.0)

    def build_voxel_grid(self) -> VoxelGrid:
        """Return the conservative grid of the gas and the wind, which must not be modified.

        Its voxel is `arena.voxel_size`, reduced until it divides `wind.resolution`.
        """
        size, solver_size = self.arena.voxel_size, self.wind.resolution
        if solver_size:
            size = solver_size / math.ceil(solver_size / size - 1e-6)
        try:
            return self.arena.build_voxel_grid(size)
        except InputError as error:
            section = "wind" if solver_size and str(error).startswith("resolution") else "arena"
            raise InputError(f"{self.origin}: {section}: {error}") from None

    def list_input_files(self) -> list[Path]:
        """Return the files that a simulation reads: a map that is not embedded, meshes and data."""
        arena, paths = self.arena, list[Path]()
        if arena.map is not None and arena.map_copy is None:
            paths += list_map_files(arena.map)
        paths += map(Path, arena.meshes + arena.outlet_meshes)
        if self.wind.file is not None:
            try:
                paths += list_series_files(Path(self.wind.file))
            except InputError as error:
                raise InputError(f"{self.origin}: wind.file: {error}") from None
        return paths + [Path(source.field) for source in self.sources if source.field]

    def _validate_region(self, key: str, region: Region, margin: float) -> list[float]:
        """Return the width and length (m) of the part of `region` that is `margin` (m) inside."""
        sides = []
        for axis, name in enumerate("xy"):
            low, high = get_coordinate_range(getattr(region, name))
            lower_edge, upper_edge = self.arena.extent[axis::2]
            sides.append(min(high, upper_edge - margin) - max(low, lower_edge + margin))
            if sides[-1] < 0:
                cause = "leaves no room for a robot inside" if margin else "is outside"
                raise ValueError(
                    f"{key}.{name}: {cause} the arena ({lower_edge:g} to {upper_edge:g})"
                )
        x, y = get_coordinate_range(region.x), get_coordinate_range(region.y)
        may_be_on_furniture = isinstance(region, Source) and (region.is_fixed or region.field)
        if self.arena.has_obstacles and not may_be_on_furniture:
            grid = self.arena.occupancy_grid
            if not grid.has_free_cell(x, y):
                free_x, free_y = grid.find_nearest_free(sum(x) / 2, sum(y) / 2)
                raise ValueError(
                    f"{key}: is inside a wall, or where the map is unknown; "
                    f"the nearest free cell is at ({free_x:.2f}, {free_y:.2f})"
                )
        return sides

    @model_validator(mode="after")
    def _validate_placement(self) -> Self:
        for index, source in enumerate(self.sources):
            self._validate_region(f"sources.{index}", source, 0.0)
        count, radius = self.robots.count, self.robots.radius
        for index, region in enumerate(self.start_regions):
            width, length = self._validate_region(f"robots.start.{index}", region, radius)
            area = (width + 2 * radius) * (length + 2 * radius)
            if math.ceil(count / len(self.start_regions)) * math.pi * radius**2 > area:
                raise ValueError(
                    f"robots.count: {count} robots of radius {radius:g} do not fit where they start"
                )
        failing = [failure.robot for failure in self.robots.failures]
        for key, indices in ("external", self.robots.external), ("failures", failing):
            if not all(0 <= index < count for index in indices):
                raise ValueError(f"robots.{key}: robots are numbered 0 to {count - 1}")
        return self

    @model_validator(mode="after")
    def _validate_heights(self) -> Self:
        bottom, ceiling = self.arena.z_range
        hint = f"is outside the arena (z = {bottom:g} to {ceiling:g}); set arena.height or .floor"
        for index, source in enumerate(self.sources):
            if source.z is not None and not source.field:
                low, high = get_coordinate_range(source.z)
                if high < bottom or low > ceiling:
                    raise ValueError(f"sources.{index}.z: {source.z} {hint}")
        for key, vents in ("inlets", self.wind.inlets), ("outlets", self.wind.outlets):
            for index, vent in enumerate(vents):
                low, high = to_range(vent.z)
                if high <= bottom or low >= ceiling:
                    raise ValueError(f"wind.{key}.{index}.z: {vent.z} {hint}")
        return self

    @model_validator(mode="after")
    def _validate_task(self) -> Self:
        gas, task = self.sensors.gas, self.task
        if task.rule == "declare" and task.close_found:
            raise ValueError("task.close_found: would reveal that a declaration was correct")
        if self.plume.lifetime and not self.has_gridded_wind:
            raise ValueError("plume.lifetime: applies only with walls, vents or a wind file")
        if self.wind.swivel_deg and self.has_gridded_wind:
            raise ValueError("wind.swivel_deg: applies only without walls, vents and a wind file")
        if gas.threshold_ppm <= gas.clean_air_ppm:
            raise ValueError(
                f"sensors.gas.threshold: must be above {gas.clean_air_ppm:.2f}, "
                f"which a {gas.model} reads in clean air"
            )
        if gas.saturation <= gas.threshold_ppm:
            raise ValueError(
                f"sensors.gas.saturation: must be above the threshold ({gas.threshold_ppm:g})"
            )
        if gas.separation > 2 * self.robots.radius:
            raise ValueError(
                f"sensors.gas.separation: is wider than the robot ({2 * self.robots.radius:g} m)"
            )
        return self

    @model_validator(mode="after")
    def _validate_limits(self) -> Self:
        dt, warm_up = self.task.dt, self.warm_up_duration
        release_rate = self.plume.release_rate * sum(not source.field for source in self.sources)
        warm_up_key = "task.dt" if self.plume.warm_up is None else "plume.warm_up"
        for key, size, limit, unit in (
            ("task.time_limit", self.task.time_limit / dt, limits.MAX_STEPS, "steps"),
            (warm_up_key, warm_up / dt, limits.MAX_STEPS, "steps to develop the plume"),
            ("radio.delay", self.radio.delay / dt, limits.MAX_DELAY_STEPS, "steps"),
            ("plume.release_rate", release_rate * warm_up, limits.MAX_FILAMENTS, "live filaments"),
        ):
            if size > limit:
                raise ValueError(f"{key}: gives {size:,.0f} {unit}; the limit is {limit:,}")
        return self
