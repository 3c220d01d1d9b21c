"""Turbulent fluctuations as a function of position and time, with no state.

They are value noise: hashed normal deviates on a lattice in space and time, interpolated linearly.
There is a lattice for each power of two of the time scale, and a point mixes the two nearest.
"""

import math

import numpy as np

from plumeswarm.core import rng
from plumeswarm.jit.decorators import kernel

NODE_SPACING = 0.5
"""m."""
INTERVAL_PER_TIME_SCALE = 4 / 3
"""Linearly interpolated noise has an integral time scale of 3/4 of its node interval."""
_AXIS_MULTIPLIERS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93], np.uint64
)


@kernel
def sample_fluctuation(
    key: np.uint64, point: tuple[float, float, float], time: float, log2_time_scale: float
) -> tuple[float, float, float]:
    """Return three independent standard normal values at `point` (m) and `time` (s)."""
    u = v = w = variance = 0.0
    x, y, z = point[0] / NODE_SPACING, point[1] / NODE_SPACING, point[2] / NODE_SPACING
    first_level = math.floor(log2_time_scale)
    for level in range(first_level, first_level + 2):
        coordinates = x, y, z, time / (INTERVAL_PER_TIME_SCALE * 2.0**level)
        level_key = rng.mix_bits(key + np.uint64(level))
        level_weight = math.sqrt(1 - abs(log2_time_scale - level))
        for corner in range(16):
            bits, weight = level_key, level_weight
            for axis in range(4):
                node = math.floor(coordinates[axis]) + (corner >> axis & 1)
                bits += np.uint64(node) * _AXIS_MULTIPLIERS[axis]
                weight *= 1 - abs(coordinates[axis] - node)
            bits = rng.mix_bits(bits)
            u += weight * rng.get_normal(bits, np.uint64(0))
            v += weight * rng.get_normal(bits, np.uint64(12))
            w += weight * rng.get_normal(bits, np.uint64(24))
            variance += weight * weight
    scale = 1 / math.sqrt(variance)
    return u * scale, v * scale, w * scale
