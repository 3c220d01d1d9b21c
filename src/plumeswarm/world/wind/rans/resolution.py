"""The choice of the solver's cell size."""

import math

import numpy as np
from scipy import ndimage

from plumeswarm.world.wind.rans.domain import FlowDomain, FlowSolverError
from plumeswarm.world.wind.rans.mesh import Mesh, build_mesh, select_resolved

DEFAULT_CELL_SIZE = 0.2
"""m. It is smaller in a small arena, which keeps `MIN_CELLS_ACROSS`."""
MIN_CELLS_ACROSS = 25
TARGET_CELLS, MAX_CELLS = 500_000, 2_000_000
"""The automatic cell size grows past the first count. A mesh past the second is refused."""
MAX_VOXELS = 20_000_000
MAX_VOXELS_PER_SIDE = 20
MAX_LOST_FRACTION = 0.01
"""A mesh closes a passage if it cuts this fraction of the air off from the outlets."""


def get_default_cell_size(domain: FlowDomain) -> float:
    """Return the preferred cell size for `domain`, in m."""
    mean_side = domain.voxel_size * math.sqrt(domain.free[0].size)
    return min(DEFAULT_CELL_SIZE, mean_side / MIN_CELLS_ACROSS)


def _count_cells(domain: FlowDomain, factor: int) -> int:
    return math.prod(-(-count // factor) for count in domain.free.shape)


def _build_open_mesh(domain: FlowDomain, factor: int) -> Mesh | None:
    """Return the mesh with `factor` voxels to a cell's side; None if it closes a passage."""
    resolved = select_resolved(domain.free, factor)
    labels = ndimage.label(resolved)[0]
    connected = np.isin(labels, np.unique(labels[tuple(domain.outlets.voxels)])) & resolved
    flux = domain.inlet_flux
    keeps_inflow = flux[connected[tuple(domain.inlets.voxels)]].sum() >= 0.9 * flux.sum()
    keeps_air = connected.sum() > (1 - MAX_LOST_FRACTION) * resolved.sum()
    return build_mesh(domain, connected, factor) if keeps_inflow and keeps_air else None


def choose_mesh(domain: FlowDomain, resolution: float | None) -> Mesh:
    """Return a mesh that keeps every passage open, with cells of `resolution` (m) if given."""
    voxel_size = domain.voxel_size
    if domain.free.size > MAX_VOXELS:
        raise FlowSolverError(
            f"voxels of {voxel_size:g} m number {domain.free.size:,}; the flow solver's limit is "
            f"{MAX_VOXELS:,}. Raise wind.resolution or arena.resolution, or give a wind.file"
        )
    factor = max(1, round((resolution or get_default_cell_size(domain)) / voxel_size))
    if resolution and factor > MAX_VOXELS_PER_SIDE:
        raise FlowSolverError(
            f"cells of {resolution:g} m are {factor} voxels wide; the limit is "
            f"{MAX_VOXELS_PER_SIDE}. Lower wind.resolution, or raise arena.resolution"
        )
    while not resolution and _count_cells(domain, factor) > TARGET_CELLS:
        factor += 1
    while _count_cells(domain, factor) <= MAX_CELLS:
        if mesh := _build_open_mesh(domain, factor):
            return mesh
        if resolution:
            raise FlowSolverError(
                f"cells of {resolution:g} m close a passage; lower wind.resolution or remove it"
            )
        factor -= 1  # a factor of 1 closes nothing
    remedy = "Raise wind.resolution" if resolution else "Larger ones close a passage; crop the map"
    raise FlowSolverError(
        f"cells of {factor * voxel_size:g} m number {_count_cells(domain, factor):,}; "
        f"the limit is {MAX_CELLS:,}. {remedy}, or give a wind.file"
    )
