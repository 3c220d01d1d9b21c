import gzip
import json
import math
import re

import numpy as np
import pytest
import trimesh
from floors import make_random_map, write_map
from helpers import ROOT
from meshes import make_box, make_shell, write_stl
from scipy import ndimage

from plumeswarm import InputError, load_scenario

TABLE = {"x": [1, 2], "y": [1, 2], "z": [0, 0.7]}
LINTEL = {"x": [4, 4.2], "y": [0, 4], "z": [2, 2.5]}


def load_arena(sensor_height=0.3, **arena):
    return load_scenario({"arena": arena, "sensors": {"height": sensor_height}}).arena


def compute_volume(grid, mask):
    return mask.sum() * math.prod(grid.cell_size)


def is_drivable(arena, x, y):
    return arena.occupancy_grid.has_free_cell((x, x), (y, y))


@pytest.mark.parametrize("conservative", [True, False])
def test_shapes_occupy_their_volume(conservative):
    pillar = {"x": 3, "y": 3, "radius": 0.5}
    arena = load_arena(size=[6, 4], rectangles=[TABLE, LINTEL], circles=[pillar])
    grid = arena.build_voxel_grid(0.02, 0.1, conservative)
    assert grid.state.shape == (25, 200, 300)
    expected = 0.7 + 0.2 * 4 * 0.5 + math.pi * 0.25 * 2.5
    assert compute_volume(grid, grid.solid) == pytest.approx(expected, rel=0.04)


def test_only_shapes_below_the_sensors_block_robots():
    shelf = {"x": [2.5, 3], "y": [1, 2], "z": [0.7, 0.8]}
    keys = {"size": [6, 4], "rectangles": [TABLE, LINTEL, shelf]}
    low, tall = load_arena(0.3, **keys), load_arena(1.0, **keys)
    assert [is_drivable(low, x, 1.5) for x in (1.5, 4.1, 2.7)] == [False, True, True]
    assert [is_drivable(tall, x, 1.5) for x in (1.5, 4.1, 2.7)] == [False, True, False]


def test_release_point_is_above_furniture_or_beside_a_full_height_block():
    grid = load_arena(
        size=[6, 4], rectangles=[TABLE, {"x": [3, 4], "y": [1, 2]}]
    ).build_voxel_grid()
    assert grid.find_release_point(5, 1, 0.33) == (5, 1, 0.33)
    assert grid.find_release_point(1.5, 1.5, 0.3) == pytest.approx((1.5, 1.5, 0.75))
    assert grid.find_release_point(3.85, 1.55, 0.35) == pytest.approx((4.05, 1.55, 0.35))


@pytest.mark.parametrize("conservative", [True, False])
@pytest.mark.parametrize("resolution", [0.03, 0.1, 0.17, 0.3])
def test_extrusion_never_connects_separate_rooms(tmp_path, resolution, conservative):
    rng = np.random.default_rng(0)
    for _ in range(5):
        free, pixel_size, origin = make_random_map(rng)
        free[:, 20] = free[31] = False
        arena = load_arena(map=write_map(tmp_path, free, pixel_size, origin), height=1)
        grid = arena.build_voxel_grid(resolution, conservative=conservative)
        assert (grid.state == grid.state[0]).all()
        x, y, _ = grid.cell_centres
        rows, columns = grid.free[0].nonzero()
        pixels = [
            ((values - start) / pixel_size + 1e-9).astype(int).clip(max=size - 1)
            for values, start, size in zip(
                (y[rows], x[columns]), origin[1::-1], free.shape, strict=True
            )
        ]
        rooms = ndimage.label(free)[0][tuple(pixels)]
        connectivity = ndimage.generate_binary_structure(2, 2 if conservative else 1)
        regions = ndimage.label(grid.free[0], connectivity)[0][rows, columns]
        assert rooms.all()
        assert len(set(zip(regions, rooms, strict=True))) == len(set(regions))


