"""The region of a peak: the connected cells whose level, tilted upwind, is close to the peak's.

A steady mean concentration has local maxima only at sources. A measured one also has them where
gas crosses the sensor's height, and from noise. Tilting favours cells upwind, so such a maximum
is dominated by the gas that feeds it, and the undominated peak is the upwind end of the gas.
"""

import math
from typing import NamedTuple

from plumeswarm.control.robot_state import Maps
from plumeswarm.core.geometry import clamp, vector_length
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel
from plumeswarm.strategies.bayes.indoor.state import (
    EXPLAINED,
    INFLOW,
    LEVEL,
    MAX_EXPLAINED_FRACTION,
    MEASURED,
    MIN_MEASURED,
    NEAR_RADIUS,
    OUTFLOW,
    QUEUE,
    TILT,
    UPPER_LEVEL,
)
from plumeswarm.strategies.bayes.indoor.transport import TILT_HALF_SPEED, get_scaled_wind
from plumeswarm.strategies.cell_graph import (
    DRIVABLE,
    LINKS,
    get_cell_position,
    get_component,
    get_neighbour,
    to_index,
)

TILT_OFFSET = 100.0
"""Added to the values in `TILT`, so that zero marks a cell outside the region."""
DOWNWIND_TILT = -0.3
"""A cell with a lower tilt than this lies clearly downwind of the peak."""
SUMMIT_FRACTION = 0.8
"""Cells above this fraction of the peak, within `NEAR_RADIUS`, give its centroid."""
SOURCE_TERM_RADIUS, SOURCE_TERM_PRIOR = 1.5, 0.3
"""The radius (scales) in which net emission is summed, and the sum that gets half weight."""


class Region(NamedTuple):
    """The result of `measure_region`."""

    is_dominated: bool
    """Whether a measured cell has a higher tilted level. The other fields are then partial."""
    max_level: float
    area: float
    """In scales squared."""
    open_area: float
    """The unmeasured, drivable part of `area`, weighted by its possible level. A single
    unmeasured cell counts as `passage_area`, because it may be the entrance to a room."""
    x: float
    """The estimated position (m) of the source."""
    y: float


@inline_kernel
def _is_explained_downwind(layers: Array, cell: int, tilt: float) -> bool:
    """Return whether `cell` holds a known source's gas that cannot flow to the peak."""
    explained = layers[EXPLAINED, cell] > MAX_EXPLAINED_FRACTION * layers[UPPER_LEVEL, cell]
    return bool(explained and tilt < DOWNWIND_TILT)


@kernel
def measure_region(
    params: Record, memory: Record, maps: Maps, layers: Array, peak_cell: int, fraction: float
) -> Region:
    """Flood-fill from `peak_cell` through cells that may exceed `fraction` of its level."""
    peak, (peak_x, peak_y) = 1.0 * layers[LEVEL, peak_cell], get_cell_position(maps, peak_cell)
    spacing, low, high = maps.cell / memory.scale, -params.max_downwind_tilt, params.max_tilt
    layers[QUEUE, 0], layers[TILT, peak_cell] = peak_cell, TILT_OFFSET
    head, count, is_dominated, max_level, open_area = 0, 1, False, peak, 0.0
    max_openness = summit = summit_dx = summit_dy = emission = emission_dx = emission_dy = 0.0
    while head < count:
        cell = to_index(layers[QUEUE, head])
        tilt = layers[TILT, cell] - TILT_OFFSET
        gain = math.exp(clamp(tilt, low, high)) / peak
        ratio = gain * layers[LEVEL, cell]
        if layers[MEASURED, cell] > MIN_MEASURED:
            if ratio > 1.0 and head:
                is_dominated = True
                break
            max_level = max(max_level, layers[LEVEL, cell])
        head += 1
        x, y = get_cell_position(maps, cell)
        dx, dy = x - peak_x, y - peak_y
        distance = vector_length(dx, dy) / memory.scale
        discount = params.inflow_discount if distance > NEAR_RADIUS else 0.0
        possible = gain * max(layers[UPPER_LEVEL, cell] - discount * layers[INFLOW, cell], 0.0)
        openness = layers[DRIVABLE, cell] * (1.0 - layers[MEASURED, cell]) * possible**2
        open_area, max_openness = open_area + openness, max(max_openness, openness)
        if distance < NEAR_RADIUS:
            weight = max(ratio - SUMMIT_FRACTION, 0.0)
            summit += weight
            summit_dx, summit_dy = summit_dx + weight * dx, summit_dy + weight * dy
        if distance < SOURCE_TERM_RADIUS:
            weight = max(layers[OUTFLOW, cell] ** 2 - layers[INFLOW, cell] ** 2, 0.0) / peak**2
            emission += weight
            emission_dx, emission_dy = emission_dx + weight * dx, emission_dy + weight * dy
        u, v = get_scaled_wind(layers, cell, params.tilt * spacing, TILT_HALF_SPEED)
        for direction in range(4):
            if int(layers[LINKS, cell]) >> direction & 1:
                neighbour = get_neighbour(maps, cell, direction)
                if layers[TILT, neighbour]:
                    continue
                next_tilt = clamp(tilt - get_component(u, v, direction), 2 * low, 2 * high)
                upper = layers[UPPER_LEVEL, neighbour] * math.exp(clamp(next_tilt, low, high))
                if upper > fraction * peak and not _is_explained_downwind(
                    layers, neighbour, next_tilt
                ):
                    layers[TILT, neighbour], layers[QUEUE, count] = (
                        TILT_OFFSET + next_tilt,
                        neighbour,
                    )
                    count += 1
    for index in range(count):
        layers[TILT, to_index(layers[QUEUE, index])] = 0.0
    emission_weight = params.source_term_weight / (emission + SOURCE_TERM_PRIOR)
    summit_weight = (1.0 - emission_weight * emission) / summit
    return Region(
        is_dominated,
        max_level,
        count * spacing**2,
        max(open_area * spacing**2, params.passage_area * max_openness),
        peak_x + summit_weight * summit_dx + emission_weight * emission_dx,
        peak_y + summit_weight * summit_dy + emission_weight * emission_dy,
    )
