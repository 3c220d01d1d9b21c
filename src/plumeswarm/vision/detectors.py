"""Stateless detectors that return every marker candidate in one frame."""

import itertools
import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from plumeswarm.vision import matching
from plumeswarm.vision.blobs import BLOB, BlobFinder
from plumeswarm.vision.camera import HorizontalPlane
from plumeswarm.vision.colours import Palette
from plumeswarm.vision.config import MAX_PATCHES, Patch, TrackerConfig
from plumeswarm.vision.markers import CORNERS, get_aruco_dictionary, get_patches

MAX_STRETCH = 5.0


class MarkerCandidate(NamedTuple):
    """A pose at which a robot's marker fits, as in `matching.CANDIDATE`."""

    robot: int
    x: float
    y: float
    heading: float
    position_sd: float
    heading_sd: float
    cost: float
    spots: list[int]
    """The indices of its blobs."""


def _to_candidates(rows: np.ndarray) -> list[MarkerCandidate]:
    spot_indices = [[spot for spot in spots if spot >= 0] for spots in rows["spots"].tolist()]
    return list(
        map(
            MarkerCandidate,
            *(rows[name].tolist() for name in MarkerCandidate._fields[:-1]),
            spot_indices,
        )
    )


def _sort_farthest_pair_first(patches: list[Patch]) -> list[Patch]:
    pairs = itertools.combinations(patches, 2)
    farthest_pair = max(
        pairs, key=lambda pair: math.hypot(pair[0].x - pair[1].x, pair[0].y - pair[1].y)
    )
    return [*farthest_pair, *(patch for patch in patches if patch not in farthest_pair)]


def _compute_print_penalty(frame: np.ndarray, blobs: np.ndarray) -> np.ndarray:
    """Return a cost for each row of four blobs that are not round or lack black between them.

    It rejects patterned floors, which may have any four colours at the right distances.
    """
    u, v = (blobs["pixel"].sum(axis=1).T / 4 + 0.5).astype(int)
    centre_brightness = frame[v, u].max(axis=1) / (blobs["rgb"].max(axis=2).sum(axis=1) / 4)
    return 25 * np.maximum(centre_brightness - 0.4, 0) + 2 * np.maximum(
        blobs["stretch"] - 1.4, 0
    ).sum(axis=1)


class ColourDetector:
    """Detects markers made of two or more coloured patches in a known layout."""

    def __init__(self, config: TrackerConfig, index: int) -> None:
        camera = config.cameras[index]
        self.markers = [
            _sort_farthest_pair_first(patches) for patches in get_patches(config.markers)
        ]
        """Each robot's patches, in the order of a candidate's `spots`."""
        marker_colours = [[patch.colour.lower() for patch in patches] for patches in self.markers]
        self._palette = Palette(config.get_colours(index), marker_colours, camera.background)
        self._plane = HorizontalPlane(camera, config.markers.height)
        self._printed = config.markers.kind == "printed"
        self._layouts = np.zeros((len(marker_colours), MAX_PATCHES), matching.PATCH)
        for robot, patches in enumerate(self.markers):
            for k, (patch, name) in enumerate(zip(patches, marker_colours[robot], strict=True)):
                colour = self._palette.names.index(name)
                self._layouts[robot, k] = (patch.x, patch.y, patch.area, 0.0, colour)
        areas = [patch.area for patches in self.markers for patch in patches]
        self.radius = max(math.hypot(p.x, p.y) for patches in self.markers for p in patches)
        """The distance (m) from a robot's centre to its farthest patch."""

        grid = np.stack(np.meshgrid(*(np.linspace(0, side, 9) for side in camera.size)), axis=-1)
        sides = self._plane.unproject_pixels(grid)[:, 2]
        sides = sides[sides > 0] if (sides > 0).any() else np.ones(1)
        min_area, max_area = min(areas) / sides.max() ** 2, max(areas) / sides.min() ** 2
        self._finder = BlobFinder(self._palette.table, camera.size, min_area, max_area)
        self._out = np.zeros(matching.MAX_CANDIDATES, matching.CANDIDATE)
        self.blobs = np.empty(0, BLOB)
        """The BLOB records of the last frame, indexed by a candidate's `spots`."""

    def detect_markers(self, frame: np.ndarray) -> list[MarkerCandidate]:
        """Return the candidates in a BGR `frame`."""
        blobs = self._finder.find_blobs(frame)
        x, y, side = self._plane.unproject_pixels(blobs["pixel"]).T
        usable = np.flatnonzero((side > 0) & (blobs["stretch"] < MAX_STRETCH))
        order = usable[np.argsort(x[usable])]
        self.blobs, spots = blobs[order], np.empty(len(order), matching.SPOT)
        spots["x"], spots["y"], spots["pixel"] = x[order], y[order], side[order]
        spots["area"] = self.blobs["area"] * spots["pixel"] ** 2
        colour_distances = np.ascontiguousarray(self._palette.compute_distances(self.blobs["rgb"]))
        candidates = self._out[
            : matching.match_markers(self._layouts, spots, colour_distances, self._out)
        ]
        if self._printed:
            candidates["cost"] += _compute_print_penalty(
                frame, self.blobs[candidates["spots"][:, :4]]
            )
        return _to_candidates(candidates)


def find_aruco(frame: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Return the ID and the four corners (px) of each ArUco marker in `frame`."""
    options: Any = cv2.aruco.DetectorParameters()
    options.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    options.minMarkerDistanceRate = 0.05  # else the paper's edge suppresses the marker
    corners, marker_ids, _ = cv2.aruco.ArucoDetector(get_aruco_dictionary(), options).detectMarkers(
        frame
    )
    return [(int(np.ravel(marker_ids)[k]), quad.reshape(4, 2)) for k, quad in enumerate(corners)]


class ArucoDetector:
    """Detects ArUco markers with OpenCV, and fits their corners as four patches."""

    def __init__(self, config: TrackerConfig, index: int) -> None:
        self._plane = HorizontalPlane(config.cameras[index], config.markers.height)
        self._count, self.radius = config.markers.count, config.markers.side / 2
        self._corners = np.ones(4, matching.PATCH)
        self._corners["x"], self._corners["y"] = CORNERS.T * config.markers.side

    def detect_markers(self, frame: np.ndarray) -> list[MarkerCandidate]:
        """Return the candidates in a BGR `frame`."""
        detections = [(robot, quad) for robot, quad in find_aruco(frame) if robot < self._count]
        out, spots = np.zeros(len(detections), matching.CANDIDATE), np.ones(4, matching.SPOT)
        for index, (robot, quad) in enumerate(detections):
            spots["x"], spots["y"], spots["pixel"] = self._plane.unproject_pixels(quad).T
            out["robot"][index], out["spots"][index, :4] = robot, range(4)
            matching.fit_pose(self._corners, spots, out[index])
            out["spots"][index], out["cost"][index] = index, 0.0  # valid at any size
        return _to_candidates(out[np.isfinite(out["position_sd"] + out["x"])])
