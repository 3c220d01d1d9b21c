"""The tracker file's schema: cameras and markers. Robot N carries marker N."""

import itertools
import math
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from plumeswarm.utils.errors import InputError
from plumeswarm.utils.files import rewrite_with_backup
from plumeswarm.utils.yaml_loader import Section, dump_yaml, read_yaml, validate_model

MAX_CAMERAS = 16
MAX_SIDE_PX = 8192
MAX_OWN_MARKERS = 100
MAX_PATCHES = 6
MAX_COLOURS = 64
MAX_SAMPLES = 8
PRINTED_COUNTS = {"printed": 30, "aruco": 50}
PRINTED_SIDES = {"printed": 0.19, "aruco": 0.15}
"""m; the largest that fit A4 and Letter paper, with a white margin for ArUco."""

MIN_CHROMA = 20
"""The minimum difference between a colour's largest and smallest 8-bit channel."""

Positive = Annotated[float, Field(gt=0, le=1e6)]
Number = Annotated[float, Field(ge=-1e6, le=1e6)]
Rgb = Annotated[list[Annotated[int, Field(ge=0, le=255)]], Field(min_length=3, max_length=3)]
Samples = Annotated[list[Rgb], Field(min_length=1, max_length=MAX_SAMPLES)]

PRINTED_COLOURS = {
    "red": [220, 40, 45],
    "yellow": [245, 220, 30],
    "green": [35, 175, 60],
    "cyan": [20, 185, 225],
    "blue": [60, 60, 215],
    "magenta": [220, 50, 185],
}
"""The colours of the printed markers."""


class Camera(Section):
    """One camera, in OpenCV's pinhole model."""

    source: Annotated[int, Field(ge=0, le=999)] | str = Field(
        0, description="a device's number or path, a video file, or `topic:NAME`"
    )
    latency: float = Field(0.05, ge=0, le=2, description="s from exposure to delivery by a device")
    size: list[Annotated[int, Field(ge=16, le=MAX_SIDE_PX)]] = Field(
        min_length=2, max_length=2, description="px: [width, height]"
    )
    focal: list[Positive] = Field(min_length=2, max_length=2, description="px: [fx, fy]")
    centre: list[Number] = Field(min_length=2, max_length=2, description="px: [cx, cy]")
    distortion: list[Number] = Field(
        [0.0] * 5, min_length=5, max_length=5, description="[k1, k2, p1, p2, k3]"
    )
    position: list[Number] = Field(min_length=3, max_length=3, description="m, in `map`")
    rotation: list[Number] = Field(
        min_length=3, max_length=3, description="rad: Rodrigues vector from `map` to the camera"
    )
    error: float = Field(0.0, ge=0, le=1e3, description="m: the calibration's own, on the floor")
    colours: dict[str, Samples] = Field(
        {}, max_length=MAX_COLOURS, description="by name, [red, green, blue] samples as seen here"
    )
    background: list[Rgb] = Field(
        [], max_length=MAX_SAMPLES, description="colours of the floor that are no marker's"
    )

    @model_validator(mode="after")
    def _check_chroma(self) -> Self:
        for name, samples in self.colours.items():
            if any(max(sample) - min(sample) < MIN_CHROMA for sample in samples):
                raise ValueError(f"the colour '{name}' is too near black, grey or white to track")
        return self


class Patch(Section):
    """One coloured area of a marker."""

    colour: str = Field(description="a name under the cameras' `colours`")
    x: Number = Field(description="m ahead of the robot's centre")
    y: Number = Field(description="m to the left of it")
    area: Positive = Field(description="m2")


class Markers(Section):
    """The marker type, size and layouts."""

    kind: Literal["printed", "aruco", "own"] = Field(
        "printed", description="our colour markers, ArUco 4x4_50, or the patches under `own`"
    )
    height: float = Field(ge=0, le=1e3, description="m above the floor")
    size: Positive | None = Field(None, description="m: the side of a printed black square")
    own: list[Annotated[list[Patch], Field(min_length=2, max_length=MAX_PATCHES)]] = Field(
        [], max_length=MAX_OWN_MARKERS, description="each robot's patches"
    )

    @model_validator(mode="after")
    def _check_own_markers(self) -> Self:
        if bool(self.own) != (self.kind == "own"):
            raise ValueError("`kind: own` and a list under `own` go together")
        for index, patches in enumerate(self.own):
            if any(
                math.hypot(a.x - b.x, a.y - b.y) < 1e-4
                for a, b in itertools.combinations(patches, 2)
            ):
                raise ValueError(f"two patches of marker {index} have the same position")
        return self

    @property
    def count(self) -> int:
        """The number of distinct markers."""
        return len(self.own) or PRINTED_COUNTS[self.kind]

    @property
    def side(self) -> float:
        """The side of a printed marker's black square, m."""
        return self.size or PRINTED_SIDES[self.kind]


class TrackerConfig(Section):
    """The root of a tracker file."""

    format: Literal[1] = Field(1, description="the version of this format")
    markers: Markers
    max_speed: Positive = Field(3.0, description="m/s: faster marker motion is rejected")
    cameras: list[Camera] = Field(min_length=1, max_length=MAX_CAMERAS)

    @model_validator(mode="after")
    def _check_cameras(self) -> Self:
        used_colours = {patch.colour.lower() for patches in self.markers.own for patch in patches}
        for index, camera in enumerate(self.cameras):
            if camera.position[2] <= self.markers.height:
                raise ValueError(f"cameras.{index}.position: is not above markers.height")
            if missing := used_colours - set(self.get_colours(index)):
                raise ValueError(
                    f"cameras.{index}.colours: has no '{min(missing)}', which markers.own uses"
                )
        return self

    def get_colours(self, camera: int) -> dict[str, list[list[int]]]:
        """Return RGB samples by name: `camera`'s own, else another camera's, else the printed."""
        colours = {name: [rgb] for name, rgb in PRINTED_COLOURS.items()}
        for other in (*reversed(self.cameras), self.cameras[camera]):
            colours |= other.colours
        return colours


def load_config(path: Path | str) -> TrackerConfig:
    """Return the validated contents of a tracker file."""
    return validate_model(TrackerConfig, read_yaml(Path(path)), str(path))


def save_config(config: TrackerConfig, path: Path) -> Path | None:
    """Write a tracker file. Return the path of the previous file's backup, if there was one."""
    try:
        return rewrite_with_backup(path, dump_yaml(config.model_dump(exclude_none=True)))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
