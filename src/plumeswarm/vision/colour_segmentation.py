"""Segmenting patches of unknown colours in a frame, and grouping them into markers."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from plumeswarm.vision.config import MAX_PATCHES, MIN_CHROMA

MIN_SEED_CHROMA, MIN_SEED_CHROMA_FRACTION = 28, 0.25
"""The minimum chroma of a seed pixel: in 8-bit levels, and as a fraction of the frame's maximum."""
MIN_PATCH_FRACTION = 0.2
"""A third patch whose area times chroma is below this fraction of the largest is clutter."""
MIN_AREA_PX = 16
MAX_SEEDS = 3000
MAX_NEIGHBOUR_DISTANCE, MAX_ISOLATED_DISTANCE = 2.2, 3.6
"""The maximum distance between a marker's patches, in patch widths; the second if isolated."""


class ColourRegion(NamedTuple):
    """A connected region of one colour: its centroid (px), area (px2) and median RGB."""

    pixel: np.ndarray
    area: float
    rgb: np.ndarray
    compact: bool = True


class ColourSegmenter:
    """Finds colour regions in one frame."""

    def __init__(self, frame: np.ndarray) -> None:
        self._blurred = cv2.blur(frame, (3, 3)).astype(np.float32)
        to_chrominance = np.array([[-0.5, -0.5, 1], [-0.866, 0.866, 0], [0, 0, 0]])
        self._chrominance = cv2.transform(self._blurred, to_chrominance)
        self._chroma = np.linalg.norm(self._chrominance, axis=2)
        self._visited = np.zeros(frame.shape[:2], bool)

    def find_region_at(self, u: int, v: int) -> ColourRegion | None:
        """Return the region that contains pixel (u, v); None if it is grey or too large."""
        search_radius, chroma = max(self._chroma.shape) // 8, float(self._chroma[v, u])
        left, top = max(u - search_radius, 0), max(v - search_radius, 0)
        box = slice(top, v + search_radius), slice(left, u + search_radius)
        chrominance = self._chrominance[box].copy()
        mask = np.zeros((chrominance.shape[0] + 2, chrominance.shape[1] + 2), np.uint8)
        flags, tolerance = (
            4 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY,
            [0.4 * chroma] * 3,
        )
        area, *_, bounds = cv2.floodFill(
            chrominance, mask, (u - left, v - top), [0], tolerance, tolerance, flags
        )
        inside = mask[1:-1, 1:-1] > 0
        self._visited[box] |= inside
        if chroma < MIN_CHROMA or max(bounds[2:]) >= search_radius:
            return None
        pixels = np.argwhere(inside)[:, ::-1].astype(np.int32)
        short, long = sorted(side + 1 for side in cv2.minAreaRect(pixels)[1])
        compact = area >= MIN_AREA_PX and area > 0.45 * short * long and long < 4 * short
        rgb = np.median(self._blurred[box][inside], axis=0)[::-1]
        return ColourRegion(pixels.mean(axis=0) + np.array([left, top]), area, rgb, compact)

    def find_groups(self) -> list[list[ColourRegion]]:
        """Return the groups of adjacent, saturated, compact regions, sorted from left to right."""
        threshold = max(MIN_SEED_CHROMA, MIN_SEED_CHROMA_FRACTION * self._chroma.max())
        peaks = self._chroma >= np.maximum(cv2.dilate(self._chroma, np.ones((5, 5))), threshold)
        regions, seed_count = list[ColourRegion](), 0
        for v, u in np.argwhere(peaks)[np.argsort(-self._chroma[peaks], kind="stable")].tolist():
            if not self._visited[v, u] and (seed_count := seed_count + 1) <= MAX_SEEDS:
                region = self.find_region_at(u, v)
                if (
                    region
                    and region.compact
                    and not any(_do_regions_overlap(region, s) for s in regions)
                ):
                    regions.append(region)
        if not regions:
            return []
        pixels = np.array([region.pixel for region in regions])
        widths = np.sqrt([region.area for region in regions]) + 2  # plus the blurred edge
        distances = np.linalg.norm(pixels[:, None] - pixels, axis=2)
        distances /= (widths[:, None] + widths) / 2
        distances[abs(np.log(widths[:, None] / widths)) > 1] = np.inf
        is_isolated = (distances < MAX_NEIGHBOUR_DISTANCE).sum(axis=1) == 1
        max_distance = np.where(
            is_isolated[:, None] & is_isolated, MAX_ISOLATED_DISTANCE, MAX_NEIGHBOUR_DISTANCE
        )
        count, labels = connected_components(distances < max_distance)
        groups = [[regions[k] for k in np.flatnonzero(labels == label)] for label in range(count)]
        groups = [
            group for group in map(_drop_faint_regions, groups) if 2 <= len(group) <= MAX_PATCHES
        ]
        return sorted(groups, key=lambda group: compute_centroid(group)[0])


def _drop_faint_regions(group: list[ColourRegion]) -> list[ColourRegion]:
    colour_masses = sorted((region.area * np.ptp(region.rgb) for region in group), reverse=True)
    threshold = min([MIN_PATCH_FRACTION * colour_masses[0], *colour_masses[:2]])
    return [region for region in group if region.area * np.ptp(region.rgb) >= threshold]


def _do_regions_overlap(a: ColourRegion, b: ColourRegion) -> bool:
    return math.dist(a.pixel, b.pixel) < 0.5 * math.sqrt(max(a.area, b.area))


def compute_centroid(group: list[ColourRegion]) -> np.ndarray:
    """Return the mean [u, v] pixel of the regions in `group`."""
    return np.mean([region.pixel for region in group], axis=0)
