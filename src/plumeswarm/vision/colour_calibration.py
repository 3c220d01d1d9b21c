"""Colour calibration: measuring known markers' colours, or learning custom markers."""

import collections
import colorsys
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from plumeswarm.utils.errors import InputError
from plumeswarm.utils.yaml_loader import validate_model
from plumeswarm.vision.blobs import BlobFinder
from plumeswarm.vision.camera import HorizontalPlane
from plumeswarm.vision.colour_segmentation import ColourRegion, ColourSegmenter, compute_centroid
from plumeswarm.vision.colours import (
    Palette,
    compute_colour_distances,
    rgb_to_hue_saturation_chroma,
)
from plumeswarm.vision.config import MAX_SAMPLES, MIN_CHROMA, TrackerConfig
from plumeswarm.vision.detectors import ColourDetector
from plumeswarm.vision.tracking import MAX_ACQUISITION_COST

SAME_COLOUR_DISTANCE = 1.0
"""The complete-linkage threshold below which patches share a colour name."""
HUE_NAMES = {"red": 15, "orange": 42, "yellow": 75, "green": 165, "cyan": 198, "blue": 255}
HUE_NAMES |= {"violet": 290, "magenta": 335}
"""The upper hue limit of each name, in degrees."""


def _select_samples(samples: Iterable[np.ndarray]) -> list[list[int]]:
    """Return up to MAX_SAMPLES RGB samples, evenly spaced from the darkest to the brightest."""
    ordered = np.array(sorted(samples, key=max)).clip(0, 255).round().astype(int)
    indices = np.linspace(0, len(ordered) - 1, min(len(ordered), MAX_SAMPLES))
    return ordered[indices.round().astype(int)].tolist()


def _find_background_colours(frame: np.ndarray, samples: np.ndarray) -> list[list[int]]:
    """Return the RGB colours that cover over 1% of `frame` and differ from `samples`."""
    pixels = frame[::4, ::4, ::-1].reshape(-1, 3)
    _, cells, counts = np.unique(
        (pixels >> 5) @ [64, 8, 1], return_inverse=True, return_counts=True
    )
    largest = [cell for cell in np.argsort(-counts) if counts[cell] > 0.01 * len(pixels)]
    dominant_colours = np.array([pixels[cells == cell].mean(axis=0) for cell in largest]).reshape(
        -1, 3
    )
    is_background = (rgb_to_hue_saturation_chroma(dominant_colours)[2] > MIN_CHROMA) & (
        compute_colour_distances(dominant_colours, samples).min(axis=1) > 1.5
    )
    return dominant_colours[is_background][:MAX_SAMPLES].round().astype(int).tolist()


def _apply_colours(
    data: dict[str, Any],
    camera: int,
    frame: np.ndarray,
    samples: dict[str, list[np.ndarray]],
    error_context: str,
) -> TrackerConfig:
    colours = data["cameras"][camera]["colours"]
    colours |= {name: _select_samples(colour_samples) for name, colour_samples in samples.items()}
    data["cameras"][camera]["background"] = _find_background_colours(
        frame, np.vstack(list(colours.values()))
    )
    return validate_model(TrackerConfig, data, error_context)


def resample_colours(
    config: TrackerConfig, camera: int, frame: np.ndarray, error_context: str
) -> TrackerConfig | None:
    """Return `config` with its markers' colours as measured in `frame`; None if it has none."""
    detector, best = ColourDetector(config, camera), dict[str, list[np.ndarray]]()
    median_colour = np.maximum(np.median(frame[::8, ::8], axis=(0, 1)), 1)
    for gains in (
        np.ones(3),
        median_colour.min() / median_colour,
    ):  # without and with grey-world white balance
        samples, used_spots = collections.defaultdict(list), set[int]()
        candidates = detector.detect_markers((frame * gains).astype(np.uint8))
        for candidate in sorted(candidates, key=lambda candidate: candidate.cost):
            if candidate.cost < MAX_ACQUISITION_COST and used_spots.isdisjoint(candidate.spots):
                used_spots.update(candidate.spots)
                for patch, spot in zip(
                    detector.markers[candidate.robot], candidate.spots, strict=True
                ):
                    samples[patch.colour.lower()].append(detector.blobs["rgb"][spot] / gains[::-1])
        best = max(best, samples, key=lambda named: sum(map(len, named.values())))
    return _apply_colours(config.model_dump(), camera, frame, best, error_context) if best else None


