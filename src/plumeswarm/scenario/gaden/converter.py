"""Mapping a GADEN project to the keys of a scenario, and writing it."""

import io
import itertools
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from plumeswarm.maps import grid_builder
from plumeswarm.maps.schema import Geometry
from plumeswarm.maps.voxel_grid import VoxelGrid
from plumeswarm.scenario.gaden.gproj_layout import find_configuration, read_gproj_project
from plumeswarm.scenario.gaden.project import GadenProjectError, Project, Simulation
from plumeswarm.scenario.gaden.ros_layout import find_scenario_directory, read_ros_project
from plumeswarm.scenario.loader import load_scenario
from plumeswarm.scenario.wind_series import list_series_files
from plumeswarm.utils.errors import InputError, StorageError
from plumeswarm.utils.files import write_atomically
from plumeswarm.utils.yaml_loader import dump_yaml, validate_model

SPECIFIC_GRAVITIES = (
    *(1.0378, 0.5537, 0.0696, 1.23, 2.48, 1.31, 1.4529),
    *(0.7, 0.138, 0.8, 2.0061, 1.52, 0.967, 0.89),
)
"""GADEN's value for each gas type. Some differ from those of the gases that a scenario names."""
SENSOR_OFFSET = 0.5
"""m above the robot's base, where GasSourceLocalization mounts its sensors."""
MAX_BASE_OFFSET = 0.2
"""m. A robot's z that is farther from the floor is not used."""
START_HALF_WIDTH = 0.4
"""m: half the side of the square that a robot starts in."""


def read_project(path: Path) -> Project:
    """Return the project, configuration, scene or simulation at `path`, in either layout."""
    path = Path(os.path.abspath(path))
    if not os.path.exists(path):
        raise GadenProjectError(f"{path}: no such file or directory")
    if directory := find_scenario_directory(path):
        return read_ros_project(path, directory)
    if configuration := find_configuration(path):
        return read_gproj_project(path, configuration)
    raise GadenProjectError(
        f"{path}: is not in a GADEN project; expected gaden.gproj with "
        "environment_configurations/, or simulations/ with params/gaden_params.yaml"
    )


def _convert_plume(simulation: Simulation) -> dict[str, float]:
    # GADEN adds N(0, 10 * noise_std) m/s to each step's velocity, which is a random walk.
    spread = 10 * simulation.filamentnoise_std * math.sqrt(simulation.deltatime)
    return {
        "release_rate": simulation.numfilaments_sec,
        "filament_ppm": simulation.filamentppmcenter,
        "filament_radius": round(simulation.filamentinitialsigma / 100, 9),
        "growth": round(simulation.filamentgrowthgamma / 10_000, 12),
        "spread": round(spread, 6),
    }


def _convert_sources(project: Project, notes: list[str]) -> list[dict[str, float]]:
    """Return the sources, each with the strength that keeps its mass flow in the first's plume."""

    def compute_mass_flow(plume: dict[str, float]) -> float:
        return plume["release_rate"] * plume["filament_ppm"] * plume["filament_radius"] ** 3

    sources, shared_plume = [], _convert_plume(project.simulations[0])
    for index, simulation in enumerate(project.simulations):
        source, plume = simulation.source, _convert_plume(simulation)
        line_end = source.lineend if source.sourcetype == "line" else None
        x, y, z = np.mean([source.position, line_end or source.position], axis=0).round(6).tolist()
        sources.append({"x": x, "y": y, "z": z, "gas": SPECIFIC_GRAVITIES[source.gastype]})
        if source.sourcetype != "point":
            notes.append(f"the shape of source {index}: the {source.sourcetype} becomes its centre")
        if plume != shared_plume:
            sources[-1]["strength"] = round(
                compute_mass_flow(plume) / compute_mass_flow(shared_plume), 9
            )
        if {**plume, "filament_ppm": 0} != {**shared_plume, "filament_ppm": 0}:
            notes.append(f"the filament parameters of source {index}: it keeps only its mass flow")
    if len({source["gas"] for source in sources}) > 1:
        notes.append("the identity of each gas: sensors read the sum of all of them")
    return sources


def _find_floor(grid: VoxelGrid, source: dict[str, float]) -> float:
    """Return the z (m) of the commonest surface under the air around `source`, at its height."""
    layer, row, column = grid.get_cell_index(
        *grid.find_release_point(source["x"], source["y"], source["z"])
    )
    regions = ndimage.label(grid.free[layer])[0]
    columns = grid.free[layer::-1, regions == regions[row, column]]
    depths = np.logical_and.accumulate(columns).sum(axis=0)
    return grid.origin[2] + (layer + 1 - int(np.bincount(depths).argmax())) * grid.z_resolution


def _voxelize_arena(arena: dict[str, Any], error_context: str) -> VoxelGrid:
    geometry = validate_model(Geometry, arena, error_context, "arena")
    sensor_z = sum(grid_builder.get_z_range(geometry)) / 2  # any height in the air will do
    geometry = geometry.model_copy(update={"sensor_z": sensor_z})
    return grid_builder.build_voxel_grid(geometry, arena["resolution"], arena["resolution"], True)


def _format_uniform_wind(path: Path, grid: VoxelGrid, period: float) -> tuple[str, int]:
    """Return GADEN's rows of u, v, w as a CSV field at the grid's corners, and their count."""
    try:
        text = path.read_text("utf-8-sig")
        rows = np.loadtxt(io.StringIO(text), delimiter=",", ndmin=2, usecols=(0, 1, 2))
    except (OSError, ValueError) as error:
        raise GadenProjectError(f"{path}: expected rows of u, v, w; {error}") from None
    high = np.add(grid.origin, np.multiply(grid.cell_size, grid.state.shape[::-1]))
    corners = list(itertools.product(*zip(grid.origin, high.tolist(), strict=True)))
    lines = (
        ",".join(f"{value:.9g}" for value in (index * period, *corner, *velocity))
        for index, velocity in enumerate(rows)
        for corner in corners
    )
    return "\n".join(["time,x,y,z,u,v,w", *lines, ""]), len(rows)