def test_shapes_that_meet_at_a_corner_leave_no_diagonal_gap():
    blocks = [{"x": [0, 2], "y": [2, 2.1]}, {"x": [2, 4], "y": [2.1, 2.2]}]
    grid = load_arena(size=[4, 4], rectangles=blocks).build_voxel_grid(0.1)
    assert ndimage.label(grid.free, np.ones((3, 3, 3)))[1] == 2


def test_voxelizing_by_centre_keeps_a_door_open_and_a_thin_wall_closed():
    walls = [{"x": [2.01, 2.03], "y": [0, 1.55]}, {"x": [2.01, 2.03], "y": [2.05, 4]}]
    grid = load_arena(size=[4, 4], rectangles=walls).build_voxel_grid(0.3, conservative=False)
    assert grid.free[0].all(axis=1).nonzero()[0].tolist() == [5, 6]


@pytest.mark.parametrize("file_type", ["stl", "stl_ascii"])
def test_mesh_room_with_a_floor_below_zero(tmp_path, file_type):
    furniture = make_box((1, 2), (1, 2), (-1, -0.3)), make_box((3, 4), (1, 2), (0, 0.1))
    room = write_stl(tmp_path / "a.stl", make_shell(6, 4, 2.5, -1), *furniture, file_type=file_type)
    window = write_stl(tmp_path / "b.stl", make_box((6, 6.2), (1, 2), (0, 1)))
    arena = load_arena(-0.5, meshes=[room], outlet_meshes=[window], floor=-1)
    assert arena.extent == (-0.2, -0.2, 6.2, 4.2)
    assert arena.z_range == (-1.2, 1.7)
    grid = arena.build_voxel_grid()
    assert compute_volume(grid, grid.free) == pytest.approx(60 - 0.7 - 0.1)
    assert grid.outlet[grid.get_cell_index(6.05, 1.5, 0.5)]
    assert [is_drivable(arena, x, 1.5) for x in (-0.1, 0.5, 1.5, 3.5)] == [False, True, False, True]


def test_slanted_meshes_mark_exactly_the_cells_that_they_touch(tmp_path):
    sphere = trimesh.creation.icosphere(4, 0.8).apply_translation((2.03, 1.51, 1.22))
    grid = load_arena(
        size=[4, 3], meshes=[write_stl(tmp_path / "a.stl", sphere)]
    ).build_voxel_grid()
    offsets = np.meshgrid(*grid.cell_centres[::-1], indexing="ij") - np.reshape(
        (1.22, 1.51, 2.03), (3, 1, 1, 1)
    )
    distances = np.linalg.norm((abs(offsets) - 0.05).clip(0), axis=0)
    assert grid.solid[distances < 0.798].all()
    assert grid.free[distances > 0.8001].all()


@pytest.mark.parametrize("seed", range(5))
def test_a_randomly_rotated_shell_does_not_leak(tmp_path, seed):
    rotation = trimesh.transformations.random_rotation_matrix(np.random.default_rng(seed).random(3))
    box = trimesh.creation.box((1.2, 1, 0.8), rotation).apply_translation((2, 2, 1.2))
    arena = load_arena(size=[4, 4], meshes=[write_stl(tmp_path / "a.stl", box)])
    grid = arena.build_voxel_grid()
    assert grid.solid[grid.get_cell_index(2, 2, 1.2)]
    assert 0.96 < compute_volume(grid, grid.solid) < 1.7


@pytest.mark.parametrize("is_inverted", [False, True])
def test_voxels_do_not_depend_on_the_sign_of_normals(tmp_path, is_inverted):
    sheet = trimesh.Trimesh([(3, 0, 0), (3, 2, 0), (3, 2, 2), (3, 0, 2)], [(0, 1, 2), (0, 2, 3)])
    mesh = make_shell(6, 4, 2) + make_box((1, 2), (1, 2), (0, 0.5)) + sheet
    if is_inverted:
        mesh.invert()
    grid = load_arena(meshes=[write_stl(tmp_path / "a.stl", mesh)], floor=0).build_voxel_grid()
    assert compute_volume(grid, grid.free) == pytest.approx(48 - 0.5 - 0.1 * 2 * 2)


