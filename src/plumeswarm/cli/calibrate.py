"""`plumeswarm calibrate`: cameras, marker colours, gas sensors, wheels and sonar addresses."""

import math
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plumeswarm.cli.doctor import Device
from plumeswarm.utils.errors import InputError

if TYPE_CHECKING:
    from plumeswarm.alfath.calibration import FleetUpdates
    from plumeswarm.alfath.fleet import Fleet
    from plumeswarm.vision.tracker_calibration import CameraCalibration, ColourCalibration

FleetFile = Annotated[Path, typer.Argument(metavar="FLEET", help="The fleet file to update.")]
Source = Annotated[
    str, typer.Argument(metavar="SOURCE", help="A picture, a video, or a camera's number or path.")
]
ConfigFile = Annotated[Path, typer.Option(metavar="FILE", help="The tracker file to write.")]
CameraNumber = Annotated[int, typer.Option(help="Which of the file's cameras this is.")]
FrameNumber = Annotated[int, typer.Option(min=0, help="Which frame of a video to use.")]
PictureFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A new PNG that shows what was found.")
]
HIGH_ERROR_PX = 2.0


def _save_outputs(
    result: "CameraCalibration | ColourCalibration", config_path: Path, picture_path: Path | None
) -> None:
    from plumeswarm.vision.config import save_config
    from plumeswarm.vision.tracker_calibration import write_new_png

    if picture_path:
        write_new_png(picture_path, result.annotated_frame)
    backup_path = save_config(result.config, config_path)
    print(f"wrote {config_path}" + (f"; the earlier one is {backup_path}" if backup_path else ""))


def calibrate_camera(
    source: Source,
    points: Annotated[
        Path, typer.Option(metavar="FILE", help="Floor marks or pixels, with their positions.")
    ],
    config: ConfigFile,
    marker_height: Annotated[
        float | None, typer.Option(help="Of the robots' markers above the floor, m.")
    ] = None,
    camera_height: Annotated[
        float | None, typer.Option(help="Of the lens above the floor, m.")
    ] = None,
    board: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="A video or picture of the board, or a ROS camera_info .yaml file."
        ),
    ] = None,
    camera: CameraNumber = 0,
    live: Annotated[
        str | None,
        typer.Option(metavar="DEVICE|topic:NAME", help="What the tracker node is to read."),
    ] = None,
    resolution: Annotated[
        tuple[int, int],
        typer.Option(metavar="WIDTH HEIGHT", help="To request from a camera device."),
    ] = (1280, 720),
    marker_size: Annotated[
        float | None, typer.Option(help="As given to `markers --size`, m.")
    ] = None,
    aruco: Annotated[bool, typer.Option("--aruco", help="Robots carry ArUco markers.")] = False,
    frame: FrameNumber = 0,
    picture: PictureFile = None,
) -> None:
    """Fit a camera's pose and lens distortion to known points on the floor."""
    from plumeswarm.vision.extrinsic_calibration import MIN_POINTS_FOR_DISTORTION
    from plumeswarm.vision.tracker_calibration import calibrate_geometry, load_config_data
    from plumeswarm.vision.video import is_device, read_frame

    data = load_config_data(config, marker_height, marker_size, aruco)
    if not 0 <= camera <= len(data["cameras"]):
        raise InputError(f"--camera: the next new camera of {config} is {len(data['cameras'])}")
    if (marker_height := data["markers"].get("height")) is None:
        raise InputError("--marker-height: is needed for a new file, to correct parallax")
    if marker_height and camera_height is None and not board:
        raise InputError("--camera-height or --board: is needed, to correct parallax")
    if camera_height is not None and not marker_height < camera_height < 1000:
        raise InputError(
            f"--camera-height: should be metres above {marker_height:g}, got {camera_height:g}"
        )
    result = calibrate_geometry(
        data,
        camera,
        read_frame(source, frame, list(resolution)),
        points,
        camera_height=camera_height,
        lens_paths=board or [],
        live_source=live or (source if is_device(source) else ""),
        error_context=str(config),
    )
    _save_outputs(result, config, picture)

    errors, (x, y, z) = result.point_errors, result.config.cameras[camera].position
    worst_point, max_error = max(errors.items(), key=lambda item: item[1])
    if result.lens_error is not None:
        print(f"lens: {result.lens_error:.2f} px RMS on the board")
    print(f"camera {camera}: at x = {x:.2f}, y = {y:.2f}, z = {z:.2f} m, from {len(errors)} points")
    print(
        f"reprojection error: {math.hypot(*errors.values()) / math.sqrt(len(errors)):.2f} px RMS; "
        f"at most {max_error:.2f} px, at {worst_point}"
    )
    if max_error > HIGH_ERROR_PX:
        print(f"That is high: check the position of {worst_point}.")
    if not board and len(errors) < MIN_POINTS_FOR_DISTORTION:
        print(
            f"Distortion is not corrected: it needs {MIN_POINTS_FOR_DISTORTION} points or --board."
        )


