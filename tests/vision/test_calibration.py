"""Calibrating from frames alone, and tracking with the result."""

import cv2
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from plumeswarm.utils.errors import InputError
from plumeswarm.utils.yaml_loader import dump_yaml
from plumeswarm.vision import pdf_templates
from plumeswarm.vision.camera import get_camera_matrix, make_overhead_config, project_points
from plumeswarm.vision.colour_calibration import check_not_printed, learn_markers, resample_colours
from plumeswarm.vision.config import Markers, Patch
from plumeswarm.vision.extrinsic_calibration import fit_camera, read_correspondences
from plumeswarm.vision.intrinsic_calibration import measure_lens
from plumeswarm.vision.render import ImageDegradation, Renderer
from plumeswarm.vision.tracking import MarkerTracker

TRUTH = make_overhead_config((2.4, 1.8), (640, 480))
CAMERA = TRUTH.cameras[0]
DEGRADED = ImageDegradation(light=0.4, blur=0.8, noise=3.0, jpeg=75)
POSES = np.array([[0.4, 0.5, 0.0], [1.2, 1.3, 0.0], [2.0, 0.6, 0.0]])
LATER_POSES = np.array([[2.1, 1.5, 2.0], [0.3, 1.4, -1.0], [1.1, 0.3, 3.0]])
GRID = np.array([[x, y] for x in np.linspace(0, 2.4, 4) for y in np.linspace(0, 1.8, 4)])


def make_correspondences(directory, pixels, positions):
    rows = zip(np.asarray(pixels).tolist(), np.asarray(positions).tolist(), strict=True)
    points = [{"pixel": pixel, "x": x, "y": y} for pixel, (x, y) in rows]
    (directory / "points.yaml").write_text(dump_yaml({"points": points}))
    return read_correspondences(directory / "points.yaml", np.zeros((480, 640, 3), np.uint8))


def assert_tracks(config, frame, poses, metres=0.004):
    detections = np.array(
        [detection[:4] for detection in MarkerTracker(config).track_frames(0, {0: frame})]
    )
    assert detections[:, 0].tolist() == list(range(len(poses)))
    assert detections[:, 1:3] == pytest.approx(poses[:, :2], abs=metres)
    assert detections[:, 3] == pytest.approx(poses[:, 2], abs=0.06)


def make_custom_marker_config(colours, *markers):
    """Return TRUTH with custom markers, given as (colour, x, y) for each 60 mm disc."""
    own = [[Patch(colour=c, x=x, y=y, area=0.0028) for c, x, y in marker] for marker in markers]
    camera = CAMERA.model_copy(update={"colours": {k: [v] for k, v in colours.items()}})
    marker_config = Markers(kind="own", height=0.2, own=own)
    return TRUTH.model_copy(update={"markers": marker_config, "cameras": [camera]})


@pytest.mark.parametrize("tilt", [0.0, 0.5])
def test_floor_points_and_the_camera_height_give_the_marker_plane(tmp_path, tilt):
    position = [1.2, 0.9 - 2.6 * np.tan(tilt), 2.6]
    true_camera = CAMERA.model_copy(update={"rotation": [np.pi - tilt, 0, 0], "position": position})
    pixels = project_points(true_camera, GRID, 0) + np.random.default_rng(0).normal(
        0, 0.1, GRID.shape
    )
    fitted = fit_camera(make_correspondences(tmp_path, pixels, GRID), true_camera.size, 2.6)
    assert project_points(fitted, GRID, 0.3) == pytest.approx(
        project_points(true_camera, GRID, 0.3), abs=0.6
    )


@pytest.mark.parametrize(
    ("positions", "cause"),
    [
        (GRID * (1, -1), "mirrored"),
        (GRID * (1, 0), "one line"),
        (GRID + np.eye(16)[6][:, None], r"points\.6: is \d+ px off"),
    ],
)
def test_wrong_points_are_refused(tmp_path, positions, cause):
    with pytest.raises(InputError, match=cause):
        fit_camera(
            make_correspondences(tmp_path, project_points(CAMERA, GRID, 0), positions),
            CAMERA.size,
            2.4,
        )


