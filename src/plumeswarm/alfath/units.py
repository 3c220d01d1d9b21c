"""Conversion of a robot's raw readings to SI units."""

import cmath
import math

from plumeswarm.alfath.fleet import BodyConfig
from plumeswarm.alfath.protocol import WIRE

SUPPLY_VOLTS = 5.0
FULL_SCALE = 1024 * WIRE.ADC_SAMPLES
RAIL_MARGIN = 2 / 1024
"""An input within this fraction of the supply from either rail is open or shorted."""


def counts_to_fraction(counts: int) -> float:
    """Return `counts` as a fraction of the supply, corrected for the ADC's truncation."""
    return (counts + WIRE.ADC_SAMPLES / 2) / FULL_SCALE


def counts_to_resistance(counts: int, body: BodyConfig) -> float | None:
    """Return Rs = RL (Vc - Vout) / Vout in ohms, or None if the sensor is open or shorted."""
    output_fraction = counts_to_fraction(counts)
    return (
        body.load_ohm * (1 - output_fraction) / output_fraction
        if RAIL_MARGIN < output_fraction < 1 - RAIL_MARGIN
        else None
    )


def counts_to_battery_volts(counts: int, body: BodyConfig) -> float:
    """Return the battery voltage, V."""
    return counts_to_fraction(counts) * SUPPLY_VOLTS * body.battery_divider


def compass_to_heading(tenths: int) -> float | None:
    """Return the heading in rad anticlockwise from magnetic north; None if the compass failed."""
    return None if tenths == WIRE.NO_VALUE else -math.radians(tenths / 10)


def sonar_to_range(centimetres: int) -> float:
    """Return the range in m. Following REP 117, it is infinite for no echo and NaN on failure."""
    return math.nan if centimetres == WIRE.NO_VALUE else centimetres / 100 or math.inf


def compute_apparent_wind(
    speed: int, vane: int, body: BodyConfig, vane_offset_deg: float
) -> complex:
    """Return the air velocity relative to the robot in m/s, as forward + j left.

    `vane` measures the direction that the wind comes from, clockwise from the heading.
    """
    source_bearing = math.radians(vane_offset_deg) - counts_to_fraction(vane) * math.tau
    return -cmath.rect(counts_to_fraction(speed) * body.anemometer_full_scale, source_bearing)


def compute_tick_delta(before: int, after: int) -> int:
    """Return the signed difference `after - before` of a wrapping 16-bit counter."""
    return (after - before + 0x8000) % 0x10000 - 0x8000
