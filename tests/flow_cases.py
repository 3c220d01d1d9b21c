"""Flows with published answers, and measurements of a wind, for tests and benchmarks."""

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from plumeswarm import load_scenario
from plumeswarm.world.wind.interface import make_wind, sample_mean_wind
from plumeswarm.world.wind.rans.domain import FlowDomain, find_boundary_faces
from plumeswarm.world.wind.rans.mesh import build_mesh
from plumeswarm.world.wind.rans.simplec import SimplecSolver
from plumeswarm.world.wind.records import CellType, Channel


def solve_cavity(reynolds_number, cell_count, iteration_count):
    """Return u(y) and v(x) on the centre lines of a laminar unit cavity whose lid moves at 1."""
    free = np.ones((1, cell_count, cell_count), bool)
    faces = find_boundary_faces(free)
    # One outlet face fixes the pressure. With no inlet, nothing flows through it.
    inlets, outlets = (faces.select_faces(np.arange(faces.axis.size) < n) for n in (0, 1))
    mesh = build_mesh(FlowDomain(free, 1.0, inlets, np.zeros((3, 0)), outlets), free, 1)
    viscosity = cell_count / reynolds_number
    mesh.grid.get_interior(mesh.momentum_source[0])[0, -1] = 2 * viscosity  # the lid's shear
    solver = SimplecSolver(mesh, viscosity, None, 0.9)
    for _ in range(iteration_count):
        solver.advance_iteration()
    u, v = (mesh.grid.get_interior(solver.velocity[axis])[0] for axis in (0, 1))
    positions, middle = np.r_[0, (np.arange(cell_count) + 0.5) / cell_count, 1], cell_count // 2
    profiles = np.r_[0, u[:, middle], 1], np.r_[0, v[middle], 0]
    return [RegularGridInterpolator([positions], profile) for profile in profiles]


def measure_cavity_error(table_path, cell_count, iteration_count):
    """Return the largest error over the lid speed, against Ghia et al. (1982) at Re 1,000."""
    table, (u, v) = np.loadtxt(table_path), solve_cavity(1000, cell_count, iteration_count)
    return max(abs(u(table[:, :1]) - table[:, 2]).max(), abs(v(table[:, 6:7]) - table[:, 8]).max())


def measure_nielsen_room(profiles_path, resolution, is_planar):
    """Return the RMSE of u over the inlet speed, and the reverse-flow points found and measured.

    The planar case lays the room's vertical section on the floor, as one layer of cells.
    """
    x, z, measured = np.loadtxt(profiles_path, delimiter=",", skiprows=1, usecols=(1, 2, 3)).T
    if is_planar:
        height, points = resolution, np.column_stack([x, z, 0 * x])
        inlet, outlet = {"y": 2.916, "width": 0.168}, {"y": 0.24, "width": 0.48}
    else:
        height, points = 3, np.column_stack([x, 0 * x + 1.5, z])
        inlet, outlet = ({"y": 1.5, "width": 3, "z": z} for z in ([2.832, 3], [0, 0.48]))
    wind = {"speed": 0.455, "inlets": [inlet | {"x": 0}], "outlets": [outlet | {"x": 9}]}
    scenario = {"arena": {"size": [9, 3], "height": height}, "wind": wind, "sensors": {"height": 0}}
    scenario = load_scenario(scenario, {"wind.resolution": resolution})
    solved = sample_mean_wind(make_wind(scenario), points)[:, 0] / wind["speed"]
    rmse = np.sqrt(np.mean((solved - measured) ** 2))
    return rmse, (solved[measured < 0] < 0).sum(), (measured < 0).sum()


def compute_angle_errors(velocities, reference, min_speed):
    """Return the horizontal angle errors (degrees) where `reference` exceeds `min_speed` (m/s)."""
    solved, expected = (array[..., 0] + 1j * array[..., 1] for array in (velocities, reference))
    errors = np.where(solved == 0, 180, abs(np.angle(solved * expected.conj(), deg=True)))
    return errors[abs(expected) > min_speed]


def measure_mass_balance(wind):
    """Return a solved wind's outflow over its inflow, and the largest divergence of a voxel.

    The divergence is a net flux in units of the inlet speed times a voxel's face.
    """
    frame = np.pad(wind.frames[0], [(1, 0)] * 3 + [(0, 0)])
    is_air = np.pad(wind.frames[0, :-1, :-1, :-1, Channel.CELL_TYPE] != CellType.SOLID, 1)
    divergence, boundary_outflow = 0, []
    for axis in range(3):
        lower, upper = frame[..., axis], np.roll(frame[..., axis], -1, 2 - axis)
        divergence += upper - lower
        boundary_outflow.append(upper[is_air & ~np.roll(is_air, -1, 2 - axis)])
        boundary_outflow.append(-lower[is_air & ~np.roll(is_air, 1, 2 - axis)])
    flux = np.concatenate(boundary_outflow)
    return flux[flux > 0].sum() / -flux[flux < 0].sum(), abs(divergence[is_air]).max()
