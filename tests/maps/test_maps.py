import json
import math

import numpy as np
import pytest
from floors import is_free_at, make_rectangles, write_map
from helpers import make_regions_at, make_room
from PIL import Image

from plumeswarm import InputError, load_scenario

FREE_PIXELS = np.ones((20, 30), bool)  # in image order: the first row has the highest y
FREE_PIXELS[:4, :7] = FREE_PIXELS[10, 12:] = False
KEYS = "resolution: 0.05\norigin: [-1, 2, 0]\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"


def encode_pgm(magic, max_value, pixels):
    header = f"{magic}\n# a comment\n30 20\n{max_value}\n".encode()
    if magic == "P2":
        return header + "\r\n".join(" ".join(map(str, row)) for row in pixels).encode()
    return header + pixels.astype(">u2" if max_value > 255 else "u1").tobytes()


@pytest.fixture
def load_map(tmp_path):
    def load_map(image, keys=KEYS, scenario_text=""):
        (tmp_path / "maps").mkdir(exist_ok=True)
        if isinstance(image, bytes):
            (tmp_path / "maps/floor.img").write_bytes(image)
        else:
            image.save(tmp_path / "maps/floor.img", "PNG")
        (tmp_path / "maps/floor.yaml").write_text("image: floor.img\n" + keys)
        (tmp_path / "mine.yaml").write_text("arena: {map: maps/floor.yaml}\n" + scenario_text)
        return load_scenario(tmp_path / "mine.yaml")

    return load_map


@pytest.mark.parametrize("magic", ["P2", "P5"])
@pytest.mark.parametrize("max_value", [1, 100, 255, 1000, 65535])
def test_pgm_of_any_depth(load_map, magic, max_value):
    arena = load_map(encode_pgm(magic, max_value, FREE_PIXELS * max_value)).arena
    assert arena.extent == (-1, 2, 0.5, 3)
    assert (arena.occupancy_grid.free == FREE_PIXELS[::-1]).all()


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "LA"])
def test_png_of_any_mode(load_map, mode):
    image = Image.fromarray(np.uint8(FREE_PIXELS) * 255).convert(mode)
    assert (load_map(image).arena.occupancy_grid.free == FREE_PIXELS[::-1]).all()


@pytest.mark.parametrize(
    ("wall", "floor", "keys"),
    [
        (255, 0, KEYS + "negate: 1"),
        (255, 0, KEYS + "negate: true"),
        (150, 210, KEYS),
        (100, 150, KEYS.replace("0.196", "0.5")),
        (205, 254, KEYS.replace("0.196", "0.25")),
        (255, 5, KEYS + "mode: raw"),
        (0, 255, KEYS + "saved_by: me"),
    ],
)
def test_only_free_cells_are_free(load_map, wall, floor, keys):
    image = encode_pgm("P5", 255, np.where(FREE_PIXELS, floor, wall))
    assert (load_map(image, keys).arena.occupancy_grid.free == FREE_PIXELS[::-1]).all()


@pytest.mark.parametrize("edit", ["pixel", "brush", "jpeg"])
def test_unknown_space_stays_unknown_in_an_edited_map(load_map, tmp_path, edit):
    pixels = np.full((96, 96), 205, np.uint8)
    pixels[16:80, 16:80] = 0
    pixels[24:72, 24:72] = 254
    pixels[30, 30] = 255
    if edit == "brush":
        pixels[40, 30:60] = np.arange(225, 255)
    Image.fromarray(pixels).save(tmp_path / "edited", "JPEG" if edit == "jpeg" else "PNG")
    scenario = load_map((tmp_path / "edited").read_bytes(), KEYS.replace("0.196", "0.25"))
    assert scenario.arena.occupancy_grid.free.sum() == 48 * 48


@pytest.mark.parametrize("yaw", ["-nan", "nan", ".NaN"])
def test_a_nan_yaw_is_zero(load_map, capsys, yaw):
    arena = load_map(encode_pgm("P5", 1, FREE_PIXELS), KEYS.replace("2, 0]", f"2, {yaw}]")).arena
    assert (arena.occupancy_grid.free == FREE_PIXELS[::-1]).all()
    assert "is read as 0" in capsys.readouterr().err


