"""The solved wind of a scenario, computed once for all threads and processes of a machine."""

import contextlib
import dataclasses
import functools
import hashlib
import math
import multiprocessing
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock
import numpy as np

from plumeswarm.jit.cache import get_cache_directory
from plumeswarm.jit.shared_arrays import load_shared_array
from plumeswarm.maps.voxel_grid import VoxelGrid
from plumeswarm.scenario import Scenario
from plumeswarm.scenario.schema.wind import WindConfig
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.hashing import hash_file
from plumeswarm.utils.memoization import log_once, memoize
from plumeswarm.utils.progress import show_progress
from plumeswarm.world.wind.boundary_conditions import VentSelection
from plumeswarm.world.wind.rans.domain import FlowDomain, FlowSolverError
from plumeswarm.world.wind.rans.kernels import Field
from plumeswarm.world.wind.records import CellType, Channel
from plumeswarm.world.wind.vent_faces import Boundary, find_boundary

DOOR_SPEED_RATIO = 2.0
"""Assumed vents are narrowed until the air in doors is about this many times as fast as in them."""

SOURCE_PATTERNS = "rans/*.py", "vent*.py", "boundary_conditions.py", "records.py"
"""The files whose content decides a solution."""


@dataclasses.dataclass(frozen=True, eq=False)
class VentilationProblem:
    """The distinct flows that a list of wind directions gives."""

    key: str  # a hash of all that the solution depends on
    boundary: Boundary
    wind: WindConfig
    angles: list[float]  # rad: one direction for each frame
    frame_indices: list[int]  # the frame of each direction in the list
    assumptions: list[str]


def _hash_domain(domain: FlowDomain) -> str:
    arrays = np.packbits(domain.free), *domain.inlets, domain.inlet_velocity, *domain.outlets
    scalars = (
        domain.voxel_size,
        domain.inlet_intensity,
        domain.inlet_length_scale,
        domain.has_floor_friction,
    )
    digest = hashlib.sha256(repr((domain.free.shape, domain.inlets.axis.size, scalars)).encode())
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()


@functools.cache
def _hash_sources() -> str:
    paths = (path for pattern in SOURCE_PATTERNS for path in Path(__file__).parent.glob(pattern))
    return str([*map(hash_file, sorted(paths))])


@memoize
def _define_problem(
    grid: VoxelGrid, wind_json: str, angles: tuple[float, ...]
) -> VentilationProblem:
    boundary, wind = find_boundary(grid), WindConfig.model_validate_json(wind_json)
    frame_angles, hashes, assumptions = dict[str, float](), [], []
    for angle in angles:
        selection = VentSelection(boundary, wind, angle)
        hashes.append(f"{_hash_domain(selection.make_domain())}{selection.assumptions}")
        frame_angles.setdefault(hashes[-1], angle)
        assumptions += selection.assumptions
    content = f"{_hash_sources()}{list(frame_angles)}{wind.resolution}{bool(wind.inlets)}"
    key = hashlib.sha256(content.encode() + np.packbits(grid.free).tobytes()).hexdigest()
    frame_indices = list(map(list(frame_angles).index, hashes))
    return VentilationProblem(
        key, boundary, wind, [*frame_angles.values()], frame_indices, assumptions
    )


def define_problem(scenario: Scenario, angles: tuple[float, ...]) -> VentilationProblem:
    """Return the flows of `scenario` for air that moves towards each of `angles` (rad)."""
    grid, keys = scenario.build_voxel_grid(), {"inlets", "outlets", "resolution", "meander_deg"}
    try:
        problem = _define_problem(grid, scenario.wind.model_dump_json(include=keys), angles)
    except InputError as error:
        raise InputError(f"{scenario.origin}: {error}") from None
    if problem.assumptions:
        route = " and ".join(problem.assumptions)
        log_once(
            f"{scenario.origin}: no usable opening, so air "
            f"{route if len(angles) == 1 else 'passes through the end walls in some winds'}; "
            "wind.inlets and wind.outlets set other positions"
        )
    return problem


def _solve_frame(
    problem: VentilationProblem, angle: float, report_progress: Callable[[float], None]
) -> Field:
    """Return the `Channel` values for one wind direction."""
    from plumeswarm.world.wind.rans.refinement import refine_flow
    from plumeswarm.world.wind.rans.resolution import choose_mesh
    from plumeswarm.world.wind.rans.steady_state import estimate_peak_speed, solve_steady_flow

    boundary, wind = problem.boundary, problem.wind
    selection = VentSelection(boundary, wind, angle)
    domain = selection.make_domain()
    mesh = choose_mesh(domain, wind.resolution)
    if selection.assumptions and not wind.inlets:
        wall_fraction = DOOR_SPEED_RATIO / max(estimate_peak_speed(mesh), 1)
        if wall_fraction < 0.8:
            domain = VentSelection(boundary, wind, angle, wall_fraction).make_domain()
            mesh = choose_mesh(domain, wind.resolution)
    channels = refine_flow(domain, mesh, solve_steady_flow(domain, mesh, report_progress))
    channels[:-1, :-1, :-1, Channel.CELL_TYPE][~boundary.grid.free] = CellType.SOLID
    return channels


def solve_problem(problem: VentilationProblem) -> Field:
    """Return the `Channel` values [frame, z, y, x, channel], without using the cache."""
    frames: list[Field] = []
    # A batch's workers leave the terminal to the batch's own progress bar.
    is_worker = (
        multiprocessing.parent_process()
        or threading.current_thread() is not threading.main_thread()
    )
    with show_progress(100, "%") as update_progress:

        def report_progress(fraction: float) -> None:
            percent = math.floor(100 * (len(frames) + fraction) / len(problem.angles))
            if not is_worker:
                update_progress(percent, "solving the wind")

        for angle in problem.angles:
            frames.append(_solve_frame(problem, angle, report_progress))
    return np.stack(frames)


@contextlib.contextmanager
def _lock_solution(key: str) -> Iterator[None]:
    """Wait for any other solver of `key`. An unwritable cache has nothing to wait for."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            stack.enter_context(filelock.FileLock(get_cache_directory() / "locks" / key[:3]))
        yield


def load_solution(key: str, build_solution: Callable[[], Field]) -> Field:
    """Return the cached solution for `key`, which `build_solution` supplies if there is none."""
    with _lock_solution(key):
        return load_shared_array(f"wind {key}", build_solution)


@functools.lru_cache(maxsize=4)  # `memoize` would make the solutions of different layouts serial
def _load_or_solve(problem: VentilationProblem) -> Field:
    return load_solution(problem.key, lambda: solve_problem(problem))


def solve_wind(scenario: Scenario, problem: VentilationProblem) -> Field:
    """Return the solution of `problem`, from the cache if possible. It must not be modified."""
    try:
        return _load_or_solve(problem)
    except FlowSolverError as error:
        raise FlowSolverError(f"{scenario.origin}: wind: {error}") from None
