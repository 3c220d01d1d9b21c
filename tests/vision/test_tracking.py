"""The tracker on rendered scenes, whose truth is projected by OpenCV."""

import itertools

import cv2
import numpy as np
import pytest

from plumeswarm.vision.camera import HorizontalPlane, make_overhead_config, project_points
from plumeswarm.vision.config import Markers, Patch
from plumeswarm.vision.markers import CODES
from plumeswarm.vision.render import WEBCAM, Renderer
from plumeswarm.vision.tracking import MarkerTracker

SMALL = make_overhead_config((2.4, 1.8), (480, 360))
ABSENT = [np.nan] * 3


def compute_errors(detections, poses):
    """Return the position (m) and heading (degrees) error of each detection."""
    residuals = np.array(
        [np.subtract(detection[1:4], poses[detection.robot]) for detection in detections]
    )
    return np.hypot(*residuals.T[:2]), abs(np.angle(np.exp(1j * residuals[:, 2]), deg=True))


def make_two_patch_config(*markers):
    """Return SMALL with two-patch markers, each given as its front and back colours."""
    own = [
        [Patch(colour=name, x=x, y=0, area=0.005) for name, x in ((front, 0.05), (back, -0.05))]
        for front, back in markers
    ]
    return SMALL.model_copy(update={"markers": Markers(kind="own", height=0.2, own=own)})


def detect_robots(tracker, time, frame):
    return [detection.robot for detection in tracker.track_frames(time, {0: frame})]


def test_one_misread_disc_never_makes_another_marker_or_heading():
    rotations = [code[k:] + code[:k] for code in CODES for k in range(4)]
    assert len(CODES) == SMALL.markers.count
    assert min(sum(map(str.__ne__, a, b)) for a, b in itertools.combinations(rotations, 2)) == 2


def test_back_projection_inverts_opencvs_projection():
    lens = {"distortion": [-0.3, 0.1, 0.002, -0.001, 0.01], "rotation": [2.9, 0.3, -0.1]}
    camera = SMALL.cameras[0].model_copy(update=lens)
    positions = np.random.default_rng(0).uniform(0.3, 1.5, (50, 2))
    assert HorizontalPlane(camera, 0.3).unproject_pixels(project_points(camera, positions, 0.3))[
        :, :2
    ] == pytest.approx(positions)


@pytest.mark.parametrize(
    ("kind", "metres", "degrees"), [("printed", 0.002, 1.5), ("aruco", 0.004, 3)]
)
def test_thirty_markers_are_distinguished(kind, metres, degrees):
    config = make_overhead_config((3.0, 2.5), (800, 640))
    config = config.model_copy(update={"markers": Markers(kind=kind, height=0.2)})
    poses = np.array([[0.25 + k % 6 / 2, 0.25 + k // 6 / 2, k] for k in range(30)])
    detections = MarkerTracker(config).track_frames(
        0, {0: Renderer(config, degradation=WEBCAM).render(poses)}
    )
    assert [detection.robot for detection in detections] == list(range(30))
    position, heading = compute_errors(detections, poses)
    assert position.max() < metres
    assert heading.max() < degrees


def test_robots_cross_between_cameras_and_under_a_cover():
    config = make_overhead_config((4.0, 1.6), (480, 360), cameras=2)
    tracker, renderers = (
        MarkerTracker(config),
        [Renderer(config, k, degradation=WEBCAM) for k in (0, 1)],
    )
    cameras, residuals = [], []
    for step, x in enumerate(np.linspace(0.3, 3.7, 69)):
        poses = np.array([[x, 0.65, 0.1 * step], [4 - x, 0.95, -0.2 * step]])
        frames = {
            k: renderer.render(poses, [(1.0, 0.65, 0.18)]) for k, renderer in enumerate(renderers)
        }
        detections = tracker.track_frames(step / 10, frames)
        if abs(x - 1) < 0.1:
            assert [detection.robot for detection in detections] == [1]
        elif abs(x - 1) > 0.3:
            assert [detection.robot for detection in detections] == [0, 1]
            cameras.append(detections[0].camera)
        residuals += zip(
            *compute_errors(detections, poses),
            [detection.position_sd for detection in detections],
            strict=True,
        )
    position, heading, reported_sd = np.array(residuals).T
    assert np.sqrt(np.mean(position**2)) < 0.002
    assert np.sqrt(np.mean(heading**2)) < 1
    assert (position < 4 * reported_sd).all()
    assert (cameras[0], cameras[-1]) == (0, 1)


def test_a_distractor_is_not_accepted_for_an_occluded_robot():
    renderer = Renderer(make_two_patch_config(("red", "blue"), ("red", "blue")))
    tracker, robot, distractor = (
        MarkerTracker(make_two_patch_config(("red", "blue"))),
        [0.5, 0.5, 0],
        [1.9, 1.2, 1],
    )
    assert detect_robots(tracker, 0, renderer.render([robot, distractor])) == []  # ambiguous
    assert detect_robots(tracker, 1, renderer.render([robot, ABSENT])) == [0]
    assert (
        detect_robots(tracker, 1.1, renderer.render([ABSENT, distractor])) == []
    )  # over max_speed
    assert tracker.track_frames(1.2, {0: renderer.render([robot, distractor])})[
        0
    ].x == pytest.approx(0.5, abs=0.01)
    assert detect_robots(tracker, 60, renderer.render([ABSENT, distractor])) == []
    assert detect_robots(tracker, 61, renderer.render([[1.0, 1.4, 0], distractor])) == [0]


def test_patches_of_adjacent_robots_do_not_form_a_third():
    config = make_two_patch_config(("red", "blue"), ("green", "yellow"), ("red", "yellow"))
    tracker, renderer = MarkerTracker(config), Renderer(config, robot_radius=0.09)
    for step, distance in enumerate([0.4, 0.3, 0.2, 0.2]):
        frame = renderer.render([[1.0, 1.0, 0], [1.0 + distance, 1.0, 0]])
        assert detect_robots(tracker, step / 10, frame) == [0, 1]
    assert detect_robots(MarkerTracker(config), 0, frame) == [0, 1]


def test_a_misread_colour_does_not_swap_robots():
    config = make_two_patch_config(("red", "blue"), ("magenta", "blue"))
    tracker, renderer, pose = MarkerTracker(config), Renderer(config), [1.0, 1.0, 0]
    assert detect_robots(tracker, 0, renderer.render([pose, ABSENT])) == [0]
    assert detect_robots(tracker, 0.1, renderer.render([ABSENT, pose])) == []


def test_a_floor_in_a_markers_colour_does_not_hide_it():
    poses = np.array([[1.0, 1.0, 2.0]])
    frame = Renderer(SMALL, degradation=WEBCAM, floor=(35, 175, 60)).render(poses)
    assert compute_errors(MarkerTracker(SMALL).track_frames(0, {0: frame}), poses)[0] < 0.002


@pytest.mark.parametrize("grain", [1, 12])
def test_nothing_is_found_in_coloured_noise(grain):
    noise = np.random.default_rng(1).integers(0, 256, (360 // grain, 480 // grain, 3), np.uint8)
    frame = cv2.resize(noise, (480, 360), interpolation=cv2.INTER_CUBIC)
    assert detect_robots(MarkerTracker(SMALL), 0, frame) == []
