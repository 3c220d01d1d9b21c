"""ROS camera_info files as lens calibrations, against the models' published equations."""

import cv2
import numpy as np
import pytest
from helpers import run_command

from plumeswarm.utils.errors import InputError
from plumeswarm.utils.yaml_loader import dump_yaml
from plumeswarm.vision.camera import project_points
from plumeswarm.vision.camera_info import read_camera_info
from plumeswarm.vision.config import Camera, load_config

SIZE, FOCAL, CENTRE = [640, 480], [610.0, 604.5], [327.25, 236.0]
POSITION = [1.0, 0.75, 2.6]
CALIBRATOR_OUTPUT = """\
image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [610.     ,   0.     , 327.25   ,
           0.     , 604.5    , 236.     ,
           0.     ,   0.     ,   1.     ]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.250000, 0.070000, 0.001000, -5e-04, 0.000000]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1., 0., 0., 0., 1., 0., 0., 0., 1.]
projection_matrix:
  rows: 3
  cols: 4
  data: [560., 0., 329., 0., 0., 580., 235., 0., 0., 0., 1., 0.]
"""


def project_from_above(positions, model, coefficients):
    """Return the pixels of floor `positions` for a camera at POSITION that looks straight down."""
    x, y = ((np.array(positions) - POSITION[:2]) * (1, -1) / POSITION[2]).T
    r2 = x * x + y * y
    if model == "equidistant":
        angle = np.arctan(np.sqrt(r2))
        scale, p1, p2 = angle * np.polyval([*coefficients[::-1], 1], angle**2) / np.sqrt(r2), 0, 0
    else:
        k1, k2, p1, p2, k3, k4, k5, k6 = np.pad(coefficients, (0, 8 - len(coefficients)))
        scale = np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
    u = x * scale + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
    v = y * scale + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
    return np.column_stack([u, v]) * FOCAL + CENTRE


def write_camera_info(directory, coefficients=(0, 0, 0, 0, 0), matrix=None, **keys):
    matrix = matrix or [FOCAL[0], 0, CENTRE[0], 0, FOCAL[1], CENTRE[1], 0, 0, 1]
    data = {"image_width": 640, "image_height": 480, "camera_matrix": {"data": matrix}}
    data["distortion_coefficients"] = {"data": list(coefficients)}
    (directory / "info.yaml").write_text(dump_yaml(data | keys))
    return directory / "info.yaml"


def test_four_points_and_a_camera_info_file_locate_the_camera(tmp_path):
    distortion, corners = [-0.25, 0.07, 0.001, -0.0005, 0], [[0, 0], [2, 0], [2, 1.5], [0, 1.5]]
    pixels = project_from_above(corners, "plumb_bob", distortion).tolist()
    points = [{"pixel": p, "x": x, "y": y} for p, (x, y) in zip(pixels, corners, strict=True)]
    (tmp_path / "points.yaml").write_text(dump_yaml({"points": points}))
    (tmp_path / "ost.YAML").write_text(CALIBRATOR_OUTPUT)
    cv2.imwrite(str(tmp_path / "frame.png"), np.zeros((480, 640, 3), np.uint8))
    line = "frame.png --points points.yaml --config t.yaml --marker-height 0.2 --board ost.YAML"
    process = run_command("calibrate", "camera", *line.split(), cwd=tmp_path)
    assert "x = 1.00, y = 0.75, z = 2.60 m" in process.stdout, process.stderr
    (camera,) = load_config(tmp_path / "t.yaml").cameras
    assert (camera.focal, camera.centre, camera.distortion) == (FOCAL, CENTRE, distortion)


@pytest.mark.parametrize("key", ["distortion_model", "camera_model"])
@pytest.mark.parametrize(
    "model, coefficients",
    [
        ("plumb_bob", [-0.2, 0.05, 0.002, 0.001]),
        ("rational_polynomial", [0.5, -0.1, 0.001, -0.002, 0.02, 0.75, 0.05, 0.01]),
        ("equidistant", [0.05, -0.02, 0.01, 0.0]),
    ],
)
def test_each_distortion_model_gives_its_own_pixels(tmp_path, key, model, coefficients):
    lens = read_camera_info(write_camera_info(tmp_path, coefficients, **{key: model}), SIZE)
    camera = Camera(size=SIZE, position=POSITION, rotation=[np.pi, 0, 0], **lens)
    positions = np.random.default_rng(0).uniform([-0.3, -0.2], [2.3, 1.7], (200, 2))
    expected = project_from_above(positions, model, coefficients)
    assert project_points(camera, positions, 0) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    "keys, cause",
    [
        ({"image_width": 1280}, "are 1280x480, but the frame is 640x480"),
        ({"matrix": [0] * 9}, "camera_matrix.data: expected"),
        ({"matrix": [600, 0, 0, 0, 600, 0, 320, 240, 1]}, "camera_matrix.data: expected"),
        ({"matrix": [600, 600, 320, 240]}, "camera_matrix.data: expected"),
        ({"matrix": [600, 9, 320, 0, 600, 240, 0, 0, 1]}, "a skew of 9"),
        ({"coefficients": [0.1] * 8}, "has 8 values, but plumb_bob has 4 or 5"),
        ({"distortion_model": "fov"}, "distortion_model: should be"),
        ({"distortion_coefficients": None}, "distortion_coefficients: "),
        (
            {
                "distortion_model": "equidistant",
                "coefficients": [0] * 4,
                "matrix": [260, 0, 320, 0, 260, 240, 0, 0, 1],
            },
            "the nearest plumb_bob lens is",
        ),
    ],
)
def test_an_unusable_file_is_refused_with_its_key(tmp_path, keys, cause):
    with pytest.raises(InputError, match=f"info.yaml: .*{cause}"):
        read_camera_info(write_camera_info(tmp_path, **keys), SIZE)