def check_not_printed(
    config: TrackerConfig, camera: int, frame: np.ndarray, error_context: str
) -> None:
    """Raise for printed markers of an unexpected size, which learning would renumber."""
    for scale in 0.75, 1.33, 0.56, 1.8, 0.42, 2.4, 0.32, 0.24:
        marker_config = config.markers.model_copy(update={"size": scale * config.markers.side})
        detector = ColourDetector(config.model_copy(update={"markers": marker_config}), camera)
        for candidate in filter(
            lambda candidate: candidate.cost < MAX_ACQUISITION_COST, detector.detect_markers(frame)
        ):
            diagonal_pixels = detector.blobs["pixel"][candidate.spots[:2]]
            plane = HorizontalPlane(config.cameras[camera], marker_config.height)
            side = math.sqrt(2) * math.dist(*plane.unproject_pixels(diagonal_pixels)[:, :2])
            raise InputError(
                f"{error_context}: shows printed markers of {side:.2f} m, not "
                f"{config.markers.side:g}; correct markers.size, or the floor's points"
            )


def _select_markers(
    frame: np.ndarray, selections: Sequence[np.ndarray], error_context: str
) -> list[list[ColourRegion]]:
    """Return each marker's regions: the group near its one pixel, or the region at each pixel."""
    segmenter = ColourSegmenter(frame)
    groups = segmenter.find_groups() if any(len(pixels) == 1 for pixels in selections) else []
    markers = []
    for marker_index, pixels in enumerate(selections):
        prefix = f"{error_context}: marker {marker_index}"
        if ((pixels < 0) | (pixels >= frame.shape[1::-1])).any():
            raise InputError(f"{prefix}: is outside the {frame.shape[1]}x{frame.shape[0]} frame")
        if len(pixels) == 1:
            distances = [
                (math.dist(region.pixel, pixels[0]) / math.sqrt(region.area), index)
                for index, group in enumerate(groups)
                for region in group
            ]
            if not distances or min(distances)[0] > 2:
                raise InputError(f"{prefix}: no group of patches there; give a pixel on each patch")
            markers.append(groups[min(distances)[1]])
            continue
        markers.append([])
        for u, v in pixels.tolist():
            if not (region := segmenter.find_region_at(u, v)):
                raise InputError(f"{prefix}: pixel {u},{v} is on no patch of a vivid colour")
            markers[-1].append(region)
    return markers


def _name_colours(rgbs: np.ndarray) -> list[str]:
    """Return a colour name for each RGB row. Similar colours get the same name."""
    tree = linkage(squareform(compute_colour_distances(rgbs, rgbs), checks=False), "complete")
    clusters, names, name_counts = (
        fcluster(tree, SAME_COLOUR_DISTANCE, "distance"),
        {},
        collections.Counter[str](),
    )
    for cluster in dict.fromkeys(clusters):
        hue, saturation, _ = colorsys.rgb_to_hsv(*rgbs[clusters == cluster].mean(axis=0))
        name = next((name for name, end in HUE_NAMES.items() if 360 * hue < end), "red")
        name = "pink" if name in ("red", "magenta") and saturation < 0.68 else name
        name_counts[name] += 1
        names[cluster] = name if name_counts[name] == 1 else f"{name}_{name_counts[name]}"
    return [names[cluster] for cluster in clusters]


