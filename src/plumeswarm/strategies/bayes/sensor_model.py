"""The sensor model: an observation's gas originates in a cone that opens upwind.

Gusts are advected with the air, so a filament has travelled roughly along the wind measured where
it arrives. The cone's width covers the plume's width and the anemometer's error.
"""

from collections.abc import Callable

import numpy as np

from plumeswarm.jit.decorators import Record, inline_kernel

f32: Callable[[float], float] = np.float32  # type: ignore[assignment]
"""Loops over candidates use float32 so that they vectorise."""

CONE_SLOPE = f32(0.11)
"""Metres of width (one SD) that the cone gains per metre."""
APEX_WIDTH = 0.2
"""Its width at the robot, in task radii."""

ZERO, HALF, ONE = f32(0), f32(0.5), f32(1)


@inline_kernel
def to_wind_frame(dx: float, dy: float, up_x: float, up_y: float) -> tuple[float, float]:
    """Return the offset (dx, dy) as metres upwind and metres to the left of upwind."""
    return dx * up_x + dy * up_y, dy * up_x - dx * up_y


@inline_kernel
def to_observation_frame(observation: Record, x: float, y: float) -> tuple[float, float]:
    """Return (x, y) in the wind frame centred on `observation`."""
    return to_wind_frame(
        x - observation.sniff_x, y - observation.sniff_y, observation.up_x, observation.up_y
    )


@inline_kernel
def compute_cone_variance(ahead: float, apex_width: float) -> float:
    """Return the cone's crosswind variance (m^2) at `ahead` metres upwind."""
    return apex_width * apex_width + CONE_SLOPE * CONE_SLOPE * ahead * ahead


@inline_kernel
def approximate_gaussian(deviations_squared: float) -> float:
    """Return a rational approximation of exp(-z^2 / 2) with heavier tails."""
    return ONE / (ONE + HALF * deviations_squared * (ONE + HALF * deviations_squared))


@inline_kernel
def compute_cone_weight(ahead: float, lateral: float, apex_width: float) -> float:
    """Return the cone's weight, from 0 to 1, at a wind-frame offset in metres."""
    behind = min(ahead, ZERO)
    offset_squared = lateral * lateral + f32(4) * behind * behind
    return approximate_gaussian(
        offset_squared / compute_cone_variance(max(ahead, ZERO), apex_width)
    )
