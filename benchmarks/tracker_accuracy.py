"""The tracker's error on rendered webcam frames, after the documented calibration.

Two 720p cameras view the 4.88 m arena for 10,000 frames each. Eight robots collide and pass under
three moving occluders. The tracker knows neither the true cameras nor the true colours.
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from plumeswarm.utils.yaml_loader import dump_yaml
from plumeswarm.vision.camera import make_overhead_config
from plumeswarm.vision.colour_calibration import resample_colours
from plumeswarm.vision.config import PRINTED_COLOURS
from plumeswarm.vision.extrinsic_calibration import fit_camera, read_correspondences
from plumeswarm.vision.markers import get_floor_mark_positions
from plumeswarm.vision.render import WEBCAM, Renderer
from plumeswarm.vision.tracking import MarkerTracker

SIDE, ROBOTS, RADIUS, SPEED, DT = 4.88, 8, 0.15, 0.4, 0.1
FRAMES = int(sys.argv[1]) if sys.argv[1:] else 10_000
SEED = int(sys.argv[2]) if sys.argv[2:] else 2001
MARK_POSITION_SD, HEIGHT_SD = 0.002, 0.01  # m: the operator's measurement errors


def make_true_config(random):
    """Return two cameras that each see about 3 m of the arena, with their own colour casts."""
    config = make_overhead_config((SIDE, SIDE), cameras=2)
    cameras = []
    for index, camera in enumerate(config.cameras):
        cast = random.uniform(0.8, 1.0, 3)
        faded = {
            name: [((0.8 * np.array(rgb) + 30) * cast).tolist()]
            for name, rgb in PRINTED_COLOURS.items()
        }
        rotation = cv2.Rodrigues(np.array(camera.rotation))[0] @ [[0, -1, 0], [1, 0, 0], [0, 0, 1]]
        changes = {
            "colours": faded,
            "distortion": [-0.2, 0.05, 0.0005, -0.0005, 0.0],
            "position": [1.2 + 2.48 * index, SIDE / 2, 3.9],
            "rotation": cv2.Rodrigues(rotation)[0].ravel().tolist(),
        }
        cameras.append(camera.model_copy(update=changes))
    return config.model_copy(update={"cameras": cameras})


def calibrate_config(truth, poses, random):
    marks, cameras = get_floor_mark_positions((SIDE, SIDE)), []
    true_positions = {
        mark: random.normal(position, MARK_POSITION_SD) for mark, position in marks.items()
    }
    with tempfile.TemporaryDirectory() as directory:
        points = Path(directory, "floor.yaml")
        entries = [{"mark": mark, "x": x, "y": y} for mark, (x, y) in marks.items()]
        points.write_text(dump_yaml({"points": entries}))
        for index, camera in enumerate(truth.cameras):
            frame = Renderer(
                truth, index, marks=true_positions, degradation=WEBCAM, seed=SEED
            ).render([])
            correspondences = read_correspondences(points, frame)
            height = random.normal(camera.position[2], HEIGHT_SD)
            cameras.append(fit_camera(correspondences, camera.size, height))
            rms = np.sqrt(np.mean(correspondences.compute_errors(cameras[-1]) ** 2))
            print(f"camera {index}: {len(correspondences.names)} floor marks, {rms:.2f} px RMS")
    config = truth.model_copy(update={"cameras": cameras})
    for index in range(2):
        frame = Renderer(truth, index, degradation=WEBCAM, seed=SEED).render(poses)
        config = resample_colours(config, index, frame, "frame")
    return config


def move_robots(poses, random):
    """Random-walk one step, turning away from walls and robots. Return the contact count."""
    contact_count = 0
    for robot, pose in enumerate(poses):
        pose[2] += random.normal(0, 0.08)
        next_position = pose[:2] + SPEED * DT * np.array([np.cos(pose[2]), np.sin(pose[2])])
        distance = np.linalg.norm(
            np.delete(poses[:, :2], robot, axis=0) - next_position, axis=1
        ).min()
        if distance > 2 * RADIUS and (abs(next_position - SIDE / 2) < SIDE / 2 - RADIUS).all():
            pose[:2] = next_position
        else:
            pose[2] += 0.3
            contact_count += distance <= 2 * RADIUS
    return contact_count


def main():
    cv2.setNumThreads(1)
    random = np.random.default_rng(SEED)
    poses = np.array([[0.6 + 1.2 * (k % 4), 1.5 + 2 * (k // 4), k] for k in range(ROBOTS)])
    truth = make_true_config(random)
    tracker = MarkerTracker(calibrate_config(truth, poses, random))
    renderers = [Renderer(truth, index, degradation=WEBCAM, seed=SEED) for index in range(2)]
    errors, camera_of = [], {}
    swaps = contact_count = hand_overs = visible_count = missed_count = occluded_count = (
        false_positive_count
    ) = 0
    for frame in range(FRAMES):
        contact_count += move_robots(poses, random)
        phases = frame * DT * np.array([[0.11, 0.07], [0.05, 0.13], [0.17, 0.19]]) + [[0], [2], [4]]
        occluders = np.column_stack([SIDE / 2 + 2.2 * np.sin(phases), [0.4, 0.3, 0.06]])
        frames = {
            index: renderer.render(poses, occluders) for index, renderer in enumerate(renderers)
        }
        detections = {
            detection.robot: detection for detection in tracker.track_frames(frame * DT, frames)
        }
        for robot, detection in detections.items():
            if robot >= ROBOTS or np.hypot(*(poses[robot, :2] - detection[1:3])) > RADIUS:
                swaps += 1
                continue
            rotation = np.angle(np.exp(1j * (detection.heading - poses[robot, 2])))
            errors.append(
                [np.hypot(*(poses[robot, :2] - detection[1:3])), rotation, *detection[4:6]]
            )
            hand_overs += camera_of.get(robot, detection.camera) != detection.camera
            camera_of[robot] = detection.camera
        edge = (
            np.linalg.norm(poses[:, None, :2] - occluders[:, :2], axis=2) - occluders[:, 2]
        ).min(1)
        tracked = np.isin(np.arange(ROBOTS), list(detections))
        visible_count, missed_count = (
            visible_count + (edge > 0.11).sum(),
            missed_count + (~tracked & (edge > 0.11)).sum(),
        )
        occluded_count, false_positive_count = (
            occluded_count + (edge < -0.11).sum(),
            false_positive_count + tracked[edge < -0.11].sum(),
        )
    position, heading, position_sd, heading_sd = np.array(errors).T
    print(f"{FRAMES} frames from each camera, {len(errors)} poses, seed {SEED}")
    print(f"position: {1e3 * np.sqrt(np.mean(position**2)):.2f} mm RMS")
    print(f"worst position: {1e3 * position.max():.0f} mm")
    print(f"heading: {np.degrees(np.sqrt(np.mean(heading**2))):.2f} deg RMS")
    within = np.mean(position < 3 * position_sd), np.mean(abs(heading) < 3 * heading_sd)
    print(f"within 3 reported SD: {within[0]:.1%} of positions, {within[1]:.1%} of headings")
    print(
        f"swaps or false robots: {swaps}; steps in contact: {contact_count}; "
        f"hand-overs: {hand_overs}"
    )
    print(
        f"uncovered and missed: {missed_count} of {visible_count}; "
        f"hidden and reported: {false_positive_count} of {occluded_count}"
    )


main()