def _remeasure_as_blobs(
    frame: np.ndarray, markers: list[list[ColourRegion]], error_context: str
) -> list[list[ColourRegion]]:
    """Return `markers` with each region measured by the tracker's blob finder."""
    regions = [region for marker in markers for region in marker]
    rgbs, areas = np.array([s.rgb for s in regions]), [s.area for s in regions]
    names = _name_colours(rgbs)
    colours = {name: _select_samples(rgbs[np.equal(names, name)]) for name in names}
    name_iterator = iter(names)
    marker_colours = [[next(name_iterator) for _ in marker] for marker in markers]
    table = Palette(colours, marker_colours, _find_background_colours(frame, rgbs)).table
    blobs = BlobFinder(table, list(frame.shape[1::-1]), min(areas), max(areas)).find_blobs(frame)

    def find_blob_region(region: ColourRegion) -> ColourRegion:
        distances = np.linalg.norm(blobs["pixel"] - region.pixel, axis=1)
        if not (distances < 0.5 * math.sqrt(region.area)).any():
            u, v = region.pixel.round().astype(int)
            raise InputError(
                f"{error_context}: the patch at {u},{v} is too small, or merges with others"
            )
        blob = blobs[distances.argmin()]
        return ColourRegion(blob["pixel"], float(blob["area"]), blob["rgb"])

    return [[find_blob_region(region) for region in marker] for marker in markers]


def _check_distinct(
    config: TrackerConfig, camera: int, frame: np.ndarray, error_context: str
) -> None:
    """Raise if two markers match the same blobs, or one marker is rotationally symmetric."""
    candidates_by_spots = collections.defaultdict(list)
    for candidate in sorted(
        ColourDetector(config, camera).detect_markers(frame), key=lambda c: c.cost
    ):
        candidates_by_spots[frozenset(candidate.spots)].append(candidate)
    for best, *others in candidates_by_spots.values():
        if others and best.cost < 1 and others[0].cost < best.cost + 0.5:
            first, second = sorted((best.robot, others[0].robot))
            if first == second:
                raise InputError(
                    f"{error_context}: marker {first} looks the same when turned round"
                )
            raise InputError(
                f"{error_context}: markers {first} and {second} look alike; change a colour, "
                "or pick the markers to learn with --marker"
            )


def learn_markers(
    config: TrackerConfig,
    camera: int,
    frame: np.ndarray,
    error_context: str,
    selections: Sequence[np.ndarray] = (),
    facing: Sequence[float] = (),
) -> TrackerConfig:
    """Return `config` with the custom markers in `frame`: `selections`, else all, left to right.

    `facing` is the robots' heading (rad): one for all, or one each. By default a robot faces the
    first of several selected pixels, and otherwise +x.
    """
    markers = (
        _select_markers(frame, selections, error_context)
        if selections
        else ColourSegmenter(frame).find_groups()
    )
    if not markers:
        raise InputError(
            f"{error_context}: shows no marker of two or more vivid patches; try --marker"
        )
    if len(facing) not in (0, 1, len(markers)):
        raise InputError(f"facing: has {len(facing)} headings for {len(markers)} markers")
    markers = _remeasure_as_blobs(frame, markers, error_context)
    names = iter(_name_colours(np.array([region.rgb for marker in markers for region in marker])))
    plane = HorizontalPlane(config.cameras[camera], config.markers.height)
    samples, own_markers = collections.defaultdict(list), list[list[dict[str, Any]]]()
    for marker_index, marker in enumerate(markers):
        x, y, sides = plane.unproject_pixels([region.pixel for region in marker]).T
        if not np.isfinite(sides).all():
            u, v = compute_centroid(marker).round().astype(int)
            raise InputError(
                f"{error_context}: the marker at {u},{v} is outside the calibrated floor"
            )
        offsets = x - x.mean() + 1j * (y - y.mean())
        front = np.angle(offsets[0]) if selections and len(selections[marker_index]) > 1 else 0.0
        offsets *= np.exp(-1j * (facing[marker_index % len(facing)] if facing else front))
        own_markers.append([])
        for region, offset, side in zip(marker, offsets, sides, strict=True):
            samples[name := next(names)].append(region.rgb)
            shape = {"x": offset.real, "y": offset.imag, "area": region.area * side**2}
            own_markers[-1].append(
                {"colour": name} | {k: float(f"{v:.4g}") for k, v in shape.items()}
            )
    data = config.model_dump()
    data["markers"] |= {"kind": "own", "own": own_markers, "size": None}
    for camera_data in data["cameras"]:
        camera_data["colours"] = {}  # the names belonged to the previous markers
    learned = _apply_colours(data, camera, frame, samples, error_context)
    _check_distinct(learned, camera, frame, error_context)
    return learned
