"""The flow solver against closed forms and published results."""

import numpy as np
import pytest
from flow_cases import measure_cavity_error, measure_nielsen_room
from helpers import ROOT
from scipy import sparse

from plumeswarm.world.wind.rans import resolution, steady_state
from plumeswarm.world.wind.rans.domain import FlowDomain, FlowSolverError, find_boundary_faces
from plumeswarm.world.wind.rans.grid import PaddedGrid
from plumeswarm.world.wind.rans.mesh import build_mesh
from plumeswarm.world.wind.rans.multigrid import PressureSolver
from plumeswarm.world.wind.rans.simplec import SimplecSolver
from plumeswarm.world.wind.rans.turbulence import C_2, C_MU

DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.exists(), reason="the published data are not shipped")


def make_duct(free, voxel_size=0.1):
    """Return a domain whose air enters by the west side and leaves by the east side."""
    faces = find_boundary_faces(free)
    column = np.where(faces.axis == 0, faces.voxels[2] + faces.sign, 0)
    inlets, outlets = (faces.select_faces(column == end) for end in (-1, free.shape[2]))
    return FlowDomain(free, voxel_size, inlets, -inlets.normals.astype(np.float32), outlets)


def solve_domain(domain, cell_size=None):
    mesh = resolution.choose_mesh(domain, cell_size)
    return mesh, steady_state.solve_steady_flow(domain, mesh, lambda fraction: None)


def test_laminar_channel_flow_develops_poiseuilles_parabola():
    domain = make_duct(np.ones((1, 20, 80), bool))
    mesh = build_mesh(domain, domain.free, 1)
    solver = SimplecSolver(mesh, 1.0, None, 0.9)
    for _ in range(200):
        solver.advance_iteration()
    y = (np.arange(20) + 0.5) / 20
    profile = mesh.grid.get_interior(solver.velocity[0])[0, :, 60]
    assert profile == pytest.approx(6 * y * (1 - y), abs=0.01)


def test_turbulence_in_a_uniform_stream_decays_by_the_closed_form():
    domain = make_duct(np.ones((1, 60, 60), bool))._replace(inlet_length_scale=0.05)
    mesh, flow = solve_domain(domain, 0.1)
    inlet_k = 1.5 * 0.05**2
    decay_rate = (C_2 - 1) * C_MU**0.75 * inlet_k**0.5 / 0.05
    expected = inlet_k * (1 + decay_rate * 0.1 * (np.arange(60) + 1)) ** (-1 / (C_2 - 1))
    assert mesh.grid.get_interior(flow.k)[0, 30] == pytest.approx(expected, rel=0.03)


@needs_data
def test_the_lid_driven_cavity_matches_ghia():
    assert measure_cavity_error(next((DATA / "ghia1982").glob("*.dat")), 80, 900) < 0.03


@needs_data
def test_the_ventilated_room_matches_nielsens_measurements():
    rmse, found_count, _ = measure_nielsen_room(DATA / "annex20" / "profiles.csv", 0.084, True)
    assert rmse < 0.15
    assert found_count >= 42  # of 51; the eddy in the upper corner needs the benchmark's finer mesh


def test_multigrid_solves_a_maze_of_thin_walls_in_few_iterations():
    free = np.ones((8, 48, 48), bool)
    for column in range(5, 48, 6):
        free[:, 4 * (column % 12 == 5) : 48 - 4 * (column % 12 != 5), column] = False
    grid, is_free = PaddedGrid(free.shape), np.pad(free, 1).ravel()
    is_open = np.stack([is_free & np.roll(is_free, offset) for offset in grid.offsets])
    rng = np.random.default_rng(0)
    conductance = (is_open * rng.uniform(0.2, 5, is_open.shape)).astype(np.float32)
    sink, source = grid.make_field(), (is_free * rng.normal(size=grid.size)).astype(np.float32)
    grid.get_interior(sink)[:, :, 0] = 2
    solver = PressureSolver(grid, is_free, is_open)
    solver.set_coefficients(conductance, sink)
    potential = solver.solve_potential(source, 1e-4, 20).astype(float)
    diagonals = [row[offset:] for row, offset in zip(conductance, grid.offsets, strict=True)]
    links = sparse.diags_array(diagonals, offsets=grid.offsets, dtype=float).tocsr()
    links += links.T
    residual = source - (links.sum(axis=1) + sink) * potential + links @ potential
    assert np.linalg.norm(residual) < 1e-3 * np.linalg.norm(source)


@pytest.mark.parametrize("factor", [2, 3, 4])
@pytest.mark.parametrize("wall_column", range(12, 16))
def test_a_thin_wall_leaks_at_no_cell_size(factor, wall_column):
    free = np.ones((4, 24, 24), bool)
    free[:, :, wall_column] = False
    domain = make_duct(free)
    with pytest.raises(FlowSolverError, match="close a passage"):
        resolution.choose_mesh(domain, 0.1 * factor)


@pytest.mark.parametrize("wall_column", [12, 13])
def test_a_door_keeps_its_area_between_cells(wall_column):
    free = np.ones((6, 24, 24), bool)
    free[:, :, wall_column] = False
    free[:5, 7:10, wall_column] = True
    mesh = resolution.choose_mesh(make_duct(free), 0.2)
    assert mesh.grid.get_interior(mesh.aperture[0]).sum(axis=(0, 1))[1:].min() * 4 == 5 * 3


def test_the_automatic_cell_size_shrinks_to_keep_a_passage_open(monkeypatch):
    free = np.zeros((4, 64, 64), bool)
    free[:, 0, :40] = free[:, 2:, 8:] = free[:, :2, 39] = True  # a duct behind a thin wall
    monkeypatch.setattr(resolution, "TARGET_CELLS", 300)
    assert resolution.choose_mesh(make_duct(free), None).factor == 2


def test_a_mesh_past_the_limit_is_refused_with_its_size():
    with pytest.raises(FlowSolverError, match=r"0.1 m number 2,250,000; the limit is 2,000,000"):
        resolution.choose_mesh(make_duct(np.ones((25, 300, 300), bool)), 0.1)


def test_a_cell_of_too_many_voxels_is_refused():
    with pytest.raises(FlowSolverError, match="10 m are 100 voxels wide; the limit is 20"):
        resolution.choose_mesh(make_duct(np.ones((4, 20, 20), bool)), 10)


def test_a_diverging_iteration_is_retried_and_then_refused(monkeypatch):
    free = np.ones((1, 20, 40), bool)
    free[:, 5:, 15] = False
    monkeypatch.setattr(steady_state, "RELAXATIONS", (0.9,))
    expected = solve_domain(make_duct(free))[1].velocity
    monkeypatch.setattr(steady_state, "RELAXATIONS", (1.9, 0.9))  # over-relaxation is unstable
    assert abs(solve_domain(make_duct(free))[1].velocity - expected).mean() < 0.05
    monkeypatch.setattr(steady_state, "RELAXATIONS", (1.9,))
    with pytest.raises(FlowSolverError, match=r"diverged at iteration \d+, with cells of 0.1 m"):
        solve_domain(make_duct(free))


def test_a_flow_that_does_not_converge_is_refused(monkeypatch):
    monkeypatch.setattr(steady_state, "TOLERANCE", 0)
    monkeypatch.setattr(steady_state, "MAX_WINDOWS", 2)
    with pytest.raises(FlowSolverError, match="still changes by"):
        solve_domain(make_duct(np.ones((1, 10, 20), bool)))
