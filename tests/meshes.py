"""STL files for tests."""

import numpy as np
import trimesh


def make_box(x, y, z):
    """Return a box mesh from three (low, high) ranges, in m."""
    return trimesh.creation.box(bounds=np.transpose([x, y, z]))


def make_shell(width, length, height, floor=0.0, thickness=0.2):
    """Return the walls, floor and ceiling around a room whose inner corner is (0, 0, `floor`)."""
    inner = np.array([(0, width), (0, length), (floor, floor + height)], float)
    cavity = make_box(*inner)
    cavity.invert()
    return make_box(*inner + np.array([-thickness, thickness])) + cavity


def write_stl(path, *meshes, file_type="stl"):
    """Write `meshes` to one STL file, and return its path as a string."""
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.util.concatenate(meshes).export(path, file_type)
    return str(path)
