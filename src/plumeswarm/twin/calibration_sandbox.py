"""A sandbox for the calibration commands: three uncalibrated robots and one camera."""

import cmath
import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from plumeswarm.alfath.fleet import Fleet
from plumeswarm.twin.free_space_rig import FreeSpaceRig
from plumeswarm.utils.package_data import CONFIG
from plumeswarm.utils.yaml_loader import dump_yaml, read_yaml, validate_model
from plumeswarm.vision.camera import make_overhead_config
from plumeswarm.vision.markers import get_floor_mark_positions
from plumeswarm.vision.pdf_templates import write_floor_points
from plumeswarm.vision.render import ImageDegradation, Renderer

ARENA, GRID = (4.88, 4.88), 5
"""The size (m) of the `lab` scenario's arena, and the floor marks per side."""
TRUE_CALIBRATION = [
    {"ticks_per_metre": [8300, 8150], "track_width": 0.23, "r0_ohm": [41e3, 58e3]},
    {"ticks_per_metre": [8200, 8260], "track_width": 0.24, "r0_ohm": [63e3, 47e3]},
    {"ticks_per_metre": [8120, 8240], "track_width": 0.22, "r0_ohm": [36e3, 44e3]},
]
"""The expected results of the calibrations."""
POSES = np.array([[1.0, 1.2, 0.0], [2.4, 3.4, 1.0], [3.8, 2.0, 2.0]])


def make_true_fleet() -> Fleet:
    """Return the sandbox's fleet with its true parameters."""
    return validate_model(
        Fleet, read_yaml(CONFIG / "twin.yaml") | {"robots": TRUE_CALIBRATION}, "practice"
    )


def write_sandbox_files(output_directory: Path, port: str) -> str:
    """Write the fleet file and camera images. Return the height options of `calibrate camera`."""
    fleet = read_yaml(CONFIG / "twin.yaml")
    fleet["ports"][0]["device"], fleet["tracker"] = port, "cameras.yaml"
    (output_directory / "fleet.yaml").write_text(dump_yaml(fleet), encoding="utf-8")
    write_floor_points(output_directory, ARENA, GRID)
    truth, webcam = make_overhead_config(ARENA), ImageDegradation(light=0.3, blur=0.6, noise=3.0)
    images = {
        "floor.png": Renderer(
            truth, marks=get_floor_mark_positions(ARENA, GRID), degradation=webcam
        ).render(POSES[:0]),
        "robots.png": Renderer(truth, degradation=webcam).render(POSES),
    }
    for name, image in images.items():
        (output_directory / name).write_bytes(cv2.imencode(".png", image)[1].tobytes())
    camera_height = truth.cameras[0].position[2]
    return f"--marker-height {truth.markers.height:g} --camera-height {camera_height:.2f}"


class DisplacementReporter:
    """Reports each robot's true displacement when it has stopped."""

    def __init__(self, rig: FreeSpaceRig) -> None:
        self._rig = rig
        self._reference_poses = {n: (rig.position[n], rig.heading[n]) for n in rig.robots}

    def report_displacements(self) -> Iterator[str]:
        """Yield a line for each robot that has completed a motion since the last call."""
        for n, (position, heading) in self._reference_poses.items():
            pose = self._rig.position[n], self._rig.heading[n]
            displacement, rotation = (
                (pose[0] - position) * cmath.rect(1, -heading),
                pose[1] - heading,
            )
            if self._rig.is_stationary(n) and abs(displacement) + abs(rotation) > 0.005:
                self._reference_poses[n] = pose
                yield (
                    f"robot_{n} moved {displacement.real:.3f} m forward and "
                    f"{displacement.imag:.3f} m to its left, and "
                    f"turned {math.degrees(rotation):.0f} degrees"
                )