def test_free_point_selects_the_cavity(tmp_path):
    path = write_stl(tmp_path / "a.stl", make_shell(6, 4, 2), make_box((2, 2.1), (0, 4), (0, 2)))
    for keys, volume in ({}, 3.9 * 8), ({"free_point": [1, 1, 1]}, 16):
        grid = load_arena(meshes=[path], floor=0, **keys).build_voxel_grid()
        assert compute_volume(grid, grid.free) == pytest.approx(volume)


def test_a_stored_scenario_opens_without_its_meshes(tmp_path):
    write_stl(tmp_path / "a.stl", make_shell(6, 4, 2), make_box((1, 2), (1, 2), (0.6, 0.7)))
    (tmp_path / "room.yaml").write_text("arena: {meshes: [a.stl], floor: 0}")
    scenario = load_scenario(tmp_path / "room.yaml")
    assert scenario.list_input_files() == [tmp_path / "a.stl"]
    assert not is_drivable(load_scenario(scenario, {"sensors.height": 1}).arena, 1.5, 1.5)
    (tmp_path / "a.stl").unlink()
    arena = load_scenario(json.loads(scenario.model_dump_json())).arena
    assert arena.occupancy_grid.free.sum() * arena.occupancy_grid.resolution**2 == pytest.approx(24)


ROOM_STL = make_shell(6, 4, 2).export(file_type="stl")
STACKED_STL = trimesh.Trimesh([(0, 0, 0), (6, 0, 0), (0, 4, 2)], [(0, 1, 2)] * 20_000).export(
    file_type="stl"
)


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (ROOM_STL[:300], {}, "a.stl: has no triangles"),
        (b"", {}, "a.stl: has no triangles"),
        (gzip.compress(ROOM_STL), {}, "a.stl: has no triangles"),
        (b"solid a\nfacet\nvertex 1 x 2\nendsolid", {}, "a.stl: has no triangles"),
        (make_shell(6e3, 4e3, 2e3).export(file_type="stl"), {}, "STL units must be m"),
        (ROOM_STL, {"meshes": ["absent.stl"]}, "absent.stl: No such file"),
        (ROOM_STL, {"resolution": 0.001}, "voxels; the limit is"),
        (STACKED_STL, {"resolution": 0.02}, "voxel faces; the limit is"),
        (ROOM_STL, {"free_point": [9, 1, 1]}, "free_point: .* is outside"),
        (ROOM_STL, {"floor": 1}, r"sensors.height \(0.3\) is not between the floor"),
        (ROOM_STL, {"rectangles": [TABLE | {"z": [3, 4]}]}, "rectangles.0.z: .* is outside"),
    ],
    ids=range(11),
)
def test_invalid_geometry_is_refused(tmp_path, content, keys, message):
    (tmp_path / "a.stl").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_arena(**{"meshes": [str(tmp_path / "a.stl")]} | keys)


@pytest.mark.parametrize("building", "ABCDE")
def test_voxels_agree_with_gaden(tmp_path, building):
    directory = ROOT.parent / "shared/data/gsl-pmfs" / building
    if not directory.is_dir():
        pytest.skip("the PMFS scenes are not available")
    keys = {"meshes": [], "outlet_meshes": []}
    for path in (directory / "stl").iterdir():
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        (tmp_path / path.name).write_bytes(content)
        if "inner" not in path.name:
            is_outlet = re.search("outlet|door|window", path.name, re.IGNORECASE)
            keys["outlet_meshes" if is_outlet else "meshes"].append(str(tmp_path / path.name))
    grid = load_arena(0.5, **keys).build_voxel_grid()
    expected = np.load(directory / "voxels.npz")["state"] == 0
    assert grid.free[expected].mean() >= 0.95
    assert expected[grid.free].mean() >= 0.85
