"""Data association: keeping each robot's identity across frames and cameras.

A pose is always measured in the current frame. Earlier frames only select among candidates and
reject infeasible ones. There is no prediction, so an occluded robot has no pose.
"""

import collections
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from plumeswarm.utils.errors import InputError
from plumeswarm.vision.config import TrackerConfig
from plumeswarm.vision.detectors import ArucoDetector, ColourDetector, MarkerCandidate

TRACK_TIMEOUT_S = 0.5
"""A robot that is not detected for longer is lost, and must be acquired again."""
MAX_TRACKING_COST, MAX_ACQUISITION_COST = 16.0, 8.0
"""The maximum fit cost for a tracked robot, and for acquiring a lost one."""
MIN_COST_MARGIN = 0.8
"""Acquisition requires the second-best cost to exceed twice the best by this margin."""
MAX_FALSE_POSITIVES = 16


class Detection(NamedTuple):
    """A robot's pose in `map` (m, rad), its standard deviations, and the most precise camera."""

    robot: int
    x: float
    y: float
    heading: float
    position_sd: float
    heading_sd: float
    camera: int


def _compute_distance(a: MarkerCandidate | Detection, b: MarkerCandidate | Detection) -> float:
    return math.hypot(a.x - b.x, a.y - b.y)


def _fuse_detections(detections: list[Detection]) -> Detection:
    """Return the inverse-variance weighted mean of several cameras' simultaneous detections."""
    if len(detections) == 1:
        return detections[0]
    best = min(detections, key=lambda detection: detection.position_sd)
    position = total_weight = direction = 0j
    for detection in detections:
        total_weight += detection.position_sd**-2
        position += complex(detection.x, detection.y) * detection.position_sd**-2
        direction += (
            complex(math.cos(detection.heading), math.sin(detection.heading))
            * detection.heading_sd**-2
        )
    position /= total_weight
    return best._replace(
        x=position.real, y=position.imag, heading=math.atan2(direction.imag, direction.real)
    )


class MarkerTracker:
    """Tracks robots in the frames of the cameras in `config`."""

    def __init__(self, config: TrackerConfig) -> None:
        self.config = config
        detector_class = ArucoDetector if config.markers.kind == "aruco" else ColourDetector
        self._detectors = [detector_class(config, index) for index in range(len(config.cameras))]
        self.radius = self._detectors[0].radius
        self.reset()
        width, height = config.cameras[0].size
        self._detectors[0].detect_markers(np.zeros((height, width, 3), np.uint8))  # compiles

    def reset(self) -> None:
        """Discard all history, as is needed after a backward time jump."""
        self.last_detections: dict[int, tuple[float, Detection]] = {}
        """The time (s) and the latest detection of each robot."""
        self._false_positives: dict[int, collections.deque[MarkerCandidate]] = (
            collections.defaultdict(lambda: collections.deque(maxlen=MAX_FALSE_POSITIVES))
        )

    def track_frames(self, time: float, frames: Mapping[int, np.ndarray]) -> list[Detection]:
        """Return the robots detected in BGR `frames` (by camera index) captured at `time` (s)."""
        detections_by_robot = collections.defaultdict(list)
        for index, frame in frames.items():
            camera = self.config.cameras[index]
            check_size(frame, camera.size, f"camera {index}")
            for candidate in self._select_candidates(
                time, self._detectors[index].detect_markers(frame)
            ):
                position_sd = math.hypot(candidate.position_sd, camera.error)
                detection = Detection(*candidate[:4], position_sd, candidate.heading_sd, index)
                detections_by_robot[detection.robot].append(detection)
                if (
                    detection.robot not in self.last_detections
                    or time >= self.last_detections[detection.robot][0]
                ):
                    self.last_detections[detection.robot] = time, detection
        return [
            _fuse_detections(detections_by_robot[robot]) for robot in sorted(detections_by_robot)
        ]

    def _select_candidates(
        self, time: float, candidates: list[MarkerCandidate]
    ) -> list[MarkerCandidate]:
        """Return at most one candidate per robot, with no blob used twice."""
        selected: dict[int, MarkerCandidate] = {}
        used_spots: set[int] = set()
        tracked, untracked = [], []
        for candidate in candidates:
            last_time, previous = self.last_detections.get(candidate.robot, (0.0, None))
            age, displacement = (
                abs(time - last_time),
                _compute_distance(candidate, previous) if previous else 0.0,
            )
            if displacement > 2 * self.radius + self.config.max_speed * age:
                continue
            if (
                previous
                and age <= TRACK_TIMEOUT_S
                and displacement < 2 * self.radius
                and candidate.cost < MAX_TRACKING_COST
            ):
                tracked.append((candidate.cost + 8 * displacement / self.radius, candidate))
            elif candidate.cost < MAX_ACQUISITION_COST and not self._is_other_object(
                time, candidate
            ):
                untracked.append(candidate)
        for _, candidate in sorted(tracked):
            if candidate.robot not in selected and used_spots.isdisjoint(candidate.spots):
                selected[candidate.robot] = candidate
                used_spots.update(candidate.spots)
        while untracked := [
            c for c in untracked if c.robot not in selected and used_spots.isdisjoint(c.spots)
        ]:
            if not (best := _find_unambiguous_candidate(untracked)):
                break
            selected[best.robot] = best
            used_spots.update(best.spots)
        for candidate in candidates:
            is_unused = candidate.robot in selected and used_spots.isdisjoint(candidate.spots)
            if is_unused and not self._is_false_positive(candidate):
                self._false_positives[candidate.robot].append(candidate)
        return list(selected.values())

    def _is_false_positive(self, candidate: MarkerCandidate) -> bool:
        """Return whether `candidate` was detected here while its robot was tracked elsewhere."""
        return any(
            _compute_distance(candidate, false_positive) < self.radius / 2
            for false_positive in self._false_positives[candidate.robot]
        )

    def _is_other_object(self, time: float, candidate: MarkerCandidate) -> bool:
        """Return whether `candidate` is a false positive, or at another robot's recent position."""
        return self._is_false_positive(candidate) or any(
            robot != candidate.robot
            and abs(time - last_time) <= TRACK_TIMEOUT_S
            and _compute_distance(candidate, previous) < self.radius
            for robot, (last_time, previous) in self.last_detections.items()
        )


def _find_unambiguous_candidate(candidates: list[MarkerCandidate]) -> MarkerCandidate | None:
    """Return the best candidate whose robot has no alternative of similar cost, or None."""
    by_blobs: dict[frozenset[int], MarkerCandidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: candidate.cost):
        by_blobs.setdefault(frozenset(candidate.spots), candidate)
    by_robot = collections.defaultdict(list)
    for candidate in by_blobs.values():
        by_robot[candidate.robot].append(candidate)
    for best, *alternatives in sorted(by_robot.values(), key=lambda options: len(options) > 1):
        if not alternatives or alternatives[0].cost > 2 * best.cost + MIN_COST_MARGIN:
            return best
    return None


def check_size(frame: np.ndarray, size: list[int], error_context: str) -> None:
    """Raise if the size of `frame` is not the calibrated `size` (px)."""
    if (frame_size := list(frame.shape[1::-1])) != size:
        sizes = ["x".join(map(str, pair)) for pair in (frame_size, size)]
        raise InputError(
            f"{error_context}: frames are {sizes[0]}, but the calibration is for {sizes[1]}"
        )
