"""From printed sheets to a table of poses, by the documented commands."""

import csv
import re

import cv2
import numpy as np
import pytest
from helpers import get_error_message, run_command, run_json_command

from plumeswarm.vision.camera import make_overhead_config
from plumeswarm.vision.config import load_config, save_config
from plumeswarm.vision.markers import get_floor_mark_positions
from plumeswarm.vision.render import ImageDegradation, Renderer

TRUTH = make_overhead_config((4.0, 2.0), (640, 480), cameras=2)


def get_true_poses(frame):
    return np.array([[1.0 + 0.1 * frame, 0.7, 0.2], [2.2, 1.3, 0.1 * frame]])


def run_successfully(directory, line):
    process = run_command(*line.split(), cwd=directory)
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_two_cameras_from_sheets_to_poses(tmp_path):
    run_successfully(tmp_path, "markers --robots 2 --arena 4 2 --out sheets")
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "sheets/floor.pdf").read_bytes())) == 25
    for index, camera in enumerate(TRUTH.cameras):
        degradation = ImageDegradation(light=0.4, blur=0.7, noise=3.0)
        renderer = Renderer(
            TRUTH, index, marks=get_floor_mark_positions((4, 2)), degradation=degradation
        )
        codec = cv2.VideoWriter.fourcc(*"MJPG")
        writer = cv2.VideoWriter(str(tmp_path / f"{index}.avi"), codec, 10, (640, 480))
        for frame in range(20):
            writer.write(renderer.render(get_true_poses(frame), [(2.2, 1.3, 0.2)] * (frame == 7)))
        writer.release()
        output = run_successfully(
            tmp_path,
            f"calibrate camera {index}.avi --camera {index} --points sheets/floor.yaml --config "
            f"t.yaml --marker-height 0.2 --camera-height {camera.position[2]:.2f}",
        )
        assert float(re.search(r"reprojection error: (\S+) px", output)[1]) < 0.3
    assert "robot 1: magenta, cyan" in run_successfully(
        tmp_path, "calibrate colours 0.avi --config t.yaml"
    )
    assert len(load_config(tmp_path / "t.yaml.1.bak").cameras) == 1

    summary = run_json_command("track", "0.avi", "1.avi", "--config", "t.yaml", cwd=tmp_path)
    assert summary["robots"] == [{"robot": 0, "frames_seen": 20}, {"robot": 1, "frames_seen": 19}]
    assert (
        cv2.VideoCapture(str(tmp_path / summary["videos"][1])).get(cv2.CAP_PROP_FRAME_COUNT) == 20
    )
    rows = list(csv.DictReader((tmp_path / summary["poses"]).read_text().splitlines()))
    assert [(row["time"], row["x"]) for row in rows if row["state"] == "lost"] == [("0.7", "")]
    for row in filter(lambda row: row["state"] == "seen", rows):
        truth = get_true_poses(int(row["frame"]))[int(row["robot"])]
        assert [float(row["x"]), float(row["y"])] == pytest.approx(truth[:2], abs=0.005)
        assert float(row["heading"]) == pytest.approx(truth[2], abs=0.03)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("track broken.mp4 --config t.yaml", "broken.mp4: is no picture or video"),
        ("track small.png --config t.yaml", "are 32x24, but the calibration is for 640x480"),
        (
            "calibrate camera small.png --points p.yaml --config t.yaml",
            "--camera-height or --board",
        ),
        ("calibrate colours empty.png --config t.yaml", "empty.png: shows no marker"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(tmp_path, line, cause):
    save_config(TRUTH, tmp_path / "t.yaml")
    (tmp_path / "broken.mp4").write_bytes(b"not a film")
    cv2.imwrite(str(tmp_path / "small.png"), np.zeros((24, 32, 3), np.uint8))
    cv2.imwrite(str(tmp_path / "empty.png"), np.zeros((480, 640, 3), np.uint8))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cause in get_error_message(*line.split(), cwd=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