def test_the_board_gives_the_lens_and_so_the_height(tmp_path):
    random, intrinsics = (
        np.random.default_rng(0),
        (get_camera_matrix(CAMERA), np.array(CAMERA.distortion)),
    )
    for view_index in range(9):
        rotation, translation = (
            random.uniform(-0.5, 0.5, 3),
            [0.1 * (view_index % 3 - 1), 0.06 * (view_index // 3 - 1), 0.4],
        )
        supersampled = np.full((1440, 1920), 255, np.uint8)
        for outline, _ in pdf_templates.make_board_shapes():
            pixels = cv2.projectPoints(
                np.c_[outline, np.zeros(4)], rotation, np.array(translation), *intrinsics
            )[0]
            cv2.fillConvexPoly(
                supersampled, np.rint((3 * pixels + 1) * 16).astype(np.int32), 0, shift=4
            )
        frame = cv2.resize(supersampled, (640, 480), interpolation=cv2.INTER_AREA)
        cv2.imwrite(str(tmp_path / f"view_{view_index}.png"), frame)
    lens, error = measure_lens([tmp_path / "view_%d.png"], CAMERA.size)
    assert error < 0.3
    assert lens["focal"] == pytest.approx(CAMERA.focal, rel=0.01)
    fitted = fit_camera(
        make_correspondences(tmp_path, project_points(CAMERA, GRID, 0), GRID),
        CAMERA.size,
        None,
        lens,
    )
    assert fitted.position == pytest.approx(CAMERA.position, abs=0.03)
    with pytest.raises(InputError, match="tilt the board"):
        measure_lens([tmp_path / "view_4.png"] * 6, CAMERA.size)


def test_printed_colours_are_measured_under_a_strong_cast():
    renderer, tungsten = Renderer(TRUTH, degradation=DEGRADED), np.array([0.5, 0.8, 1.0])
    first, later = (
        (renderer.render(poses) * tungsten).astype(np.uint8) for poses in (POSES, LATER_POSES)
    )
    assert_tracks(resample_colours(TRUTH, 0, first, "frame"), later, LATER_POSES)


def test_printed_markers_of_another_size_are_not_learnt_as_new_ones():
    frame = Renderer(make_overhead_config((2.4, 1.8), (640, 480), marker_size=0.11)).render(POSES)
    assert resample_colours(TRUTH, 0, frame, "frame") is None
    with pytest.raises(InputError, match=r"printed markers of 0\.11 m, not 0\.19"):
        check_not_printed(TRUTH, 0, frame, "frame")


COLOURS = {"orange": [250, 140, 30], "teal": [20, 150, 150], "pink": [245, 130, 165]}
COLOURS |= {"red": [200, 20, 45], "lime": [170, 220, 60]}
PAIRS = [[("teal", 0.03, 0), (back, -0.03, 0)] for back in ("orange", "pink", "red")]
TRIPLES = [
    [(front, 0.06, 0), (left, -0.03, 0.04), (right, -0.03, -0.04)]
    for front, left, right in [
        ("teal", "red", "lime"),
        ("teal", "lime", "red"),
        ("lime", "pink", "pink"),
    ]
]


@pytest.mark.parametrize("floor", [(150, 148, 142), (190, 150, 105), (40, 110, 60)])
@pytest.mark.parametrize("markers", [PAIRS, TRIPLES])
def test_own_markers_are_learnt_from_one_frame(markers, floor):
    renderer = Renderer(
        make_custom_marker_config(COLOURS, *markers), degradation=DEGRADED, floor=floor
    )
    assert_tracks(
        learn_markers(TRUTH, 0, renderer.render(POSES), "frame"),
        renderer.render(LATER_POSES),
        LATER_POSES,
    )


def test_pixels_give_the_order_and_the_front():
    renderer, ahead = (
        Renderer(make_custom_marker_config(COLOURS, *PAIRS)),
        np.c_[np.cos(LATER_POSES[:, 2]), np.sin(LATER_POSES[:, 2])],
    )
    ends = [
        project_points(CAMERA, LATER_POSES[:, :2] + side * ahead, 0.2) for side in (0.03, -0.03)
    ]
    patches, frame = np.stack(ends, axis=1).round().astype(int), renderer.render(LATER_POSES)
    assert_tracks(
        learn_markers(TRUTH, 0, frame, "frame", list(patches)), renderer.render(POSES), POSES
    )
    learned = learn_markers(
        TRUTH, 0, frame, "frame", list(patches[:, 1:]), LATER_POSES[:, 2].tolist()
    )
    assert_tracks(learned, renderer.render(POSES), POSES)


@pytest.mark.parametrize(
    ("markers", "cause"),
    [
        ([PAIRS[0], PAIRS[1], PAIRS[0]], "markers 0 and 2 look alike"),
        ([[("red", 0.05, 0), ("red", -0.05, 0)]], "marker 0 looks the same when turned"),
        ([[("red", 0.05, 0), ("red", 0.06, 0)]], "shows no marker"),
    ],
)
def test_markers_that_cannot_be_told_apart_are_refused(markers, cause):
    frame = Renderer(make_custom_marker_config(COLOURS, *markers), degradation=DEGRADED).render(
        POSES[: len(markers)]
    )
    with pytest.raises(InputError, match=cause):
        learn_markers(TRUTH, 0, frame, "frame")


@pytest.mark.parametrize("kind", ["printed", "aruco"])
def test_a_sheet_is_at_true_size_and_faces_up(kind):
    """The page, at 1 px per mm, is laid under a camera that sees 1 px per mm."""
    marker_config = Markers(kind=kind, height=0.0)
    page = pdf_templates.make_page(
        pdf_templates.make_marker_shapes(marker_config, TRUTH.get_colours(0))[17], ""
    )
    page.set_dpi(25.4)
    canvas = FigureCanvasAgg(page)
    canvas.draw()
    frame = cv2.cvtColor(np.asarray(canvas.buffer_rgba()), cv2.COLOR_RGBA2BGR)
    assert frame.shape[:2] == pytest.approx((297, 210), abs=1)
    above = {"size": list(frame.shape[1::-1]), "focal": [1000.0] * 2, "centre": [104.5, 148.0]}
    above |= {"distortion": [0.0] * 5, "position": [0.0, 0.0, 1.0], "rotation": [np.pi, 0, 0]}
    config = TRUTH.model_copy(
        update={"markers": marker_config, "cameras": [CAMERA.model_copy(update=above)]}
    )
    (detection,) = MarkerTracker(config).track_frames(0, {0: frame})
    assert detection[:4] == pytest.approx((17, 0, 0, np.pi / 2), abs=0.003)
    assert np.ptp(np.flatnonzero(frame[148].max(axis=1) < 30)) == pytest.approx(
        1000 * marker_config.side, abs=2
    )
