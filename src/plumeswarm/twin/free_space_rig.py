"""The firmware rig on an unbounded plane with no obstacles."""

import cmath
import math

from plumeswarm.alfath.fleet import Fleet
from plumeswarm.alfath.rig import Rig


class FreeSpaceRig(Rig):
    """A rig that integrates each robot's true pose from its tracks, and sets its compass."""

    def __init__(self, fleet: Fleet, seed: int = 0) -> None:
        super().__init__(fleet, seed)
        self.fleet = fleet
        starts = {index: robot.start for index, robot in fleet.alfaths.items()}
        self.position = {
            n: complex(start.x, start.y) if start else 0j for n, start in starts.items()
        }
        self.heading = {
            n: math.radians((start and start.heading_deg) or 0) for n, start in starts.items()
        }

    @property
    def now(self) -> float:
        """The simulated time since power-on, s."""
        return self.time_ns / 1e9

    def advance(self, seconds: float) -> None:
        """Simulate the MCUs for `seconds`, and update the poses."""
        before = {n: robot.travel for n, robot in self.robots.items()}
        super().advance(seconds)
        for n, robot in self.robots.items():
            left, right = (b - a for a, b in zip(before[n], robot.travel, strict=True))
            turn = (right - left) / self.fleet.robots[n].track_width
            self.position[n] += cmath.rect((left + right) / 2, self.heading[n] + turn / 2)
            self.heading[n] += turn
            robot.set_heading(self.heading[n])

    def is_stationary(self, index: int = 0) -> bool:
        """Return whether robot `index` has zero duty and zero speed on both tracks."""
        robot = self.robots[index]
        return robot.duty == (0, 0) and robot.speed == (0, 0)
