"""The twin's camera configuration."""

from plumeswarm.alfath.fleet import Fleet
from plumeswarm.scenario import Scenario
from plumeswarm.utils.errors import InputError
from plumeswarm.vision.camera import make_overhead_config
from plumeswarm.vision.config import TrackerConfig, load_config

MAX_ARENA_SIDE_M = 6.0
"""The largest arena in which the built-in 720p camera resolves an Al-Fath's marker."""


def make_twin_camera_config(fleet: Fleet, scenario: Scenario) -> TrackerConfig:
    """Return the fleet's tracker config, or else one 720p camera above the arena."""
    if len(fleet.alfaths) < len(fleet.robots):
        raise InputError("robots: the twin has only Al-Fath robots, and this fleet names topics")
    if fleet.tracker_file:
        return load_config(fleet.tracker_file)
    x_min, y_min, x_max, y_max = scenario.arena.extent
    width, height = x_max - x_min, y_max - y_min
    if max(width, height) > MAX_ARENA_SIDE_M * scenario.robots.radius / 0.15:
        raise InputError(
            f"{scenario.origin}: arena: is too large for one camera to read markers of this "
            "robots.radius; give the twin a fleet whose `tracker` has more cameras"
        )
    config = make_overhead_config((width, height), marker_size=1.27 * scenario.robots.radius)
    x, y, z = config.cameras[0].position
    camera = config.cameras[0].model_copy(update={"position": [x + x_min, y + y_min, z]})
    return config.model_copy(update={"cameras": [camera]})
