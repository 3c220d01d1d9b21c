"""Aggregates readings into observations: hit or miss, position and wind direction."""

import math

from plumeswarm.control.robot_state import upwind
from plumeswarm.core.geometry import rotate_vector, vector_length
from plumeswarm.core.records import ppm_to_ratio, ratio_to_ppm
from plumeswarm.jit.decorators import Record, inline_kernel, kernel
from plumeswarm.strategies.bayes.sensor_model import to_wind_frame

CONFIRMATION_SDS = 2.0
"""A MOX hit is confirmed if the next reading is this many SDs under the clean-air recovery."""


@inline_kernel
def _add_hit(memory: Record, x: float, y: float, gas: float) -> None:
    """Add a hit. An observation is positioned at its hits, so the first one discards the misses."""
    if memory.hits == 0:
        memory.sum_x = memory.sum_y = 0.0
    memory.hits += 1
    memory.sum_x += x
    memory.sum_y += y
    memory.sum_gas += gas


@inline_kernel
def _add_mox_hit(robot: Record, memory: Record) -> None:
    """Add the previous step's hit if the resistance has stayed low, which rejects noise."""
    ratio = ppm_to_ratio(robot.gas, math.inf, robot.mox_a, robot.mox_b)
    memory.sum_ratio += ratio
    if memory.pending:
        recovery = 1.0 - math.exp(-2 * robot.dt / robot.mox_decay)
        clean = memory.pending_level + (robot.mox_air - memory.pending_level) * recovery
        if ratio < clean * (1.0 - CONFIRMATION_SDS * robot.gas_noise):
            _add_hit(memory, memory.pending_x, memory.pending_y, 0.0)
    memory.pending = robot.odour and robot.steps > 0
    memory.pending_x, memory.pending_y, memory.pending_level = robot.x, robot.y, memory.level
    memory.level = robot.mox_level


@inline_kernel
def _estimate_mox_concentration(robot: Record, memory: Record) -> float:
    """Return a MOX observation's ppm from the resistance change, less a noise margin.

    `fresh_gas` uses one step's change, which detects gas but is too noisy to quantify it.
    """
    now = memory.sum_ratio / memory.samples
    before = memory.last_ratio if memory.last_ratio > 0 else now
    memory.last_ratio, memory.sum_ratio = now, 0.0
    lag = robot.mox_rise if now < before else robot.mox_decay
    rate = 1.0 - math.exp(-memory.samples * robot.dt / lag)
    noise = robot.gas_noise * now / math.sqrt(memory.samples)
    steady_ratio = max(before + (now - before + noise) / rate, 2.5 * noise / rate, 0.1 * now)
    return max(ratio_to_ppm(steady_ratio, robot.mox_a, robot.mox_b), robot.threshold)


@kernel
def accumulate_observation(robot: Record, params: Record, memory: Record, beacon: Record) -> bool:
    """Add this step's reading. Return whether `beacon` now holds a new observation."""
    if robot.mox and params.undo_lag:
        _add_mox_hit(robot, memory)
    elif robot.gas >= robot.threshold:
        _add_hit(memory, robot.x, robot.y, robot.gas)
    if memory.hits == 0:
        memory.sum_x += robot.x
        memory.sum_y += robot.y
    memory.samples += 1
    if memory.samples < memory.stride:
        return False

    count = memory.hits if memory.hits else memory.samples
    x, y = memory.sum_x / count, memory.sum_y / count
    up_x, up_y = upwind(robot)
    if vector_length(up_x, up_y) == 0:
        up_x, up_y = rotate_vector(1.0, 0.0, robot.heading)
    if robot.steps >= memory.stride:
        _, across = to_wind_frame(x - beacon.sniff_x, y - beacon.sniff_y, up_x, up_y)
        beacon.sweep, beacon.swing = abs(across), abs(up_x * beacon.up_y - up_y * beacon.up_x)
    beacon.sniff = beacon.sniff % 65535 + 1
    beacon.sniff_x, beacon.sniff_y, beacon.up_x, beacon.up_y = x, y, up_x, up_y
    gas = (
        _estimate_mox_concentration(robot, memory)
        if robot.mox and params.undo_lag
        else memory.sum_gas / count
    )
    beacon.sniffed = min(gas, robot.saturation) if memory.hits else 0.0
    memory.samples = memory.hits = 0
    memory.sum_x = memory.sum_y = memory.sum_gas = 0.0
    return True