def _parse_pixels(text: str) -> list[list[int]]:
    numbers = re.split(r"[\s,;]+", text.strip())
    if len(numbers) % 2 or not all(re.fullmatch(r"\d{1,5}(\.\d*)?", n) for n in numbers):
        raise InputError(
            f"--marker: expected pixels such as '310,95' or '310,95 322,107': {text!r}"
        )
    return [[round(float(n)) for n in numbers[k : k + 2]] for k in range(0, len(numbers), 2)]


def calibrate_colours(
    source: Source,
    config: ConfigFile,
    own: Annotated[
        bool, typer.Option("--own", help="Learn the frame's markers, replacing the file's.")
    ] = False,
    marker: Annotated[
        list[str] | None,
        typer.Option(
            metavar="'U,V [U,V]...'",
            help="Once for each robot, in order: a pixel on its marker, or one on each patch.",
        ),
    ] = None,
    facing: Annotated[
        list[float] | None,
        typer.Option(metavar="DEG", help="The robots' heading in the frame: once, or once each."),
    ] = None,
    camera: CameraNumber = 0,
    frame: FrameNumber = 0,
    picture: PictureFile = None,
) -> None:
    """Measure the markers' colours in a frame, or learn your own markers from it."""
    import numpy as np

    from plumeswarm.vision.camera import project_points
    from plumeswarm.vision.config import load_config
    from plumeswarm.vision.markers import get_patches
    from plumeswarm.vision.tracker_calibration import calibrate_markers
    from plumeswarm.vision.video import read_frame

    if not config.exists():
        raise InputError(f"{config}: no such file; `calibrate camera` comes first, and writes it")
    previous, selections = load_config(config), [_parse_pixels(text) for text in marker or []]
    if not 0 <= camera < len(previous.cameras):
        raise InputError(f"{config}: cameras: has no camera {camera}")
    if not all(map(math.isfinite, facing or [])):
        raise InputError(f"--facing: should be a number of degrees, got {facing}")
    result = calibrate_markers(
        previous,
        camera,
        read_frame(source, frame, previous.cameras[camera].size),
        relearn=bool(own or marker or facing),
        selections=selections,
        facing=[math.radians(degrees) for degrees in facing or []],
        error_context=source,
    )
    if result is None:
        raise InputError(f"{source}: shows no colour marker of {config}; --own learns new ones")
    markers = result.config.markers
    if result.has_new_markers:
        print(f"learnt {markers.count} markers of your own")
        if not facing and (not selections or any(len(pixels) == 1 for pixels in selections)):
            print("Robots are assumed to face east (+x) in this frame; if not, give --facing.")
    for robot, x, y, heading, *_ in result.detections:
        u, v = project_points(result.config.cameras[camera], np.array([[x, y]]), markers.height)[0]
        colours = ", ".join(patch.colour for patch in get_patches(markers)[robot])
        print(
            f"robot {robot}: {colours}; pixel {u:.0f},{v:.0f}; x = {x:.3f}, y = {y:.3f} m, "
            f"facing {round(math.degrees(heading))} deg"
        )
    for robot in sorted(set(range(len(markers.own))) - {d.robot for d in result.detections}):
        print(f"robot {robot}: not found; it is occluded, or another object matches its marker")
    _save_outputs(result, config, picture)


