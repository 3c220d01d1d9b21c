"""Reading the triangles of STL files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from plumeswarm.maps.schema import GeometryError
from plumeswarm.utils.memoization import get_file_signature, memoize

MAX_MESH_BYTES = 250_000_000


def _read_file(path: Path) -> NDArray[np.float64]:
    """Return the vertices of one ASCII or binary STL file, as [triangle, vertex, axis]."""
    from trimesh.exchange.stl import load_stl

    try:
        if path.stat().st_size > MAX_MESH_BYTES:
            raise GeometryError(f"{path}: larger than the limit of {MAX_MESH_BYTES:,} bytes")
        with path.open("rb") as file:
            loaded = load_stl(file)
    except OSError as error:
        raise GeometryError(f"{path}: {error.strerror}") from None
    except GeometryError:
        raise
    except (ValueError, ImportError):  # trimesh imports a decoder for bytes that are not UTF-8
        loaded = {"geometry": {}}
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    vertices = [np.asarray(solid["vertices"], float).reshape(-1, 3, 3) for solid in solids]
    if not sum(map(len, vertices)):
        raise GeometryError(f"{path}: has no triangles; it is truncated, empty or not an STL file")
    triangles = np.concatenate(vertices)
    if not (abs(triangles) <= 1e7).all():
        raise GeometryError(f"{path}: has a vertex that is NaN or more than 1e7 m from the origin")
    return triangles


@memoize
def _read_files(paths: tuple[Path, ...], _signatures: object) -> NDArray[np.float64]:
    return np.concatenate([np.zeros((0, 3, 3)), *map(_read_file, paths)])


def read_triangles(names: Iterable[str]) -> NDArray[np.float64]:
    """Return the vertices (m) in all the STL files `names`, as [triangle, vertex, axis]."""
    paths = tuple(map(Path, names))
    return _read_files(paths, tuple(map(get_file_signature, paths)))
