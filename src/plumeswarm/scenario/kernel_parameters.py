"""Kernel arguments for the parts of a scenario that both the world and the controllers use."""

import math
from typing import Any

import numpy as np

from plumeswarm.core.geometry import BOUNDS, DistanceMap
from plumeswarm.jit.decorators import make_record
from plumeswarm.scenario.schema import Scenario
from plumeswarm.utils.limits import MAX_SONARS


def make_distance_map(scenario: Scenario) -> DistanceMap:
    """Return the arena's distance map. One with walls is memoised, and must not be modified."""
    if scenario.arena.has_obstacles:
        from plumeswarm.maps.roadmap_builder import build_distance_map

        return build_distance_map(
            scenario.arena.occupancy_grid, scenario.robots.radius, scenario.origin
        )
    x_min, y_min, x_max, y_max = scenario.arena.extent
    bounds = make_record(BOUNDS, x_min=x_min, y_min=y_min, x_max=x_max, y_max=y_max, cell=1.0)
    return DistanceMap(bounds, np.zeros((0, 0), np.float32), np.zeros(0, np.int16))


def get_body_fields(scenario: Scenario) -> dict[str, Any]:
    """Return values for the fields of `records.BODY`."""
    robots, sonar = scenario.robots, scenario.sensors.sonar
    angles = np.zeros(MAX_SONARS)
    angles[: len(sonar.angles_deg)] = np.radians(sonar.angles_deg)
    return {
        "omni": robots.drive == "omni",
        "radius": robots.radius,
        "max_speed": robots.max_speed,
        "max_turn_rate": robots.max_turn_rate,
        "max_acceleration": robots.max_acceleration or math.inf,
        "max_turn_acceleration": robots.max_turn_acceleration or math.inf,
        "standoff": robots.standoff,
        "sonar_count": len(sonar.angles_deg),
        "sonar_angles": angles,
        "sonar_range": sonar.range,
    }


def get_gas_sensor_fields(scenario: Scenario) -> dict[str, Any]:
    """Return values for the fields of `records.GAS_SENSOR`."""
    gas = scenario.sensors.gas
    fields = {
        "threshold": gas.threshold_ppm,
        "saturation": gas.saturation,
        "gas_noise": gas.noise,
        "gas_offset": gas.separation / 2,
    }
    if sheet := gas.data_sheet:
        fields |= {"mox": True, "mox_air": sheet.air, "mox_a": sheet.a, "mox_b": sheet.b}
        fields |= {"mox_rise": sheet.rise_s, "mox_decay": sheet.decay_s}
    return fields