def _check_range(option: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{option}: must be from {low:g} to {high:g}, got {value:g}")


def _load_writable_fleet(path: Path) -> "Fleet":
    from plumeswarm.alfath.fleet import load_fleet

    fleet = load_fleet(path)
    if not fleet.alfaths:
        raise InputError(f"{path}: robots: has no Al-Fath to calibrate")
    if not os.access(path, os.W_OK):
        raise InputError(f"{path}: is read-only, and calibration is written into it")
    return fleet


def _save_updates(path: Path, updates: "FleetUpdates") -> None:
    from plumeswarm.alfath.fleet_writer import update_fleet_file

    for robot_index, keys in updates.items():
        print(f"robot_{robot_index}:", ", ".join(f"{key}: {value}" for key, value in keys.items()))
    print(f"Updated {path}; the old one is {update_fleet_file(path, updates)}")


def calibrate_gas(
    fleet: FleetFile,
    robot: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Only this one; may be repeated.")
    ] = None,
    seconds: Annotated[float, typer.Option(help="How long to measure.")] = 30.0,
    ppm: Annotated[float, typer.Option(help="The known concentration; 0 is clean air.")] = 0.0,
    port: Device = "",
) -> None:
    """Measure each gas sensor's baseline, in clean air."""
    from plumeswarm.alfath.calibration import measure_gas_baselines
    from plumeswarm.alfath.rig_clock import open_session

    _check_range("--seconds", seconds, 2, 3600)
    _check_range("--ppm", ppm, 0, 10_000)
    loaded_fleet = _load_writable_fleet(fleet)
    with open_session(loaded_fleet, port) as session:
        updates = measure_gas_baselines(
            session, robot or list(loaded_fleet.alfaths), seconds, ppm, typer.echo
        )
    _save_updates(fleet, updates)


def calibrate_wheels(
    fleet: FleetFile,
    robot: Annotated[int, typer.Option(metavar="N", help="The one that moves.")] = 0,
    distance: Annotated[float, typer.Option(help="Metres of the straight run.")] = 1.0,
    port: Device = "",
) -> None:
    """Drive one robot, to measure its encoders and track width. You need a tape measure."""
    from plumeswarm.alfath.calibration import WheelCalibrator
    from plumeswarm.alfath.rig_clock import open_session

    _check_range("--distance", distance, 0.2, 10)
    with open_session(_load_writable_fleet(fleet), port) as session:
        calibrator = WheelCalibrator(
            session, robot, lambda question: typer.prompt(question, type=float)
        )
        print(
            f"robot_{robot} needs {distance + 1:g} m of clear floor ahead. It moves now and after "
            "your answers; Ctrl-C stops it.\nMark its centre and heading before each move."
        )
        typer.confirm("Start", abort=True)
        updates = calibrator.measure_tracks(distance)
    _save_updates(fleet, updates)


def calibrate_sonar(
    fleet: Annotated[Path, typer.Argument(metavar="FLEET", help="The fleet file.")],
    sonar: Annotated[int, typer.Option(metavar="K", help="Its index in `body.sonars_deg`.")],
    robot: Annotated[int, typer.Option(metavar="N", help="The robot that it is connected to.")] = 0,
    port: Device = "",
) -> None:
    """Set an SRF08's I2C address. It must be the only sonar connected to the robot."""
    from plumeswarm.alfath.fleet import load_fleet
    from plumeswarm.alfath.protocol import WIRE
    from plumeswarm.alfath.requests import format_sonar_address, set_sonar_address
    from plumeswarm.alfath.rig_clock import open_session

    _check_range("--sonar", sonar, 0, WIRE.MAX_SONARS - 1)
    with open_session(load_fleet(fleet), port) as session:
        set_sonar_address(session, robot, sonar)
    print(f"robot_{robot}: its sonar is now sonar {sonar}, at {format_sonar_address(sonar)}")


COMMANDS = {
    "calibrate camera": calibrate_camera,
    "calibrate colours": calibrate_colours,
    "calibrate gas": calibrate_gas,
    "calibrate wheels": calibrate_wheels,
    "calibrate sonar": calibrate_sonar,
}