@pytest.mark.parametrize("yaw", [math.pi / 2, 0.5])
def test_a_map_rotates_about_its_origin(tmp_path, yaw):
    free = np.ones((40, 80), bool)
    free[:20, 50:] = False
    grid = load_scenario(
        {"arena": {"map": write_map(tmp_path, free, 0.05, (1, 2, yaw))}}
    ).arena.occupancy_grid
    points = 1 + 2j + np.array([3 + 0.5j, 3 + 1.5j, 1 + 0.5j]) * np.exp(1j * yaw)
    is_free = is_free_at(
        grid.free, grid.resolution, grid.extent, np.column_stack([points.real, points.imag])
    )
    assert is_free.tolist() == [False, True, True]


def test_unknown_surroundings_are_cropped(tmp_path):
    free = np.zeros((1000, 1000), bool)
    free[400:440, 600:660] = True
    scenario = load_scenario({"arena": {"map": write_map(tmp_path, free, 0.05, (-25, -25, 0))}})
    assert scenario.arena.extent == (4.5, -5.5, 8.5, -2.5)


def test_a_stored_scenario_opens_without_its_map(load_map, tmp_path):
    scenario = load_map(encode_pgm("P5", 1, FREE_PIXELS))
    (tmp_path / "maps/floor.img").unlink()
    reloaded = load_scenario(json.loads(scenario.model_dump_json()))
    assert reloaded.arena == scenario.arena
    assert (reloaded.arena.occupancy_grid.free == FREE_PIXELS[::-1]).all()
    assert load_scenario(reloaded, {"arena.map": "office"}).arena.extent == (0, 0, 16, 10)


def test_setting_a_map_replaces_a_size():
    assert make_room(arena__map="office").arena.extent == (0, 0, 16, 10)


def test_an_edited_map_is_read_again(load_map):
    load_map(encode_pgm("P5", 1, FREE_PIXELS))
    assert (
        load_map(encode_pgm("P2", 1, FREE_PIXELS[::-1] * 1)).arena.occupancy_grid.free
        == FREE_PIXELS
    ).all()


def test_shapes_cover_their_area_and_thin_ones_have_no_gaps():
    circles = [{"x": 7, "y": 7, "radius": 2}]
    grid = make_room(
        arena__rectangles=make_rectangles((1, 2, 1, 4)), arena__circles=circles
    ).arena.occupancy_grid
    assert (~grid.free).sum() * grid.resolution**2 == pytest.approx(3 + 4 * math.pi, rel=0.03)
    thin = make_room(arena__rectangles=make_rectangles((5.01, 5.011, 0, 10))).arena.occupancy_grid
    assert not thin.free.all(axis=1).any()


VALID_PGM = encode_pgm("P5", 255, FREE_PIXELS * 255)


@pytest.mark.parametrize(
    ("image", "keys", "scenario_text", "message"),
    [
        (VALID_PGM[:200], KEYS, "", "floor.img: is corrupt or truncated"),
        (b"hello", KEYS, "", "floor.img: is not a PGM"),
        (b"P5 20000 20000 255 ", KEYS, "", "more than the limit"),
        (VALID_PGM, KEYS.replace("0.05", "0"), "", "floor.yaml: resolution: should be greater"),
        (VALID_PGM, "resolution: 1", "", "floor.yaml: origin: is required"),
        (VALID_PGM, KEYS + "negat: 1", "", "negat: unknown key; did you mean 'negate'"),
        (encode_pgm("P5", 255, FREE_PIXELS * 0), KEYS, "", "no pixel is free"),
        (VALID_PGM, KEYS, "sources: [{x: [-0.9, -0.8], y: 2.9}]", "sources.0: is inside a wall"),
        (
            VALID_PGM,
            KEYS,
            "sources: [{x: 1, y: 2.5}]",
            r"sources.0.x: is outside the arena \(-1 to 0.5",
        ),
    ],
    ids=range(9),
)
def test_invalid_maps_name_the_file_and_the_cause(load_map, image, keys, scenario_text, message):
    with pytest.raises(InputError, match=f"mine.yaml: .*{message}"):
        load_map(image, keys, scenario_text)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"arena": {"map": "office", "size": [1, 1]}}, "both `size` and `map`"),
        ({"arena": {"map": "absent.yaml"}}, "absent.yaml: No such file"),
        ({"arena__rectangles": make_rectangles((11, 12, 0, 1))}, "rectangles.0: is outside"),
        ({"arena__rectangles": make_rectangles((0, 10, 0, 10))}, "no free space"),
        (
            {
                "arena__rectangles": make_rectangles((0, 5, 0, 5)),
                "robots__start": make_regions_at((2, 2)),
            },
            "start.0: is in",
        ),
    ],
)
def test_invalid_arenas_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        make_room(**overrides)
