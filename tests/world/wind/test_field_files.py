import numpy as np
import pytest
from floors import make_rectangles
from helpers import make_room

from plumeswarm import InputError, Plume
from plumeswarm.world.wind.file_loader import read_wind

PROBES = np.random.default_rng(1).uniform(0.5, 9.5, (300, 2))


def compute_velocity(x, y, z=0.3):
    return np.stack([(1 + 0.3 * np.sin(y / 2)) * (0.7 + z), 0.4 * np.cos(x / 3) - 0.2 * z], -1)


def format_paraview_csv(points=None, scale=1.0):
    """Return the reference field at `points`, in the format of ParaView's CSV export."""
    if points is None:
        points = np.mgrid[0:10:26j, 0:10:26j, 0.1:1.1:3j].reshape(3, -1).T
    rows = np.column_stack([scale * compute_velocity(*points.T), np.zeros(len(points)), points])
    lines = [",".join(f"{value:.5g}" for value in row) for row in rows]
    return "\n".join(['"U:0","U:1","U:2","Points:0","Points:1","Points:2"', *lines, ""])


def map_lines(transform_line):
    return lambda text: "\n".join(map(transform_line, text.splitlines()))


@pytest.fixture
def load_plume(tmp_path):
    def load_plume(text, name="wind.csv", **overrides):
        if text is not None:
            (tmp_path / name).write_bytes(text.encode())
        return Plume(make_room(wind={"file": str(tmp_path / name)}, **overrides))

    return load_plume


def compute_max_error(plume, scale=1.0, height=0.3):
    expected = scale * compute_velocity(*PROBES.T, height)
    return (np.hypot(*(plume.wind(PROBES) - expected).T) / np.hypot(*expected.T)).max()


@pytest.mark.parametrize(
    "transform",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").upper(),
        lambda text: "Wind, level 2\n\n" + text.replace("\n", "\n,,,,,\n", 9),
        map_lines(lambda line: ",".join(line.split(",")[::-1])),
        map_lines(lambda line: ("T," if "U" in line else "293,") + line + ",k"),
        lambda text: "# U_x U_y U_z x y z\n" + text.partition("\n")[2].replace(",", "  "),
        lambda text: text.replace(":", "_") + "nan,nan,0,5,5,0.3\n,,0,4,4,0.3\n",
    ],
)
def test_equivalent_field_files_give_the_same_wind(load_plume, transform):
    assert compute_max_error(load_plume(transform(format_paraview_csv()))) < 0.02


def test_scattered_points_with_a_hole_are_interpolated(load_plume):
    points = np.random.default_rng(0).uniform(0, (10, 10, 2), (8000, 3))
    points = points[np.hypot(points[:, 0] - 5, points[:, 1] - 5) > 0.7]
    assert (
        compute_max_error(load_plume(format_paraview_csv(points), sensors__height=1.2), height=1.2)
        < 0.02
    )


@pytest.mark.parametrize("name", ["wind_*.csv", "wind"])
def test_a_series_plays_in_the_order_of_its_numbers_and_repeats(load_plume, tmp_path, name):
    for number, scale in (8, 0), (9, 1), (10, 2), (11, 4):
        (tmp_path / f"wind_{number}.csv").write_text(format_paraview_csv(scale=scale))
    plume = load_plume(None, name)
    for scale in 1, 1.5, 2, 3, 4, 2.5, 1:
        assert compute_max_error(plume, scale) < 0.02
        plume.step()


@pytest.mark.parametrize(
    "log",
    [
        "time,u,v\n100,1,0\n101,0,2\n",
        "Time (ms);Speed (km/h);towards_deg\n0;3,6;0\n1000;7,2;90\n",
        "timestamp,speed,from_compass_deg\n2024-05-01T09:00:00,1,270\n2024-05-01T09:00:01,2,180\n",
        "time,x,y,wind_x,wind_y\n0,1,1,1,0\n1,2,1,0,2\n",
    ],
)
def test_a_log_is_replayed_everywhere(load_plume, log):
    plume = load_plume(log)
    for wind in (1, 0), (0.5, 1), (0, 2):
        assert plume.wind(PROBES) == pytest.approx(np.tile(wind, (300, 1)), abs=1e-6)
        plume.step()


