"""`plumeswarm track` and `plumeswarm markers`."""

import itertools
import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from plumeswarm.cli.options import AsJson, Out
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.files import create_output_directory


def track_robots(
    paths: Annotated[
        list[Path], typer.Argument(metavar="VIDEO...", help="One for each camera, in order.")
    ],
    config: Annotated[Path, typer.Option(metavar="FILE", help="The tracker file.")],
    camera: Annotated[int, typer.Option(help="The camera that took the first video.")] = 0,
    video: Annotated[bool, typer.Option(help="Write annotated videos.")] = True,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Find the robots in recorded videos; write their poses and annotated videos."""
    from plumeswarm.vision.config import load_config
    from plumeswarm.vision.tracking import check_size
    from plumeswarm.vision.video import Video
    from plumeswarm.vision.video_tracking import track_videos

    tracker_config, videos = load_config(config), {}
    for index, path in enumerate(paths, camera):
        if not 0 <= index < len(tracker_config.cameras):
            raise InputError(f"{config}: cameras: has no camera {index}, for {path}")
        videos[index] = Video(path)
        check_size(videos[index].first_frame, tracker_config.cameras[index].size, str(path))
    names = (Path(f"{paths[0].stem}-tracked" + f"-{n}" * (n > 1)) for n in itertools.count(1))
    output_directory = create_output_directory(
        out or next(name for name in names if not name.exists())
    )
    summary = track_videos(tracker_config, videos, output_directory, video)
    for source in videos.values():
        if source.read_count < 0.95 * source.frame_count - 1:
            print(
                f"{source.path}: only {source.read_count} of {source.frame_count} frames read",
                file=sys.stderr,
            )
    if not any(robot["frames_seen"] for robot in summary["robots"]):
        print("no robot was seen; `calibrate colours` learns their markers", file=sys.stderr)
    if as_json:
        print(json.dumps(summary))
        return
    for robot in summary["robots"]:
        print(
            f"robot {robot['robot']}: seen in {robot['frames_seen']} of {summary['frames']} frames"
        )
    print(f"wrote {', '.join([summary['poses'], *summary['videos']])}")


def write_marker_sheets(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new directory for the sheets.")],
    robots: Annotated[int | None, typer.Option(help="How many; all 30 or 50 if not given.")] = None,
    arena: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="EAST NORTH", help="Its size, m: adds floor marks for it."),
    ] = None,
    grid: Annotated[int, typer.Option(help="Floor marks along each side, 2 to 7.")] = 5,
    size: Annotated[float | None, typer.Option(help="The side of a marker's square, m.")] = None,
    aruco: Annotated[
        bool, typer.Option("--aruco", help="ArUco instead of colour markers.")
    ] = False,
) -> None:
    """Write markers, floor marks and a lens board, to print at true size."""
    from plumeswarm.vision import pdf_templates
    from plumeswarm.vision.config import Markers

    if size is not None and not 0.01 <= size <= 2:
        raise InputError(f"--size: should be from 0.01 to 2 metres, got {size:g}")
    marker_config = Markers(kind="aruco" if aruco else "printed", height=0.0, size=size)
    if robots is not None and not 1 <= robots <= marker_config.count:
        raise InputError(f"--robots: should be from 1 to {marker_config.count}, got {robots}")
    if not 2 <= grid <= 7:
        raise InputError(f"--grid: should be from 2 to 7, got {grid}")
    if arena and not all(0.25 * (grid - 1) <= side <= 1000 for side in arena):
        raise InputError(f"--arena: a --grid of {grid} needs sides of {(grid - 1) / 4:g} to 1000 m")
    create_output_directory(out)
    written = [
        pdf_templates.write_robot_sheets(out, marker_config, robots or marker_config.count),
        pdf_templates.write_board(out),
    ]
    written += pdf_templates.write_floor_sheets(out, arena, grid) if arena else []
    print(f"wrote {', '.join(map(str, written))}")


COMMANDS = {"track": track_robots, "markers": write_marker_sheets}
