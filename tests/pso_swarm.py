"""A PSO episode whose state a test can set. The task radius is 1 m, and the wind blows east."""

import numpy as np
from helpers import make_regions_at, make_room

from plumeswarm import Episode
from plumeswarm.strategies.registry import load_untuned_strategy

NO_PULL = {"chi": 1e-12, "stride": 50.0}
"""Leaves only the terms that a mechanism adds to Eq. 1."""
EVERYWHERE = {
    "sources": make_regions_at((1, 20)),
    "plume": {"filament_radius": 50, "release_rate": 0.5},
}
"""Odour all over the arena."""


class Swarm(Episode):
    """An episode with views of the PSO state. Robots are nearly stationary unless given `speed`."""

    def __init__(self, points, speed=1e-9, world=None, **params):
        robots = {
            "count": len(points),
            "drive": "omni",
            "max_speed": speed,
            "start": make_regions_at(*points),
        }
        scenario = make_room(arena__size=[40, 40], robots=robots, task__radius=1, **(world or {}))
        super().__init__(scenario, load_untuned_strategy("pso").configured(params))
        self.beacons = self.controllers.beacons.view(self.strategy.beacon)[:, 0]
        self.memories = self.controllers.memories.view(self.strategy.memory)[:, 0]
        self.step()

    def set_best(self, robots, best, x, y):
        """Set the personal and niche best of the robots with indices `robots`."""
        for records, name in (self.beacons, "best"), (self.memories, "own"):
            for field, value in (name, best), (f"{name}_x", x), (f"{name}_y", y):
                records[field][robots] = value

    def run_iterations(self, times=1):
        """Exchange beacons and force a PSO iteration, `times` times. Return each robot's V."""
        for _ in range(times):
            self.step(2)
            self.memories["next_iteration"] = 0
            self.step()
        return np.column_stack([self.memories["vx"], self.memories["vy"]])

    def add_known_source(self, x, y):
        self.controllers.robots["source_count"], self.controllers.robots["sources"][:, 0] = (
            1,
            (x, y),
        )

    @property
    def niches(self):
        return self.beacons["niche"].tolist()