def test_indoors_a_log_drives_the_flow_between_the_walls(load_plume):
    walls = make_rectangles((0, 4, 0, 1), (0, 4, 2, 3))
    log = "t,u,v\n0,1,0\n0.5,-0.5,0\n"
    plume = load_plume(log, arena={"size": [4, 3], "rectangles": walls}, wind__meander_deg=0)
    cross_section = np.mgrid[2:2:1j, 1.05:2:0.1, 0.05:2.5:0.1].reshape(3, -1).T
    for expected in 1, -0.5:
        velocities = plume.wind(cross_section)
        assert velocities[:, 0].mean() == pytest.approx(expected, rel=0.02)
        plume.step()


@pytest.mark.parametrize(
    ("text", "overrides", "message"),
    [
        (format_paraview_csv(scale=0), {}, "all zeros"),
        (
            format_paraview_csv(np.mgrid[20:30:4j, 0:9:4j, 0:1:2j].reshape(3, -1).T),
            {},
            "misses the arena",
        ),
        (format_paraview_csv(), {"sensors__height": 4}, "misses sensors.height"),
        (format_paraview_csv() + "1,fast,0,1,1,1\n", {}, "line 2030: U:1: 'fast' is not a number"),
        (format_paraview_csv().replace(".", ","), {}, "line 2: has more than"),
        ("a,b\n1,2\n", {}, "no header names a velocity .* its columns are: a, b"),
        (format_paraview_csv().replace("Points:2", "p"), {}, "needs a z column"),
        (None, {}, "no such file"),
    ],
    ids=range(8),
)
def test_invalid_files_name_the_cause(load_plume, text, overrides, message):
    with pytest.raises(InputError, match=f"wind.file: .*wind.csv: .*{message}"):
        load_plume(text, **overrides)


def test_a_series_with_a_file_missing_is_refused(load_plume, tmp_path):
    for number in 0, 1, 3:
        (tmp_path / f"wind_{number}.csv").write_text(format_paraview_csv())
    with pytest.raises(InputError, match="missing or duplicated after wind_1"):
        load_plume(None, "wind")


def read_on_voxels(path, text, resolution):
    path.write_text(text)
    scenario = make_room(wind={"file": str(path)}, arena={"size": [4, 3], "height": 2})
    grid = scenario.arena.build_voxel_grid(resolution)
    z, y, x = np.meshgrid(*grid.cell_centres[::-1], indexing="ij")
    return read_wind(scenario, grid).velocities, (x, y, z)


@pytest.mark.parametrize(("spacing", "resolution"), [(0.5, 0.1), (0.1, 0.2), (0.2, 0.2)])
def test_a_3d_field_is_loaded_whole_onto_voxels(tmp_path, spacing, resolution):
    def compute_linear_field(x, y, z):
        return np.stack([1 + 0.2 * z, 0.1 * x - 0.3 * z, 0.2 * y], -1)

    start = 0 if spacing > resolution else spacing / 2
    points = np.mgrid[start:4.01:spacing, start:3.01:spacing, start:2.01:spacing].reshape(3, -1)
    rows = np.column_stack([points.T, compute_linear_field(*points)])
    text = "x,y,z,u,v,w\n" + "\n".join(",".join(map(str, row)) for row in rows.round(6).tolist())
    velocities, centres = read_on_voxels(tmp_path / "wind.csv", text, resolution)
    assert velocities.dtype == np.float32
    assert abs(velocities - compute_linear_field(*centres)[None]).max() < 1e-5


def test_a_2d_field_has_one_layer_with_no_vertical_velocity(tmp_path):
    text = "x,y,u,v,w\n0,0,0,1,5\n4,0,4,1,5\n0,3,0,1,5\n4,3,4,1,5\n"
    velocities, (x, _, _) = read_on_voxels(tmp_path / "wind.csv", text, 0.5)
    assert velocities.shape == (1, 1, 6, 8, 3)
    assert velocities[0, 0] == pytest.approx(np.stack([x[0], 0 * x[0] + 1, 0 * x[0]], -1))
