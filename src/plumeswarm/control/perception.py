"""Signal processing that runs on each reading before the strategy's step."""

import math

from plumeswarm.control.robot_state import add_known_source, upwind
from plumeswarm.core.records import ratio_to_ppm
from plumeswarm.jit.decorators import Record, inline_kernel, kernel

WIND_TIME_CONSTANT_S = 2.0
DETECTION_SDS = 3.3
NOISE_MARGIN_SDS = 1.5
"""Lag compensation amplifies noise, so the estimate is lowered by this many noise SDs."""
PROCESS_VARIANCE = 0.02
"""Process variance per step of the tracked resistance, relative to one reading's variance."""


@inline_kernel
def compensate_mox_lag(robot: Record) -> float:
    """Return the current concentration (ppm) at a MOX sensor, with its first-order lag inverted.

    A deviation from the clean-air recovery curve within the noise counts as clean air and only
    updates a Kalman filter of the resistance, so weak gas accumulates until it is detectable.
    """
    measured = robot.mox_a * math.pow(max(robot.gas, 1e-9), robot.mox_b)
    level = robot.mox_level if robot.steps else measured
    decay = 1.0 - math.exp(-robot.dt / robot.mox_decay)
    recovered = level + (robot.mox_air - level) * decay
    variance = robot.mox_variance * (level * (1.0 - decay) / recovered) ** 2 + PROCESS_VARIANCE
    noise = robot.gas_noise * math.sqrt(1.0 + variance)
    robot.mox_variance = 1.0
    if measured >= recovered * (1.0 - min(DETECTION_SDS * noise, 0.9) - 1e-5):
        gain = variance / (1.0 + variance) if noise > 0 and robot.steps else 1.0
        robot.mox_variance = gain
        robot.mox_level = recovered + gain * (measured - recovered)
        return ratio_to_ppm(robot.mox_air, robot.mox_a, robot.mox_b)
    robot.mox_level = measured
    upper_ratio = min(measured * (1.0 + NOISE_MARGIN_SDS * noise), recovered)
    rate = 1.0 - math.exp(-robot.dt / robot.mox_rise) if upper_ratio < level else decay
    steady_ratio = max(
        level + (upper_ratio - level) / rate, max(0.6 * noise / rate, 0.02) * measured
    )
    return min(ratio_to_ppm(steady_ratio, robot.mox_a, robot.mox_b), robot.saturation)


@inline_kernel
def update_perception(robot: Record) -> None:
    """Update `gas`, `fresh_gas`, `odour`, the mean wind and the known sources from the reading."""
    robot.gas = 0.5 * (robot.gas_left + robot.gas_right)
    robot.fresh_gas = compensate_mox_lag(robot) if robot.mox else robot.gas
    robot.odour = robot.fresh_gas >= robot.threshold
    if robot.odour:
        robot.odour_time, robot.odour_x, robot.odour_y = robot.time, robot.x, robot.y
    weight = robot.dt / (robot.dt + WIND_TIME_CONSTANT_S) if robot.steps else 1.0
    robot.mean_wind_x += weight * (robot.wind_x - robot.mean_wind_x)
    robot.mean_wind_y += weight * (robot.wind_y - robot.mean_wind_y)
    if robot.found:
        add_known_source(robot, robot.found_x, robot.found_y)


@kernel
def explained(robot: Record, x: float, y: float, reach: float) -> bool:
    """Return whether (x, y) is beside a known source, or within `reach` task radii downwind."""
    ux, uy = upwind(robot)
    for k in range(robot.source_count):
        dx = (robot.sources[k, 0] - x) / robot.task_radius
        dy = (robot.sources[k, 1] - y) / robot.task_radius
        ahead, left = dx * ux + dy * uy, dy * ux - dx * uy
        if -1.0 < ahead < reach and abs(left) < 1.0 + 0.3 * max(ahead, 0.0):
            return True
    return False