def _convert_wind(
    project: Project, grid: VoxelGrid, warm_up: float, uniform_path: Path, notes: list[str]
) -> tuple[dict[str, Any], str | None]:
    """Return the `wind` section and, for a uniform wind, the text of the file `uniform_path`."""
    simulation, prefix = project.simulations[0], project.environment.wind_prefix.rstrip("_")
    series = Path(os.path.abspath(project.directory / f"{prefix}_*.csv"))
    paths, period = list_series_files(series), simulation.winditerationdeltatime
    loop, uniform_text, frame_count = simulation.windlooping, None, len(paths)
    if project.environment.uniformwind:
        uniform_text, frame_count = _format_uniform_wind(paths[0], grid, period)
        series = uniform_path
    repeats = bool(loop and loop.loop and loop.last < frame_count)
    if uniform_text is None and (loop is None or frame_count == 1):
        return {"file": str(paths[0])}, None
    if uniform_text is None and not repeats and warm_up >= frame_count * period:
        notes.append(f"the first {frame_count - 1} wind frames, which end during the warm-up")
        return {"file": str(paths[-1])}, None
    if loop and repeats and (loop.first, loop.last) != (0, frame_count - 1):
        notes.append(f"the wind's loop from frame {loop.first} to {loop.last}: all frames repeat")
    notes.append("the steps between wind frames: the wind changes linearly")
    return {"file": str(series), "frame_period": period, "loop": repeats}, uniform_text


def convert_project(
    project: Project, uniform_path: Path
) -> tuple[dict[str, Any], list[str], str | None]:
    """Return the scenario's keys, what they leave out, and any text for the file `uniform_path`."""
    environment, notes = project.environment, list(project.notes)
    arena: dict[str, Any] = {
        "meshes": project.resolve_models(environment.models),
        "outlet_meshes": project.resolve_models(environment.outlets_models),
        "free_point": environment.empty_point,
        "resolution": environment.cell_size,
    }
    if not arena["meshes"] + arena["outlet_meshes"]:
        raise GadenProjectError(f"{project.directory}: models: lists no STL file")
    grid, sources = _voxelize_arena(arena, str(project.directory)), _convert_sources(project, notes)
    arena["floor"] = floor_z = round(_find_floor(grid, sources[0]), 5)
    bases = [z for _, _, z in project.robot_positions if abs(z - floor_z) <= MAX_BASE_OFFSET]
    warm_up = project.initial_iteration * project.simulations[0].savedeltatime
    wind, uniform_text = _convert_wind(project, grid, warm_up, uniform_path, notes)
    starts = [
        {
            axis: [round(value + sign * START_HALF_WIDTH, 6) for sign in (-1, 1)]
            for axis, value in zip("xy", position, strict=False)
        }
        for position in project.robot_positions
    ]
    room_height = grid.cell_centres[2][-1] - floor_z
    sensor_z = round((bases or [floor_z])[0] + min(SENSOR_OFFSET, float(room_height) / 2), 3)
    if project.loops_playback:
        notes.append("the playback loop: gas is simulated for the whole episode")
    notes.append(
        "the robot's body, sensors and task: the scenario has the default body, a PID at "
        f"z = {sensor_z:g} m, and the rule `declare` within 1 m"
    )
    keys = {
        "format": 1,
        "arena": arena,
        "wind": wind,
        "plume": _convert_plume(project.simulations[0]) | {"warm_up": warm_up},
        "sources": sources,
        "robots": {"count": max(1, len(starts)), "start": starts},
        "sensors": {"gas": {"model": "pid", "threshold": 0.1}, "height": sensor_z},
        "task": {"rule": "declare", "radius": 1.0},
    }
    return keys, notes, uniform_text


def convert_gaden_project(path: Path, output_path: Path) -> list[str]:
    """Write the scenario of the GADEN project `path` to the new file `output_path`.

    Return what it does not carry over. It refers to the project's STL and wind files.
    """
    output_path = Path(os.path.abspath(output_path))
    uniform_path = output_path.parent / f"{output_path.stem}_wind.csv"
    keys, notes, uniform_text = convert_project(read_project(path), uniform_path)
    try:
        load_scenario(keys | {"name": "its scenario is invalid"})
    except InputError as error:
        raise GadenProjectError(f"{path}: {error}") from None
    for key in "meshes", "outlet_meshes":
        keys["arena"][key] = [
            os.path.relpath(name, output_path.parent) for name in keys["arena"][key]
        ]
    keys["wind"]["file"] = os.path.relpath(keys["wind"]["file"], output_path.parent)
    text = dump_yaml(keys, width=100_000)
    comment = "".join(f"# - {' '.join(note.split())}\n" for note in notes)
    files = {uniform_path: uniform_text} if uniform_text else {}
    files[output_path] = f"# Converted from GADEN. Not carried over:\n{comment}{text}"
    for file in filter(os.path.lexists, files):
        raise StorageError(f"{file}: exists, and is never overwritten")
    try:
        output_path.parent.mkdir(parents=True, exist_ok=True)
        for file, text in files.items():
            with write_atomically(file) as temporary_path:
                temporary_path.write_text(text, "utf-8")
    except OSError as error:
        raise StorageError(f"{output_path}: {error.strerror}") from None
    return notes
