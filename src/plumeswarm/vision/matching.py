"""Matching marker layouts to blobs on the marker plane, and least-squares pose fitting."""

import math

import numpy as np

from plumeswarm.jit.decorators import Array, Record, kernel, record
from plumeswarm.vision.config import MAX_PATCHES

MAX_CANDIDATES = 4096
CENTRE_SD_PX = 0.25
"""The standard deviation of an unoccluded patch's measured centre."""
POSITION_TOLERANCE = 0.25
"""The maximum position error of a patch, as a fraction of the marker's span."""
MIN_AREA_RATIO, MAX_AREA_RATIO = 0.3, 2.2
"""The limits of a blob's area divided by its patch's."""

SPOT = record(x=float, y=float, area=float, pixel=float)
"""A blob on the plane, or a patch on its marker: x, y (m), area (m2) and pixel side (m)."""
PATCH = record(SPOT, colour=int)
CANDIDATE = record(
    robot=int,
    x=float,
    y=float,
    heading=float,
    position_sd=float,
    heading_sd=float,
    cost=float,  # about 1 for a good fit
    spots=(np.int64, MAX_PATCHES),  # -1 past the last
)


@kernel
def _compute_centre_variance(patch: Record, spot: Record, max_area_ratio: float) -> float:
    """Return the variance (m2) of a blob's centre. A relatively small blob is partly occluded."""
    occluded_fraction = max(0.0, 0.9 - spot.area / patch.area / max_area_ratio)
    return (CENTRE_SD_PX * spot.pixel) ** 2 + 0.25 * occluded_fraction**2 * patch.area


@kernel
def fit_pose(patches: Array, spots: Array, candidate: Record) -> None:
    """Store in `candidate` the weighted least-squares pose of `patches`, and its uncertainty."""
    count, max_area_ratio = len(patches), 0.0
    for k in range(count):
        max_area_ratio = max(max_area_ratio, spots[candidate.spots[k]].area / patches[k].area)
    total_weight = patch_x = patch_y = spot_x = spot_y = 0.0
    for k in range(count):
        patch, spot = patches[k], spots[candidate.spots[k]]
        weight = 1 / _compute_centre_variance(patch, spot, max_area_ratio)
        total_weight += weight
        patch_x, patch_y = patch_x + weight * patch.x, patch_y + weight * patch.y
        spot_x, spot_y = spot_x + weight * spot.x, spot_y + weight * spot.y
    patch_x, patch_y = patch_x / total_weight, patch_y / total_weight
    spot_x, spot_y = spot_x / total_weight, spot_y / total_weight
    dot_sum = cross_sum = inertia = observed_inertia = area_cost = 0.0
    for k in range(count):
        patch, spot = patches[k], spots[candidate.spots[k]]
        weight = 1 / _compute_centre_variance(patch, spot, max_area_ratio)
        px, py, sx, sy = patch.x - patch_x, patch.y - patch_y, spot.x - spot_x, spot.y - spot_y
        dot_sum += weight * (px * sx + py * sy)
        cross_sum += weight * (px * sy - py * sx)
        inertia += weight * (px * px + py * py)
        observed_inertia += weight * (sx * sx + sy * sy)
        area_cost += (math.log(spot.area / patch.area) / 0.35) ** 2 / count
    candidate.heading = math.atan2(cross_sum, dot_sum)
    cos, sin = math.cos(candidate.heading), math.sin(candidate.heading)
    candidate.x = spot_x - cos * patch_x + sin * patch_y
    candidate.y = spot_y - sin * patch_x - cos * patch_y
    residual = max(0.0, inertia + observed_inertia - 2 * math.hypot(dot_sum, cross_sum))
    unexplained = max(
        0.0, observed_inertia - (dot_sum**2 + cross_sum**2) / inertia
    )  # after a scale fit
    variance_scale = max(1.0, unexplained / max(2 * count - 4, 1))
    candidate.heading_sd = math.sqrt(variance_scale / inertia)
    candidate.position_sd = math.sqrt(
        variance_scale / total_weight + (patch_x**2 + patch_y**2) * variance_scale / inertia
    )
    candidate.cost = area_cost + residual / inertia / 0.1**2


@kernel
def _assign_remaining_patches(
    patches: Array, spots: Array, colour_distances: Array, candidate: Record
) -> bool:
    """Assign the nearest compatible blob to each patch after the first two. Return success."""
    a, b, first, second = (
        patches[0],
        patches[1],
        spots[candidate.spots[0]],
        spots[candidate.spots[1]],
    )
    px, py, sx, sy = b.x - a.x, b.y - a.y, second.x - first.x, second.y - first.y
    span2 = px * px + py * py
    cos, sin = (px * sx + py * sy) / span2, (px * sy - py * sx) / span2  # times the scale
    for k in range(2, len(patches)):
        dx, dy = patches[k].x - a.x, patches[k].y - a.y
        x, y = first.x + cos * dx - sin * dy, first.y + sin * dx + cos * dy
        nearest, candidate.spots[k] = POSITION_TOLERANCE**2 * span2, -1
        for index in range(len(spots)):
            distance2 = (spots[index].x - x) ** 2 + (spots[index].y - y) ** 2
            if distance2 < nearest and _is_compatible(patches[k], spots, colour_distances, index):
                nearest, candidate.spots[k] = distance2, index
        for earlier in range(k):
            if candidate.spots[k] in (-1, candidate.spots[earlier]):
                return False
    return True


@kernel
def _is_compatible(patch: Record, spots: Array, colour_distances: Array, index: int) -> bool:
    ratio = spots[index].area / patch.area
    return (
        colour_distances[index, patch.colour] < math.inf and MIN_AREA_RATIO < ratio < MAX_AREA_RATIO
    )


@kernel
def match_markers(layouts: Array, spots: Array, colour_distances: Array, out: Array) -> int:
    """Fill `out` with CANDIDATE records, and return their count.

    `layouts` is [robot, patch], with the farthest pair first and zero area past the last patch.
    `spots` are sorted by x, and `colour_distances` is [spot, colour].
    """
    count = 0
    for robot in range(len(layouts)):
        patch_count = 0
        while patch_count < MAX_PATCHES and layouts[robot, patch_count].area > 0:
            patch_count += 1
        patches, window_start = layouts[robot, :patch_count], 0
        span = math.hypot(patches[1].x - patches[0].x, patches[1].y - patches[0].y)
        max_span = (1 + POSITION_TOLERANCE) * span
        for first in range(len(spots)):
            if not _is_compatible(patches[0], spots, colour_distances, first):
                continue
            while spots[window_start].x < spots[first].x - max_span:
                window_start += 1
            for second in range(window_start, len(spots)):
                dx, dy = spots[second].x - spots[first].x, spots[second].y - spots[first].y
                if dx > max_span or count == len(out):
                    break
                if not ((1 - POSITION_TOLERANCE) * span) ** 2 < dx * dx + dy * dy < max_span**2:
                    continue
                candidate = out[count]
                for k in range(MAX_PATCHES):
                    candidate.spots[k] = -1
                candidate.robot, candidate.spots[0], candidate.spots[1] = robot, first, second
                is_compatible = _is_compatible(patches[1], spots, colour_distances, second)
                if is_compatible and _assign_remaining_patches(
                    patches, spots, colour_distances, candidate
                ):
                    fit_pose(patches, spots, candidate)
                    for k in range(patch_count):
                        candidate.cost += (
                            colour_distances[candidate.spots[k], patches[k].colour] ** 2
                            / patch_count
                        )
                    count += 1
    return count
