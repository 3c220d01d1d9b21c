"""Marker geometry: the patches that are tracked, and the shapes that are printed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from plumeswarm.vision.config import PRINTED_COLOURS, PRINTED_COUNTS, Markers, Patch

CODES = """
    YRGB MCGY RMYB RCMG RBCG GCGM RYGY BCYG RBMY BRCG YGMB RGYC BGRY BMRC GCYC
    BGMR YMGM YGCM RGRM BRYM YCYM MRYC RGCB CRMB MGYB BCMC MCYR BGBM CRYR BCBY
""".split()  # noqa: SIM905
"""The colour initials of each printed marker's discs, clockwise from the front left.

The Hamming distance between any two rotations is at least 2, so one misclassified colour never
yields another robot's code. Printed markers depend on this list: only append to it.
"""

CORNERS = np.array([[1.0, 1.0], [1.0, -1.0], [-1.0, -1.0], [-1.0, 1.0]]) / 2
"""A unit square's corners as [forward, left], clockwise from the front left, as in ArUco."""

BLACK, WHITE = (0, 0, 0), (255, 255, 255)
FLOOR_MARK_SIDE = 0.16
MAX_FLOOR_MARKS = 50


class Shape(NamedTuple):
    """A convex area of one colour."""

    outline: np.ndarray
    """[forward, left] of each vertex, m."""
    rgb: Sequence[int]


def make_disc(x: float, y: float, radius: float, corners: int = 32) -> np.ndarray:
    """Return the [x, y] vertices of a polygon that approximates a circle."""
    angles = np.arange(corners) * math.tau / corners
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])


def get_patches(markers: Markers) -> list[list[Patch]]:
    """Return the patches of each colour marker."""
    if markers.own:
        return markers.own
    names, area = (
        {name[0].upper(): name for name in PRINTED_COLOURS},
        math.pi * (0.2 * markers.side) ** 2,
    )
    positions = (CORNERS * markers.side / 2).tolist()
    return [
        [
            Patch(colour=names[initial], x=x, y=y, area=area)
            for initial, (x, y) in zip(code, positions, strict=True)
        ]
        for code in CODES
    ]


def get_aruco_dictionary() -> cv2.aruco.Dictionary:
    """Return DICT_4X4_100. IDs 0 to 49 equal 4x4_50 and mark robots; the rest are floor marks."""
    return cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_100)


def make_aruco_shapes(marker_id: int, side: float) -> list[Shape]:
    """Return an ArUco marker of `side` (m) on a white margin, with its top facing forward."""
    cells = cv2.aruco.generateImageMarker(get_aruco_dictionary(), marker_id, 6)
    white = [Shape((CORNERS + 2.5 - cell) * side / 6, WHITE) for cell in np.argwhere(cells)]
    return [Shape(CORNERS * side * 1.25, WHITE), Shape(CORNERS * side, BLACK), *white]


def make_floor_mark_shapes(mark: int) -> list[Shape]:
    """Return the shapes of the floor mark with index `mark`."""
    return make_aruco_shapes(PRINTED_COUNTS["aruco"] + mark, FLOOR_MARK_SIDE)


def make_marker_shapes(
    markers: Markers, colours: dict[str, list[list[int]]], corners: int = 32
) -> list[list[Shape]]:
    """Return each robot's marker shapes in drawing order. Patches are drawn as discs."""
    if markers.kind == "aruco":
        return [make_aruco_shapes(marker_id, markers.side) for marker_id in range(markers.count)]
    background = [] if markers.own else [Shape(CORNERS * markers.side, BLACK)]
    return [
        background
        + [
            Shape(
                make_disc(patch.x, patch.y, math.sqrt(patch.area / math.pi), corners),
                colours[patch.colour.lower()][0],
            )
            for patch in patches
        ]
        for patches in get_patches(markers)
    ]


def get_floor_mark_positions(
    arena: Sequence[float], grid: int = 5
) -> dict[int, tuple[float, float]]:
    """Return the floor marks' positions (m) by index: a grid in row order from the south-west."""
    xs, ys = (np.linspace(0.05 * side, 0.95 * side, grid).round(2).tolist() for side in arena)
    return dict(enumerate((x, y) for y in ys for x in xs))
