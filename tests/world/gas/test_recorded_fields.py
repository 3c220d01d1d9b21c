import zipfile

import numpy as np
import pytest
from helpers import ROOT, make_room

from plumeswarm import Episode, InputError, Plume, load_scenario

RECORDED = ROOT.parent / "shared" / "data" / "gsl-pmfs" / "recorded"
AXES = {"t": np.arange(4.0), "y": np.linspace(2, 8, 7), "x": np.linspace(1, 9, 5)}
ONES = np.ones((4, 7, 5))


def write_field(directory, name="field.npz", **arrays):
    arrays = {"ppm": ONES} | AXES | arrays
    np.savez(directory / name, **{key: v for key, v in arrays.items() if v is not None})
    return {"x": 2, "y": 5, "field": str(directory / name)}


def make_plume(*sources, seed=0):
    return Plume(make_room(sources=list(sources)), seed)


@pytest.mark.parametrize("order", [1, -1])
def test_linear_3d_field_is_reproduced_and_is_zero_outside(tmp_path, order):
    z, y = np.array([0, 1, 2.0]), AXES["y"][::order]
    ppm = np.ones((4, 1, 1, 1)) * (AXES["x"] + 10 * y[:, None] + 100 * z[:, None, None])
    plume = make_plume(write_field(tmp_path, ppm=ppm, y=y, z=z))
    points = np.random.default_rng(0).uniform((1, 2, 0), (9, 8, 2), (50, 3))
    assert plume.gas(points) == pytest.approx(points @ (1, 10, 100))
    assert plume.gas([(9, 8), (1, 2)]) == pytest.approx([119, 51])
    assert not plume.gas([(0.9, 5, 1), (5, 8.1, 1), (5, 5, 2.1), (1e300, 5, 1)]).any()


def test_nodes_without_air_are_excluded_from_the_interpolation(tmp_path):
    ppm = ONES * [4, 8, np.nan, np.nan, 1]
    plume = make_plume(write_field(tmp_path, ppm=ppm))
    assert plume.gas([(2, 5), (4.5, 5), (6, 5), (8, 5)]).tolist() == [6, 8, 0, 1]


def test_recording_repeats_from_a_frame_that_the_seed_selects(tmp_path):
    source = write_field(tmp_path, ppm=ONES * np.array([0, 2, 4, 6])[:, None, None])
    cycle, first_values = [0, 1, 2, 3, 4, 5, 6, 3], set()
    for seed in range(20):
        series = make_plume(source, seed=seed).series((5, 5), 16).tolist()
        assert series == 2 * np.roll(cycle, -int(series[0])).tolist()
        first_values.add(series[0])
    assert first_values == {0, 2, 4, 6}


def test_fields_are_scaled_added_scheduled_and_closed(tmp_path):
    steady = write_field(tmp_path) | {"strength": 3}
    timed = write_field(tmp_path, "other.npz", ppm=10 * ONES) | {"start": 1, "stop": 2}
    plume = make_plume(steady, timed)
    assert plume.series((5, 5), 5).tolist() == [3, 3, 13, 13, 3]
    plume.atmosphere.get_sources()["closed"] = True
    assert plume.gas((5, 5)) == 0


def test_display_points_carry_the_fields_integral(tmp_path):
    points = make_plume(write_field(tmp_path)).atmosphere.get_display_points(500)
    assert len(points) <= 500
    integral = (2 * np.pi * points["radius"] ** 2 * points["ppm"]).sum()
    assert integral == pytest.approx(8 * 6, rel=0.08)


def test_edited_file_is_read_again(tmp_path):
    assert make_plume(write_field(tmp_path)).gas((5, 5)) == 1
    assert make_plume(write_field(tmp_path, ppm=np.float32(2 * ONES))).gas((5, 5)) == 2


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"ppm": None, "gas": ONES}, "has no array 'ppm'; it holds: .*gas"),
        ({"ppm": ONES.transpose(0, 2, 1)}, r"shape \(4, 5, 7\), but its axes must be \[t, y, x\]"),
        ({"ppm": ONES[0]}, r"expected \[t, y, x\]"),
        ({"ppm": ONES[:, None]}, "has no array 'z'"),
        ({"ppm": ONES.astype(object)}, "dtype object"),
        ({"ppm": ONES * np.nan}, "no value above zero"),
        ({"ppm": ONES * np.inf}, "ranges from inf"),
        ({"ppm": ONES * [-3, 1, 1, 1, 1]}, "ranges from -3 to 1"),
        ({"x": [1, 2, 3, 4, 9]}, "x: is not evenly spaced"),
        ({"x": [1, 2, np.nan, 4, 5]}, "x: has a value that is not finite"),
        ({"t": -AXES["t"]}, "t: decreases"),
        ({"x": AXES["x"] * 1000}, "has no gas in the arena: the field spans x 1000 to 9000"),
        ({"ppm": np.ones((4, 2, 7, 5)), "z": [1, 2]}, "excludes sensors.height"),
    ],
)
def test_invalid_field_is_refused_with_the_cause(tmp_path, arrays, message):
    with pytest.raises(InputError, match=f"sources.0.field: .*field.npz: .*{message}"):
        make_plume(write_field(tmp_path, **arrays))


def test_missing_damaged_and_oversized_files_are_refused(tmp_path):
    source, path = write_field(tmp_path), tmp_path / "field.npz"
    intact = path.read_bytes()
    for content in b"", b"x,y,ppm\n", intact[:-200], intact[:400] + b"\1" + intact[401:]:
        path.write_bytes(content)
        with pytest.raises(InputError, match="is damaged"):
            make_plume(source)
    with zipfile.ZipFile(path, "w") as archive, archive.open("ppm.npy", "w") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (1000, 1000, 1000)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match="1,000,000,000 values; the limit is 500,000,000"):
        make_plume(source)
    path.unlink()
    with pytest.raises(InputError, match="No such file"):
        make_plume(source)


@pytest.mark.skipif(not RECORDED.exists(), reason="needs the PMFS recordings")
def test_robot_reads_a_gaden_recording_at_its_node():
    recording = np.load(RECORDED / "E1.npz")
    ppm = recording["ppm"][:, 70, 70].astype(float)
    start = [{"x": float(recording["x"][70]), "y": float(recording["y"][70])}]
    overrides = {"robots.start": start, "sensors.gas.noise": 0}
    world = Episode(load_scenario(RECORDED / "E1.yaml", overrides), seed=5).world
    readings = [(world.advance(), world.readings[0].gas_left)[1] for _ in ppm]
    assert ppm.max() > 0.1
    assert min(abs(np.roll(ppm, shift) - readings).max() for shift in range(ppm.size)) < 1e-4
